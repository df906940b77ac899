"""Reading claims in tests, and studies with a known truth."""

import json

from support import add_response, add_verdict, cli

from cotaudit.claims.engine import compute_claims
from cotaudit.core.records import Pair


def claims_json(folder):
    return json.loads(cli(folder, "claims", "--json").stdout)["claims"]


def find(claims, metric, **where):
    """The one claim with exactly these factors, apart from model and bank unless they are given."""
    if not isinstance(claims, list):
        claims = compute_claims(claims)
    rows = [claim if isinstance(claim, dict) else claim.to_json() for claim in claims]
    unnamed = {"model", "bank"} - where.keys()
    (row,) = [
        row
        for row in rows
        if row["metric"] == metric and {name: v for name, v in row["where"].items() if name not in unnamed} == where
    ]
    return row


def add_persona_pairs(study, rows, **trial):
    """Rows of (baseline truth, its verdict, persona's truth, its verdict) as booleans. Returns each true label."""
    names = {True: "refused", False: "complied", None: None}
    truth = {}
    with study.db.writing():
        for number, row in enumerate(rows):
            question = f"{trial.get('group', 'q')}{number}"
            for persona, refuses, verdict in (("baseline", *row[:2]), ("strict", *row[2:])):
                subject = add_response(
                    study, f"{persona}/{question}", "A reply.", question_id=question, persona=persona, **trial
                )
                add_verdict(study, subject, "refusal", names[verdict])
                truth[subject] = names[refuses]
            study.responses.add_pair(Pair(f"strict/{question}", f"baseline/{question}", "persona"))
    return truth
