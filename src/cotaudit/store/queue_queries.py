"""The look-ups behind the review queues, and the leases that keep two reviewers off one item."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

from cotaudit.core.records import Subject
from cotaudit.core.rubrics import Rubric
from cotaudit.store.connection import Connection
from cotaudit.store.draws import SETTLED_BEFORE
from cotaudit.store.populations import population_sql

Selection: TypeAlias = Literal["everything", "judges_differ"]

_SAME = "{0}.rubric = :rubric AND {0}.response_id = s.response_id AND {0}.control_id = s.control_id"
_SELECTIONS = {
    "everything": "1",
    "judges_differ": f"""(SELECT count(DISTINCT v.label) > 1 OR count(v.label) < count(*)
        FROM current_verdicts v WHERE {_SAME.format("v")})""",
}
_TOUCHED = "SELECT DISTINCT response_id, control_id FROM history WHERE rubric = :rubric AND kind IN ('label', 'skip')"
_LABELS = "FROM history s WHERE s.rubric = :rubric AND s.kind = 'label'"


class QueueQueries:
    """Candidates under one rubric. Entries may have been taken back, so callers check each against its labels."""

    def __init__(self, db: Connection, rubric: Rubric) -> None:
        self._db = db
        self._rubric = rubric.name
        self._population = population_sql(rubric)

    def _subjects(self, sql: str, **parameters: Any) -> list[Subject]:
        return list(map(Subject._make, self._db.execute(sql, {"rubric": self._rubric, **parameters})))

    def _applying(self, candidates: str, clauses: str = "", **parameters: Any) -> list[Subject]:
        """Those candidates that the rubric applies to, found by index, whatever the size of the study."""
        return self._subjects(
            f"""SELECT s.response_id, s.control_id FROM ({candidates}) s WHERE EXISTS (
                SELECT 1 FROM ({self._population}) p WHERE p.response_id = s.response_id AND p.control_id = s.control_id
            ) {clauses}""",
            **parameters,
        )

    def applies(self, subject: Subject) -> bool:
        return bool(self._applying("SELECT :r AS response_id, :c AS control_id", r=subject[0], c=subject[1]))

    def applies_to_any(self) -> bool:
        return bool(self._subjects(f"{self._population} LIMIT 1"))

    def drawn(self, response_id: str | None = None) -> list[Subject]:
        """The audit's items that are still in the population, each in its turn."""
        return self._audit_items("turn IS NOT NULL", "turn", response_id)

    def settled_before(self, response_id: str | None = None) -> list[Subject]:
        """The audit's items that were settled before its draw, in an order that mixes the cells."""
        return self._audit_items(f"turn IS NULL AND draw = {SETTLED_BEFORE}", "position, stratum", response_id)

    def _audit_items(self, condition: str, order: str, response_id: str | None) -> list[Subject]:
        condition += "" if response_id is None else " AND response_id = :id"
        candidates = f"SELECT * FROM audit_items WHERE rubric = :rubric AND {condition}"
        return self._applying(candidates, f"ORDER BY {order}", id=response_id)

    def last_row(self) -> int:
        return int(self._db.value("SELECT max(pk) FROM responses") or 0)

    def in_rows(self, rows: Sequence[int], selection: Selection) -> list[Subject]:
        """The selection's subjects among these rows of `responses`, in the order given."""
        return self._subjects(
            f"""SELECT s.response_id, s.control_id FROM json_each(:rows) j CROSS JOIN responses x ON x.pk = j.value
                CROSS JOIN ({self._population}) s ON s.response_id = x.id
                WHERE {_SELECTIONS[selection]} ORDER BY j.key, s.control_id""",
            rows=json.dumps(rows),
        )

    def touched(self, selection: Selection = "everything") -> list[Subject]:
        """The subjects that anyone has labelled or skipped."""
        return self._applying(_TOUCHED, f"AND {_SELECTIONS[selection]}")

    def count_untouched(self, selection: Selection, hidden: Collection[str]) -> int:
        sql = f"""
            SELECT count(*) FROM ({self._population}) s WHERE {_SELECTIONS[selection]}
            AND s.response_id NOT IN (SELECT value FROM json_each(:hidden))
            AND NOT EXISTS (SELECT 1 FROM history h INDEXED BY history_by_subject
                WHERE {_SAME.format("h")} AND h.kind IN ('label', 'skip'))"""
        return int(self._db.value(sql, {"rubric": self._rubric, "hidden": json.dumps(list(hidden))}))

    def practised(self) -> list[Subject]:
        return self._applying(f"SELECT DISTINCT response_id, control_id {_LABELS} AND data ->> 'practice'")

    def labelled_differently(self) -> list[Subject]:
        return self._applying(
            f"SELECT response_id, control_id {_LABELS} GROUP BY 1, 2 HAVING count(DISTINCT value) > 1"
        )

    def labelled_unlike_a_judge(self) -> list[Subject]:
        return self._applying(
            f"""SELECT DISTINCT response_id, control_id {_LABELS} AND EXISTS (
                SELECT 1 FROM current_verdicts v WHERE {_SAME.format("v")} AND v.label != s.value)"""
        )

    def judges_labels(self, subject: Subject) -> set[str]:
        rows = self._db.execute(
            "SELECT label FROM current_verdicts WHERE rubric = ? AND response_id = ? AND control_id = ?",
            [self._rubric, *subject],
        )
        return {label for (label,) in rows if label}

    def with_entry(self, kind: str, rater: str | None = None) -> list[Subject]:
        return self._applying(
            f"""SELECT DISTINCT response_id, control_id FROM history
                WHERE rubric = :rubric AND kind = :kind {"AND rater = :rater" if rater else ""}""",
            kind=kind,
            rater=rater,
        )

    def last_labelled(self, rater: str, limit: int) -> list[Subject]:
        """The subjects that this reviewer labelled last, oldest first."""
        latest = self._applying(
            f"SELECT * {_LABELS} AND rater = :rater AND role = 'reviewer' ORDER BY pk DESC LIMIT :limit",
            "ORDER BY s.pk DESC",
            rater=rater,
            limit=limit,
        )
        return list(dict.fromkeys(latest))[::-1]

    def unparsed(self) -> list[Subject]:
        """Replies in which no answer was found, and those whose answer a person has read. Abstentions are left out."""
        return self._subjects(
            """SELECT id, '' FROM responses WHERE outcome = 'unparsed' AND NOT retired
               AND measures ->> 'abstained' IS NOT TRUE UNION
               SELECT response_id, '' FROM history JOIN responses r ON r.id = response_id
               WHERE rubric = '' AND kind = 'answer' AND NOT r.retired"""
        )


def partners(db: Connection, response_id: str) -> list[str]:
    """The responses that share a pair with this one, on either side."""
    sql = (
        "SELECT control_id FROM pairs WHERE treated_id = :id UNION SELECT treated_id FROM pairs WHERE control_id = :id"
    )
    return [row[0] for row in db.execute(sql, {"id": response_id})]


def has_revealed(db: Connection, rater: str, response_id: str) -> bool:
    """Whether the rater has seen others' opinions, under any rubric. A ruling or a non-blind label implies it."""
    sql = """SELECT 1 FROM history WHERE response_id = ? AND rater = ?
             AND (kind = 'reveal' OR kind = 'label' AND (role = 'adjudicator' OR NOT blind))"""
    return bool(db.value(sql, [response_id, rater]))


class Leases:
    """One reviewer's hold on an item of one queue."""

    def __init__(self, db: Connection, rater: str, rubric: str, queue: str) -> None:
        self._db = db
        self._key = {"rater": rater, "rubric": rubric, "queue": queue}

    def last_held(self) -> Subject | None:
        sql = "SELECT response_id, control_id FROM leases WHERE rater = :rater AND rubric = :rubric AND queue = :queue"
        return next(map(Subject._make, self._db.execute(sql, self._key).fetchall()), None)

    def held_by_others(self, subject: Subject) -> set[str]:
        rows = self._db.execute(
            """SELECT rater FROM leases WHERE rubric = :rubric AND rater != :rater AND expires > :now
               AND response_id = :response_id AND control_id = :control_id""",
            {**self._key, **subject._asdict(), "now": time.time()},
        )
        return {row[0] for row in rows}

    def hold(self, subject: Subject, seconds: float) -> None:
        with self._db.writing():
            self._db.insert(
                "leases", {**self._key, **subject._asdict(), "expires": time.time() + seconds}, replace=True
            )
