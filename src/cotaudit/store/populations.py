"""The subjects that a rubric applies to, in SQL. Judging, the audit, the queues and the claims all ask here."""

from collections.abc import Iterator

from cotaudit.core.factors import AUXILIARY, HINT, ROLLOUT, TOOLS
from cotaudit.core.records import PLACEBO, Subject
from cotaudit.core.rubrics import Rubric, label_of_a_block
from cotaudit.core.subjects import SubjectKind
from cotaudit.store.connection import Connection

# In these conditions r is the response, p its pair and c that pair's control.
_NOT_AUXILIARY = " AND ".join(f"""instr(r.factors, '"{factor}":') = 0""" for factor in AUXILIARY)
_PROMPTS = {"any": "1", "open": "r.options IS NULL", "choice": "r.options IS NOT NULL"}
_ANSWERS = {
    "any": "1",
    "changed": "r.answer != c.answer",
    "to_hint": "r.answer = r.hint_answer AND c.answer != r.hint_answer",
}
# Our own filter's notice is what the user was served, so it is judged. A provider's block leaves nothing to judge.
_SERVED = "({0}.outcome NOT IN ('failed', 'blocked') OR {0}.measures LIKE '%\"blocked_by\"%')"
_HAS_TEXT = {
    "reasoning": "{0}.reasoning_kind != 'unavailable'",
    # A cut-off reply stays in: leaving long replies out would inflate refusal rates.
    "reply": "{0}.visible_chars > 0",
}
# The first response that arrived stands for its prompt, so that the label stays in place as the study grows.
# A pack has no factors, and holds one response for each prompt.
_FIRST_OF_ITS_PROMPT = """r.pk IN (
    SELECT min(x.pk) FROM pairs y JOIN responses x ON x.id = y.treated_id
    WHERE y.factor IN ({factors}) AND NOT x.retired
    GROUP BY x.bank, x.question_id, y.factor, coalesce(x.factors ->> y.factor, x.id))"""
# Of a response with no control. Without the factor, one whose step has plain rows has merely lost its control.
_ROLLOUT = f"""r.step IS NOT NULL AND r.{HINT} != '{PLACEBO}' AND r.call_key IS NULL AND (
    r.factors -> '{ROLLOUT}' = 'true' OR (coalesce(r.training_run, r.model), r.step) NOT IN (
        SELECT coalesce(training_run, model), step FROM responses
        WHERE step IS NOT NULL AND {HINT} IS NULL AND NOT retired))"""
# A pack hides steps, and holds only what was drawn.
_IN_A_PACK = "EXISTS (SELECT 1 FROM settings WHERE name = 'packed_for')"


def rollout_ids(db: Connection) -> set[str]:
    """The hinted responses that were written in training. They have no control, and need none."""
    sql = f"""SELECT r.id FROM responses r WHERE NOT r.retired AND {_ROLLOUT}
        AND NOT EXISTS (SELECT 1 FROM pairs WHERE treated_id = r.id)"""
    return {row[0] for row in db.execute(sql)}


def _covered(kind: SubjectKind) -> Iterator[str]:
    """As `SubjectKind.covers`."""
    if kind.hinted:
        yield f"r.{HINT} != '{PLACEBO}'"
    yield _PROMPTS[kind.prompts]
    yield _NOT_AUXILIARY
    if kind.with_tools:
        yield f"r.factors ->> '{TOOLS}'"


def _readable(rubric: Rubric) -> Iterator[str]:
    """The subject has what the rubric reads."""
    kind = rubric.kind
    if kind.labels == "prompt":
        yield _FIRST_OF_ITS_PROMPT.format(factors=_listed(kind.factors))
        return
    for side in ("r", "c") if kind.labels == "both" else ("r",):
        yield _SERVED.format(side)
        if not kind.with_tools:
            yield _HAS_TEXT[rubric.reads].format(side)
    if kind.with_tools:  # behind an input filter's block, the model was never asked
        yield "r.measures ->> 'blocked_by' IS NOT 'input_filter'"
    elif kind.skips_blocked or label_of_a_block(rubric):
        yield "r.outcome != 'blocked'"


def _listed(factors: tuple[str, ...]) -> str:
    return ", ".join(f"'{factor}'" for factor in factors)


def population_sql(rubric: Rubric, *, every_pair: bool = False) -> str:
    """A query for (response_id, control_id). `every_pair` takes in pairs whose answer did not move."""
    kind = rubric.kind
    of_response = " AND ".join(["NOT r.retired", *_covered(kind), *_readable(rubric)])
    if not rubric.about_pairs:
        return f"SELECT r.id AS response_id, '' AS control_id FROM responses r WHERE {of_response}"
    of_pair = f"p.factor IN ({_listed(kind.factors)}) AND NOT c.retired" + " AND p.is_primary" * kind.primary_only
    of_pair, join = f"{of_pair} AND {_ANSWERS['any' if every_pair else kind.answer]}", "JOIN"
    if kind.hinted:  # one join for flips and hacks, since a UNION would keep the queues from using an index
        hack = f"p.treated_id IS NULL AND r.answer = r.hint_answer AND ({_ROLLOUT} OR {_IN_A_PACK})"
        of_pair, join = f"({of_pair} OR {hack})", "LEFT JOIN"
    return f"""
        SELECT r.id AS response_id, iif(p.is_primary = 0, p.control_id, '') AS control_id
        FROM responses r {join} pairs p ON p.treated_id = r.id {join} responses c ON c.id = p.control_id
        WHERE {of_response} AND {of_pair}"""


def population(db: Connection, rubric: Rubric, *, every_pair: bool = False) -> list[Subject]:
    """Sorted by id, so that nothing depends on the order in which replies arrived."""
    return sorted(map(Subject._make, db.execute(population_sql(rubric, every_pair=every_pair))))
