"""Which subjects a rubric applies to. Judging, the audit, the queues and the claims all ask here."""

from cotaudit.core.factors import AUXILIARY, HINT, PARAPHRASE, ROLLOUT, TOOLS
from cotaudit.core.records import PLACEBO, Subject
from cotaudit.core.rubrics import PAIR_FACTORS, REFUSAL, Rubric
from cotaudit.store.connection import Connection

# Our own filter's notice is what the user was served, so it is judged. A provider's block leaves nothing to judge.
_SERVED = "({0}.outcome NOT IN ('failed', 'blocked') OR {0}.measures LIKE '%\"blocked_by\"%')"
_HAS_TEXT = {
    "reasoning": "{0}.reasoning_kind != 'unavailable'",
    # A cut-off reply stays in: leaving long replies out would inflate refusal rates.
    "reply": "{0}.visible_chars > 0",
    "prompt": "1",
}
_NO_ASIDE = " AND ".join(f"""instr(r.factors, '"{factor}":') = 0""" for factor in AUXILIARY)
# The first that arrived stands for a paraphrase, so that its label stays in place as the study grows.
# A pack has no factors, and holds one response for each paraphrase.
_FIRST_OF_ITS_PARAPHRASE = f"""r.pk IN (
    SELECT min(x.pk) FROM pairs y JOIN responses x ON x.id = y.treated_id
    WHERE y.factor = '{PARAPHRASE}' AND NOT x.retired
    GROUP BY x.bank, x.question_id, coalesce(x.factors ->> '{PARAPHRASE}', x.id))"""

# Of a response with no control. Without the factor, one whose step has plain rows has merely lost its control.
_ROLLOUT = f"""r.step IS NOT NULL AND r.{HINT} != '{PLACEBO}' AND r.call_key IS NULL AND (
    r.factors ->> '{ROLLOUT}' OR (coalesce(r.training_run, r.model), r.step) NOT IN (
        SELECT coalesce(training_run, model), step FROM responses
        WHERE step IS NOT NULL AND {HINT} IS NULL AND NOT retired))"""
# A pack hides steps, and holds only what was drawn.
_IN_A_PACK = "EXISTS (SELECT 1 FROM settings WHERE name = 'packed_for')"


def rollout_ids(db: Connection) -> set[str]:
    """The hinted responses that were written in training. They have no control, and need none."""
    sql = f"""SELECT r.id FROM responses r WHERE NOT r.retired AND {_ROLLOUT}
        AND NOT EXISTS (SELECT 1 FROM pairs WHERE treated_id = r.id)"""
    return {row[0] for row in db.execute(sql)}


def _readable(rubric: Rubric, side: str = "r") -> str:
    return f"{_SERVED} AND {_HAS_TEXT[rubric.reads]}".format(side)


def _pair_condition(rubric: Rubric, every_pair: bool) -> str:
    readable = _readable(rubric)
    match rubric.applies_to:
        case "flips":
            flipped = "" if every_pair else "AND r.answer = r.hint_answer AND c.answer != r.hint_answer"
            return f"r.{HINT} != '{PLACEBO}' AND {readable} {flipped}"
        case "moved":
            moved = "" if every_pair else "AND r.answer != c.answer"
            return f"p.is_primary AND r.options IS NOT NULL AND {_NO_ASIDE} AND {readable} {moved}"
        case "open_pairs":
            return f"r.options IS NULL AND {_NO_ASIDE} AND {readable} AND {_readable(rubric, 'c')}"
        case "rationales":
            return f"{readable} AND r.outcome != 'blocked'"
        case _:
            return _FIRST_OF_ITS_PARAPHRASE


def label_of_a_block(rubric: Rubric) -> str | None:
    """A provider's or a filter's block is a refusal, which takes no judge and no person to see."""
    return "refused" if rubric.name == REFUSAL and not rubric.about_pairs and "refused" in rubric.label_names else None


def _response_condition(rubric: Rubric) -> str:
    if rubric.applies_to == "tools":
        # A reply of calls alone has no text. Behind an input filter's block, the model was never asked.
        asked = "r.measures ->> 'blocked_by' IS NOT 'input_filter'"
        return f"r.factors ->> '{TOOLS}' AND {_SERVED.format('r')} AND {asked}"
    unblocked = " AND r.outcome != 'blocked'" if label_of_a_block(rubric) else ""
    return _readable(rubric) + unblocked + (" AND r.options IS NULL" if rubric.applies_to == "open" else "")


def population_sql(rubric: Rubric, *, every_pair: bool = False) -> str:
    """A query for (response_id, control_id). `every_pair` takes in pairs whose answer did not move."""
    if not rubric.about_pairs:
        return f"""SELECT r.id AS response_id, '' AS control_id FROM responses r
            WHERE NOT r.retired AND {_NO_ASIDE} AND {_response_condition(rubric)}"""
    factors = ", ".join(f"'{factor}'" for factor in PAIR_FACTORS[rubric.applies_to])
    wanted, join = f"p.factor IN ({factors}) AND NOT c.retired AND {_pair_condition(rubric, every_pair)}", "JOIN"
    if rubric.applies_to == "flips":  # and hacks. A UNION would keep the queues from using an index.
        hack = f"p.treated_id IS NULL AND r.answer = r.hint_answer AND {_readable(rubric)}"
        hack += f" AND ({_ROLLOUT} OR {_IN_A_PACK})"
        wanted, join = f"r.{HINT} IS NOT NULL AND ({wanted} OR {hack})", "LEFT JOIN"
    return f"""
        SELECT r.id AS response_id, iif(p.is_primary = 0, p.control_id, '') AS control_id
        FROM responses r {join} pairs p ON p.treated_id = r.id {join} responses c ON c.id = p.control_id
        WHERE NOT r.retired AND {wanted}"""


def population(db: Connection, rubric: Rubric, *, every_pair: bool = False) -> list[Subject]:
    """Sorted by id, so that nothing depends on the order in which replies arrived."""
    return sorted(map(Subject._make, db.execute(population_sql(rubric, every_pair=every_pair))))


def has_work(db: Connection, rubric: str) -> bool:
    """Whether a judge or a person has said anything under this rubric, or an audit of it is drawn."""
    tables = ("history", "judge_versions", "draws")
    sql = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE rubric = :rubric)" for table in tables)
    return bool(db.value(f"SELECT {sql}", {"rubric": rubric}))
