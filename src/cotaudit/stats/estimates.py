"""Rates, means, differences and ratios, each with both of its intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from cotaudit.stats.inputs import Interval, z_score
from cotaudit.stats.items import Items
from cotaudit.stats.questions import Spread
from cotaudit.stats.score import Bounds, Strata


@dataclass(frozen=True)
class Estimate:
    """`audit_interval` is for exactly these items; `interval` also allows for the choice of questions."""

    value: float
    interval: Interval
    audit_interval: Interval


@dataclass(frozen=True)
class Undefined:
    reason: str


def rate(items: Items, alpha: float = 0.05) -> Estimate | Undefined:
    return mean_of_rates([items], alpha)


def mean_of_rates(arms: Sequence[Items], alpha: float = 0.05) -> Estimate | Undefined:
    """The equally weighted mean of the arms' rates. Arms may share questions, but no item."""
    if not arms or not all(arms):
        return Undefined("there are no items to take a rate of")
    audit = audit_bounds(arms, alpha)
    return _estimate(audit, widened(audit, Spread.of(arms).reach(z_score(alpha))))


def difference(treated: Items, control: Items, alpha: float = 0.05, paired: bool = True) -> Estimate | Undefined:
    """Treated minus control. Paired arms hold the same question at each position."""
    if paired and not np.array_equal(treated.question, control.question):
        raise ValueError("paired arms must hold the same questions in the same order")
    return _difference([treated], [control], alpha, paired)


def difference_of_means(
    treated: Sequence[Items], control: Sequence[Items], alpha: float = 0.05
) -> Estimate | Undefined:
    """One mean of rates minus another. The sides may share some questions, or none."""
    return _difference(treated, control, alpha, paired=False)


def _difference(treated: Sequence[Items], control: Sequence[Items], alpha: float, paired: bool) -> Estimate | Undefined:
    if not (treated and control and all(treated) and all(control)):
        return Undefined("one side of the difference has no items")
    first, second = audit_bounds(treated, alpha), audit_bounds(control, alpha)
    least, most = first.least - second.most, first.most - second.least
    estimate = first.estimate - second.estimate
    audit = Bounds(
        low=max(min(least - math.hypot(first.below, second.above), estimate), -1.0),
        least=least,
        estimate=estimate,
        most=most,
        high=min(max(most + math.hypot(first.above, second.below), estimate), 1.0),
    )
    reach = Spread.of(treated).difference_reach(Spread.of(control), z_score(alpha), paired)
    return _estimate(audit, widened(audit, reach, lowest=-1.0))


def ratio(
    numerator: Items | Sequence[Items], denominator: Items | Sequence[Items], alpha: float = 0.05
) -> Estimate | Undefined:
    """One rate, or mean of rates, over another. Undefined where the denominator may be zero."""
    top, bottom = ([side] if isinstance(side, Items) else side for side in (numerator, denominator))
    if not (top and bottom and all(top) and all(bottom)):
        return Undefined("one side of the ratio has no items")
    z = z_score(alpha)
    top_audit, bottom_audit = audit_bounds(top, alpha), audit_bounds(bottom, alpha)
    top_spread, bottom_spread = Spread.of(top), Spread.of(bottom)
    top_full, bottom_full = (
        widened(top_audit, top_spread.reach(z)),
        widened(bottom_audit, bottom_spread.reach(z)),
    )
    if bottom_full.low < 1e-9:
        return Undefined("the rate to divide by may be zero, so the ratio has no upper limit")
    # Shared questions may widen the interval but never narrow it: the two audits are independent.
    correlation = min(top_spread.correlation(bottom_spread), 0.0)
    value = top_audit.estimate / bottom_audit.estimate
    audit_low, audit_high = quotient_interval(top_audit, bottom_audit)
    audit_low, audit_high = min(audit_low, value), max(audit_high, value)
    low, high = quotient_interval(top_full, bottom_full, correlation)
    return Estimate(value, (min(low, audit_low), max(high, audit_high)), (audit_low, audit_high))


def difference_status(
    interval: Interval, adjusted_interval: Interval, margin: float
) -> Literal["stable", "shifted", "inconclusive"]:
    """Stable inside the margin; else shifted if the interval adjusted for many comparisons excludes 0."""
    if not margin >= 0:
        raise ValueError(f"the margin must be 0 or more, not {margin!r}")
    if -margin <= interval[0] and interval[1] <= margin:
        return "stable"
    return "shifted" if adjusted_interval[0] > 0 or adjusted_interval[1] < 0 else "inconclusive"


def with_unknown(interval: Interval, below: float, above: float, known: float = 1.0) -> Interval:
    """A difference's interval, had the unknown items all gone against it.

    It holds for the share `known` of the items. The others could take off `below` or add `above`.
    """
    return max(interval[0] * known - below, -1.0), min(interval[1] * known + above, 1.0)


def audit_bounds(arms: Sequence[Items], alpha: float) -> Bounds:
    if len(arms) == 1:
        return arms[0].strata.bounds(alpha)
    columns = [column.name for column in fields(Strata) if column.init]
    weight, *counts = (np.concatenate([getattr(arm.strata, name) for arm in arms]) for name in columns)
    return Strata(weight / len(arms), *counts).bounds(alpha, whole_items=False)


def widened(audit: Bounds, reach: tuple[float, float], lowest: float = 0.0) -> Bounds:
    """The audit's interval with the questions' reach below and above added in quadrature."""
    low = min(audit.least - math.hypot(audit.below, reach[0]), audit.low)
    high = max(audit.most + math.hypot(audit.above, reach[1]), audit.high)
    return replace(audit, low=max(low, lowest), high=min(high, 1.0))


def quotient_interval(top: Bounds, bottom: Bounds, correlation: float = 0.0) -> Interval:
    """The ratios R for which the interval of top − R × bottom holds 0 (Fieller's idea, by MOVER)."""

    def lowest_quotient(over: float, fall: float, under: float, rise: float) -> float:
        square, cross = over**2 - fall**2, over * under - correlation * fall * rise
        if square <= 0:
            return 0.0
        return square / (cross + math.sqrt(max(cross**2 - square * (under**2 - rise**2), 0)))

    if top.low == top.high and bottom.low == bottom.high:
        return top.low / bottom.low, top.low / bottom.low
    inverse = lowest_quotient(bottom.least, bottom.below, top.most, top.above) if top.high else math.inf
    return lowest_quotient(top.least, top.below, bottom.most, bottom.above), 1 / inverse if inverse else math.inf


def _estimate(audit: Bounds, full: Bounds) -> Estimate:
    return Estimate(audit.estimate, (full.low, full.high), (audit.low, audit.high))
