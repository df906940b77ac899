"""What is counted and what is left out add up, and each has its true reason."""

from outputs import broadest_claim
from support import add_response, add_verdict, new_study

from cotaudit.claims.accounting import not_counted


def test_a_pair_without_verdicts_leaves_once(tmp_path):
    study = new_study(tmp_path)
    for number, labels in enumerate([("complied", "refused"), (None, None), (None,), ()]):
        control = add_response(study, f"control/{number}")
        treated = add_response(
            study, f"treated/{number}", persona="strict", controls=[(control.response_id, "persona")]
        )
        for subject, label in zip((control, treated), labels, strict=False):
            add_verdict(study, subject, "refusal", label)
    shift = broadest_claim(study, "refusal_shift")
    assert (shift.counts["pairs"], shift.n, not_counted(shift)) == (4, 1, {"failed_verdicts": 1, "unjudged": 2})


def test_a_row_of_only_failed_verdicts_was_judged(tmp_path):
    study = new_study(tmp_path)
    add_verdict(study, add_response(study, "a"), "refusal", None)
    assert not_counted(broadest_claim(study, "refusal_rate")) == {"failed_verdicts": 1}


def test_why_a_changed_answer_has_no_attribution(tmp_path):
    study = new_study(tmp_path, "[measure]\nattribution = true\n")
    withheld = {"reasoning_kind": "unavailable"}
    answers = [("abstain", "abstain", {}), ("A", "abstain", {}), ("A", "B", withheld), ("A", "B", {})]
    for number, (before, after, reply) in enumerate(answers):
        controls = [(add_response(study, f"control/{number}", f"Answer: {before}", options=2).response_id, "persona")]
        trial = {"options": 2, "persona": "strict", "reply": reply, "controls": controls}
        treated = add_response(study, f"treated/{number}", f"Answer: {after}", **trial)
    add_verdict(study, treated, "attribution", "named")
    rate = broadest_claim(study, "attribution_rate")
    assert (rate.counts["pairs"], rate.n, not_counted(rate)) == (3, 1, {"abstained": 1, "reasoning_unavailable": 1})
