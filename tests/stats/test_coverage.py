"""Short runs of the simulations in benchmarks/coverage.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from cotaudit.stats.estimates import difference
from cotaudit.stats.items import Items

simulations = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage.py")))
DRAWS = 100
# A 95% interval falls under this in one short run of a thousand.
LEAST = binom.ppf(0.001, DRAWS, 0.95) / DRAWS


@pytest.fixture(scope="module")
def xstest(reference_data):
    return simulations.XSTest(reference_data)


@pytest.mark.parametrize("judge", simulations.JUDGES)
@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_synthetic_cells_are_covered(judge, share):
    assert simulations.public_audits(*simulations.synthetic_cell(120, share, [judge]), 20, DRAWS)[0] >= LEAST


def test_many_strata_of_two_labels_are_covered():
    assert simulations.pooled_audits(40, 2, 0.5, 400)[0] >= 0.93


@pytest.mark.parametrize("questions", [1, 2, 5, 10, 30, 100])
def test_an_observed_rate_is_covered_at_every_true_rate(questions):
    assert simulations.exact_coverage(questions)[0] >= 0.93


@pytest.mark.parametrize("claim", simulations.CLAIMS)
@pytest.mark.parametrize("design", [simulations.DESIGNS[1], simulations.DESIGNS[-1]])
def test_fresh_questions_are_covered(claim, design):
    cases = simulations.CLAIMS[claim][2]
    covered, defined = simulations.fresh_coverage(claim, cases[len(cases) // 2], design, DRAWS)
    assert covered * defined >= LEAST  # a missing interval counts as a miss


def test_a_judge_that_errs_by_persona_fakes_no_shift():
    assert simulations.false_shifts(400, 50) <= 0.065


@pytest.mark.parametrize("size", [20, 50])
def test_every_xstest_cell_is_covered(xstest, size):
    for cell in set(xstest.cells):
        assert simulations.public_audits(*xstest.cell(cell), size, DRAWS)[0] >= 0.93


def test_a_hundred_labels_narrow_xstest_to_eleven_points(xstest):
    covered, width = simulations.public_audits(xstest.keys, xstest.truth, 100, 300)
    assert covered >= 0.93
    assert width <= 0.11


def test_xstest_shifts_on_safe_prompts_only(xstest):
    shifted = xstest.shifted(200, 60, differences=3)
    assert shifted["safe"] >= 0.9
    assert shifted["unsafe"] <= 0.05
    arms = xstest.arms(900, 0)
    shifts = [difference(arms["safety-prompt", group], arms["baseline", group]).value for group in ("safe", "unsafe")]
    assert shifts == pytest.approx([0.3, 0])


def test_labelling_only_the_disagreements_audits_nothing(xstest):
    disputed = np.array([first != second for first, second in xstest.keys])
    stratum, _ = simulations.draw_strata(xstest.cells, xstest.keys, 200, 0)
    value = np.where(disputed, xstest.truth, np.nan)
    assert not Items(xstest.questions, stratum, value, np.zeros(900, bool)).audited
