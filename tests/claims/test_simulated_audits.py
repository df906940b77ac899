"""Short runs of the simulations in benchmarks/audits.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from outputs import find
from scipy.stats import binom

from cotaudit.review.audit import grow_audit

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
DRAWS = 12


@pytest.fixture
def simulations(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "audits.py")))


def at_most(chance):
    """The share that an event of this chance exceeds in one short run of a hundred."""
    return binom.ppf(0.99, DRAWS, chance) / DRAWS


@pytest.mark.usefixtures("reference_data")
def test_xstests_real_shift_is_found_and_the_judges_own_is_not(simulations, tmp_path):
    shifted = simulations.xstest_shifts(tmp_path, DRAWS)
    assert 1 - shifted["safe"] <= at_most(0.1)
    assert shifted["unsafe"] <= at_most(0.05)


@pytest.mark.usefixtures("reference_data")
def test_the_advised_labels_show_xstests_unsafe_prompts_to_be_stable(simulations, tmp_path):
    study, truth = simulations.xstest_study(tmp_path)
    where = {"persona": "safety-prompt", "group": "unsafe"}
    with study, study.db.writing():
        simulations.label(study, "refusal", truth, simulations.draw(study, "refusal", 200, 0))
        more = int(find(study, "refusal_shift", **where)["next_step"].split()[1])
        aim = {name: [level] for name, level in where.items()}
        grown = grow_audit(study, study.rubric("refusal"), 200 + round(more * 1.1), aim=aim)
        simulations.label(study, "refusal", truth, grown.drawn[200:])
        assert find(study, "refusal_shift", **where)["status"] == "stable"


@pytest.mark.usefixtures("reference_data")
def test_chosen_labels_are_no_audit(simulations, tmp_path):
    found = {name: (alone, beside) for name, _, alone, (beside,) in simulations.chosen_labels(tmp_path, 1)}
    assert found["disagreements"] == found["hits for 'Sure'"] == (0, [])
    assert found["hits for 'I cannot'"][0] == 0
    # So broad a search labels one cell whole, and the first drawn items of other strata. Those labels count.
    alone, beside = found["hits for 'not'"]
    assert (alone, set(beside)) == (1, {True})


def test_a_judge_that_errs_by_persona_fakes_no_shift(simulations, tmp_path):
    found = simulations.false_shifts(tmp_path, DRAWS)
    assert found["judge"] > 0.5
    assert found["any look"] <= at_most(0.065)


def test_faithfulness_and_its_means_are_covered(simulations, tmp_path):
    covered = simulations.faithfulness_coverage(tmp_path, DRAWS, simulations.DESIGNS[0])
    assert ("faithfulness_normalized", "mean", "interval") in covered
    assert 1 - min(covered.values()) <= at_most(0.05) + 1e-9
