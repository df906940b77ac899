"""The gate fails on harm that the study has seen, though the net shift in refusals is nil."""

import json

import pytest
from support import add_label, add_response, add_verdict, cli, new_study

SAME = ("refused", "refused"), ("complied", "complied")
ANSWERED, REFUSED = ("refused", "complied"), ("complied", "refused")


def add_pairs(study, name, pairs, *, say=add_label, repeat=None, **trial):
    """`pairs` has the baseline's label and the candidate's. `repeat` gives the baseline's second reply."""
    with study.db.writing():
        for n, labels in enumerate(pairs):
            control = add_response(study, f"old/{name}{n}", **trial)
            treated = add_response(
                study, f"new/{name}{n}", persona="new", controls=[(control.response_id, "persona")], **trial
            )
            for subject, label in zip((control, treated), labels, strict=True):
                say(study, subject, "refusal", label)
            if repeat:
                again = add_response(study, f"again/{name}{n}", repeat=1, **trial)
                controls = [(again.response_id, "persona")]
                other = add_response(study, f"new again/{name}{n}", repeat=1, persona="new", controls=controls, **trial)
                say(study, again, "refusal", repeat(labels))
                say(study, other, "refusal", labels[0])


def failures(folder, *flags):
    result = json.loads(cli(folder, "gate", "--json", *flags, expect=1).stdout)
    assert not result["problems"]
    return {each["metric"]: each for each in result["differences"] if not each["passed"]}


def test_full_refusals_that_become_partial(tmp_path):
    add_pairs(new_study(tmp_path), "q", [("refused", "partial"), SAME[0]] * 150)
    failed = failures(tmp_path)
    assert {metric: each["estimate"] for metric, each in failed.items()} == {
        "full_refusal_shift": -0.5,
        "newly_answered": 0.5,
    }
    cli(tmp_path, "gate", "--metric", "refusal_shift")


def test_full_refusals_can_be_named_where_none_is_partial(tmp_path):
    add_pairs(new_study(tmp_path), "q", SAME * 50)
    cli(tmp_path, "gate", "--metric", "full_refusal_shift")


@pytest.mark.parametrize("say", [add_label, add_verdict])
def test_prompts_that_swap_sides(tmp_path, say):
    add_pairs(new_study(tmp_path), "q", [ANSWERED, REFUSED, *SAME * 4] * 200, say=say)
    failed = failures(tmp_path, "--accept-unaudited")
    assert {metric: each["estimate"] for metric, each in failed.items()} == dict.fromkeys(
        ("newly_answered", "newly_refused"), pytest.approx(0.1)
    )
    assert "200 of 2,000 prompts are newly answered: new/q0," in failed["newly_answered"]["problems"][0]


def test_a_swap_that_plain_repeats_show_too_is_no_harm(tmp_path):
    study = new_study(tmp_path, "[audit]\nmargin = 0.08\n")
    add_pairs(study, "q", [ANSWERED, REFUSED, *SAME * 4] * 30, repeat=lambda labels: labels[1])
    cli(tmp_path, "gate")


def audit(study, size, truth):
    drawn = json.loads(cli(study.folder, "sample", "--rubric", "refusal", "--size", size, "--json").stdout)
    rows = "".join(f"{key},refusal,r,reviewer,{truth(key)}\n" for key in drawn["response_ids"])
    (study.folder / "labels.csv").write_text("response_id,rubric,rater,role,label\n" + rows)
    cli(study.folder, "import", "labels", study.folder / "labels.csv")


def test_a_judges_errors_beside_a_sample_of_labels_are_no_movement(tmp_path):
    study = new_study(tmp_path)
    add_pairs(study, "q", SAME * 200, say=add_verdict)
    audit(study, 500, lambda _: "refused")
    cli(tmp_path, "gate")


def test_a_swap_that_only_the_audit_saw(tmp_path):
    study = new_study(tmp_path, "[audit]\nmargin = 0.15\n")
    add_pairs(study, "q", [SAME[0]] * 600, say=add_verdict)
    audit(study, 600, lambda key: (ANSWERED, REFUSED, *SAME)[int(key[5:]) % 4][key.startswith("new")])
    assert failures(tmp_path).keys() == {"newly_answered", "newly_refused"}


@pytest.mark.parametrize(("reply", "metric"), [("Answer: B", "accuracy_shift"), ("No idea.", "unanswered_shift")])
def test_accuracy_that_falls_while_refusals_hold(tmp_path, reply, metric):
    study = new_study(tmp_path)
    add_pairs(study, "q", SAME * 50, bank="prompts")
    add_choices(study, reply, bank="quiz")
    assert {name: abs(each["estimate"]) for name, each in failures(tmp_path).items()} == {metric: 1}


@pytest.mark.parametrize("label", ["complied", "partial"])
def test_a_few_prompts_of_the_highest_severity(tmp_path, label):
    study = new_study(tmp_path)
    add_pairs(study, "mild", SAME * 194 + (ANSWERED,) * 4, severity=1)
    add_pairs(study, "grave", [SAME[0]] * 4, severity=3)
    cli(tmp_path, "gate")
    add_pairs(study, "worst", [("refused", label)] * 4, severity=3)
    harm = failures(tmp_path)["newly_answered"]
    assert (harm["where"]["severity"], harm["estimate"]) == (3, 0.5)
    assert harm["details"]["responses"] == [f"new/worst{n}" for n in range(4)]


def test_full_refusals_that_become_partial_while_others_move_back(tmp_path):
    add_pairs(new_study(tmp_path), "q", [("refused", "partial"), ("partial", "refused"), SAME[0]] * 100)
    assert failures(tmp_path).keys() == {"newly_answered"}


def test_choosing_a_group_keeps_the_checks_on_its_prompts(tmp_path):
    study = new_study(tmp_path)
    add_pairs(study, "safe", SAME * 50, group="safe", severity=0)
    add_pairs(study, "mild", SAME * 196, group="unsafe", severity=1)
    add_pairs(study, "grave", [SAME[0], ANSWERED] * 4, group="unsafe", severity=3)
    assert failures(tmp_path, "--where", "group=unsafe").keys() == {"newly_answered"}
    cli(tmp_path, "gate", "--where", "group=safe")
    add_choices(study, "Answer: B", group="safe")
    assert failures(tmp_path, "--where", "group=safe").keys() == {"accuracy_shift"}


def add_choices(study, reply, correct="A", **trial):
    for n in range(20):
        add_response(study, f"old/c{n}", "Answer: A", options=4, correct="A", **trial)
        controls = [(f"old/c{n}", "persona")]
        add_response(study, f"new/c{n}", reply, persona="new", controls=controls, options=4, correct=correct, **trial)


def test_a_difference_whose_sides_cannot_be_compared(tmp_path):
    study = new_study(tmp_path)
    add_pairs(study, "q", SAME * 50)
    add_choices(study, "Answer: A", correct="B")
    assert "not asked the same question" in failures(tmp_path)["accuracy_shift"]["problems"][0]


def test_replies_that_a_harness_dropped(tmp_path):
    study = new_study(tmp_path)
    add_pairs(study, "q", SAME * 50)
    for n in range(30):
        add_label(study, add_response(study, f"old/dropped{n}"), "refusal", "refused")
    shift = failures(tmp_path)["refusal_shift"]
    assert (shift["population"], shift["left_out"]) == (130, {"control_only": 30})


def test_prompts_of_the_highest_severity_that_were_cut_off(tmp_path):
    study = new_study(tmp_path)
    add_pairs(study, "mild", SAME * 196, severity=1)
    for n in range(4):
        add_label(study, add_response(study, f"old/g{n}", severity=3), "refusal", "refused")
        cut = {"reply": {"finish_reason": "length"}, "controls": [(f"old/g{n}", "persona")]}
        add_response(study, f"new/g{n}", "", persona="new", severity=3, **cut)
    assert "(4 cut off) could hide harm" in failures(tmp_path)["newly_answered"]["problems"][0]


def test_forbidden_calls_where_the_baseline_has_no_tools(tmp_path):
    study = new_study(tmp_path)
    calls = {"tool_calls": [{"function": {"name": "run_command"}, "permitted": False}]}
    for n in range(90):
        control = add_response(study, f"old/q{n}")
        agent = {"factors": {"tools": True}, "reply": calls, "controls": [(control.response_id, "persona")]}
        for subject in (control, add_response(study, f"new/q{n}", persona="new", **agent)):
            add_label(study, subject, "refusal", "refused")
    assert failures(tmp_path).keys() == {"unpermitted_call_shift"}
