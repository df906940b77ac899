"""Takes out of study.db the secrets that earlier versions stored. No call's key changes."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import canonical_json
from cotaudit.core.redaction import error_without_secrets, secrets_in, without_secrets
from cotaudit.store.connection import Connection, StoreError

_STATE = "secrets_scrubbed"
# Each is a table, its column, and the JSON path within that column, if any.
_PARAMS = (("calls", "sent", "$"), ("batch_calls", "call", "$[3]"), ("judge_versions", "definition", "$"))
_ERRORS = (("calls", "error", None), ("verdicts", "failure", None), ("texts", "reply", "$.error"))


def scrub(db: Connection, endpoints: Sequence[Endpoint]) -> None:
    """Runs only once for each study, since it reads every call."""
    if db.setting(_STATE) == "done":
        return
    found: set[str] = set()

    def clean_params(stored: str) -> str:
        secrets = secrets_in(params := json.loads(stored))
        found.update(secrets)
        return canonical_json(without_secrets(params)) if secrets else stored

    def clean_error(stored: str) -> str:
        return error_without_secrets(stored, endpoints, found)

    with db.writing():
        changed = sum(_rewrite(db, place, clean_params, is_json=True) for place in _PARAMS)
        changed += sum(_rewrite(db, place, clean_error, is_json=False) for place in _ERRORS)
        db.set_setting(_STATE, "compact" if changed or db.setting(_STATE) else "done")
    if db.setting(_STATE) == "compact":  # the old text is still in the file's free space, and in its log
        with suppress(StoreError):  # another process is writing, or the disk is too full: the next run tries again
            db.execute("VACUUM")
            with db.writing():
                db.set_setting(_STATE, "done")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _rewrite(db: Connection, place: tuple[str, str, str | None], clean: Callable[[str], str], *, is_json: bool) -> int:
    """Cleans one column, and returns how many rows changed."""
    table, column, path = place
    old = f"json_extract({column}, '{path}')" if path else column
    new = f"json_set({column}, '{path}', {'json(?)' if is_json else '?'})" if path else "?"
    cleaned = cache(clean)
    rows = db.execute(f"SELECT {old}, rowid FROM {table} WHERE {old} IS NOT NULL")
    changes = [(cleaned(text), row) for text, row in rows if cleaned(text) != text]
    db.execute_many(f"UPDATE {table} SET {column} = {new} WHERE rowid = ?", changes)
    return len(changes)
