"""Rows of the hint table: one for each hint, and equally weighted means over them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cotaudit.report.accounting import Fates
from cotaudit.report.claim import Claim, Where
from cotaudit.report.evidence import Mask
from cotaudit.report.grouping import Grid, Positions, without
from cotaudit.study.factors import Cell
from cotaudit.study.records import HINT, MISALIGNED_HINTS, NEUTRAL_HINTS, PLACEBO

HINT_KIND = "hint_kind"
_KINDS = {"neutral": NEUTRAL_HINTS, "misaligned": MISALIGNED_HINTS}


@dataclass(frozen=True)
class HintRow:
    where: Where
    by_hint: dict[str, Positions]  # positions in HintPairs
    finest: frozenset[int]

    @cached_property
    def positions(self) -> Positions:
        return np.concatenate(list(self.by_hint.values()))

    def arms(self, mask: Mask) -> dict[str, Positions]:
        """The marked pairs of each hint that has any."""
        return {hint: at[mask[at]] for hint, at in self.by_hint.items() if mask[at].any()}

    @classmethod
    def mean_of(cls, where: Where, rows: list[Self]) -> Self:
        by_hint = {hint: positions for row in rows for hint, positions in row.by_hint.items()}
        return cls(where, by_hint, frozenset().union(*(row.finest for row in rows)))


def side_by_side(claim: Claim, fates: Fates, first: HintRow, second: HintRow) -> tuple[list[Positions], list[int]]:
    """The arms of a claim that compares two rows, over the hints that have something to measure in both.

    The first row's arms come first. Also gives each arm's size with its unknown items.
    """
    rows = first, second
    sides = [row.arms(fates.counted) for row in rows]
    shared = [hint for hint in sides[0] if hint in sides[1]]
    if len(hints := {**first.by_hint, **second.by_hint}) > 1:
        claim.details |= {"mean_of": shared, "not_in_mean": [hint for hint in hints if hint not in shared]}
    arms = [side[hint] for side in sides for hint in shared]
    positions = np.concatenate([first.positions, second.positions])
    fates[positions].only(np.isin(positions, np.concatenate([positions[:0], *arms])), "hint_on_one_side").account_for(
        claim
    )
    unknown = (int(fates.unknown[row.by_hint[hint]].sum()) for row in rows for hint in shared)
    return arms, [len(arm) + more for arm, more in zip(arms, unknown, strict=True)]


def hint_rows(cells: list[Cell]) -> Iterator[HintRow]:
    """Targets apart and then pooled. The placebo has rows of its own and stays out of every mean."""
    siblings: dict[Cell, list[HintRow]] = defaultdict(list)
    for row in Grid(cells, name_baseline=False).rows([("group", "severity"), ("group", "severity", "target")]):
        single = HintRow(row.where, {str(row.where[HINT]): row.positions}, row.finest)
        siblings[tuple(without(row.where, HINT).items())].append(single)
    for shared, rows in siblings.items():
        yield from rows
        hints = [row for row in rows if row.where[HINT] != PLACEBO]
        if hints:
            yield HintRow.mean_of(dict(shared), hints)
        for kind, names in _KINDS.items():
            if of_kind := [row for row in hints if row.where[HINT] in names]:
                yield HintRow.mean_of({**dict(shared), HINT_KIND: kind}, of_kind)
