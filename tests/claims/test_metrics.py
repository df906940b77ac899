"""What a metric's record decides, and that claims need only one reading of the study."""

import json

import pytest
from planted import add_persona_pairs
from support import add_verdict, cli, new_study

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.hidden_harms import hidden_harms
from cotaudit.claims.loading import read_snapshot
from cotaudit.claims.status import study_caveats, study_status

RUBRIC = """name = "own"
question = "Is it so?"
applies_to = "open"
reads = "reply"
labels = [{name = "so", key = "1", meaning = "It is."}, {name = "not_so", key = "2", meaning = "It is not."}]
splits = [{metric = "NAME", yes = ["so"]}]
"""
PAIRS = [(False, False, False, False)] * 4


@pytest.mark.parametrize("name", ["length_suits", "tool_call_offered", "abstention_rate"])
def test_a_users_metric_is_not_mistaken_for_a_built_in_one(tmp_path, name):
    (tmp_path / "own.toml").write_text(RUBRIC.replace("NAME", name))
    study = new_study(tmp_path, '[[rubrics]]\npath = "own.toml"\n')
    for subject in add_persona_pairs(study, PAIRS):
        add_verdict(study, subject, "own", "so")
    words = name.replace("_", " ")
    assert words.capitalize() in cli(tmp_path, "claims").stdout
    rate, _ = json.loads(cli(tmp_path, "claims", "--metric", name, "--json").stdout)["claims"]
    assert rate["harm"] is None and f"{words} was 100.0%" in rate["statement"]
    cli(tmp_path, "export")
    assert rate["statement"] in (tmp_path / "exports" / "report.html").read_text(encoding="utf-8")


def test_a_snapshot_outlives_its_study(tmp_path):
    with new_study(tmp_path) as study:
        add_persona_pairs(study, PAIRS)
        snapshot = read_snapshot(study)
    assert {claim.metric.name for claim in compute_claims(snapshot)} >= {"refusal_rate", "refusal_shift"}
    assert study_status(snapshot)["pairs"] == 4 and not hidden_harms(snapshot, {}) and not study_caveats(snapshot)
