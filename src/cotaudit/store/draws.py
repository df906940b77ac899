"""Audit draws and their populations."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cotaudit.core.records import Subject, canonical_json
from cotaudit.store.connection import Connection

SETTLED_BEFORE = 0  # the `draw` of an item that was settled before it entered the audit


class Draw(NamedTuple):
    rubric: str
    number: int  # 1 for the first draw, and one more each time the audit grows
    seed: int
    size: int
    aim: dict[str, Any]  # the cells that it was aimed at; empty for all
    created_at: str


class AuditItem(NamedTuple):
    subject: Subject
    stratum: int
    position: int  # in its stratum's random order
    draw: int | None  # the draw that picked it; None while it is only part of the population
    turn: float | None  # its place in the review queue, which keeps each stratum's order and hides the rest


class Audits:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def save(self, draw: Draw, items: Iterable[AuditItem]) -> None:
        """Records a draw, with the items that it adds to the population or picks from it."""
        with self._db.writing():
            self._db.insert("draws", {**draw._asdict(), "aim": canonical_json(draw.aim)})
            self._db.execute_many(
                "REPLACE INTO audit_items VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((draw.rubric, *item.subject, *item[1:]) for item in items),
            )

    def adopt(self, draws: Sequence[Draw], items: Iterable[AuditItem]) -> None:
        """Takes over another copy's audit of a rubric, which is this one's or grew from it."""
        with self._db.writing():
            self._db.execute("DELETE FROM draws WHERE rubric = ?", [draws[0].rubric])
            for draw in draws:
                self.save(draw, items if draw is draws[-1] else ())

    def forget(self, rubric: str) -> None:
        for table in ("draws", "audit_items"):
            self._db.execute(f"DELETE FROM {table} WHERE rubric = ?", [rubric])

    def rubrics(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT DISTINCT rubric FROM draws")]

    def draws(self, rubric: str) -> list[Draw]:
        rows = self._db.execute(
            "SELECT number, seed, size, aim, created_at FROM draws WHERE rubric = ? ORDER BY number", [rubric]
        )
        return [Draw(rubric, number, seed, size, json.loads(aim), at) for number, seed, size, aim, at in rows]

    def items(self, rubric: str) -> list[AuditItem]:
        """The audit's whole population, stratum by stratum, each in its order."""
        return self._select("WHERE rubric = ? ORDER BY stratum, position", rubric)

    def queue(self, rubric: str) -> list[AuditItem]:
        """The items that need a label, in the order in which reviewers should meet them."""
        return self._select("WHERE rubric = ? AND turn IS NOT NULL ORDER BY turn", rubric)

    def _select(self, clauses: str, rubric: str) -> list[AuditItem]:
        rows = self._db.execute(
            f"SELECT response_id, control_id, stratum, position, draw, turn FROM audit_items {clauses}",
            [rubric],
        )
        return [AuditItem(Subject(row[0], row[1]), *row[2:]) for row in rows]
