"""What was put to a provider, as opposed to what was asked for."""

import json
from typing import Any

from cotaudit.store.connection import Connection


def sent_settings(db: Connection, call_key: str) -> dict[str, Any] | None:
    """None if the call failed or was never made."""
    stored = db.value("SELECT sent FROM calls WHERE key = ? AND error IS NULL", [call_key])
    return None if stored is None else dict(json.loads(stored))


def has_answered(db: Connection, name: str, *, judge: bool) -> bool:
    """Whether anything stored came from the entry with this name, here or in an export that was restored."""
    judged = "SELECT 1 FROM current_verdicts WHERE judge = :name AND label IS NOT NULL"
    replied = "SELECT 1 FROM responses WHERE model = :name AND call_key IS NOT NULL AND outcome != 'failed'"
    called = "SELECT 1 FROM calls WHERE endpoint = :name AND error IS NULL"
    return any(db.value(f"{sql} LIMIT 1", {"name": name}) for sql in (judged if judge else replied, called))
