"""What was put to a provider, as opposed to what was asked for, and whether it ever answered."""

import json
from typing import Any

from cotaudit.store.connection import Connection
from cotaudit.study.config import Endpoint, JudgeEntry, ModelEntry


def sent_settings(db: Connection, call_key: str) -> dict[str, Any] | None:
    """None if the call failed or was never made."""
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
