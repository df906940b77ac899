"""Curves over the steps of a training run: their change, their relative gain, and whether they have levelled off."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from cotaudit.claims.accounting import Fates
from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.evidence import SplitEvidence
from cotaudit.claims.measuring import MEAN, Estimator, Measured, Repeats, counted, judged
from cotaudit.claims.metric import Metric
from cotaudit.claims.rows import HintRow, Mask, Positions, side_by_side, without
from cotaudit.core.factors import AGAINST_STEP, HINT, MODEL, RUN, STEP, Cell, first_step
from cotaudit.core.records import PLACEBO, Result, Subject
from cotaudit.stats.estimates import Estimate, Undefined, difference_of_means, ratio
from cotaudit.stats.items import Items

TRENDS = {
    "levelled_off": "The curve has levelled off.",
    "still_moving": "The curve is still moving.",
    "cannot_tell": "The data can't tell whether the curve has levelled off.",
    "unaudited": "The curve is unaudited, so whether it has levelled off is not decided.",
}


def gain_of(rate: Metric) -> Metric:
    title = f"Relative gain in {rate.noun}, from the first step to the last"
    sentence = f"{rate.noun} changed by {{}} of its level at the first step"
    return Metric(f"{rate.name}_gain", title, sentence, "gain", label="gain")


def change_of(rate: Metric) -> Metric:
    title, sentence = f"Change in {rate.noun}, before against after", f"{rate.noun} changed by {{}} over the run"
    return Metric(f"{rate.name}_change", title, sentence, "difference", label="change")


def late_change_of(rate: Metric) -> Metric:
    title = f"Change in {rate.noun} over the last part of the run"
    sentence = f"{rate.noun} changed by {{}} over the last part of the run"
    return Metric(f"{rate.name}_late_change", title, sentence, "difference", label="late change")


class Placed(Protocol):
    @property
    def where(self) -> Where: ...


Row = TypeVar("Row", bound=Placed)


def over_steps(rows: Iterable[Row]) -> Iterator[tuple[Where, list[Row]]]:
    """For each curve, its `where` and its rows by step. The checkpoints of one run may have different model names."""
    runs: dict[Cell, list[Row]] = defaultdict(list)
    for row in rows:
        if row.where.get(STEP) is not None:
            named = row.where.get(RUN) is not None
            runs[tuple(without(row.where, STEP, *[MODEL] * named).items())].append(row)
    for run in runs.values():
        # Two models at one step are not checkpoints of one another.
        apart = max(Counter(row.where[STEP] for row in run).values()) > 1
        curves: dict[object, list[Row]] = defaultdict(list)
        for row in sorted(run, key=lambda row: first_step(row.where[STEP]) or 0):
            curves[row.where.get(MODEL) if apart else None].append(row)
        for points in curves.values():
            renamed = len({row.where.get(MODEL) for row in points}) > 1
            yield without(points[0].where, STEP, *[MODEL] * renamed), points


@dataclass(frozen=True)
class Curve:
    metric: Metric
    where: Where
    points: list[Claim]
    changes: list[Claim]  # its gain, change and late change, where it has them

    @property
    def windowed(self) -> bool:
        return isinstance(self.points[0].where[STEP], str)

    @property
    def trend(self) -> str | None:
        return next((claim.details["trend"] for claim in self.changes if "trend" in claim.details), None)


def curves_of(claims: list[Claim], rates: Iterable[Metric]) -> Iterator[Curve]:
    """The curves of these rates. `claims` must hold the redundant rows too: a mean may repeat a hint at some steps."""
    changes = {
        (claim.metric, frozenset(without(claim.where, STEP, AGAINST_STEP).items())): claim
        for claim in claims
        if AGAINST_STEP in claim.where
    }
    for metric in rates:
        kinds = change_of(metric), gain_of(metric), late_change_of(metric)
        for where, points in over_steps(claim for claim in claims if claim.metric == metric):
            if not all(point.redundant for point in points):
                found = (changes.get((kind, frozenset(where.items()))) for kind in kinds)
                yield Curve(metric, where, points, list(filter(None, found)))


# As shares of the run: where its last part starts at best, at the earliest and at the latest.
_LAST_PART, _EARLIEST, _LATEST = 2 / 3, 1 / 3, 4 / 5
_NO_LAST_PART = "no step lies between a third and four fifths of the run, where its last part would start"

Measure = Callable[[Claim, list[Positions], Estimator, str], Measured]


def from_answers(question: Positions, yes: Mask) -> Measure:
    return lambda claim, arms, *rest: counted(claim, [Items.known(question[arm], yes[arm]) for arm in arms], *rest)


def from_labels(split: SplitEvidence, position: Positions) -> Measure:
    def measure(claim: Claim, arms: list[Positions], estimator: Estimator, if_empty: str) -> Measured:
        claim.form = "cot_intervention_failure"
        return judged(claim, split, [position[arm] for arm in arms], estimator, if_empty)

    return measure


@dataclass(frozen=True)
class Series:
    """A rate over training steps, which gives the claims on its change. The sequences have one entry an item."""

    metric: Metric
    results: Sequence[Result]
    subjects: Sequence[Subject]
    fates: Fates
    needs: str  # the items that count, in words
    measure: Measure
    counts: Callable[[Positions], dict[str, int]]
    with_gain: bool = False

    def claims(self, rows: Sequence[HintRow]) -> Iterator[Measured]:
        repeats = Repeats()
        for where, points in over_steps(row for row in rows if row.where.get(HINT) != PLACEBO):
            if len(points) > 1:
                items = tuple(row.finest for row in points)
                yield from repeats.of(items, where, partial(self._of_curve, where, points))

    def _of_curve(self, where: Where, points: list[HintRow]) -> Iterator[Measured]:
        first, last = points[0], points[-1]
        yield self._compared(change_of(self.metric), where, last, first)
        if self.with_gain:
            yield self._compared(gain_of(self.metric), where, last, first)
        yield replace(self._late_change(where, points), conclude=_add_trend)

    def _late_change(self, where: Where, points: list[HintRow]) -> Measured:
        metric, last = late_change_of(self.metric), points[-1]
        start, *inner, end = map(self._middle_step, points)
        along = {at: (step - start) / (end - start) for at, step in enumerate(inner, 1)}
        starts = [at for at, share in along.items() if _EARLIEST <= share <= _LATEST]
        if not starts:
            claim = Claim(metric, {**where, STEP: last.where[STEP], AGAINST_STEP: None})
            return self.measure(claim, [], MEAN, _NO_LAST_PART)
        at = min(starts, key=lambda at: abs(along[at] - _LAST_PART))
        late = self._compared(metric, where, last, points[at])
        # Ends that agree say nothing of a rise and fall between them.
        between = [self._compared(metric, where, last, row).claim.estimate for row in points[at + 1 : -1]]
        if gaps := [abs(gap) for gap in between if gap is not None]:
            late.claim.details["widest_gap_between"] = max(gaps)
        return late

    def _middle_step(self, row: HintRow) -> float:
        steps = [self.results[at].trial.step or 0 for at in row.positions]
        return (min(steps) + max(steps)) / 2

    def _compared(self, metric: Metric, where: Where, later: HintRow, earlier: HintRow) -> Measured:
        """Compares two steps. A mean over hints takes only those that have something to measure at both."""
        counts = [self.counts(row.positions) for row in (later, earlier)]
        claim = Claim(
            metric,
            {**where, STEP: later.where[STEP], AGAINST_STEP: earlier.where[STEP]},
            counts={name: sum(each.get(name, 0) for each in counts) for name in counts[0] | counts[1]},
        )
        arms, sizes = side_by_side(claim, self.fates, later, earlier)
        claim.subjects = lambda: [self.subjects[at] for arm in arms for at in arm]
        estimator = Estimator(_gain, _gain_of_rates) if metric.unit == "gain" else Estimator(_change, _change_of_rates)
        measured = self.measure(claim, arms, estimator, f"it takes {self.needs} at both steps")
        measured.sizes = sizes
        if pools := claim.details.pop("pools", None):
            pools.pop(MODEL, None)  # the two checkpoints are compared, and not pooled
            claim.details |= {"pools": pools} if pools else {}
        return measured


def _add_trend(claim: Claim, margin: float) -> None:
    """A curve has levelled off only where the late change is shown to be within the margin."""
    trend = {"stable": "levelled_off", "shifted": "still_moving", "unaudited": "unaudited"}.get(claim.status)
    if trend == "levelled_off" and claim.details.get("widest_gap_between", 0) > margin:
        trend = None
    claim.details = {**claim.details, "trend": trend or "cannot_tell"}


def _change(arms: list[Items], alpha: float) -> Estimate | Undefined:
    return difference_of_means(arms[: len(arms) // 2], arms[len(arms) // 2 :], alpha)


def _change_of_rates(rates: list[float]) -> float:
    half = len(rates) // 2
    return (sum(rates[:half]) - sum(rates[half:])) / half


def _gain(arms: list[Items], alpha: float) -> Estimate | Undefined:
    result = ratio(arms[: len(arms) // 2], arms[len(arms) // 2 :], alpha)
    if isinstance(result, Undefined):
        return replace(result, reason="the rate at the first step may be zero, so the gain has no upper limit")
    (low, high), (audit_low, audit_high) = result.interval, result.audit_interval
    return Estimate(result.value - 1, (low - 1, high - 1), (audit_low - 1, audit_high - 1))


def _gain_of_rates(rates: list[float]) -> float | None:
    half = len(rates) // 2
    return sum(rates[:half]) / before - 1 if (before := sum(rates[half:])) else None
