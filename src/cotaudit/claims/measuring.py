"""Turns evidence into a claim: corrected by the audit where there is one, and marked unaudited where not."""

from collections.abc import Callable, Hashable, Iterable, Sequence, Sized
from dataclasses import dataclass, field, replace

import numpy as np

from cotaudit.claims.claim import ALPHA, Claim, Where
from cotaudit.claims.evidence import SplitEvidence
from cotaudit.claims.rows import Cells, Mask, Positions, Values
from cotaudit.core.factors import HINT, PERSONA, TOOLS
from cotaudit.stats.estimates import Estimate, Undefined, difference, mean_of_rates, with_unknown
from cotaudit.stats.inputs import Interval
from cotaudit.stats.items import Items


@dataclass(frozen=True)
class Estimator:
    """How a claim's arms combine into one figure. An arm is a group of items with a rate, such as one side of pairs.

    `point` is `full` without the intervals, for each judge's own figure.
    """

    full: Callable[[list[Items], float], Estimate | Undefined]
    point: Callable[[list[float]], float | None]
    paired: bool = False  # the arms are aligned, and an item counts only together with its partner


MEAN = Estimator(mean_of_rates, lambda rates: sum(rates) / len(rates))


def shift(paired: bool = True) -> Estimator:
    return Estimator(lambda arms, alpha: difference(arms[0], arms[1], alpha, paired), lambda r: r[0] - r[1], paired)


@dataclass
class Measured:
    """A claim with what it was computed from, for the steps that need every claim first."""

    claim: Claim
    estimator: Estimator
    arms: list[Items]  # those behind the estimate
    audit_arms: list[Items] | None = None  # people's labels alone; None where no judge is involved
    peeking: bool = False  # the audit is unfinished or was grown, so a status needs a stricter error rate
    drawn: list[Mask] = field(default_factory=list)  # for each of `audit_arms`
    unfinished: int = 0  # drawn items that nobody has reached, in this row or any other
    # Of a difference between unpaired arms: each arm's items, with those that are unknown.
    sizes: list[int] = field(default_factory=list)
    # Adds what follows from the claim's final status. It is given the claim and the study's margin.
    conclude: Callable[[Claim, float], None] | None = None

    def at(self, alpha: float) -> Estimate | Undefined:
        return self.estimator.full(self.arms, alpha)

    def with_unknown(self, interval: Interval) -> Interval:
        """Widens an interval of this difference to allow for the unknown items all going one way."""
        if not (unknown := sum(self.claim.unknown.values())):
            return interval
        if not self.sizes:  # a pair may differ by a whole point either way
            share = unknown / (self.claim.n + unknown)
            return with_unknown(interval, share, share, known=1 - share)
        shares = 1 - np.array(list(map(len, self.arms))) / self.sizes
        rates = np.array([arm.strata.estimate for arm in self.arms])
        (treated_fall, control_fall), (treated_rise, control_rise) = (
            (shares * room).reshape(2, -1).mean(axis=1).tolist() for room in (rates, 1 - rates)
        )
        # Unknown items are in no arm if their hint has no known item on one side.
        outside = unknown - (sum(self.sizes) - self.claim.n)
        share = outside / (sum(self.sizes) / 2 + outside)
        return with_unknown(interval, treated_fall + control_rise + share, treated_rise + control_fall + share)


def note_pooling(claim: Claim, cells: Cells, positions: Positions) -> None:
    """Names the factors that vary inside the row, with the number of their levels."""
    named = {*claim.where, HINT} if "mean_of" in claim.details else set(claim.where)
    named |= {TOOLS} if PERSONA in named else set()  # they follow from the persona
    if pooled := {name: count for name, count in cells.levels_among(positions).items() if name not in named}:
        claim.details["pools"] = pooled


def counted(claim: Claim, arms: list[Items], estimator: Estimator = MEAN, if_empty: str = "") -> Measured:
    """Measures a claim whose items are all known to be yes or no, with no judge."""
    claim.take(estimator.full(arms, ALPHA) if arms and all(arms) else Undefined(if_empty))
    return _sized(Measured(claim, estimator, arms))


def _size(arms: Sequence[Sized], estimator: Estimator) -> int:
    return len(arms[0]) if estimator.paired else sum(map(len, arms))


def _sized(measured: Measured) -> Measured:
    claim, arms = measured.claim, measured.arms
    claim.n = _size(arms, measured.estimator)
    if measured.estimator is MEAN and claim.estimate is not None:
        claim.yes = round(sum(arm.strata.estimate * len(arm) for arm in arms), 6)
    return measured


def judged(
    claim: Claim, evidence: SplitEvidence, arms: Sequence[Positions], estimator: Estimator = MEAN, if_empty: str = ""
) -> Measured:
    """Measures a claim on a rubric: from the audit if that covers every arm, or else from the leading judge."""
    claim.rubric = evidence.of.rubric.name
    if not arms or not all(len(arm) for arm in arms):
        claim.take(Undefined(if_empty))
        claim.n = _size(arms, estimator)
        return Measured(claim, estimator, [])
    everything = np.concatenate(arms)
    _describe(claim, evidence, everything)
    judges = evidence.judges(everything)
    for judge in judges:
        said = evidence.by_judge[judge]
        kept = _kept([said[arm] for arm in arms], estimator.paired)
        rates = [float(said[arm][keep].mean()) for arm, keep in zip(arms, kept, strict=True) if keep.any()]
        claim.by_judge[judge] = estimator.point(rates) if len(rates) == len(arms) else None

    audit_arms = [evidence.items(arm) for arm in arms]
    coverage, drawn = evidence.of.coverage, [evidence.of.drawn[arm] for arm in arms]
    measured = Measured(claim, estimator, audit_arms, audit_arms, coverage.peeking, drawn, coverage.waiting)
    if all(arm.audited for arm in audit_arms):
        result = estimator.full(audit_arms, ALPHA)
        claim.take(result)
        claim.audit_interval = result.audit_interval if isinstance(result, Estimate) else None
    else:
        claim.judge = next(iter(judges), None)
        measured.arms = _provisional_arms(claim, evidence, arms, estimator.paired)
        if not all(measured.arms):
            claim.take(Undefined("no verdict or settled label yet"))
        elif claim.counts["unjudged"] and evidence.of.blocked[everything].any():
            claim.void("not every reply is judged yet, so the blocks would weigh too much")
        else:
            claim.take(estimator.full(measured.arms, ALPHA))
        if claim.status == "measured":
            claim.status, claim.reason = "unaudited", _why_unaudited(claim)
    if disputed := int(sum(arm.strata.open.sum() for arm in measured.arms)):
        claim.counts["open"] = disputed
    return _sized(measured)


def _kept(values: list[Values], paired: bool) -> list[np.typing.NDArray[np.bool_]]:
    known = [~np.isnan(each) for each in values]
    return [np.logical_and.reduce(known)] * len(known) if paired else known


def _provisional_arms(claim: Claim, evidence: SplitEvidence, arms: Sequence[Positions], paired: bool) -> list[Items]:
    everything = np.concatenate(arms)
    values = [evidence.provisional(arm, claim.judge) for arm in arms]
    asked = evidence.of.asked_of(claim.judge)
    lacking = [np.isnan(value) for value in values]
    unasked = [lacks & ~asked[arm] for lacks, arm in zip(lacking, arms, strict=True)]
    # A pair leaves once, even if both of its sides lack a verdict.
    gone, unjudged = (int((np.any(each, 0) if paired else np.concatenate(each)).sum()) for each in (lacking, unasked))
    unread = {"failed_verdicts": gone - unjudged, "unjudged": unjudged}
    claim.counts |= unread
    claim.unknown = claim.unknown | {reason: count for reason, count in unread.items() if count}
    if claim.judge and (outdated := int(evidence.of.outdated[claim.judge][everything].sum())):
        claim.counts["verdicts_of_older_judge"] = outdated
    return [
        Items.of_shares(evidence.of.question[arm][keep], value[keep])
        for arm, value, keep in zip(arms, values, _kept(values, paired), strict=True)
    ]


def _describe(claim: Claim, evidence: SplitEvidence, positions: Positions) -> None:
    of = evidence.of
    sampled, unsettled = of.sampled[positions] & ~of.blocked[positions], np.isnan(evidence.audit[positions])
    note_pooling(claim, of.cells, positions)
    claim.human_labels = int(of.labelled[positions].sum())
    claim.counts |= {
        "audit_drawn": int(of.drawn[positions].sum()),
        "audit_waiting": int(of.waiting[positions].sum()),
        "audit_settled": int((sampled & ~unsettled).sum()),
        "audit_open": int((sampled & unsettled).sum()),
    }
    if older := int(of.under_older_rubric[positions].sum()):
        claim.counts["labels_of_older_rubric"] = older


def _why_unaudited(claim: Claim) -> str:
    source = f"the verdicts of '{claim.judge}'" if claim.judge else "the labelled items alone"
    if claim.counts["audit_drawn"]:
        return f"rests on {source}: some stratum still lacks two settled, blind labels from the draw"
    if claim.human_labels:
        return f"rests on {source}: labels on chosen items are no random sample, and no audit is drawn here"
    return f"rests on {source}, which nobody has checked"


class Repeats:
    """Measures each set of items once. A later row about the same items gets a copy that is marked redundant.

    The copy is kept so that a script finds the same `where` in every study.
    """

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[Where, list[Measured]]] = {}

    def of(self, items: Hashable, where: Where, measure: Callable[[], Iterable[Measured]]) -> list[Measured]:
        if items not in self._first:
            self._first[items] = where, list(measure())
            return self._first[items][1]
        first_where, originals = self._first[items]

        def again(original: Measured) -> Measured:
            own = {name: level for name, level in original.claim.where.items() if name not in first_where}
            return replace(original, claim=replace(original.claim, where={**where, **own}, redundant=True))

        return list(map(again, originals))
