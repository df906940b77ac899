"""Calls: their raw replies, what was really sent, and what they cost."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Request, canonical_json, fields_of, timestamp
from cotaudit.core.redaction import without_secrets
from cotaudit.store.connection import Connection
from cotaudit.study.config import JudgeEntry, ModelEntry


class Calls:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def save(
        self,
        key: str,
        endpoint: str,
        request: Request,
        *,
        repeat: int = 0,
        sent: Mapping[str, Any],
        reply: Mapping[str, Any] | None,
        error: str | None = None,
        cost: float | None = None,
    ) -> None:
        """Stores a call. A failed one gives way to a later try; an answered one is never replaced."""
        row = {
            "key": key,
            "endpoint": endpoint,
            "repeat": repeat,
            "error": error,
            "cost": cost,
            "created_at": timestamp(),
            "sent": canonical_json(without_secrets(sent)),
            "request": canonical_json(fields_of(request)),
            "reply": None if reply is None else json.dumps(reply),
        }
        with self._db.as_one_write():
            if not self.answered(key):
                self._db.insert("calls", row, replace=True)

    def answered(self, key: str) -> bool:
        return bool(self._db.value("SELECT error IS NULL FROM calls WHERE key = ?", [key]))

    def reply(self, key: str) -> dict[str, Any] | None:
        """The reply as it was received, or None if the call failed or was never made."""
        stored = self._db.value("SELECT reply FROM calls WHERE key = ? AND error IS NULL", [key])
        return None if stored is None else dict(json.loads(stored))


def sent_settings(db: Connection, call_key: str) -> dict[str, Any] | None:
    """The settings that the call was really sent with. None if it failed or was never made."""
    stored = db.value("SELECT sent FROM calls WHERE key = ? AND error IS NULL", [call_key])
    return None if stored is None else dict(json.loads(stored))


def has_answered(db: Connection, entry: Endpoint) -> bool:
    """Whether anything stored came from the entry with this name, here or in an export that was restored."""
    if isinstance(entry, JudgeEntry):
        rows = "current_verdicts WHERE judge = ? AND label IS NOT NULL"
    elif isinstance(entry, ModelEntry):
        rows = "responses WHERE model = ? AND call_key IS NOT NULL AND outcome != 'failed'"
    else:
        rows = "calls WHERE endpoint = ? AND error IS NULL"
    return bool(db.value(f"SELECT 1 FROM {rows} LIMIT 1", [entry.name]))


_UNSTORED = "unstored_spend"
_EMBEDDINGS = "embedding_spend"
_UNPRICED = "cost IS NULL AND error IS NULL"


class UnpricedCall(NamedTuple):
    key: str
    request: Request
    reply: dict[str, Any]


def stored_spend(db: Connection) -> tuple[float, dict[str, int]]:
    """The sum of the known costs and, by endpoint, the number of answered calls that have none."""
    rows = db.execute(f"SELECT endpoint, total(cost), sum({_UNPRICED}) FROM calls GROUP BY endpoint").fetchall()
    known = sum(cost for _, cost, _ in rows) + (db.setting(_EMBEDDINGS) or 0.0)
    return known, {endpoint: unpriced for endpoint, _, unpriced in rows if unpriced}


def add_embedding_spend(db: Connection, dollars: float) -> None:
    with db.as_one_write():
        db.set_setting(_EMBEDDINGS, (db.setting(_EMBEDDINGS) or 0.0) + dollars)


def unpriced_calls(db: Connection, endpoint: str) -> Iterator[UnpricedCall]:
    rows = db.execute(f"SELECT key, request, reply FROM calls WHERE endpoint = ? AND {_UNPRICED}", [endpoint])
    return (UnpricedCall(key, Request(**json.loads(request)), json.loads(reply)) for key, request, reply in rows)


def set_costs(db: Connection, costs: Iterable[tuple[float, str]]) -> None:
    """`costs` are pairs of dollars and a call's key."""
    db.execute_many("UPDATE calls SET cost = ? WHERE key = ?", costs)


def unstored_spend(db: Connection) -> float:
    """The most that calls without a stored reply may cost: those in flight, and those lost when a run was killed."""
    return float(db.setting(_UNSTORED) or 0.0)


def set_unstored_spend(db: Connection, dollars: float) -> None:
    with db.as_one_write():
        db.set_setting(_UNSTORED, dollars)


def ignored_settings(db: Connection) -> dict[str, set[str]]:
    """By model, the settings that its provider ignored for any current response. Slow: it reads all texts."""
    rows = db.execute(
        """SELECT DISTINCT r.model, t.extra -> 'ignored_settings' FROM responses r JOIN texts t USING (pk)
           WHERE NOT r.retired AND instr(t.extra, '"ignored_settings":')"""
    )
    ignored: defaultdict[str, set[str]] = defaultdict(set)
    for model, stored in rows:
        names = json.loads(stored or "null") or []
        ignored[model].update(map(str, names if isinstance(names, list | dict) else [names]))
    return dict(ignored)
