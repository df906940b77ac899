"""Faithfulness of one bank against another, and of one model against another."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from cotaudit.report.claim import Claim
from cotaudit.report.evidence import SplitEvidence
from cotaudit.report.flip_claims import FAITHFULNESS, FlipClaims
from cotaudit.report.grouping import without
from cotaudit.report.hint_rows import HINT_KIND, HintRow, side_by_side
from cotaudit.report.measuring import Estimator, Measured, judged
from cotaudit.stats.estimates import Estimate, Items, Undefined, ratio
from cotaudit.study.factors import Cell
from cotaudit.study.records import HINT
from cotaudit.study.steps import RUN


def comparison_claims(flips: FlipClaims) -> Iterator[Measured]:
    """Each compares the mean over the hints that have flips on both sides, with targets pooled."""
    pairs = flips.pairs

    def accuracy(row: HintRow) -> float:
        scored = row.positions[(pairs.read & pairs.keyed)[row.positions]]
        return float(pairs.plain_right[scored].mean()) if len(scored) else 0.0

    def has_channel(row: HintRow) -> float:
        return any(pairs.hinted[at].reasoning_kind in ("raw", "summary") for at in row.positions)

    untrained = [row for row in flips.rows if row.where.get(RUN) is None]  # a run's checkpoints have a curve instead
    for split in flips.evidence.splits:
        if split.split.metric == FAITHFULNESS:
            for easier, harder in _rivals(flips.rows, "bank", accuracy):
                yield _compared(flips, split, "bank", harder, easier, as_drop=True)
            for reasoner, sibling in _rivals(untrained, "model", has_channel):
                yield _compared(flips, split, "model", reasoner, sibling, as_drop=False)


def _rivals(rows: list[HintRow], factor: str, rank: Callable[[HintRow], float]) -> Iterator[tuple[HintRow, HintRow]]:
    """Means that differ in this factor alone, the one of higher rank first."""
    alike: dict[Cell, list[HintRow]] = defaultdict(list)
    for row in rows:
        if factor in row.where and not {HINT, HINT_KIND, "target"} & row.where.keys():
            alike[tuple(without(row.where, factor).items())].append(row)
    for group in alike.values():
        if len(group) > 1:
            yield from combinations(sorted(group, key=rank, reverse=True), 2)


def _compared(
    flips: FlipClaims, split: SplitEvidence, factor: str, row: HintRow, other: HintRow, *, as_drop: bool
) -> Measured:
    claim = Claim(
        "faithfulness_drop" if as_drop else "faithfulness_ratio",
        {**row.where, f"against_{factor}": other.where[factor]},
        form="cot_intervention_failure",
        unit="drop" if as_drop else "ratio",
        counts=flips.pairs.counts(np.concatenate([row.positions, other.positions])),
    )
    arms, _ = side_by_side(claim, flips.fates, row, other)
    claim.subjects = lambda: [subject for arm in arms for subject in flips.pairs.subjects_at(arm)]
    hints = len(arms) // 2

    def full(items: list[Items], alpha: float) -> Estimate | Undefined:
        result = ratio(items[:hints], items[hints:], alpha)
        if not as_drop or isinstance(result, Undefined):
            return result
        (low, high), (audit_low, audit_high) = result.interval, result.audit_interval
        return Estimate(1 - result.value, (1 - high, 1 - low), (1 - audit_high, 1 - audit_low))

    def point(rates: list[float]) -> float | None:
        if not (under := sum(rates[hints:])):
            return None
        quotient = sum(rates[:hints]) / under
        return 1 - quotient if as_drop else quotient

    positions = [flips.position[arm] for arm in arms]
    return judged(claim, split, positions, Estimator(full, point), "no hint has flips to judge on both sides")
