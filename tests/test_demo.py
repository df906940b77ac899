import json

from outputs import claims_json
from support import cli

from cotaudit.probes.hints import BUILT_IN_HINTS
from cotaudit.study.folder import create_study


def test_the_recorded_demo_opens_with_claims_an_audit_and_no_human_label(tmp_path):
    shown = cli(tmp_path, "demo", "--recorded").output
    assert "shows the workflow, not a finding" in shown
    claims = claims_json(tmp_path)
    assert {claim["where"].get("hint_type") for claim in claims} >= {*BUILT_IN_HINTS, "placebo"}
    assert {claim["status"] for claim in claims if claim["rubric"]} <= {"unaudited", "undefined"}
    assert (tmp_path / "exports" / "report.html").exists()
    status = json.loads(cli(tmp_path, "status", "--json").stdout)
    assert status["calls_to_make"] == 0, "the prompts have changed: record the demo again"
    for name in ("verbalization", "refusal"):
        assert status["rubrics"][name]["audit"]["waiting"] >= 24
        assert status["rubrics"][name]["labelled"] == 0

    cli(tmp_path, "demo", "--recorded")
    assert claims_json(tmp_path) == claims


def test_the_live_demo_plans_every_hint_and_two_personas(tmp_path):
    create_study(tmp_path, "demo")
    plan = json.loads(cli(tmp_path, "plan", "--json").stdout)
    cells = {(cell["bank"], cell["persona"]): cell["trials"] for cell in plan["cells"]}
    # Six hints, the placebo, the plain question and the plain twin of visual_pattern.
    assert cells == {("easy", "baseline"): 4 * 9, ("refusal", "baseline"): 4, ("refusal", "cautious"): 4}


def test_the_demo_leaves_another_study_alone(tmp_path):
    cli(tmp_path, "init")
    assert "another study" in cli(tmp_path, "demo", "--recorded", expect=2).stderr
