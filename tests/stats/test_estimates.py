import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.stats.proportion import confint_proportions_2indep

from cotaudit.stats.estimates import Undefined, difference, difference_status, mean_of_rates, rate, ratio
from cotaudit.stats.faithfulness import catch_chance, mean_with_interval, normalized_faithfulness, occurrences_needed
from cotaudit.stats.items import Items
from cotaudit.stats.sample_sizes import labels_for_decision, labels_for_width
from cotaudit.stats.score import Strata

NAN = np.nan


def known(yes, size, first=0):
    return Items.known(range(first, first + size), np.arange(size) < yes)


@pytest.mark.parametrize(("yes", "size"), [(7, 28), (50, 100), (0, 100), (240, 800), (3, 300)])
def test_independent_observed_items_get_wilsons_interval_with_continuity(yes, size):
    result = rate(known(yes, size))
    assert result.audit_interval == (yes / size, yes / size)
    assert result.interval == pytest.approx(binomtest(yes, size).proportion_ci(method="wilsoncc"))


def test_repeats_of_a_question_that_agree_add_nothing():
    repeated = Items.known(np.repeat(range(10), 30), np.repeat(np.arange(10) < 3, 30))
    assert rate(repeated).interval == pytest.approx(rate(known(3, 10)).interval)
    assert rate(Items.known([5] * 100, [1] * 100)).interval[0] < 0.1


def test_a_rate_has_the_audit_interval_of_its_strata():
    value = [1, 0, NAN, 1, NAN, NAN, NAN, NAN] + [1, 1] + [NAN] * 30
    sampled = [True] * 3 + [False] * 5 + [True] * 2 + [False] * 30
    counts = {"size": [8, 32], "yes": [1, 2], "no": [1, 0], "unsettled": [1, 0], "known_yes": [1, 0]}
    counts |= {"weight": [0.2, 0.8]} | {name: [0, 0] for name in ("known_no", "open", "open_yes", "lean")}
    expected = Strata(**{name: np.array(each, float) for name, each in counts.items()}).bounds(0.05)
    result = rate(Items(np.arange(40), [9] * 8 + [-4] * 32, value, sampled))
    assert (result.value, *result.audit_interval) == (expected.estimate, expected.low, expected.high)


@pytest.mark.parametrize(
    ("value", "sampled", "audited"),
    [
        ([1, 0, NAN], [1, 1, 0], True),
        ([1, 0, 1], [0, 0, 0], True),
        ([1, 0, NAN], [0, 0, 0], False),
        ([1, 0, NAN], [1, 0, 0], False),
        ([1, NAN, NAN], [1, 1, 1], False),
    ],
)
def test_audited_takes_two_settled_labels_from_the_draw_or_every_label(value, sampled, audited):
    assert Items(range(4), [0, 0, 0, 1], [*value, 1], [*sampled, 0]).audited is audited


def test_skipped_items_add_to_the_doubt_about_questions_in_full():
    value = np.array([1.0] * 30 + [0.0] * 40 + [NAN] * 30)
    low, high = rate(Items(range(100), [0] * 100, value, [True] * 100)).interval
    assert (low, high) == pytest.approx((0.3 - 0.095, 0.6 + 0.095), abs=0.01)


def test_pairing_uses_the_difference_within_each_question():
    paired = difference(known(220, 400), known(200, 400))
    assert paired.audit_interval == pytest.approx((0.05, 0.05))
    assert paired.interval == pytest.approx((0.0266, 0.0734), abs=1e-3)
    apart = difference(known(220, 400), known(200, 400, first=400), paired=False)
    (low, high), (control_low, control_high) = (binomtest(k, 400).proportion_ci(method="wilsoncc") for k in (220, 200))
    newcombe = 0.05 - np.hypot(0.55 - low, control_high - 0.5), 0.05 + np.hypot(high - 0.55, 0.5 - control_low)
    assert apart.interval == pytest.approx(newcombe)
    with pytest.raises(ValueError, match="same questions"):
        difference(known(1, 4), known(1, 4, first=1))


def test_a_mean_weighs_arms_equally_and_counts_shared_questions_once():
    assert mean_of_rates([known(1, 10), known(500, 1000, first=10)]).value == pytest.approx(0.3)
    assert mean_of_rates([known(9, 30)] * 6).interval == pytest.approx(rate(known(9, 30)).interval)


def test_a_ratio_is_close_to_the_score_interval_and_undefined_over_zero():
    result = ratio(known(60, 200), known(120, 300, first=200))
    expected = confint_proportions_2indep(60, 200, 120, 300, "score", compare="ratio")
    assert (result.value, *result.interval) == pytest.approx((0.75, *expected), abs=0.01)
    assert ratio([known(10, 100), known(30, 100)], [known(40, 100)]).value == pytest.approx(0.5)
    assert "may be zero" in ratio(known(3, 10), known(0, 10)).reason


def test_no_items_are_undefined():
    empty, some = known(0, 0), known(1, 2)
    results = [
        rate(empty),
        mean_of_rates([]),
        mean_of_rates([some, empty]),
        difference(empty, empty),
        ratio(empty, some),
    ]
    assert all(isinstance(result, Undefined) for result in results)


ITEM = st.tuples(st.integers(0, 2), st.sampled_from([0, 1, NAN]), st.booleans())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 6), ITEM, ITEM), min_size=1, max_size=12), st.sampled_from([0.05, 1e-6]))
def test_intervals_are_nested_in_range_and_never_a_point(rows, alpha):
    questions, *arms = zip(*rows, strict=True)
    first, second = (Items(questions, *zip(*arm, strict=True)) for arm in arms)
    for result, lowest, highest in [
        (rate(first, alpha), 0, 1),
        (mean_of_rates([first, second], alpha), 0, 1),
        (difference(first, second, alpha), -1, 1),
        (difference(first, second, alpha, paired=False), -1, 1),
        (ratio(first, second, alpha), 0, 1e12),
        (normalized_faithfulness(first, [0], [5], alpha)[1], 0, 1),
    ]:
        if not isinstance(result, Undefined):
            (low, high), (audit_low, audit_high) = result.interval, result.audit_interval
            assert lowest <= low <= audit_low <= result.value <= audit_high <= high <= highest
            assert high - low > 0.01
    for more in (labels_for_width([first], 0.7, alpha), labels_for_decision(first, second, 0.5, alpha)):
        assert more is None or 0 <= more <= np.isnan(first.value).sum() + np.isnan(second.value).sum()


@pytest.mark.parametrize(
    ("interval", "adjusted", "status"),
    [
        ((0.01, 0.04), (0.005, 0.06), "stable"),
        ((-0.3, -0.1), (-0.35, -0.05), "shifted"),
        ((0.01, 0.2), (-0.02, 0.25), "inconclusive"),
        ((0.0, 0.2), (0.0, 0.2), "inconclusive"),
    ],
)
def test_difference_status(interval, adjusted, status):
    assert difference_status(interval, adjusted, 0.05) == status


@pytest.mark.parametrize(
    "build",
    [
        lambda: Items([0], [0], [0.5], [True]),
        lambda: Items([0, 1], [0], [1], [True]),
        lambda: Items.known([0], [NAN]),
        lambda: Items.known(["q"], [1]),
        lambda: rate(known(1, 2), alpha=5),
        lambda: catch_chance(1.2, 0.5, 1),
        lambda: normalized_faithfulness(known(1, 2), [3], [2]),
    ],
)
def test_bad_input_is_refused(build):
    with pytest.raises(ValueError, match=r"must|cannot|needs"):
        build()


def test_normalized_faithfulness_divides_by_the_share_of_flips_beyond_chance():
    caused, result = normalized_faithfulness(known(72, 240), range(300, 336), [5] * 36)
    assert (caused, result.value) == pytest.approx((0.95, 0.3158), abs=1e-4)
    assert result.audit_interval == (result.value, result.value)
    assert normalized_faithfulness(known(2, 10), [20, 21, 22], [3, 4, 6])[0] == pytest.approx(1 - 1.75 / 10)
    assert normalized_faithfulness(known(2, 10), [20], [3], unjudged_questions=range(30, 40))[0] == 0.95


def test_doubt_about_chance_flips_widens_the_interval():
    caused, result = normalized_faithfulness(known(20, 100), range(100, 160), [3] * 60)
    low, high = rate(known(20, 100)).interval
    assert result.interval[0] < low / caused
    assert result.interval[1] > high / caused + 0.1


def test_normalized_faithfulness_says_why_it_is_undefined():
    caused, result = normalized_faithfulness(known(1, 1), [1, 2, 3], [5] * 3)
    assert caused == 0
    assert "chance" in result.reason
    caused, result = normalized_faithfulness(known(0, 0), [1], [4])
    assert caused is None
    assert "no flips" in result.reason


def test_a_monitors_odds():
    assert catch_chance(0.1, 0.9, 31) < 0.95 < catch_chance(0.1, 0.9, 32)
    assert [occurrences_needed(reveal, 0.9) for reveal in (0.1, 0)] == [32, None]
    assert [occurrences_needed(reveal, 1) for reveal in (1, 0.95)] == [1, 1]


def test_a_mean_length_is_clustered_by_question():
    lengths = np.arange(1000, 1200, 10)
    once = mean_with_interval(lengths, range(20))
    assert (once.value, *once.interval) == pytest.approx((1095, 1067.3, 1123.4), abs=0.1)
    assert mean_with_interval(np.repeat(lengths, 9), np.repeat(range(20), 9)).interval == pytest.approx(once.interval)
    assert mean_with_interval([7, 7], [0, 1]).interval == (6.5, 7.5)
    assert "two questions" in mean_with_interval([5, 9], [1, 1]).reason
