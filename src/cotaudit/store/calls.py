"""Calls, with their raw replies. Trials and judges look here before they pay for one."""

import json
from collections.abc import Mapping
from typing import Any

from cotaudit.store.connection import Connection
from cotaudit.study.records import Request, canonical_json, fields_of, timestamp
from cotaudit.study.redaction import without_secrets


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
