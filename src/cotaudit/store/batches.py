"""The calls that were written to batch files, with all that is needed to store their results."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Request, canonical_json, fields_of
from cotaudit.store.calls import set_unstored_spend, unstored_spend
from cotaudit.store.connection import Connection

_OUT = "is_out AND NOT EXISTS (SELECT 1 FROM calls WHERE calls.key = batch_calls.key AND error IS NULL)"

_endpoint = lru_cache(maxsize=256)(Endpoint)  # a batch has thousands of calls to each


class BatchedCall(NamedTuple):
    """A call in a batch file. It needs nothing from study.toml, so an edit meanwhile loses no paid reply."""

    key: str
    command: str  # run or judge
    endpoint: Endpoint  # only its name, its model and the name of its key's variable
    request: Request
    repeat: int
    sent: dict[str, Any]
    price: tuple[float, float] | None  # of an input token and of an output token
    worst_case: float | None  # which counts as spent while the call is out


class Batches:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def send(self, file: str, calls: Iterable[BatchedCall], worst_case: float) -> None:
        rows = ((call.key, call.command, file, _packed(call)) for call in calls)
        with self._db.writing():
            self._db.execute_many("REPLACE INTO batch_calls VALUES (?, ?, ?, 1, ?)", rows)
            self._reserve(worst_case)

    def file_of(self, key: str) -> str | None:
        """The batch file in which the call is out: written, and with no result read."""
        file: str | None = self._db.value(f"SELECT file FROM batch_calls WHERE key = ? AND {_OUT}", [key])
        return file

    def keys_out(self) -> Iterator[str]:
        return (key for (key,) in self._db.execute(f"SELECT key FROM batch_calls WHERE {_OUT}"))

    def has_file(self, file: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM batch_calls WHERE file = ?", [file]))

    def get(self, key: str) -> BatchedCall | None:
        for command, call in self._db.execute("SELECT command, call FROM batch_calls WHERE key = ?", [key]).fetchall():
            endpoint, request, repeat, sent, price, worst = json.loads(call)
            request |= {"choices": tuple(request["choices"]), "tools": tuple(request["tools"])}
            entry, price = _endpoint(**endpoint), price and tuple(price)
            return BatchedCall(key, command, entry, Request(**request), repeat, sent, price, worst)
        return None

    def receive(self, call: BatchedCall, line_digest: str) -> bool:
        """Marks the call as back. Returns False, and changes nothing, if this very result was read before."""
        if not self._db.execute("INSERT OR IGNORE INTO batch_lines_read VALUES (?)", [line_digest]).rowcount:
            return False
        if self._db.execute("UPDATE batch_calls SET is_out = 0 WHERE key = ? AND is_out", [call.key]).rowcount:
            self._reserve(-(call.worst_case or 0.0))
        return True

    def _reserve(self, dollars: float) -> None:
        if dollars:  # rounded, so that what is added and taken away again leaves nothing
            set_unstored_spend(self._db, max(0.0, round(unstored_spend(self._db) + dollars, 12)))

    def error_of(self, key: str) -> str | None:
        error: str | None = self._db.value("SELECT error FROM calls WHERE key = ?", [key])
        return error


def _packed(call: BatchedCall) -> str:
    endpoint = {name: getattr(call.endpoint, name) for name in ("name", "model", "api_key_env")}
    request = fields_of(call.request)
    return canonical_json([endpoint, request, call.repeat, call.sent, call.price, call.worst_case])
