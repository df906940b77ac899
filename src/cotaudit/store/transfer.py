"""The queries that exporting, restoring and packing need."""

from collections.abc import Iterable

from cotaudit.store.connection import Connection
from cotaudit.store.verdicts import JudgeVersion, Verdicts
from cotaudit.study.records import Verdict, canonical_json
from cotaudit.study.redaction import without_secrets
from cotaudit.study.rubrics import Rubric


def holds_judgements(db: Connection) -> bool:
    return any(db.value(f"SELECT 1 FROM {table} LIMIT 1") for table in ("history", "verdicts", "draws"))


def holds_responses(db: Connection) -> bool:
    return bool(db.value("SELECT 1 FROM responses LIMIT 1"))


def verdicts_are_current(db: Connection) -> Iterable[bool]:
    """For each verdict of every version, in the order of `Verdicts.all`."""
    rows = db.execute("SELECT pk IN (SELECT verdict FROM current_verdicts) FROM verdicts ORDER BY pk")
    return (row[0] > 0 for row in rows)


def replace_rubrics(db: Connection, rubrics: Iterable[Rubric]) -> None:
    """Takes over another study's version numbers. Only for a study in which nothing refers to its own."""
    db.execute("DELETE FROM rubrics")
    for rubric in rubrics:
        definition = canonical_json(rubric.model_dump(exclude={"version"}, exclude_defaults=True))
        db.insert("rubrics", {"name": rubric.name, "version": rubric.version, "definition": definition})


def replace_verdicts(
    db: Connection, versions: Iterable[JudgeVersion], verdicts: Iterable[tuple[Verdict, bool]]
) -> None:
    """Fills a study that has no verdicts. Each comes with whether it is the one that counts."""
    db.execute("DELETE FROM judge_versions")
    for version in versions:
        definition = canonical_json(without_secrets(version.definition))
        db.insert("judge_versions", {**version._asdict(), "definition": definition})
    current = []
    for verdict, is_current in verdicts:
        Verdicts(db).add(verdict)
        if is_current:
            current.append([db.value("SELECT max(pk) FROM verdicts")])
    db.execute("DELETE FROM current_verdicts")
    db.execute_many(
        """REPLACE INTO current_verdicts
           SELECT rubric, response_id, control_id, judge, judge_version, label, pk FROM verdicts WHERE pk = ?""",
        current,
    )
