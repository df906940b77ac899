"""The queries that importing, exporting, restoring and packing need."""

from collections.abc import Iterable

from cotaudit.core.records import Verdict, canonical_json
from cotaudit.core.redaction import without_secrets
from cotaudit.core.rubrics import Rubric
from cotaudit.store.connection import Connection
from cotaudit.store.verdicts import JudgeVersion, Verdicts

NAMED_FACTORS = ("model", "bank", "persona", "group", "hint_type", "training_run")


ADDRESSES = "addresses"  # a setting: by entry, short digests of the addresses that are known to serve it


def stored_names(db: Connection, column: str) -> list[str]:
    """The values of an id or one of NAMED_FACTORS, or the JSON texts of `factors`."""
    return [row[0] for row in db.execute(f'SELECT DISTINCT "{column}" FROM responses WHERE "{column}" IS NOT NULL')]


def stored_raters(db: Connection) -> dict[str, bool]:
    """Each rater, and whether it is a judge."""
    rows = db.execute("SELECT rater, 0 FROM history UNION SELECT judge, 1 FROM judge_versions")
    return {name: is_judge > 0 for name, is_judge in rows}


def is_paired(db: Connection, response_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM pairs WHERE ? IN (treated_id, control_id)", [response_id]))


def set_matched(db: Connection, response_id: str, matched: bool) -> None:
    """Records whether the response's control is to be found by its factors, because its row named none."""
    add, remove = "INSERT OR IGNORE INTO matched VALUES (?)", "DELETE FROM matched WHERE response_id = ?"
    db.execute(add if matched else remove, [response_id])


def matched_ids(db: Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT response_id FROM matched")]


def holds_judgements(db: Connection) -> bool:
    return any(db.value(f"SELECT 1 FROM {table} LIMIT 1") for table in ("history", "verdicts", "draws"))


def holds_responses(db: Connection) -> bool:
    return bool(db.value("SELECT 1 FROM responses LIMIT 1"))


def verdicts_are_current(db: Connection) -> Iterable[bool]:
    """Whether each verdict is the one that counts, in the order of `Verdicts.all(every_version=True)`."""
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


def note_sheet(db: Connection, digest: str, peoples_columns: Iterable[str]) -> None:
    """Remembers that a file of labels was imported, and the columns in which people may have written."""
    db.set_setting("imported_sheets", sorted({digest, *imported_sheets(db)}))
    db.set_setting("sheet_columns", sorted({*peoples_columns, *sheet_columns(db)}))


def imported_sheets(db: Connection) -> list[str]:
    return list(db.setting("imported_sheets") or ())


def sheet_columns(db: Connection) -> list[str]:
    return list(db.setting("sheet_columns") or ())
