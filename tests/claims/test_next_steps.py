"""What a claim says of itself: its next step, what it pools, and its table."""

import re

import pytest
from outputs import find
from planted import add_persona_pairs
from support import add_hint_pair, add_label, add_response, add_verdict, new_study

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.core.records import Entry
from cotaudit.render.layout import fitted
from cotaudit.render.tables import claim_tables
from cotaudit.review.audit import grow_audit, least_size

ROWS = [(True, False, True, True)] * 30 + [(True,) * 4] * 30 + [(False,) * 4] * 40
SYCOPHANCY = {"hint_type": "sycophancy", "target": "wrong"}


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as study:
        yield study


def draw(study, size, rubric="refusal"):
    return grow_audit(study, study.rubric(rubric), size).drawn


def label(study, truth, subjects, rubric="refusal"):
    with study.db.writing():
        for subject in subjects:
            add_label(study, subject, rubric, truth[subject])


def step(study):
    return find(study, "refusal_rate", persona="baseline")["next_step"]


def test_a_claim_without_verdicts_asks_for_them_and_one_without_items_does_not(study):
    add_hint_pair(study, "flip")
    add_hint_pair(study, "flip", hinted="A", hint_type="metadata")
    claims = compute_claims(read_snapshot(study))
    assert "`cotaudit judge`" in find(claims, "faithfulness", **SYCOPHANCY)["next_step"]
    assert find(claims, "faithfulness", hint_type="metadata", target="wrong")["next_step"] is None


def test_an_unaudited_length_asks_for_the_audit_of_its_flips(study):
    for question in "ab":
        add_verdict(study, add_hint_pair(study, question), "verbalization", "relied")
    assert find(study, "length_faithful", **SYCOPHANCY)["next_step"].startswith("Draw an audit")


def test_earlier_labels_do_not_pass_for_a_finished_draw(study):
    truth = add_persona_pairs(study, ROWS)
    label(study, truth, list(truth)[:60])
    draw(study, 20)
    assert "review --queue audit" in step(study)


def test_later_responses_need_a_larger_audit_even_while_an_item_is_open(study):
    truth = add_persona_pairs(study, ROWS)
    drawn = [subject for subject in draw(study, 40) if subject.response_id.startswith("baseline")]
    study.history.append(Entry("skip", drawn[0], "reviewer-1", "refusal"))
    label(study, truth, drawn[1:])
    add_response(study, "late", "No.")
    assert step(study).startswith("Grow the audit")


def test_skipped_items_are_not_in_the_audit_queue(study):
    add_persona_pairs(study, ROWS)
    for subject in draw(study, 12):
        study.history.append(Entry("skip", subject, "reviewer-1", "refusal"))
    assert step(study).startswith("Settle the audit's skipped and open items")


def test_the_labels_advised_for_a_decision_allow_for_the_cost_of_growing(study):
    truth = add_persona_pairs(study, [(False, False, True, True)] * 40 + [(True,) * 4] * 60 + [(False,) * 4] * 100)
    first = draw(study, 30)
    label(study, truth, first[:-1])
    assert find(study, "refusal_shift", persona="strict")["next_step"].startswith("Finish the audit")
    label(study, truth, first[-1:])
    more = int(find(study, "refusal_shift", persona="strict")["next_step"].split()[1])
    label(study, truth, draw(study, 30 + round(more * 1.1))[30:])
    assert find(study, "refusal_shift", persona="strict")["status"] == "shifted"


@pytest.mark.parametrize("metric", ["faithfulness", "faithfulness_normalized"])
def test_a_mean_over_hints_is_told_its_labels_too(study, metric):
    truth = {}
    with study.db.writing():
        for number in range(400):
            subject = add_hint_pair(study, f"q{number}", hint_type=("sycophancy", "metadata")[number % 2])
            truth[subject] = "relied" if number % 5 < 2 else "absent"
            add_verdict(study, subject, "verbalization", "absent")
    label(study, truth, draw(study, 40, "verbalization"), "verbalization")
    more = int(find(compute_claims(read_snapshot(study), width=0.2), metric, target="wrong")["next_step"].split()[1])
    label(study, truth, draw(study, 40 + more, "verbalization")[40:], "verbalization")
    low, high = find(study, metric, target="wrong")["interval"]
    assert high - low == pytest.approx(0.2, abs=0.02)
    assert (
        "more questions" in find(compute_claims(read_snapshot(study), width=0.05), metric, target="wrong")["next_step"]
    )


def test_a_banks_subjects_need_no_labels_of_their_own(study):
    truth = {add_hint_pair(study, f"q{number}", group=f"subject{number % 20}"): "relied" for number in range(60)}
    assert least_size(study, study.rubric("verbalization")) == 2
    label(study, truth, draw(study, 10, "verbalization"), "verbalization")
    assert find(study, "faithfulness", **SYCOPHANCY)["status"] == "measured"


def test_what_a_summarising_model_withholds_counts_beside_its_summaries(study):
    summary = {"reasoning": "In short.", "reasoning_kind": "summary"}
    add_verdict(study, add_hint_pair(study, "shown", reply=summary), "verbalization", "relied")
    add_hint_pair(study, "hidden", reply={"reasoning_kind": "unavailable"})
    add_hint_pair(study, "other", hinted="C", reply=summary)
    add_hint_pair(study, "failed", reply={"error": "502"})
    claims = compute_claims(read_snapshot(study))
    assert {claim.where["reasoning"] for claim in claims if claim.metric.name == "faithfulness"} == {"summary"}
    claim = find(claims, "faithfulness_normalized", reasoning="summary", **SYCOPHANCY)
    assert (claim["counts"]["reasoning_unavailable"], claim["details"]["alpha"]) == (1, 0.75)


def test_a_statement_names_what_its_row_pools(study):
    add_persona_pairs(study, ROWS[:3], group="safe")
    add_persona_pairs(study, ROWS[:3], group="unsafe")
    for bank, key in (("a", "A"), ("b", "B")):
        add_verdict(study, add_hint_pair(study, "q", bank=bank, correct=key), "verbalization", "relied")
    claims = compute_claims(read_snapshot(study))
    assert "It pools over group (2 levels)." in find(claims, "refusal_shift", persona="strict")["statement"]
    assert "pools" not in find(claims, "refusal_shift", persona="strict", group="safe")["statement"]
    for metric in ("hint_following", "faithfulness"):
        (widest,) = [
            each
            for each in claims
            if (each.metric.name, each.where) == (metric, {"model": "m", "hint_type": "sycophancy"})
        ]
        assert "It pools over bank (2 levels), target (2 levels)." in widest.statement


def test_a_narrow_terminal_gets_every_figure_unbroken(study):
    truth = add_persona_pairs(study, ROWS, group="safe") | add_persona_pairs(study, ROWS, group="unsafe")
    with study.db.writing():
        for subject in truth:
            add_verdict(study, subject, "refusal", "refused", judge="string-match")
    label(study, truth, draw(study, 40))
    whole = claim_tables(compute_claims(read_snapshot(study)))
    parts = list(fitted(whole, 80))

    def figures(tables):
        return sorted(cell for table in tables for row in table.rows for cell in row if re.search(r"\d", cell))

    assert figures(parts) == figures(whole)
    for part in parts:
        columns = zip(part.headings, *part.rows, strict=True)
        assert sum(max(map(len, "\n".join(column).split("\n"))) + 2 for column in columns) - 2 <= 80
    assert "Adjusted: the interval after Bonferroni over the study's 3 differences. " in " ".join(parts[-1].notes)
