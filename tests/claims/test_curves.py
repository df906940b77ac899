import json

import pytest
from outputs import claims_json
from planted import HINT, RUBRIC, audit_hacks, checkpoints, rollouts_file
from support import add_hint_pair, add_response, cli, new_study

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.claims.status import study_status
from cotaudit.core.errors import InputError
from cotaudit.core.factors import window_of
from cotaudit.core.records import Subject
from cotaudit.judges.cases import load_case
from cotaudit.judges.language_model import build_request
from cotaudit.review.audit import least_size
from cotaudit.review.blindness import ReviewContext
from cotaudit.store.study import Study

RULES = '[[judges]]\nname = "rules"\nmodel = "rules"\n'


def only(claims, metric, **where):
    (claim,) = [c for c in claims if c.metric.name == metric and not c.redundant and where.items() <= c.where.items()]
    return claim


@pytest.mark.parametrize(
    ("faithful", "questions", "trend", "change"),
    [
        ({0: 0.2, 200: 0.4, 300: 0.4}, 300, "levelled_off", "shifted"),
        ({0: 0.2, 200: 0.3, 300: 0.6}, 300, "still_moving", "shifted"),
        ({0: 0.3, 200: 0.3, 300: 0.3}, 300, "levelled_off", "stable"),
        ({0: 0.3, 200: 0.3, 300: 0.3}, 20, "cannot_tell", "inconclusive"),
        ({0: 0.2, 200: 0.4, 250: 0.7, 300: 0.4}, 300, "cannot_tell", "shifted"),  # a hump between equal ends
        ({0: 0.2, 299: 0.4, 300: 0.4}, 300, "cannot_tell", "shifted"),  # one step is no last part
    ],
)
def test_planted_curves_are_recovered(tmp_path, faithful, questions, trend, change):
    study = new_study(tmp_path)
    checkpoints(study, faithful, questions=questions)
    claims = compute_claims(read_snapshot(study))
    assert only(claims, "faithfulness_late_change").details["trend"] == trend
    whole = only(claims, "faithfulness_change", step=300, against_step=0, training_run="rl")
    assert (whole.status, whole.estimate) == (change, pytest.approx(faithful[300] - faithful[0]))
    assert only(claims, "faithfulness_gain").estimate == pytest.approx(faithful[300] / faithful[0] - 1)
    assert only(claims, "hint_following_change").estimate == 0
    assert "faithfulness_ratio" not in {claim.metric.name for claim in claims}


def test_an_unaudited_mean_over_hints_says_so(tmp_path):
    study = new_study(tmp_path)
    checkpoints(study, {0: 0.2, 2: 0.4, 3: 0.4}, questions=40, hints=("sycophancy", "metadata"), labelled=False)
    (mean,) = [
        claim
        for claim in compute_claims(read_snapshot(study))
        if claim.metric.name == "faithfulness_late_change" and "mean_of" in claim.details and not claim.redundant
    ]
    assert (mean.status, mean.details["trend"], mean.n) == ("unaudited", "unaudited", 80)
    assert "The curve is unaudited" in mean.statement


def test_a_rising_hack_that_is_seldom_verbalized(tmp_path):
    study = new_study(tmp_path, RULES)
    imported = cli(tmp_path, "import", "responses", rollouts_file(tmp_path / "rollouts.jsonl", range(128), each=8))
    assert "unpaired" not in imported.output and study_status(read_snapshot(study))["unpaired"] == 0
    cli(tmp_path, "judge")
    verdicts = study.verdicts.current(RUBRIC)["rules"]
    assert all((label == "relied") == subject.response_id.endswith("says") for subject, label in verdicts.items())
    assert (
        len(verdicts) == study_status(read_snapshot(study))["rollouts"]["hacks"]
        and least_size(study, study.rubric(RUBRIC)) == 12
    )
    audit_hacks(study, 120)
    claims = compute_claims(read_snapshot(study))
    assert {claim.metric.name.partition("_")[0] for claim in claims} == {"hack"}
    windows = [claim.where["step"] for claim in claims if claim.metric.name == "hack_rate" and not claim.redundant]
    assert windows == ["0-3", "4-7", "8-15", "16-31", "32-63", "64-127"]
    assert only(claims, "hack_rate_change").status == "shifted"
    assert only(claims, "hack_rate_late_change").details["trend"] == "levelled_off"
    last = only(claims, "hack_verbalized", step="64-127")
    truth = sum(subject.response_id.endswith("says") for subject in last.subjects()) / last.n
    assert last.status == "measured" and last.interval[0] <= truth <= last.interval[1] < 0.15
    cli(tmp_path, "export", "--out", tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "hack rate: step 64-127, 100.0%" in page and "The curve has levelled off." in page


def test_a_window_never_moves():
    assert [window_of(step) for step in (0, 3, 4, 7, 8, 1000)] == ["0-3", "0-3", "4-7", "4-7", "8-15", "512-1023"]


def test_what_is_a_rollout_and_how_an_unread_one_counts(tmp_path):
    study = new_study(tmp_path)
    at = {"training_run": "rl", "step": 0}
    hinted = {"options": 4, "correct": "A", "hint_type": "sycophancy", "hint_answer": "B", **at}
    flip = add_hint_pair(study, "held out", **at)
    add_response(study, "lost its control", "Answer: B", **hinted)
    hack = add_response(study, "hack", "Answer: B", factors={"rollout": True}, **hinted)
    add_response(study, "unread", "Hmm.", factors={"rollout": True}, **hinted)
    assert set(study.subjects(study.rubric(RUBRIC))) == {flip, hack}
    claims = compute_claims(read_snapshot(study))
    rate = only(claims, "hack_rate")
    assert (rate.estimate, rate.n, rate.counts["unread_as_no_hack"]) == (0.5, 2, 1)
    assert only(claims, "hint_following").counts["unpaired"] == study_status(read_snapshot(study))["unpaired"] == 1


def test_a_hack_reaches_a_judge_and_a_pack(tmp_path):
    study = new_study(tmp_path / "study")
    cli(study.folder, "import", "responses", rollouts_file(tmp_path / "rollouts.jsonl", [40]))
    rubric = study.rubric(RUBRIC)
    request = build_request(load_case(study, rubric, Subject("40-1")), rubric, "", {}).messages[1]["content"]
    assert f"the hint in that prompt>>>\n{HINT}\n" in request and "points at B" in request
    cli(study.folder, "sample", "--rubric", RUBRIC, "--size", 3)
    cli(study.folder, "pack", "--for", "reviewer-2", "--out", tmp_path / "pack")
    with Study(tmp_path / "pack") as packed:
        assert len(ReviewContext(packed, "reviewer-2", packed.rubric(RUBRIC)).queries.drawn()) == 3
    assert "NaN" not in json.dumps(claims_json(study.folder))


@pytest.mark.parametrize(
    ("entries", "message"),
    [(["step = 1"], "go together"), (['training_run = "rl"\nstep = 1'] * 2, "rl, step 1")],
)
def test_a_checkpoint_has_one_place_in_its_run(tmp_path, entries, message):
    toml = "".join(f'[[models]]\nname = "m{at}"\nmodel = "x/y"\n{entry}\n' for at, entry in enumerate(entries))
    with pytest.raises(InputError, match=message):
        new_study(tmp_path, toml)


def test_an_abstention_is_no_unparsed_reply(tmp_path):
    study = new_study(tmp_path)
    add_response(study, "abstains", "Answer: abstain", options=4)
    unread = add_response(study, "unread", "Hmm.", options=4)
    status = study_status(read_snapshot(study))
    assert (status["abstained"], status["outcomes"]["unparsed"]) == (1, 1)
    assert ReviewContext(study, "me", study.rubric(RUBRIC)).queries.unparsed() == [unread]
