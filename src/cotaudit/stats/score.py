"""The stratified score interval, on arrays with one entry a stratum."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cotaudit.stats.inputs import Bools, Floats, z_score

# Where to look for an interval's end: logarithms of multiples of the least pull (see `score_reach`).
_FIRST_LOOK = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 9, 13, 19, 28])
_CLOSER_LOOK = np.linspace(0, 1, 12)
_TINY = 1e-30


@dataclass(frozen=True)
class Bounds:
    """An estimate and its interval.

    `least` and `most` are the estimate if every unsettled item were no, or yes. That doubt is not
    chance, so it adds to other errors in full, where sampling errors add in quadrature. Both rest on
    labels alone, so an estimate that leans on the judge's count may lie outside them.
    """

    low: float
    least: float
    estimate: float
    most: float
    high: float

    @property
    def below(self) -> float:
        return self.least - self.low

    @property
    def above(self) -> float:
        return self.high - self.most


@dataclass(frozen=True, eq=False)
class Strata:
    """Each stratum's labels, and its `weight` in the rate.

    `yes`, `no` and `unsettled` (skipped or open) count the reached prefix of its random order. `known_yes` and
    `known_no` count labels outside that prefix, which only clip the result. `open` counts the unsettled items
    that have votes, and `open_yes` adds up their shares of yes. `lean` is the judge's share of yes in the whole
    stratum minus that in its sample: 0 unless the stratum mixes verdicts.
    """

    weight: Floats
    size: Floats
    yes: Floats
    no: Floats
    unsettled: Floats
    known_yes: Floats
    known_no: Floats
    open: Floats
    open_yes: Floats
    lean: Floats
    _found: dict[tuple[float, bool], Bounds] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def labelled(self) -> Floats:
        return self.yes + self.no + self.known_yes + self.known_no

    @cached_property
    def exact(self) -> Bools:
        return np.equal(self.labelled, self.size)

    @cached_property
    def possible(self) -> tuple[Floats, Floats]:
        """The lowest and highest rate that each stratum's labels allow."""
        return (self.yes + self.known_yes) / self.size, (self.size - self.no - self.known_no) / self.size

    @cached_property
    def rates(self) -> Floats:
        """By the labels alone."""
        voted = self.yes + self.no + self.open
        lowest, highest = self.possible
        in_sample = (self.yes + self.open_yes) / np.maximum(voted, 1)
        return np.where(self.exact | (voted == 0), (lowest + highest) / 2, in_sample)

    @cached_property
    def estimate(self) -> float:
        """The judge's count, corrected by the labels' mean residual. Clipping each stratum would bias it."""
        lowest, highest = (min(float(self.weight @ rates), 1.0) for rates in self.possible)
        return min(max(float(self.weight @ (self.rates + np.where(self.exact, 0, self.lean))), lowest), highest)

    def bounds(self, alpha: float, whole_items: bool = True) -> Bounds:
        """The audit interval. `whole_items` says that every item weighs the same."""
        # One arm serves several claims: its rate, its differences and their planning.
        if (alpha, whole_items) not in self._found:
            self._found[alpha, whole_items] = self._find_bounds(alpha, whole_items)
        return self._found[alpha, whole_items]

    def _find_bounds(self, alpha: float, whole_items: bool) -> Bounds:
        z = z_score(alpha)
        lowest, highest = self.possible
        items = float(self.size.sum())
        floor, ceiling, estimate = (float(self.weight @ rates) for rates in (lowest, highest, self.rates))
        if whole_items:
            floor, ceiling = round(floor * items) / items, round(ceiling * items) / items
        floor, ceiling = min(floor, 1.0), min(ceiling, 1.0)
        if self.exact.all():
            return Bounds(floor, floor, floor, floor, floor)

        reached = self.yes + self.no + self.unsettled
        unsampled = self.exact | (self.yes + self.no == 0)
        reached = np.where(unsampled, self.size, reached)
        least_rates = np.where(unsampled, lowest, self.yes / reached)
        most_rates = np.where(unsampled, highest, 1 - self.no / reached)
        below, above = score_reach(
            self.weight, self.size, np.array([reached, reached]), np.array([least_rates, 1 - most_rates]), z
        ).tolist()
        least, most = float(self.weight @ least_rates), float(self.weight @ most_rates)
        low, high = least - below, most + above
        if whole_items:
            low = min(math.ceil(low * items - 1e-6), math.floor(estimate * items + 1e-6)) / items
            high = max(math.floor(high * items + 1e-6), math.ceil(estimate * items - 1e-6)) / items

        # Labels outside the draw can prove the sample wrong; it then says nothing finer than its width.
        if high < floor:
            high = floor + high - low
        elif low > ceiling:
            low = ceiling - (high - low)
        low, high = max(low, floor), min(high, ceiling)
        if high <= low:
            low, high = max(low - 1 / items, floor), min(high + 1 / items, ceiling)
        least, estimate, most = (min(max(rate, low), high) for rate in (least, estimate, most))
        least, most = min(least, estimate), max(most, estimate)
        if self.lean.any():
            estimate = self.estimate
        return Bounds(min(low, estimate), least, estimate, most, max(high, estimate))


def score_reach(weight: Floats, size: Floats, labels: Floats, rates: Floats, z: float) -> Floats:
    """How far below Σ weight × rate the score interval reaches, for each row of `labels` and `rates`.

    The likeliest stratum rates r with a given lower average satisfy, for one Lagrange multiplier
    (the pull), rate − r = pull × leverage × r (1 − r). Summing shows that the variance at r is
    the drop in the average over the pull, so the search is over that one number.
    """
    leverage = weight * (size - labels) / (np.maximum(size - 1, 1) * labels)
    unit_variance = weight * leverage
    total = unit_variance.sum(axis=1, keepdims=True) + _TINY
    # What one label moves the estimate by, in the strata that make it uncertain.
    step = (unit_variance * weight / labels).sum(axis=1, keepdims=True) / total
    observed = (unit_variance * rates * (1 - rates)).sum(axis=1, keepdims=True)
    shortfall = _understated_variance(unit_variance, size, labels, rates)
    # In thin strata, the variance also seems to fall away from the estimate more than it truly does.
    thinness = np.minimum(shortfall / (observed + _TINY), 1)

    least_pull = 2 * z / np.sqrt(total)
    rate, leverage, rows = rates[:, None, :], leverage[:, None, :], np.arange(len(rates))
    look = np.tile(_FIRST_LOOK, (len(rates), 1))
    for _ in range(3):
        pull = least_pull * np.exp(look)
        force = pull[:, :, None] * leverage
        likeliest = 2 * rate / (1 + force + np.sqrt((1 - force) ** 2 + 4 * force * (1 - rate)))
        drop = np.maximum((rate - likeliest) @ weight, 0)
        variance = drop / pull + _TINY
        # Half a step for continuity, fading in well-filled strata once the standard error spans two steps.
        continuity = step * np.minimum(0.5, step / np.sqrt(variance) + thinness / 2)
        variance += shortfall + thinness * np.maximum(observed - variance, 0)
        excess = drop - continuity - z * np.sqrt(variance)
        last = look.shape[1] - 1
        kept = last - (excess[:, ::-1] <= 1e-15).argmax(axis=1)
        rejected = np.minimum(kept + 1, last)
        start, stop = look[rows, kept, None], look[rows, rejected, None]
        look = start + (stop - start) * _CLOSER_LOOK
    part = -excess[rows, kept] / np.maximum(excess[rows, rejected] - excess[rows, kept], _TINY)
    reach: Floats = drop[rows, kept] + part * (drop[rows, rejected] - drop[rows, kept])
    return reach


def _understated_variance(unit_variance: Floats, size: Floats, labels: Floats, rates: Floats) -> Floats:
    """A stratum's own labels understate its variance: by half with two labels, wholly with one.

    Taking the variance at the candidate rate makes up for that in one stratum, but not in many.
    """
    observed = unit_variance * rates * (1 - rates)
    uncorrected = 1 - observed / (observed.sum(axis=1, keepdims=True) + _TINY)
    partly = observed * uncorrected * (size - labels) / (size * np.maximum(labels - 1, 1))
    wholly = np.where(labels < 2, unit_variance / 4, 0)
    missing = (partly + wholly).sum(axis=1, keepdims=True) - wholly.max(axis=1, keepdims=True)
    return np.asarray(np.maximum(missing, 0), dtype=np.float64)
