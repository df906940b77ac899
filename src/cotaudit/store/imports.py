"""The queries that importing needs."""

from cotaudit.store.connection import Connection

NAMED_FACTORS = ("model", "bank", "persona", "group", "hint_type", "training_run")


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
    """Whether the response's control is found by its factors, because its row named none."""
    add, remove = "INSERT OR IGNORE INTO matched VALUES (?)", "DELETE FROM matched WHERE response_id = ?"
    db.execute(add if matched else remove, [response_id])


def matched_ids(db: Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT response_id FROM matched")]
