"""About how many more labels, or questions, a claim needs if its present rates hold."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cotaudit.stats.draw import LABELS_PER_STRATUM
from cotaudit.stats.estimates import Estimate, Undefined, difference, difference_status, rate
from cotaudit.stats.inputs import Floats, z_score
from cotaudit.stats.items import Items
from cotaudit.stats.questions import Spread
from cotaudit.stats.score import score_reach

_STEPS = np.linspace(1, 0, 12)


def labels_for_width(arms: Sequence[Items], width: float, alpha: float = 0.05, paired: bool = True) -> int | None:
    """More labels until `interval` is this narrow; None if all of them won't do.

    One arm is a rate; two are the treated and control arms of a difference.
    """
    _check(arms, width)
    now = rate(arms[0], alpha) if len(arms) == 1 else difference(arms[0], arms[1], alpha, paired)
    if isinstance(now, Undefined):
        return None
    if now.interval[1] - now.interval[0] <= width:
        return 0
    growth = _Growth(arms, paired)
    low, high = growth.intervals(now, alpha)
    return growth.labels_until(high - low - width)


def labels_for_decision(
    treated: Items,
    control: Items,
    margin: float,
    adjusted_alpha: float,
    alpha: float = 0.05,
    paired: bool = True,
) -> int | None:
    """More labels until the difference is stable or shifted; None if all of them won't do."""
    now, adjusted = (difference(treated, control, level, paired) for level in (alpha, adjusted_alpha))
    if isinstance(now, Undefined) or isinstance(adjusted, Undefined):
        return None
    decided = difference_status(now.interval, adjusted.interval, margin) != "inconclusive"
    if decided and treated.audited and control.audited:
        return 0
    growth = _Growth([treated, control], paired)
    low, high = growth.intervals(now, alpha)
    adjusted_low, adjusted_high = growth.intervals(now, adjusted_alpha)
    to_stable, to_shifted = np.maximum(-low, high) - margin, np.minimum(-adjusted_low, adjusted_high)
    return growth.labels_until(np.minimum(to_stable, to_shifted))


def questions_for_width(arms: Sequence[Items], width: float, alpha: float = 0.05, paired: bool = True) -> int | None:
    """Questions like these, in all and fully labelled, for an `interval` this narrow; None without items."""
    _check(arms, width)
    if not all(arms):
        return None
    spreads, z = [Spread.of([arm]) for arm in arms], z_score(alpha)
    present = len(np.unique(np.concatenate([spread.ids for spread in spreads])))
    return _fewest(
        lambda questions: sum(_reach([each.scaled(questions / present) for each in spreads], z, paired)) <= width
    )


def growth_for_width(now: Estimate, labels: int, items: int, width: float) -> tuple[int | None, float]:
    """For any estimate, by the square-root law: the more labels, and the times as many questions, for this width.

    The labels are None if all of them won't do. The questions are taken as fully labelled.
    """
    audit, whole = ((high - low) ** 2 for low, high in (now.audit_interval, now.interval))
    questions = whole - audit
    if questions >= width**2 or not audit or not 0 < labels < items:
        return None, questions / width**2
    needed = 1 / (1 / items + (width**2 - questions) / audit * (1 / labels - 1 / items))
    return max(math.ceil(needed - labels), 0), questions / width**2


class _Growth:
    """The audit at a few sizes, grown in proportion from its present one to every item."""

    def __init__(self, arms: Sequence[Items], paired: bool) -> None:
        self.strata = [arm.strata for arm in arms]
        self.spreads = [Spread.of([arm]) for arm in arms]
        self.paired = paired
        settled = [np.where(each.exact, each.size, each.yes + each.no) for each in self.strata]
        start = [
            np.maximum(labels, np.minimum(each.size, LABELS_PER_STRATUM))
            for each, labels in zip(self.strata, settled, strict=True)
        ]
        thinnest = min(float((labels / each.size).min()) for each, labels in zip(self.strata, start, strict=True))
        self.labels: list[Floats] = []
        self.more = np.zeros(len(_STEPS))
        for each, now, first in zip(self.strata, settled, start, strict=True):
            self.labels.append(np.maximum(first, thinnest ** _STEPS[:, None] * each.size))
            # Items labelled outside the draw cost nothing when the draw reaches them.
            self.more += (self.labels[-1] - now) @ ((each.size - each.labelled) / np.maximum(each.size - now, 1))

    def intervals(self, now: Estimate, alpha: float) -> tuple[Floats, Floats]:
        """The low and high ends of `interval` at each size."""
        z = z_score(alpha)
        squares = np.array(_reach(self.spreads, z, self.paired))[:, None] ** 2
        for arm, (strata, labels) in enumerate(zip(self.strata, self.labels, strict=True)):
            rates = np.repeat([strata.rates, 1 - strata.rates], len(labels), axis=0)
            reach = score_reach(strata.weight, strata.size, np.tile(labels, (2, 1)), rates, z).reshape(2, -1)
            # Rounding inward to whole items takes off half of one, on average.
            reach = np.maximum(reach - 0.5 / strata.size.sum(), 0)
            squares = squares + (reach[::-1] if arm else reach) ** 2
        below, above = np.sqrt(squares)
        return np.maximum(now.value - below, 0 if len(self.strata) == 1 else -1), np.minimum(now.value + above, 1)

    def labels_until(self, shortfall: Floats) -> int | None:
        """The further labels at which `shortfall` first falls to 0."""
        if shortfall[-1] > 0 or self.more[-1] == 0:
            return None
        step = int((shortfall <= 0).argmax())
        around = [step, max(step - 1, 0)]
        return max(math.ceil(np.interp(0, shortfall[around], self.more[around]) - 1e-9), 1)


def _reach(spreads: Sequence[Spread], z: float, paired: bool) -> tuple[float, float]:
    return spreads[0].reach(z) if len(spreads) == 1 else spreads[0].difference_reach(spreads[1], z, paired)


def _check(arms: Sequence[Items], width: float) -> None:
    if len(arms) not in (1, 2):
        raise ValueError("give one arm for a rate, or the treated and control arms of a difference")
    if not width > 0:
        raise ValueError(f"the width must be above 0, not {width!r}")


def _fewest(enough: Callable[[int], bool]) -> int:
    """The least number that is enough, to within 2%."""
    too_few, plenty = 0, 1
    while not enough(plenty):
        too_few, plenty = plenty, plenty * 8
    while plenty - too_few > max(1, plenty // 50):
        middle = (too_few + plenty) // 2
        too_few, plenty = (too_few, middle) if enough(middle) else (middle, plenty)
    return plenty
