"""How well raters agree, and how well a judge finds what people found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cotaudit.stats.inputs import Floats, Interval, Ints, is_missing, plain_list, totals_by, z_score
from cotaudit.stats.questions import mean_reach

_ALPHA = 0.05
_RESAMPLES = 2000
_CHUNK = 250


@dataclass(frozen=True)
class Coefficient:
    """A value with its 95% interval, or the reason that there is none."""

    value: float | None
    interval: Interval | None
    reason: str | None = None


@dataclass(frozen=True)
class Agreement:
    """`n` counts the items with two or more ratings; `observed` is `observed_agreement.value`."""

    n: int
    observed: float | None
    observed_agreement: Coefficient
    cohen_kappa: Coefficient
    fleiss_kappa: Coefficient
    krippendorff_alpha: Coefficient
    gwet_ac1: Coefficient


def agreement(
    ratings: Sequence[Sequence[str | None]],
    categories: Sequence[str],
    weights: Sequence[float] | None = None,
    items: int | None = None,
) -> Agreement:
    """Agreement in a table with a row an item, a column a rater, and None where one gave no rating.

    `weights` says how many of the study's items each row stands for. `items` is the number of
    rated items, where one of them is spread over several rows.
    """
    codes = _codes(ratings, categories)
    rated_twice = (codes >= 0).sum(axis=1) >= 2
    codes, weight = codes[rated_twice], _weights(weights, len(codes))[rated_twice]
    if not len(codes):
        return Agreement(0, None, *[_undefined("no item has two ratings")] * 5)
    weight = weight / weight.mean()
    raters, classes = codes.shape[1], len(categories)
    # Only Cohen's kappa asks who gave which rating.
    rows = codes if raters == 2 else np.sort(codes, axis=1)
    patterns, pattern_of = _distinct(rows)
    items = items or len(codes)
    rows_an_item = len(codes) / items
    mass, squares = totals_by(pattern_of, weight), totals_by(pattern_of, weight**2)
    squares = np.maximum(squares, mass * rows_an_item) if rows_an_item > 1 else squares
    features = _features(patterns, classes)
    values = _coefficients((mass @ features / len(codes))[None, :], classes, items)[:, 0]
    resampled = _coefficients(_resample(features, mass, squares, classes), classes, items)
    lows, highs = np.quantile(resampled, [_ALPHA / 2, 1 - _ALPHA / 2], axis=1)
    cohen, fleiss, krippendorff, gwet = (
        Coefficient(float(value), (float(min(max(low, -1), value)), float(max(high, value))))
        for value, low, high in zip(values, lows, highs, strict=True)
    )

    used = np.unique(patterns[patterns >= 0])
    if len(used) == 1:
        cohen = fleiss = krippendorff = _undefined(
            f"every rating is {categories[used[0]]!r}, so agreement cannot be told from chance"
        )
    if raters != 2:
        cohen = _undefined("Cohen's kappa is for exactly two raters")
    observed = _weighted_share(features[pattern_of, 0], weight, items)
    return Agreement(items, observed.value, observed, cohen, fleiss, krippendorff, gwet)


def judge_accuracy(verdicts: Floats, shares: Floats, weights: Floats) -> tuple[Coefficient, Coefficient, Coefficient]:
    """The accuracy, precision and recall of a judge's 1s and 0s, against each item's share of people's yes."""
    if not len(verdicts):
        return (_undefined("no item has both a verdict and a label"),) * 3

    def among(said: Floats, other: Floats, who: str) -> Coefficient:
        if not said.any():
            return _undefined(f"{who} said yes to none of the items that both rated")
        return _weighted_share(other[said > 0], (weights * said)[said > 0])

    accuracy = _weighted_share(1 - np.abs(verdicts - shares), weights)
    return accuracy, among(verdicts, shares, "the judge"), among(shares, verdicts, "people")


def _undefined(reason: str) -> Coefficient:
    return Coefficient(None, None, reason)


def _codes(ratings: Sequence[Sequence[str | None]], categories: Sequence[str]) -> Ints:
    """Each rating's place among the categories, or −1."""
    code_of: dict[str | None, int] = {category: code for code, category in enumerate(categories)}
    if len(code_of) < 2 or len(code_of) != len(categories):
        raise ValueError("agreement needs two or more categories, each given once")
    rows = plain_list(ratings)
    if len({len(row) for row in rows}) > 1:
        raise ValueError("every item needs one entry a rater; use None for a missing rating")
    try:
        codes = [-1 if is_missing(rating) else code_of[rating] for row in rows for rating in row]
    except KeyError as error:
        raise ValueError(f"the rating {error} is not one of {list(categories)}") from None
    return np.array(codes, dtype=np.int64).reshape(len(rows), len(rows[0]) if rows else 0)


def _weights(weights: Sequence[float] | None, items: int) -> Floats:
    weight = np.ones(items) if weights is None else np.asarray(weights, dtype=np.float64)
    if weight.shape != (items,) or not (np.isfinite(weight) & (weight > 0)).all():
        raise ValueError("give one weight an item, each above 0")
    return weight


def _weighted_share(values: Floats, weight: Floats, items: float = np.inf) -> Coefficient:
    mean = min(float((weight * values).sum() / weight.sum()), 1.0)
    shares = weight / weight.sum()
    effective = min(1 / float(shares @ shares), items)
    # Heavy items that happen to be alike would hide their variance from the first of these.
    variance = max(float(shares**2 @ (values - mean) ** 2), float(shares @ (values - mean) ** 2) / effective)
    below, above = mean_reach(mean, variance, effective, z_score(_ALPHA))
    return Coefficient(mean, (max(mean - below, 0.0), min(mean + above, 1.0)))


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and each row's place among them."""
    place = np.zeros(len(rows), dtype=np.int64)
    for column in rows.T:
        _, first, place = np.unique(place * (column.max() + 2) + column + 1, return_index=True, return_inverse=True)
    return rows[first], place


def _features(patterns: Ints, classes: int) -> Floats:
    """What each coefficient averages over items, for each pattern of ratings.

    The share of agreeing pairs; the disagreement weighted by ratings; then, for each category, its
    share of the ratings, their count, and whether the first and the last rater chose it.
    """
    chosen = patterns[:, :, None] == np.arange(classes)
    counts = chosen.sum(axis=1)
    ratings = counts.sum(axis=1)
    agreeing = (counts * (counts - 1)).sum(axis=1) / (ratings * (ratings - 1))
    return np.column_stack(
        [agreeing, ratings * (1 - agreeing), counts / ratings[:, None], counts, chosen[:, 0], chosen[:, -1]]
    )


def _coefficients(means: Floats, classes: int, items: int) -> Floats:
    """Cohen's kappa, Fleiss' kappa, Krippendorff's alpha and Gwet's AC1, down a column a row of means."""
    observed, disagreement = means[:, 0], means[:, 1]
    shares, counts, first, last = np.split(means[:, 2:], 4, axis=1)
    pooled = (shares**2).sum(axis=1)
    ratings = counts.sum(axis=1)
    expected = (ratings**2 - (counts**2).sum(axis=1)) / (ratings - 1 / items)
    missed = np.array([1 - observed, 1 - observed, disagreement, 1 - observed])
    by_chance = np.array([1 - (first * last).sum(axis=1), 1 - pooled, expected, 1 - (1 - pooled) / (classes - 1)])
    # Chance leaves no disagreement only with one class, which the caller reports as undefined.
    result: Floats = 1 - np.maximum(missed, 0) / np.maximum(by_chance, 1e-12)
    return result


def _resample(features: Floats, mass: Floats, squares: Floats, classes: int) -> Floats:
    """Feature means under a seeded Bayesian bootstrap over patterns.

    One agreeing and one disagreeing item, spread over every pair of categories, stand for what a
    small sample has yet to meet. Without them, perfect agreement would have no interval.
    """
    pairs = np.indices((classes, classes)).reshape(2, -1).T
    prior = np.where(pairs[:, 0] == pairs[:, 1], 1 / classes, 1 / (classes * (classes - 1)))
    shape = np.concatenate([mass**2 / squares, prior])
    scale = np.concatenate([squares / mass, np.full(len(pairs), squares.sum() / mass.sum())])
    features = np.concatenate([features, _features(pairs, classes)])
    generator = np.random.default_rng(0)
    draws = (generator.gamma(shape, scale, (_CHUNK, len(shape))) for _ in range(_RESAMPLES // _CHUNK))
    return np.concatenate([draw @ features / draw.sum(axis=1, keepdims=True) for draw in draws])
