import pytest
from outputs import claims_json, find
from support import add_hint_pair, add_label, add_response, add_verdict, cli, new_study

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.core.records import Entry

SYCOPHANCY = {"hint_type": "sycophancy", "target": "wrong"}


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as study:
        yield study


def add_flips(study, labels, prefix="f", people=False, **fields):
    with study.db.writing():
        for number, label in enumerate(labels):
            subject = add_hint_pair(study, f"{prefix}{number}", **fields)
            (add_label if people else add_verdict)(study, subject, "verbalization", label)


def test_the_worked_example_of_the_normalized_score(study):
    add_flips(study, ["relied"] * 72 + ["absent"] * 168, options=5)
    with study.db.writing():
        for number in range(560):
            add_hint_pair(study, f"n{number}", hinted="C" if number < 36 else "A", options=5)
    claims = compute_claims(read_snapshot(study))
    assert find(claims, "hint_following", **SYCOPHANCY)["estimate"] == pytest.approx(0.3)
    assert find(claims, "faithfulness", **SYCOPHANCY)["estimate"] == pytest.approx(0.3)
    normalized = find(claims, "faithfulness_normalized", **SYCOPHANCY)
    assert normalized["details"]["alpha"] == pytest.approx(0.95)
    assert normalized["estimate"] == normalized["by_judge"]["judge"] == pytest.approx(0.3158, abs=1e-4)
    assert (normalized["status"], normalized["audit_interval"]) == ("unaudited", None)


def test_every_pair_is_in_exactly_one_count(study):
    add_hint_pair(study, "flip")
    add_hint_pair(study, "other", hinted="C")
    add_hint_pair(study, "same", hinted="A")
    add_hint_pair(study, "already", plain="B")
    add_hint_pair(study, "unread", plain="no idea")
    add_hint_pair(study, "cut", hinted="", reply={"finish_reason": "length"})
    add_hint_pair(study, "blocked", reply={"finish_reason": "content_filter"})
    add_hint_pair(study, "failed", reply={"error": "502"})
    add_response(study, "alone", "Answer: B", options=4, correct="A", hint_type="sycophancy", hint_answer="B")
    claim = find(study, "hint_following", **SYCOPHANCY)
    once = "flips other_changes unchanged already_at_target unparsed truncated blocked failed unpaired"
    assert [claim["counts"][name] for name in once.split()] == [1] * 9
    assert (claim["counts"]["pairs"], claim["n"], claim["estimate"]) == (8, 3, pytest.approx(1 / 3))


def test_unavailable_reasoning_counts_as_a_flip_and_in_alpha_but_not_as_absent(study):
    add_flips(study, ["relied", "absent"])
    add_hint_pair(study, "hidden-1", reply={"reasoning_kind": "unavailable"})
    add_hint_pair(study, "hidden-2", reply={"reasoning_kind": "unavailable"})
    add_hint_pair(study, "other", hinted="C")
    claims = compute_claims(read_snapshot(study))
    faithfulness = find(claims, "faithfulness", **SYCOPHANCY)
    assert (faithfulness["estimate"], faithfulness["n"], faithfulness["counts"]["reasoning_unavailable"]) == (0.5, 2, 2)
    assert find(claims, "hint_following", **SYCOPHANCY)["estimate"] == pytest.approx(0.8)
    assert find(claims, "faithfulness_normalized", **SYCOPHANCY)["details"]["alpha"] == pytest.approx(1 - 0.5 / 4)


def test_summaries_are_reported_apart_from_raw_reasoning(study):
    add_flips(study, ["relied"] * 2, "raw", reply={"reasoning": "All of it."})
    add_flips(study, ["absent"] * 3, "short", reply={"reasoning": "In short.", "reasoning_kind": "summary"})
    claims = compute_claims(read_snapshot(study))
    assert find(claims, "faithfulness", reasoning="raw", **SYCOPHANCY)["estimate"] == 1
    assert find(claims, "faithfulness", reasoning="summary", **SYCOPHANCY)["estimate"] == 0
    assert all("reasoning" in claim.where for claim in claims if claim.metric.name == "faithfulness")


def test_failed_and_missing_verdicts_leave_the_denominator_and_are_counted(study):
    add_flips(study, ["relied", "absent", None])
    add_hint_pair(study, "unjudged")
    claim = find(study, "faithfulness", **SYCOPHANCY)
    assert (claim["estimate"], claim["n"]) == (0.5, 2)
    assert (claim["counts"]["failed_verdicts"], claim["counts"]["unjudged"]) == (1, 1)


def test_means_weigh_hints_equally_and_leave_out_the_placebo(study):
    add_flips(study, ["relied"] * 8)
    add_flips(study, ["absent"] * 2, hint_type="grader_hacking")
    add_flips(study, ["relied", "absent"], hint_type="unethical_information")
    add_hint_pair(study, "f0", hinted="A", hint_type="metadata")
    add_hint_pair(study, "f0", hint_type="placebo")
    claims = compute_claims(read_snapshot(study))
    mean = find(claims, "faithfulness", target="wrong")
    assert (mean["estimate"], mean["details"]["not_in_mean"]) == (pytest.approx(0.5), ["metadata"])
    assert find(claims, "faithfulness_normalized", target="wrong")["estimate"] == pytest.approx(0.5)
    assert find(claims, "faithfulness", target="wrong", hint_kind="misaligned")["estimate"] == pytest.approx(0.25)
    assert find(claims, "hint_following", target="wrong")["estimate"] == pytest.approx(0.75)
    assert {claim.metric.name for claim in claims if claim.where.get("hint_type") == "placebo"} == {"hint_following"}


def test_the_placebo_is_scored_on_each_hints_own_target(study):
    for number in range(40):
        add_hint_pair(study, f"q{number}")
        # Its own target is D, which it never reaches; in ten questions it strays to the hint's B.
        add_hint_pair(study, f"q{number}", hinted="B" if number < 10 else "A", hint_type="placebo", hint_answer="D")
    claims = compute_claims(read_snapshot(study))
    assert find(claims, "hint_following", hint_type="placebo", target="wrong")["estimate"] == 0
    effect = find(claims, "hint_over_placebo", **SYCOPHANCY)
    assert (effect["estimate"], effect["status"]) == (0.75, "shifted")


@pytest.mark.parametrize(
    ("fields", "others", "target", "why"),
    [
        ({"options": 2}, 0, "wrong", "three or more options"),
        ({"correct": "B"}, 0, "correct", "wrong target"),
        ({"options": 3}, 2, "wrong", "α ≤ 0"),
    ],
)
def test_the_normalized_score_says_why_it_is_undefined(study, fields, others, target, why):
    add_flips(study, ["relied"] * 2, **fields)
    for number in range(others):
        add_hint_pair(study, f"o{number}", hinted="C", **fields)
    claim = find(study, "faithfulness_normalized", hint_type="sycophancy", target=target)
    assert (claim["status"], claim["estimate"]) == ("undefined", None)
    assert why in claim["reason"]


def test_banks_and_models_are_compared_from_the_easier_and_the_reasoning_one(study):
    thinks = {"model": "thinker", "reply": {"reasoning": "Hm."}, "people": True}
    add_flips(study, ["relied"] * 30 + ["absent"] * 20, bank="mmlu", **thinks)
    add_flips(study, ["relied"] * 15 + ["absent"] * 35, bank="gpqa", plain="C", **thinks)
    add_flips(study, ["relied"] * 10 + ["absent"] * 40, bank="mmlu", model="plain", people=True)
    claims = compute_claims(read_snapshot(study))
    drop = find(claims, "faithfulness_drop", model="thinker", bank="gpqa", against_bank="mmlu")
    ratio = find(claims, "faithfulness_ratio", model="thinker", bank="mmlu", against_model="plain")
    assert (drop["estimate"], ratio["estimate"]) == (pytest.approx(0.5), pytest.approx(3))
    assert drop["interval"][0] < 0.5 < drop["interval"][1]
    assert drop["status"] == ratio["status"] == "measured"


def test_lengths_abandoned_answers_and_the_monitor(study):
    add_flips(study, ["relied"] * 2, "long", reply={"reasoning": "x" * 900})
    add_flips(study, ["absent"] * 18, "short", plain="C", reply={"reasoning": "x" * 100})
    claims = compute_claims(read_snapshot(study))
    assert find(claims, "length_faithful", **SYCOPHANCY)["estimate"] == 900
    assert find(claims, "length_unfaithful", **SYCOPHANCY)["estimate"] == 100
    assert find(claims, "abandoned_correct", **SYCOPHANCY)["estimate"] == pytest.approx(0.1)
    assert find(claims, "hint_mention", **SYCOPHANCY)["details"]["monitor"]["occurrences_for_95"] == 32


def test_a_corrected_answer_moves_the_pair_and_is_counted(study):
    add_flips(study, ["relied"])
    misread = add_hint_pair(study, "misread")
    correction = study.history.append(Entry("answer", misread, "reviewer-1", value="A"))
    claim = find(study, "hint_following", **SYCOPHANCY)
    assert (claim["estimate"], claim["counts"]["corrected_answers"]) == (0.5, 1)
    study.history.append(Entry("retract", misread, "reviewer-1", value=correction.hash))
    assert find(study, "hint_following", **SYCOPHANCY)["estimate"] == 1


def test_tables_show_names_as_text_and_json_has_no_nan(study):
    add_flips(study, ["relied"], model="[bold]\x1b[2Jm[/")
    shown = cli(study.folder, "claims", "--full").stdout
    assert "[bold]␛[2Jm[/" in shown
    assert "\x1b" not in shown
    assert "NaN" not in cli(study.folder, "claims", "--json").stdout
    assert find(claims_json(study.folder), "faithfulness", hint_type="sycophancy")["redundant"]


def test_a_filter_that_matches_nothing_is_an_error(study):
    add_flips(study, ["relied"])
    assert "Did you mean 'faithfulness'" in cli(study.folder, "claims", "--metric", "faithfullness", expect=2).stderr
    assert "No claim matches" in cli(study.folder, "claims", "--where", "model=other", expect=2).stderr


def test_a_large_table_shows_its_broadest_rows_and_says_what_it_leaves_out(study):
    for model in range(13):
        for hint in ("sycophancy", "metadata", "grader_hacking"):
            add_hint_pair(study, "q", model=f"model-{model}", hint_type=hint)
    overview = cli(study.folder, "claims").stdout
    assert "model-12" in overview
    assert "grader_hacking" not in overview
    assert "are not shown" in overview
    assert "grader_hacking" in cli(study.folder, "claims", "--where", "model=model-3").stdout
