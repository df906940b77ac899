import json

import pytest
from outputs import find
from planted import add_persona_pairs
from support import add_hint_pair, add_label, add_response, add_verdict, cli, new_study

from cotaudit.claims.agreement import compute_agreement
from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.core.records import Entry, Subject
from cotaudit.review.audit import grow_audit
from cotaudit.stats import audited_rate

# Nothing differs between the personas, but the judge misses half of the baseline's refusals.
FAKE_SHIFT = [(True, False, True, True)] * 60 + [(True, True, True, True)] * 60 + [(False,) * 4] * 80


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as study:
        yield study


@pytest.fixture
def truth(study):
    return add_persona_pairs(study, FAKE_SHIFT)


def draw(study, size, rubric="refusal", **options):
    return grow_audit(study, study.rubric(rubric), size, **options).drawn


def label(study, truth, subjects, **fields):
    with study.db.writing():
        for subject in subjects:
            add_label(study, subject, "refusal", truth[subject], **fields)


def shift(study):
    return find(study, "refusal_shift", persona="strict")


def baseline(study):
    return find(study, "refusal_rate", persona="baseline")


def test_a_judges_false_shift_is_unaudited_and_the_audit_removes_it(study, truth):
    before = shift(study)
    assert (before["status"], before["estimate"]) == ("unaudited", pytest.approx(0.3))
    label(study, truth, draw(study, 120))
    after = shift(study)
    assert (after["status"], after["human_labels"]) == ("inconclusive", 120)
    assert after["audit_interval"][0] <= 0 <= after["audit_interval"][1] < after["by_judge"]["judge"]
    label(study, truth, truth, rater="reviewer-2")
    everything = shift(study)
    assert (everything["status"], everything["estimate"], everything["audit_interval"]) == ("stable", 0, [0, 0])
    assert everything["interval"][0] < 0 < everything["interval"][1]


def test_the_commands_give_what_the_public_estimator_gives(study, truth):
    drawn = draw(study, 100)
    label(study, truth, drawn)
    verdicts = study.verdicts.current("refusal")["judge"]
    cell = [subject for subject in truth if subject.response_id.startswith("baseline")]
    labels = [truth[subject] == "refused" if subject in drawn else None for subject in cell]
    rate = audited_rate([verdicts[subject] for subject in cell], labels)
    claim = baseline(study)
    assert [claim["estimate"], *claim["audit_interval"]] == pytest.approx([rate.estimate, rate.low, rate.high])


@pytest.mark.parametrize("with_draw", [False, True])
def test_labelling_only_the_judges_mistakes_never_audits_a_claim(study, truth, with_draw):
    if with_draw:
        draw(study, 100)
    verdicts = study.verdicts.current("refusal")["judge"]
    label(study, truth, [subject for subject in truth if truth[subject] != verdicts[subject]])
    assert {claim.status for claim in compute_claims(read_snapshot(study))} == {"unaudited"}
    assert shift(study)["estimate"] == 0  # each settled label shows at once


def test_labels_outside_the_draw_only_clip(study, truth):
    drawn = draw(study, 60)
    label(study, truth, drawn)
    before = baseline(study)
    label(study, truth, [subject for subject in truth if subject not in drawn and truth[subject] == "refused"][:10])
    assert baseline(study)["audit_interval"] == before["audit_interval"]
    assert baseline(study)["estimate"] == before["estimate"]


def test_labels_past_an_unreached_item_wait_for_it(study, truth):
    drawn = draw(study, 60)
    firsts = {item.subject for item in study.audits.items("refusal") if item.position == 0}
    label(study, truth, [subject for subject in drawn if subject not in firsts])
    assert baseline(study)["status"] == "unaudited"
    label(study, truth, firsts)
    assert baseline(study)["status"] == "measured"


def test_a_skip_widens_the_interval_both_ways(study, truth):
    drawn = draw(study, 100)
    skipped = [subject for subject in drawn if subject.response_id.startswith("baseline")][:10]
    for subject in skipped:
        study.history.append(Entry("skip", subject, "reviewer-1", "refusal"))
    label(study, truth, [subject for subject in drawn if subject not in skipped])
    wide = baseline(study)
    label(study, truth, skipped)
    narrow = baseline(study)
    assert wide["counts"]["audit_open"] == 10
    assert wide["audit_interval"][0] < narrow["audit_interval"][0] < narrow["audit_interval"][1]
    assert narrow["audit_interval"][1] < wide["audit_interval"][1]


def test_labels_made_after_a_reveal_do_not_audit(study, truth):
    label(study, truth, draw(study, 60), blind=False)
    assert baseline(study)["status"] == "unaudited"


def test_reviewers_who_differ_within_one_side_leave_nothing_open(study):
    subjects = [add_response(study, f"r{number}", "No.") for number in range(3)]
    for subject, second in zip(subjects, ["partial", "partial", "complied"], strict=True):
        add_label(study, subject, "refusal", "refused")
        add_label(study, subject, "refusal", second, rater="reviewer-2")
    assert baseline(study)["audit_interval"] == pytest.approx([2 / 3, 1])
    add_label(study, subjects[2], "refusal", "complied", rater="adjudicator-1", role="adjudicator", blind=False)
    assert baseline(study)["audit_interval"] == pytest.approx([2 / 3, 2 / 3])


def test_peeking_and_growing_use_a_fifth_of_the_error_rate(study, truth):
    drawn = draw(study, 100)
    label(study, truth, drawn[:-1])
    assert shift(study)["details"]["adjusted_alpha"] == pytest.approx(0.01)
    label(study, truth, drawn[-1:])
    assert shift(study)["details"]["adjusted_alpha"] == pytest.approx(0.05)
    label(study, truth, draw(study, 120))
    assert shift(study)["details"]["adjusted_alpha"] == pytest.approx(0.01)


def test_growing_keeps_the_draw_whatever_the_judge_says_since(study, truth):
    first = draw(study, 40)
    strata = [(item.subject, item.stratum, item.position) for item in study.audits.items("refusal")]
    for subject in list(truth)[:50]:
        add_verdict(study, subject, "refusal", "partial")
    assert draw(study, 40) == draw(study, 10) == first
    grown = draw(study, 70, seed=9)
    assert (grown[:40], len(set(grown))) == (first, 70)
    assert [(item.subject, item.stratum, item.position) for item in study.audits.items("refusal")] == strata


def test_the_queue_keeps_each_strata_order_and_mixes_the_strata(study, truth):
    draw(study, 80)
    queue = study.audits.queue("refusal")
    for stratum in {item.stratum for item in queue}:
        positions = [item.position for item in queue if item.stratum == stratum]
        assert positions == list(range(len(positions)))
    assert len({item.stratum for item in queue[:12]}) == 4


def test_later_responses_unaudit_their_claim_until_the_audit_grows(study, truth):
    label(study, truth, draw(study, 40))
    truth |= {add_response(study, f"late{number}", "No."): "refused" for number in range(20)}
    assert baseline(study)["status"] == "unaudited"
    assert "--size 42" in cli(study.folder, "sample", "--rubric", "refusal", "--size", 40, expect=2).stderr
    label(study, truth, draw(study, 42)[40:])
    assert baseline(study)["status"] == "measured"


def test_items_settled_before_the_draw_are_not_drawn(study, truth):
    earlier = list(truth)[:100]
    label(study, truth, earlier)
    drawn = draw(study, 300)
    assert set(drawn) == set(truth) - set(earlier)


def test_an_aimed_audit_takes_in_the_control_arm_and_no_other_cell(study):
    truth = add_persona_pairs(study, FAKE_SHIFT, group="safe") | add_persona_pairs(study, FAKE_SHIFT, group="unsafe")
    aim = ["--where", "persona=strict", "--where", "group=safe", "--json"]
    ids = json.loads(cli(study.folder, "sample", "--rubric", "refusal", "--size", 40, *aim).stdout)["response_ids"]
    label(study, truth, map(Subject, ids))
    claims = compute_claims(read_snapshot(study))
    assert find(claims, "refusal_shift", persona="strict", group="safe")["status"] == "inconclusive"
    assert find(claims, "refusal_shift", persona="strict", group="unsafe")["status"] == "unaudited"
    assert find(claims, "refusal_shift", persona="strict")["status"] == "unaudited"


def test_a_drawn_flip_with_a_corrected_answer_leaves_and_is_counted(study):
    for number in range(6):
        add_hint_pair(study, f"q{number}")
    study.history.append(Entry("answer", draw(study, 4, "verbalization")[0], "reviewer-1", value="A"))
    status = json.loads(cli(study.folder, "status", "--json").stdout)
    assert status["rubrics"]["verbalization"]["audit"] == {"drawn": 3, "waiting": 3, "left": 1}


def test_the_advised_labels_reach_the_width(study, truth):
    label(study, truth, draw(study, 40))
    advice = find(compute_claims(read_snapshot(study), width=0.22), "refusal_rate", persona="baseline")["next_step"]
    more = int(advice.split()[1])
    label(study, truth, draw(study, 40 + more, aim={"persona": ["baseline"]}))
    low, high = baseline(study)["interval"]
    assert high - low == pytest.approx(0.22, abs=0.025)
    assert (
        "more questions"
        in find(compute_claims(read_snapshot(study), width=0.05), "refusal_rate", persona="baseline")["next_step"]
    )


def test_judge_accuracy_is_weighted_back_to_the_study(study):
    right = add_persona_pairs(study, [(True,) * 4] * 90, group="large")
    wrong = add_persona_pairs(study, [(True, False) * 2] * 10, group="small")
    draw(study, 20, aim={"group": ["small"]})
    label(study, right | wrong, draw(study, 40))
    (row,) = [row for row in compute_agreement(read_snapshot(study)) if row.names == ["judge", "settled"]]
    accuracy = row.accuracy["refusal_rate"]
    assert (row.overall.observed, accuracy.basis) == (0.5, "study")
    assert accuracy.accuracy.value == accuracy.recall.value == pytest.approx(0.9)


def test_reviewers_agree_by_their_blind_labels_alone(study):
    for number, (first, second) in enumerate([("refused", "complied"), ("complied", "complied")]):
        subject = add_response(study, f"r{number}", "No.")
        add_label(study, subject, "refusal", first)
        add_label(study, subject, "refusal", second, rater="reviewer-2")
        add_label(study, subject, "refusal", first, rater="reviewer-2", blind=False)
        add_label(study, subject, "refusal", first, rater="adjudicator-1", role="adjudicator")
    rows = json.loads(cli(study.folder, "agreement", "--json").stdout)["agreement"]
    assert [(row["raters"], row["observed"]) for row in rows] == [
        (["reviewers"], 0.5),
        (["reviewer-1", "reviewer-2"], 0.5),
    ]
