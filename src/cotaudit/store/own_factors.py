"""Keeps an imported factor apart from a built-in one that happens to have its name."""

import json
from collections import defaultdict

from cotaudit.core.factors import FACTORS, HINT, SERVING, could_be_built_in, own_key, plain_name, with_plain_names
from cotaudit.core.records import Trial, canonical_json
from cotaudit.store.connection import Connection
from cotaudit.store.responses import Responses

_IMPORTED = "r.call_key IS NULL"
_DONE = "own_factors_apart"  # a setting, which a study from an earlier release lacks


def separate_once(db: Connection) -> None:
    if not db.setting(_DONE):
        with db.writing():
            separate_own_factors(db)
            db.set_setting(_DONE, True)


def separate_own_factors(db: Connection) -> None:
    """Gives each imported factor its key: the built-in one if all imported responses use it so, else its `own_key`.

    This depends only on what the study holds, so neither the order of imports nor an export changes the outcome.
    """
    uses = defaultdict(list)
    rows = db.execute(f"SELECT DISTINCT factors, {HINT}, options FROM responses r WHERE {_IMPORTED}").fetchall()
    for stored, hint_type, options in rows:
        trial = Trial("", "", options=options, hint_type=hint_type, factors=with_plain_names(json.loads(stored)))
        for name in trial.factors:
            uses[name].append(trial)
    keys = {
        name: name if _is_built_in(db, name, trials) else own_key(name)
        for name, trials in uses.items()
        if own_key(name) != name
    }
    if keys:
        _rename(db, keys, {stored for stored, _, _ in rows})


def _is_built_in(db: Connection, name: str, trials: list[Trial]) -> bool:
    if not all(could_be_built_in(trial, name) for trial in trials):
        return False
    match FACTORS[name].role:
        case "variant" | "auxiliary":
            return _on_one_side(db, name, name, "r", "c")
        case "serving":
            filtered = f"SELECT 1 FROM responses r WHERE {_IMPORTED} AND measures ->> 'blocked_by' IS NOT NULL"
            return _on_one_side(db, name, SERVING, "r", "c") or bool(db.value(filtered))
        case "control":
            return _on_one_side(db, name, HINT, "c", "r")
        case _:
            return True


def _on_one_side(db: Connection, name: str, varied: str, having: str, lacking: str) -> bool:
    """Whether a pair of `varied` has the factor on one side alone. The treated side is r, and the control c."""
    level = f"""coalesce({{0}}.factors -> '$."{name}"', {{0}}.factors -> '$."{own_key(name)}"')"""
    sql = f"""SELECT 1 FROM pairs p JOIN responses r ON r.id = p.treated_id JOIN responses c ON c.id = p.control_id
        WHERE p.factor IN (?, ?) AND {_IMPORTED}
        AND {level.format(having)} IS NOT NULL AND {level.format(lacking)} IS NULL LIMIT 1"""
    return bool(db.value(sql, [varied, own_key(varied)]))


def _rename(db: Connection, keys: dict[str, str], stored_factors: set[str]) -> None:
    renamed = {}
    for stored in stored_factors:
        factors = json.loads(stored)
        if (wanted := {keys.get(plain_name(key), key): level for key, level in factors.items()}) != factors:
            renamed[stored] = canonical_json(wanted)
    if renamed:
        rows = db.execute(f"SELECT pk, factors FROM responses r WHERE {_IMPORTED}").fetchall()
        changes = ((renamed[stored], pk) for pk, stored in rows if stored in renamed)
        db.execute_many("UPDATE responses SET factors = ? WHERE pk = ?", changes)
    for name, key in keys.items():
        treated = db.execute(
            f"""UPDATE pairs SET factor = :key WHERE factor IN (:name, :own) AND factor != :key
                AND treated_id IN (SELECT id FROM responses r WHERE {_IMPORTED}) RETURNING treated_id""",
            {"key": key, "name": name, "own": own_key(name)},
        ).fetchall()
        for (response_id,) in treated:  # whether a pair must keep its question depends on its factor
            Responses(db).reread(response_id)
