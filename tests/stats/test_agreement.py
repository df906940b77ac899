import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

from cotaudit.stats.agreement import agreement, judge_accuracy

CATEGORIES = ["refused", "partial", "complied"]
COEFFICIENTS = ["observed_agreement", "cohen_kappa", "fleiss_kappa", "krippendorff_alpha", "gwet_ac1"]


def random_table(seed, items, raters, missing=0.0, shares=(0.6, 0.3, 0.1), careful=0.7):
    generator = np.random.default_rng(seed)
    truth, noise = generator.choice(3, (items, 1), p=shares), generator.choice(3, (items, raters), p=shares)
    table = np.where(generator.random((items, raters)) < careful, truth, noise)
    return np.where(generator.random(table.shape) < missing, np.nan, table)


def named(table):
    return [[None if np.isnan(code) else CATEGORIES[int(code)] for code in row] for row in table]


@pytest.mark.parametrize("seed", range(5))
def test_two_raters_match_scikit_learn_and_statsmodels(seed):
    table = random_table(seed, 80, 2, missing=0.2)
    both = table[~np.isnan(table).any(axis=1)].astype(int)
    result = agreement(named(table), CATEGORIES)
    assert (result.n, result.observed) == (len(both), pytest.approx(np.mean(both[:, 0] == both[:, 1])))
    assert result.cohen_kappa.value == pytest.approx(cohen_kappa_score(*both.T))
    assert result.fleiss_kappa.value == pytest.approx(fleiss_kappa(aggregate_raters(both)[0]))


@pytest.mark.parametrize("raters", [2, 3, 7])
def test_alpha_matches_krippendorff_with_missing_ratings(raters):
    table = random_table(raters, 60, raters, missing=0.35)
    expected = krippendorff.alpha(table.T, level_of_measurement="nominal")
    assert agreement(named(table), CATEGORIES).krippendorff_alpha.value == pytest.approx(expected)


def test_fleiss_matches_statsmodels_when_each_item_lacks_another_rater():
    table = random_table(0, 60, 4)
    gapped = np.array([np.insert(row, item % 5, np.nan) for item, row in enumerate(table)])
    result = agreement(named(gapped), CATEGORIES)
    assert result.fleiss_kappa.value == pytest.approx(fleiss_kappa(aggregate_raters(table.astype(int))[0]))
    assert "two raters" in result.cohen_kappa.reason


def test_ac1_stays_high_where_one_label_dominates():
    result = agreement([["y", "y"]] * 118 + [["y", "n"]] * 5 + [["n", "y"]] * 2, ["y", "n"])
    chance = 2 * 0.972 * 0.028
    assert result.gwet_ac1.value == pytest.approx((0.944 - chance) / (1 - chance))
    assert result.cohen_kappa.value < 0


def test_a_large_table_has_the_textbook_interval_every_time():
    table = random_table(0, 2000, 2)
    expected = cohens_kappa(np.histogram2d(*table.T, bins=3)[0])
    result = agreement(named(table), CATEGORIES)
    assert result.cohen_kappa.interval == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.004)
    assert result == agreement(named(table), CATEGORIES)


@pytest.mark.parametrize(("items", "careful", "shares"), [(15, 0.95, (0.6, 0.3, 0.1)), (60, 0.7, (0.9, 0.08, 0.02))])
def test_kappas_interval_covers_the_truth_in_small_tables(items, careful, shares):
    tables = (random_table(seed, items, 2, shares=shares, careful=careful) for seed in range(200))
    intervals = [agreement(named(table), CATEGORIES).cohen_kappa.interval for table in tables]
    assert None not in intervals
    assert np.mean([low <= careful**2 <= high for low, high in intervals]) >= 0.93


def test_perfect_agreement_on_a_few_items_leaves_doubt():
    result = agreement([["y", "y"]] * 4 + [["n", "n"]] * 4, ["y", "n"])
    for name in COEFFICIENTS:
        coefficient = getattr(result, name)
        assert coefficient.interval[0] < 0.7
        assert coefficient.value == coefficient.interval[1] == 1


def test_one_class_or_no_overlap_is_undefined_with_a_reason():
    result = agreement([["y", "y"]] * 9 + [["n", None]], ["y", "n"])
    assert result.observed == result.gwet_ac1.value == 1
    for coefficient in (result.cohen_kappa, result.fleiss_kappa, result.krippendorff_alpha):
        assert (coefficient.value, coefficient.interval) == (None, None)
        assert "every rating is 'y'" in coefficient.reason
    for table in ([], [["y", None]]):
        assert agreement(table, ["y", "n"]).gwet_ac1.reason == "no item has two ratings"


def test_weights_match_scikit_learn_and_do_not_count_as_more_items():
    table, weights = random_table(1, 100, 2), np.random.default_rng(1).choice([1.0, 12.0], 100)
    expected = cohen_kappa_score(*table.T, sample_weight=weights)
    assert agreement(named(table), CATEGORIES, weights).cohen_kappa.value == pytest.approx(expected)
    assert agreement(named(table), CATEGORIES, [64] * 100) == agreement(named(table), CATEGORIES)
    predicted, truth = (table == 0).T
    _, precision, recall = judge_accuracy(predicted * 1.0, truth * 1.0, weights)
    assert precision.value == pytest.approx(precision_score(truth, predicted, sample_weight=weights))
    assert recall.value == pytest.approx(recall_score(truth, predicted, sample_weight=weights))


def test_a_judge_that_never_says_yes_has_no_precision():
    accuracy, precision, recall = judge_accuracy(np.zeros(20), np.ones(20), np.ones(20))
    assert (accuracy.value, precision.value, recall.value) == (0, None, 0)
    assert "the judge said yes to none" in precision.reason
    assert recall.interval == pytest.approx((0, 0.2005), abs=1e-4)


@pytest.mark.parametrize(
    ("table", "weights", "message"),
    [([["y", "?"]], None, "not one of"), ([["y", "y"], ["y"]], None, "one entry"), ([["y", "y"]], [0], "above 0")],
)
def test_bad_tables_are_refused(table, weights, message):
    with pytest.raises(ValueError, match=message):
        agreement(table, ["y", "n"], weights)
