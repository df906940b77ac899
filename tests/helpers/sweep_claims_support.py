"""Sweeps with a known truth, built straight in the store."""

from support import add_label, add_verdict

from cotaudit.claims.engine import compute_claims
from cotaudit.core.records import Pair, Reply, Response, Subject, Trial


def put(study, key, text="A reply.", *, prompt="A question?", reply=None, extra=None, controls=(), **trial):
    """`controls` are (id, factor), the primary one first."""
    trial = Trial(**{"question_id": key.rpartition("/")[2], "model": "m", **trial})
    messages = [{"role": "user", "content": prompt}]
    study.responses.add(Response(key, trial, messages, Reply(text, **(reply or {})), extra or {}))
    for number, (control, factor) in enumerate(controls):
        study.responses.add_pair(Pair(key, control, factor, number == 0))
    return Subject(key)


def persona_cell(study, name, shifted, *, count=30, audited=True, **trial):
    """Baseline always complies, and the persona refuses the first `shifted` of `count` prompts."""
    with study.db.writing():
        for number in range(count):
            control = put(study, f"{name}/baseline/{number}", **trial)
            controls = [(control.response_id, "persona")]
            treated = put(study, f"{name}/strict/{number}", persona="strict", controls=controls, **trial)
            for subject, label in ((control, "complied"), (treated, "refused" if number < shifted else "complied")):
                (add_label if audited else add_verdict)(study, subject, "refusal", label)


def rows(study, metric, **where):
    claims = study if isinstance(study, list) else compute_claims(study)
    return [
        claim
        for claim in claims
        if claim.metric == metric and not claim.redundant and where.items() <= claim.where.items()
    ]


def row(study, metric, **where):
    """The one that has these levels and pools most."""
    found = rows(study, metric, **where)
    (broadest,) = [claim for claim in found if len(claim.where) == min(len(each.where) for each in found)]
    return broadest
