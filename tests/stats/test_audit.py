from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import hypergeom

from cotaudit.stats import Rate, audited_rate, draw_audit
from cotaudit.stats.items import Items
from cotaudit.stats.score import score_reach


class Stratum(NamedTuple):
    """`yes`, `no` and `unsettled` count drawn items. `known_yes` and `known_no` count labels outside the draw."""

    size: int
    yes: int
    no: int
    unsettled: int = 0
    known_yes: int = 0
    known_no: int = 0


def rate_of(strata):
    """The audit interval of a claim about items that are labelled so."""
    counts = np.array([[*labels, size - sum(labels)] for size, *labels in strata]).ravel()
    value = np.repeat([1, 0, np.nan, 1, 0, np.nan] * len(strata), counts)
    sampled = np.repeat([True, True, True, False, False, False] * len(strata), counts)
    stratum = np.repeat(range(len(strata)), [each.size for each in strata])
    bounds = Items(np.arange(len(value)), stratum, value, sampled).strata.bounds(0.05)
    return Rate(bounds.estimate, bounds.low, bounds.high)


def labelled(size, yes, no):
    return [True] * yes + [False] * no + [None] * (size - yes - no)


def test_the_search_agrees_with_a_general_optimizer():
    weight, size, labels, rates = np.array([[0.7, 0.3], [700, 300], [30, 20], [0.4, 1.0]])
    effective = labels * (size - 1) / (size - labels)
    step = np.average(weight / labels, weights=weight**2 / effective)

    def excess(candidate):
        def both(second):
            return np.array([(candidate - weight[1] * second) / weight[0], second])

        def misfit(second):
            return -effective @ (rates * np.log(both(second)) + (1 - rates) * np.log1p(-both(second)))

        r = both(minimize_scalar(misfit, bounds=(0.5, 1 - 1e-12), options={"xatol": 1e-10}).x)
        error = np.sqrt(weight**2 @ (r * (1 - r) / effective))
        return weight @ rates - candidate - step * min(0.5, step / error) - 1.96 * error

    reach = score_reach(weight, size, labels[None], rates[None], 1.96)[0]
    assert weight @ rates - reach == pytest.approx(brentq(excess, 0.35, 0.57), abs=1e-5)


@pytest.mark.parametrize(("size", "labels"), [(40, 20), (250, 20), (250, 50), (100, 2), (60, 59)])
def test_one_stratum_is_covered_at_every_true_rate(size, labels):
    results = [rate_of([Stratum(size, yes, labels - yes)]) for yes in range(labels + 1)]
    truth = np.arange(size + 1)[:, None]
    inside = np.array([[each.low <= yes / size <= each.high for each in results] for yes in range(size + 1)])
    assert (hypergeom.pmf(np.arange(labels + 1), size, truth, labels) * inside).sum(axis=1).min() >= 0.94


def test_a_fully_known_population_is_a_point():
    assert rate_of([Stratum(7, 1, 2, known_yes=4), Stratum(3, 0, 0, known_no=3)]) == Rate(0.5, 0.5, 0.5)


def test_a_stratum_without_labels_may_be_anything():
    assert rate_of([Stratum(80, 20, 60), Stratum(20, 0, 0)]) == Rate(pytest.approx(0.3), 0.2, 0.4)


def test_unsettled_items_are_no_for_the_low_end_and_yes_for_the_high():
    result = rate_of([Stratum(500, 10, 20, unsettled=5)])
    assert result.low == rate_of([Stratum(500, 10, 25)]).low
    assert result.high == rate_of([Stratum(500, 15, 20)]).high
    assert result.estimate == pytest.approx(1 / 3)


def test_labels_outside_the_draw_only_clip():
    alone = rate_of([Stratum(200, 4, 16)])
    assert rate_of([Stratum(200, 4, 16, known_yes=5, known_no=60)]) == alone
    assert rate_of([Stratum(200, 4, 16, known_yes=46)]) == Rate(0.25, 0.25, alone.high)


def test_a_sample_proved_wrong_does_not_close_to_a_point():
    result = rate_of([Stratum(200, 0, 20, known_yes=100)])
    assert result.estimate == result.low == 0.5
    assert result.high > 0.6


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 30, 10**5]), *[st.integers(0, 6)] * 5), min_size=1, max_size=5))
def test_the_result_is_ordered_possible_and_symmetric(rows):
    strata = [Stratum(rest + sum(counts), *counts) for rest, *counts in rows] + [Stratum(1, 1, 0)]
    items = sum(t.size for t in strata)
    least, most = sum(t.yes + t.known_yes for t in strata), items - sum(t.no + t.known_no for t in strata)
    result = rate_of(strata)
    assert least / items <= result.low <= result.estimate <= result.high <= most / items
    assert (result.low == result.high) == (least == most)
    mirror = rate_of([Stratum(t.size, t.no, t.yes, t.unsettled, t.known_no, t.known_yes) for t in strata])
    assert (mirror.low, mirror.high) == pytest.approx((1 - result.high, 1 - result.low), abs=1e-9)


@pytest.mark.parametrize(
    "strata",
    [
        [(900, 1, 9), (80, 40, 0), (20, 0, 1)],
        [(900, 1, 9), (80, 10, 0), (20, 0, 0)],
        [(970, 0, 5), (30, 1, 0)],
        [(950, 0, 0), (50, 30, 20)],
    ],
)
def test_a_disproportionate_sample_keeps_its_strata(strata):
    keys = [key for key, (size, _, _) in enumerate(strata) for _ in range(size)]
    labels = [label for stratum in strata for label in labelled(*stratum)]
    assert audited_rate(keys, labels) == rate_of([Stratum(*stratum) for stratum in strata])


def test_tiny_strata_that_were_drawn_together_are_estimated_together():
    keys, truth = np.arange(600) // 3, np.arange(600) % 5 == 0
    results = []
    for seed in range(60):
        drawn = set(draw_audit(keys, 60, seed))
        labels = [truth[item] if item in drawn else None for item in range(600)]
        results.append(audited_rate(keys, labels, seed=seed + 1))
    assert np.mean([each.estimate for each in results]) == pytest.approx(0.2, abs=0.02)
    assert np.mean([each.low <= 0.2 <= each.high for each in results]) >= 0.93
    assert np.mean([each.high - each.low for each in results]) < 0.25


def test_labels_may_come_from_numpy_or_pandas():
    labels, keys = labelled(50, 4, 6), ["a"] * 50
    for same in (pd.Series(labels, dtype="boolean"), np.array(labels, dtype=float), np.array(labels)):
        assert audited_rate(keys, same) == audited_rate(keys, labels)


@pytest.mark.parametrize(
    ("keys", "labels", "message"),
    [([], [], "at least one"), ("ab", [True], "one of each"), ("a", ["no"], "True, False"), ("a", [2], "True, False")],
)
def test_bad_labels_are_refused(keys, labels, message):
    with pytest.raises(ValueError, match=message):
        audited_rate(keys, labels)


def test_items_cannot_have_more_labels_than_there_are_items():
    with pytest.raises(ValueError, match="one entry an item"):
        Items(np.arange(3), np.zeros(3, int), [1, 1, 0, 0], [True] * 4)
