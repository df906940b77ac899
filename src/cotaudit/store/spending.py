"""Money, in US dollars: what stored calls cost, and what may have been billed for calls that left no reply."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cotaudit.store.connection import Connection
from cotaudit.study.records import Request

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
    """Each is a cost, and the key of its call."""
    db.execute_many("UPDATE calls SET cost = ? WHERE key = ?", costs)


def unstored_spend(db: Connection) -> float:
    """The worst case of the calls that are in flight or were lost. A kill turns the one into the other."""
    return float(db.setting(_UNSTORED) or 0.0)


def set_unstored_spend(db: Connection, dollars: float) -> None:
    with db.as_one_write():
        db.set_setting(_UNSTORED, dollars)
