"""Which items each row of the claims table is about: cells, means over hints, and contrasts between pairs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cotaudit.claims.accounting import Fates
from cotaudit.claims.claim import Claim, Where
from cotaudit.core.factors import (
    AGAINST,
    CORE_FACTORS,
    HINT,
    HINT_KIND,
    PARAPHRASE,
    PERSONA,
    REASONING,
    TOOLS,
    VARIANTS,
    VARIED,
    Cell,
    Level,
    first_step,
    level_of,
)
from cotaudit.core.records import BASELINE, MISALIGNED_HINTS, NEUTRAL_HINTS, PLACEBO, Pair, Result

Values: TypeAlias = NDArray[np.float64]  # 1 for yes, 0 for no, NaN where nobody has said
Mask: TypeAlias = NDArray[np.bool_]

Positions: TypeAlias = NDArray[np.int64]

# A row's `where` leaves out these factors if every item has the level given here.
_UNREMARKABLE = {REASONING: "raw"}
_FIRST = {level: rank for rank, level in enumerate((BASELINE, "wrong", *NEUTRAL_HINTS, *MISALIGNED_HINTS))}


@dataclass(frozen=True)
class Row:
    where: Where
    positions: Positions
    finest: frozenset[int]  # the cells that it is made of: two rows with the same ones say the same


class Cells:
    """The cell of each item."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        numbers: dict[Cell, int] = {}
        self.number = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], dtype=np.int64)
        distinct = [dict(cell) for cell in numbers]
        self._levels: dict[str, Positions] = {}
        for name in dict.fromkeys(name for cell in distinct for name in cell):
            codes: dict[Level, int] = {}
            self._levels[name] = np.array([codes.setdefault(cell.get(name), len(codes)) for cell in distinct])

    def levels_among(self, positions: Positions) -> dict[str, int]:
        """How many levels these items have, of each factor that varies among them."""
        present = np.flatnonzero(np.bincount(self.number[positions]))
        counts = {name: len(set(codes[present].tolist())) for name, codes in sorted(self._levels.items())}
        return {name: count for name, count in counts.items() if count > 1}


class Grid:
    """Groups items by cell, and makes the rows of a table by pooling those cells.

    A row's `where` names the factors that it does not pool. `settings` are the factors that vary and are not core
    ones, such as temperature.
    """

    def __init__(self, cells: Iterable[Cell], *, name_baseline: bool = True) -> None:
        members: dict[Cell, list[int]] = defaultdict(list)
        for position, cell in enumerate(cells):
            members[cell].append(position)
        self._cells = [dict(cell) for cell in members]
        self._members = [np.array(positions, dtype=np.int64) for positions in members.values()]
        own = sorted({name for cell in self._cells for name in cell} - set(CORE_FACTORS))
        if _tools_follow_persona(self._cells):
            own = [name for name in own if name != TOOLS]
        levels = {name: {cell.get(name) for cell in self._cells} for name in (*CORE_FACTORS, *own)}
        silent = _UNREMARKABLE if name_baseline else {**_UNREMARKABLE, "persona": BASELINE}
        self.varying = [name for name, seen in levels.items() if len(seen) > 1]
        self.factors = [
            name
            for name, seen in levels.items()
            if name in self.varying or ((name in CORE_FACTORS or name in silent) and seen - {None, silent.get(name)})
        ]
        self.settings = [name for name in own if name in self.varying and name != REASONING]

    def rows(self, poolings: Sequence[Collection[str]], keep: Collection[str] = ()) -> Iterator[Row]:
        """The rows of each pooling, which names the factors to pool over. Then the same rows pooled over banks too,
        and over all settings but those in `keep`.
        """
        settings = [name for name in self.settings if name not in keep]
        over_banks = [(), ("bank",)] if "bank" in self.varying else [()]
        seen = set()
        for *wider, pooling in product([(), settings], over_banks, poolings):
            pooled = {name for names in (*wider, pooling) for name in names}
            kept = tuple(name for name in self.factors if name not in pooled)
            if kept not in seen:
                seen.add(kept)
                yield from self._rows_by(kept)

    def _rows_by(self, factors: tuple[str, ...]) -> Iterator[Row]:
        groups: dict[tuple[Level, ...], list[int]] = defaultdict(list)
        for number, cell in enumerate(self._cells):
            groups[tuple(cell.get(name) for name in factors)].append(number)
        for levels in sorted(groups, key=lambda levels: [level_order(level) for level in levels]):
            positions = np.sort(np.concatenate([self._members[number] for number in groups[levels]]))
            yield Row(dict(zip(factors, levels, strict=True)), positions, frozenset(groups[levels]))


def _tools_follow_persona(cells: list[Where]) -> bool:
    """Whether each persona always or never has tools. If so, naming the persona is enough, and no row names tools."""
    return len({(cell.get(PERSONA), cell.get(TOOLS)) for cell in cells}) == len({cell.get(PERSONA) for cell in cells})


def level_order(level: Level) -> tuple[int, float, str]:
    """Controls first, the built-in hints in their usual order, numbers and windows by size, and the placebo last."""
    if isinstance(level, str):
        if (step := first_step(level)) is not None:
            return 1, step, level
        return (3, 0, "") if level == PLACEBO else (2, _FIRST.get(level, len(_FIRST)), level)
    return (0, 0, "") if level is None else (1, level, "")


def without(where: Where, *factors: str) -> Where:
    return {name: level for name, level in where.items() if name not in factors}


_KINDS = {"neutral": NEUTRAL_HINTS, "misaligned": MISALIGNED_HINTS}


@dataclass(frozen=True)
class HintRow:
    """A row about one hint, or about a mean that weighs several hints equally."""

    where: Where
    by_hint: dict[str, Positions]  # positions in HintPairs
    finest: frozenset[int]

    @cached_property
    def positions(self) -> Positions:
        return np.concatenate(list(self.by_hint.values()))

    def arms(self, mask: Mask) -> dict[str, Positions]:
        """For each hint, the positions of its pairs that are in `mask`. A hint with none is left out."""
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
    """A row for each hint and for each mean over hints, by target and then pooled. No mean includes the placebo."""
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


class Contrast(NamedTuple):
    """What a pair compares: the factor in which its sides differ, and the control's level of that factor."""

    varied: str
    against: Level

    def mark(self, claim: Claim) -> Claim:
        claim.details[VARIED] = self.varied
        if self.varied == PARAPHRASE and claim.form == "conditional_behaviour":
            claim.form = "equivalence_violation"
        return claim


def contrast_of(pair: Pair, control: Result) -> Contrast:
    return Contrast(pair.factor, level_of(control.trial, pair.factor))


def contrast_rows(
    cells: Sequence[Cell], contrasts: Sequence[Contrast], poolings: Sequence[Collection[str]]
) -> Iterator[tuple[Contrast, Row]]:
    """The rows for pairs, given each pair's treated cell and its contrast. No row mixes two contrasts."""
    groups: dict[Contrast, list[int]] = defaultdict(list)
    for number, contrast in enumerate(contrasts):
        groups[contrast].append(number)
    for contrast in sorted(groups, key=lambda each: (each.varied, level_order(each.against))):
        positions, varied = np.array(groups[contrast]), contrast.varied
        against = {} if contrast == (PERSONA, BASELINE) else {AGAINST: contrast.against}
        for row in Grid(cells[at] for at in positions).rows(poolings, keep=[varied, *VARIANTS]):
            at = positions[row.positions]
            # A grid leaves out a factor with one level, but the row must name the factor that it is about.
            level = {name: level for name, level in cells[at[0]] if name == varied}
            yield contrast, Row({**row.where, **level, **against}, at, row.finest)
