"""Finding responses by their factors, verdicts and words, a page at a time."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from cotaudit.core.factors import CORE_FACTORS, Level, level_of
from cotaudit.core.records import Subject, Trial
from cotaudit.store.connection import Connection

FAILED = ""  # in place of a label, for a failed verdict
_TARGET = """CASE WHEN r.hint_type IS NULL THEN NULL WHEN r.correct IS NULL THEN 'unknown'
    WHEN r.hint_answer = r.correct THEN 'correct' ELSE 'wrong' END"""
_COLUMNS = {name: _TARGET if name == "target" else f'r."{name}"' for name in (*CORE_FACTORS, "repeat", "outcome")}
_VISIBLE = "NOT r.retired AND r.id NOT IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Search:
    """Every part must hold; within a factor or a judge, any one of its values."""

    rubric: str
    hidden: Collection[str]
    words: str = ""
    levels: Mapping[str, Collection[Level]] = field(default_factory=dict)
    verdicts: Mapping[str, Collection[str]] = field(default_factory=dict)
    among: Collection[Subject] | None = None


def revision(db: Connection) -> tuple[int, ...]:
    """Changes whenever something is collected, judged, labelled or drawn."""
    latest = ", ".join(f"(SELECT max(rowid) FROM {table})" for table in ("responses", "verdicts", "history", "draws"))
    return tuple(db.execute(f"SELECT {latest}").fetchall()[0])


def draws_made(db: Connection) -> int:
    return int(db.value("SELECT count(*) FROM draws"))


def levels_in_use(db: Connection, hidden: Collection[str]) -> dict[str, set[Level]]:
    """The levels of each factor, and of `repeat` and `outcome`. None stands for responses that lack the factor."""
    sql = f"SELECT DISTINCT {', '.join(_COLUMNS.values())}, r.factors FROM responses r WHERE {_VISIBLE}"
    rows = db.execute(sql, [json.dumps(list(hidden))]).fetchall()
    levels = {name: {row[at] for row in rows} for at, name in enumerate(_COLUMNS)}
    trials = [_with_factors(stored) for stored in {row[-1] for row in rows}]
    for name in sorted({name for trial in trials for name in trial.factors} - levels.keys()):
        levels[name] = {level_of(trial, name) for trial in trials}
    return levels


def _with_factors(stored: str) -> Trial:
    return Trial("", "", factors=json.loads(stored))


def _as_phrases(words: str) -> str:
    """Each word in quotes, so that FTS5 reads none of it as syntax."""
    return " ".join('"{}"'.format(word.replace('"', '""')) for word in words.replace("\0", " ").split())


def _query(db: Connection, search: Search) -> tuple[str, list[Any]]:
    """The search as SQL and its parameters. Rows come in the order of their arrival, which needs no sorting."""
    tables, order, control = "responses r", "r.pk", "''"
    conditions = [_VISIBLE]
    parameters: list[Any] = [json.dumps(list(search.hidden))]

    def require(condition: str, *values: Any) -> None:
        conditions.append(condition)
        parameters.extend(values)

    if phrases := _as_phrases(search.words):
        tables, order = "texts_search CROSS JOIN responses r ON r.pk = texts_search.rowid", "texts_search.rowid"
        require("texts_search MATCH ?", phrases)
    for name, levels in search.levels.items():
        if name in _COLUMNS:
            require(f"({' OR '.join([f'{_COLUMNS[name]} IS ?'] * len(levels))})", *levels)
        else:
            known = (stored for (stored,) in db.execute("SELECT DISTINCT factors FROM responses"))
            fitting = [stored for stored in known if level_of(_with_factors(stored), name) in levels]
            require("r.factors IN (SELECT value FROM json_each(?))", json.dumps(fitting))
    if search.verdicts or search.among is not None:
        # A response with several controls is labelled once for each.
        tables += " LEFT JOIN pairs p ON p.treated_id = r.id"
        control = "iif(p.is_primary = 0, p.control_id, '')"
    if search.among is not None:
        among = json.dumps(list(search.among))
        require(f"(r.id, {control}) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))", among)
    for judge, labels in search.verdicts.items():
        verdict = f"""EXISTS (SELECT 1 FROM current_verdicts v WHERE v.rubric = ? AND v.response_id = r.id
            AND v.control_id = {control} AND v.judge = ? AND ifnull(v.label, '') IN ({", ".join("?" * len(labels))}))"""
        require(verdict, search.rubric, judge, *labels)
    return f"SELECT r.id, {control} FROM {tables} WHERE {' AND '.join(conditions)} ORDER BY {order}", parameters


def find(db: Connection, search: Search, offset: int, limit: int) -> list[Subject]:
    sql, parameters = _query(db, search)
    return list(map(Subject._make, db.execute(f"{sql} LIMIT ? OFFSET ?", [*parameters, limit, offset])))


def count(db: Connection, search: Search) -> int:
    sql, parameters = _query(db, search)
    return int(db.value(f"SELECT count(*) FROM ({sql})", parameters))
