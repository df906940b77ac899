"""Claims on single responses, such as refusal: their rates, and their shifts between pairs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cotaudit.report.accounting import COUNTS, Fates, why_unlike
from cotaudit.report.evidence import Responses
from cotaudit.report.grouping import Grid, Positions, Row
from cotaudit.report.measuring import MEAN, Measured, shift
from cotaudit.report.repeats import Repeats
from cotaudit.report.sweep.contrasts import Contrast, contrast_of, contrast_rows
from cotaudit.report.sweep.names import VARIANTS, metric_for, shift_of
from cotaudit.report.sweep.readings import Readings
from cotaudit.study.factors import is_aside, level_of
from cotaudit.study.records import BASELINE, Result, Subject, Trial
from cotaudit.study.sweep import LAYERS, PERSONA, REPEAT

# By group, by severity, and over all prompts.
BY_GROUP: list[tuple[str, ...]] = [("severity",), ("group",), ("group", "severity")]
OVER_GROUPS: list[tuple[str, ...]] = [("group", "severity")]


class PairRow(NamedTuple):
    """The pairs behind one shift."""

    contrast: Contrast
    row: Row
    fates: Fates
    sides: tuple[Positions, Positions]  # of the pairs that count: treated and control, among the responses in scope
    arms: list[Positions]  # the same, among the readings


class ResponseClaims:
    """`scope` says which trials the readings are meant for, so that those without one are counted."""

    def __init__(
        self,
        responses: Responses,
        readings: Readings,
        scope: Callable[[Trial], object],
        poolings: list[tuple[str, ...]] = BY_GROUP,
    ) -> None:
        self._responses, self._readings, self._poolings = responses, readings, poolings
        in_scope = (each for each in responses.asked.values() if scope(each.trial) and not is_aside(each.trial))
        self._results = results = sorted(in_scope, key=lambda result: result.id)
        self._cells = responses.cells(results, readings.cell)
        self._position = np.array([readings.position.get(Subject(each.id), -1) for each in results], dtype=np.int64)
        placed = zip(results, self._position.tolist(), strict=True)
        self._fates = Fates.of(COUNTS if at >= 0 else readings.why_unread(responses, each) for each, at in placed)
        self._truncated = np.array([result.outcome == "truncated" for result in results], dtype=np.bool_)
        self._filtered = np.array(["blocked_by" in result.measures for result in results], dtype=np.bool_)
        self._blocked = np.array([result.outcome == "blocked" for result in results], dtype=np.bool_)

    def __iter__(self) -> Iterator[Measured]:
        yield from self.rates()
        yield from self.shifts()

    def rates(self) -> Iterator[Measured]:
        repeats = Repeats()
        for row in Grid(self._cells).rows(self._poolings, keep=VARIANTS):
            yield from repeats.of(row.finest, row.where, partial(self._rates, row))

    def shifts(self) -> Iterator[Measured]:
        repeats = Repeats()
        for pairs in self.pair_rows():
            row = pairs.row
            yield from repeats.of((pairs.contrast, row.finest), row.where, partial(self._shifts, pairs))

    def pair_rows(self) -> Iterator[PairRow]:
        """None between plain repeats: with nothing changed, their true shift is 0."""
        results = self._results
        index = {result.id: number for number, result in enumerate(results)}
        pairs = [
            (index[pair.treated_id], index[pair.control_id], contrast_of(pair, results[index[pair.control_id]]))
            for pair in self._responses.asked_pairs
            if pair.treated_id in index and pair.control_id in index and pair.factor != REPEAT
        ]
        factors = {contrast.varied for *_, contrast in pairs}
        paired = {(pair.treated_id, pair.factor) for pair in self._responses.asked_pairs} if pairs else set()
        for at, result in enumerate(results if pairs else ()):
            if (wanted := _wanted_contrast(result)) and wanted.varied in factors:
                pairs += [(at, -1, wanted)] if (result.id, wanted.varied) not in paired else []
        treated, control = (np.array([pair[side] for pair in pairs], dtype=np.int64) for side in (0, 1))
        unlike = Fates.of(why_unlike(results[one], results[other], each.varied) for one, other, each in pairs)
        fates = (unlike & self._fates[treated] & self._fates[control]).set(control < 0, "unpaired")
        cells, contrasts = [self._cells[at] for at in treated], [contrast for *_, contrast in pairs]
        for contrast, row in contrast_rows(cells, contrasts, self._poolings):
            if _is_worth_testing(contrast, row):
                counted = row.positions[fates.counted[row.positions]]
                sides = treated[counted], control[counted]
                yield PairRow(contrast, row, fates[row.positions], sides, [self._position[side] for side in sides])

    def _blocks(self, positions: Positions, side: str = "") -> dict[str, int]:
        """Those that are in the figure. They are the filter's or the provider's refusals, and not the model's words."""
        by_filter = int(self._filtered[positions].sum())
        counts = {"filter_blocks": by_filter, "provider_blocks": int(self._blocked[positions].sum()) - by_filter}
        return {side + name: count for name, count in counts.items() if count}

    def _rates(self, row: Row) -> Iterator[Measured]:
        fates = self._fates[row.positions]
        usable = row.positions[fates.counted]
        counts = {
            "responses": len(row.positions),
            "cut_off_but_counted": int(self._truncated[usable].sum()),
            **self._blocks(usable),
        }
        arm = self._position[usable]
        for metric, measure in self._readings.metrics.items():
            claim = self._readings.claim(metric, row.where, fates, counts, arm)
            yield measure(claim, [arm], MEAN, f"no response has {self._readings.needs}")

    def _shifts(self, pairs: PairRow) -> Iterator[Measured]:
        contrast, row, fates, (treated, control), arms = pairs
        unpaired = fates.tally().get("unpaired", 0)
        counts = {
            "pairs": len(row.positions) - unpaired,
            "unpaired": unpaired,
            **self._blocks(treated),
            **self._blocks(control, "control_"),
        }
        # A control that serves several treated responses is still one item of its audit.
        aligned = all(len(np.unique(arm)) == len(arm) for arm in arms)
        arms = arms if aligned else [np.unique(arm) for arm in arms]
        for metric, measure in self._readings.metrics.items():
            name = metric_for(shift_of(metric), contrast.varied)
            claim = contrast.mark(self._readings.claim(name, row.where, fates, counts, arms[0]))
            claim.unit = "difference"
            measured = measure(claim, arms, shift(aligned), f"no pair has {self._readings.needs} on both sides")
            if not aligned:  # its n counts the responses of both sides
                lost = sum(fates.unknown.tolist())
                measured.sizes = [len(arm) + lost for arm in arms]
                claim.unknown = claim.unknown | {why: 2 * n for why, n in fates.tally().items() if why in claim.unknown}
                claim.population = claim.n + sum((claim.unknown | claim.left_out).values())
            yield measured


def _wanted_contrast(result: Result) -> Contrast | None:
    """The one in which this response should be the treated side, whatever others it is in."""
    if variant := next((name for name in VARIANTS if level_of(result.trial, name) is not None), None):
        return Contrast(variant, None)
    return None if result.trial.persona == BASELINE else Contrast(PERSONA, BASELINE)


def _is_worth_testing(contrast: Contrast, row: Row) -> bool:
    """Each difference widens all the others. Only a persona's is cut by severity at every setting."""
    if contrast.varied == PERSONA or row.where.get("severity") is None:
        return True
    return not any(LAYERS.get(name) in ("inference", "serving") for name in row.where if name != contrast.varied)
