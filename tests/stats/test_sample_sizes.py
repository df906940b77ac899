import numpy as np
import pytest

from cotaudit.stats.draw import allocate
from cotaudit.stats.estimates import difference, difference_status, rate
from cotaudit.stats.items import Items
from cotaudit.stats.sample_sizes import labels_for_decision, labels_for_width, questions_for_width


def arm(rates, labels, sizes=(1200, 800)):
    """Strata whose every prefix shows their rate as nearly as whole labels can."""
    truth = np.concatenate([np.diff(np.round(np.arange(size + 1) * r)) for size, r in zip(sizes, rates, strict=True)])
    sampled = np.concatenate(
        [np.arange(size) < quota for size, quota in zip(sizes, allocate(sizes, labels), strict=True)]
    )
    return Items(np.arange(len(truth)), np.repeat(range(len(sizes)), sizes), np.where(sampled, truth, np.nan), sampled)


def width(result):
    return result.interval[1] - result.interval[0]


@pytest.mark.parametrize(("rates", "target"), [((0.1, 0.9), 0.1), ((0.5, 0.5), 0.15), ((0, 0), 0.02), ((0, 1), 0.06)])
def test_the_labels_advised_give_about_the_width(rates, target):
    more = labels_for_width([arm(rates, 50)], target)
    assert width(rate(arm(rates, 50 + more))) == pytest.approx(target, rel=0.08)


def test_the_labels_advised_give_a_difference_about_the_width():
    each = 50 + labels_for_width([arm((0.2, 0.9), 50), arm((0.1, 0.7), 50)], 0.12) // 2
    assert width(difference(arm((0.2, 0.9), each), arm((0.1, 0.7), each))) == pytest.approx(0.12, rel=0.08)


def test_no_labels_are_advised_where_none_are_needed_or_none_would_do():
    assert labels_for_width([arm((0.5, 0.5), 50)], 0.5) == 0
    assert labels_for_width([arm((0.5, 0.5), 50)], 0.03) is None
    small = arm((0.5, 0.5), 20, sizes=(30, 20))
    assert labels_for_decision(small, small, 0.05, 0.01) is None
    assert labels_for_decision(arm((0.9, 0.9), 50), arm((0.1, 0.1), 50), 0.05, 0.01) == 0


@pytest.mark.parametrize(("treated", "decision"), [((0.2, 0.9), "shifted"), ((0.1, 0.8), "stable")])
def test_the_labels_advised_are_about_where_the_status_turns(treated, decision):
    def status(labels):
        arms = arm(treated, round(labels)), arm((0.1, 0.8), round(labels))
        return difference_status(difference(*arms).interval, difference(*arms, 0.01).interval, 0.05)

    each = 50 + labels_for_decision(arm(treated, 50), arm((0.1, 0.8), 50), 0.05, 0.01) / 2
    assert (status(0.75 * each), status(1.25 * each)) == ("inconclusive", decision)


def test_the_questions_advised_give_about_the_width():
    needed = questions_for_width([Items.known(range(50), np.arange(50) < 15)], 0.05)
    assert width(rate(Items.known(range(needed), np.arange(needed) < 0.3 * needed))) == pytest.approx(0.05, rel=0.02)


def test_442_questions_show_stability_four_times_in_five():
    """As a power calculation has it, for arms that differ on a tenth of the questions and not on average."""
    questions, generator = 442, np.random.default_rng(0)
    stable = []
    for change in generator.choice([-1, 0, 1], (400, questions), p=[0.05, 0.9, 0.05]):
        result = difference(Items.known(range(questions), change == 1), Items.known(range(questions), change == -1))
        stable.append(difference_status(result.interval, result.interval, 0.05) == "stable")
    assert np.mean(stable) == pytest.approx(0.8, abs=0.06)
