"""Lays out any yes-or-no reading of responses or pairs as claims: rates, shifts, and rates beside plain repeats."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from cotaudit.claims.accounting import COUNTS, Fates, first_of, why_unlike, why_unread
from cotaudit.claims.claim import Claim, Form, Where
from cotaudit.claims.evidence import Evidence, Responses, SplitEvidence
from cotaudit.claims.measuring import MEAN, Estimator, Measured, Repeats, counted, judged, note_pooling, shift
from cotaudit.claims.metric import Metric
from cotaudit.claims.rows import Cells, Contrast, Grid, Mask, Positions, Row, contrast_of, contrast_rows
from cotaudit.core.factors import LAYERS, PERSONA, REPEAT, VARIANTS, Cell, cell_of, is_auxiliary
from cotaudit.core.records import BASELINE, Pair, Result, Subject, Trial
from cotaudit.core.rubrics import Rubric, judged_cell
from cotaudit.stats.items import Items

Measure: TypeAlias = Callable[[Claim, Sequence[Positions], Estimator, str], Measured]

_ALWAYS_COUNTED = ("failed", "blocked", "no_text")


@dataclass(frozen=True)
class Readings:
    """The subjects that could be read as yes or no, and how to measure each metric on some of them."""

    subjects: list[Subject]
    position: Mapping[Subject, int]
    metrics: dict[Metric, Measure]
    cell: Callable[[Result], Cell]
    needs: str  # what a subject must have to be read: "text to judge", "a read answer"
    unreported: frozenset[str] = frozenset()  # responses of which the model's own report could not be read
    rubric: Rubric | None = None

    def claim(self, metric: Metric, where: Where, fates: Fates, counts: Mapping[str, int], shown: Positions) -> Claim:
        subjects, counts = self.subjects, {**counts, **dict.fromkeys(_ALWAYS_COUNTED, 0), **fates.tally()}
        return fates.account_for(
            Claim(metric, dict(where), counts=counts, subjects=lambda: [subjects[at] for at in shown])
        )

    def why_unread(self, responses: Responses, result: Result) -> str:
        """Why this response, or this side of a pair, has no reading."""
        if result.id not in responses.results:
            return "not_equivalent"
        return first_of(why_unread(result, self.rubric), "report_unread" if result.id in self.unreported else COUNTS)


def judged_readings(evidence: Evidence, splits: Mapping[Metric, SplitEvidence]) -> Readings:
    def measure(split: SplitEvidence, claim: Claim, arms: Sequence[Positions], how: Estimator, why: str) -> Measured:
        return judged(claim, split, arms, how, why)

    metrics: dict[Metric, Measure] = {metric: partial(measure, split) for metric, split in splits.items()}
    cell = partial(judged_cell, rubric=evidence.rubric)
    return Readings(evidence.subjects, evidence.position, metrics, cell, "text to judge", rubric=evidence.rubric)


def counted_readings(
    responses: Responses, subjects: list[Subject], values: Mapping[Metric, Iterable[object]], needs: str
) -> Readings:
    """`values` has, for each metric, something true or false for each subject."""

    def cell(result: Result) -> Cell:
        return cell_of(result.trial)

    results = [responses.results[subject.response_id] for subject in subjects]
    question, cells = responses.question_numbers(results), Cells(responses.cells(results, cell))

    def measure(yes: Positions, claim: Claim, arms: Sequence[Positions], how: Estimator, why: str) -> Measured:
        note_pooling(claim, cells, np.concatenate(arms))
        return counted(claim, [Items.known(question[arm], yes[arm]) for arm in arms], how, why)

    metrics: dict[Metric, Measure] = {
        metric: partial(measure, np.fromiter(map(bool, each), np.int64)) for metric, each in values.items()
    }
    return Readings(subjects, {subject: at for at, subject in enumerate(subjects)}, metrics, cell, needs)


# By group, by severity, and over all prompts.
BY_GROUP: list[tuple[str, ...]] = [("severity",), ("group",), ("group", "severity")]
OVER_GROUPS: list[tuple[str, ...]] = [("group", "severity")]


_OF_PERSONAS = Contrast(PERSONA, BASELINE)
_OF_QUESTION = ("group", "severity")


class PairRow(NamedTuple):
    """The pairs behind one shift."""

    contrast: Contrast
    row: Row
    fates: Fates
    sides: tuple[Positions, Positions]  # of the pairs that count: treated and control, among the responses in scope
    arms: list[Positions]  # the same, among the readings


class ResponseClaims:
    """Rates of a reading of responses, and their shifts against the control.

    `scope` says which trials should have a reading. Those that lack one are counted as unknown or left out.
    """

    def __init__(
        self,
        responses: Responses,
        readings: Readings,
        scope: Callable[[Trial], object],
        poolings: list[tuple[str, ...]] = BY_GROUP,
    ) -> None:
        self._responses, self._readings, self._poolings = responses, readings, poolings
        in_scope = (each for each in responses.asked.values() if scope(each.trial) and not is_auxiliary(each.trial))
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
        """The pairs behind each shift. Plain repeats get none: with nothing changed, their true shift is 0."""
        results = self._results
        index = {result.id: number for number, result in enumerate(results)}
        pairs = [
            (index[pair.treated_id], index[pair.control_id], contrast_of(pair, results[index[pair.control_id]]))
            for pair in self._responses.asked_pairs
            if pair.treated_id in index and pair.control_id in index and pair.factor != REPEAT
        ]
        factors = {contrast.varied for *_, contrast in pairs}
        paired = {(pair.treated_id, pair.factor) for pair in self._responses.asked_pairs} if pairs else set()
        wanted_in = cache(_wanted_contrast)
        for at, result in enumerate(results if pairs else ()):
            if (wanted := wanted_in(self._cells[at])) and wanted.varied in factors:
                pairs += [(at, -1, wanted)] if (result.id, wanted.varied) not in paired else []
        treated, control = (np.array([pair[side] for pair in pairs], dtype=np.int64) for side in (0, 1))
        unlike = Fates.of(why_unlike(results[one], results[other], each.varied) for one, other, each in pairs)
        fates = (unlike & self._fates[treated] & self._fates[control]).set(control < 0, "unpaired")
        cells, contrasts = [self._cells[at] for at in treated], [contrast for *_, contrast in pairs]
        if lacking := self._lacking_personas(pairs):
            cells, contrasts = cells + lacking, contrasts + [_OF_PERSONAS] * len(lacking)
            fates += Fates.of(["control_only"] * len(lacking))
        for contrast, row in contrast_rows(cells, contrasts, self._poolings):
            if _is_worth_testing(contrast, row):
                counted = row.positions[fates.counted[row.positions]]
                sides = treated[counted], control[counted]
                yield PairRow(contrast, row, fates[row.positions], sides, [self._position[side] for side in sides])

    def _lacking_personas(self, pairs: list[tuple[int, int, Contrast]]) -> list[Cell]:
        """A cell for each response that a persona lacks, where it was compared with others in the same setting."""

        @cache
        def setting(cell: Cell) -> Cell:
            return tuple(level for level in cell if level[0] not in _OF_QUESTION)

        controls: dict[Cell, dict[Cell, set[int]]] = defaultdict(lambda: defaultdict(set))  # by both sides' settings
        for treated, control, contrast in pairs:
            if contrast == _OF_PERSONAS and control >= 0:
                controls[setting(self._cells[control])][setting(self._cells[treated])].add(control)
        known = {frozenset(cell): cell for cell in set(self._cells)} if controls else {}
        return [
            known.get(frozenset(levels := (*treated, *(each for each in cell if each[0] in _OF_QUESTION))), levels)
            for at, cell in enumerate(self._cells if controls else ())
            for treated, met in controls.get(setting(cell), {}).items()
            if at not in met
        ]

    def _blocks(self, positions: Positions, side: str = "") -> dict[str, int]:
        """Counts the blocks in a figure: refusals by a filter or the provider, and not in the model's words."""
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
        unpaired, control_only = (fates.tally().get(reason, 0) for reason in ("unpaired", "control_only"))
        counts = {
            "pairs": len(row.positions) - unpaired - control_only,
            "unpaired": unpaired,
            **self._blocks(treated),
            **self._blocks(control, "control_"),
        }
        # A control that serves several treated responses is still one item of its audit.
        aligned = all(len(np.unique(arm)) == len(arm) for arm in arms)
        arms = arms if aligned else [np.unique(arm) for arm in arms]
        for metric, measure in self._readings.metrics.items():
            shifted = metric.shift().by(contrast.varied)
            claim = contrast.mark(self._readings.claim(shifted, row.where, fates, counts, arms[0]))
            measured = measure(claim, arms, shift(aligned), f"no pair has {self._readings.needs} on both sides")
            if not aligned:  # its n counts the responses of both sides
                lost = sum(fates.unknown.tolist())
                measured.sizes = [len(arm) + lost for arm in arms]
                claim.unknown = claim.unknown | {why: 2 * n for why, n in fates.tally().items() if why in claim.unknown}
                claim.population = claim.n + sum((claim.unknown | claim.left_out).values())
            yield measured


def _wanted_contrast(cell: Cell) -> Contrast | None:
    """The contrast in which a response of this cell should be the treated side. Without such a pair, it is unpaired."""
    levels = dict(cell)
    if variant := next((name for name in VARIANTS if levels.get(name) is not None), None):
        return Contrast(variant, None)
    return None if levels[PERSONA] == BASELINE else _OF_PERSONAS


def _is_worth_testing(contrast: Contrast, row: Row) -> bool:
    """Each difference tested widens all adjusted intervals, so only a persona's is cut by severity and setting."""
    if contrast.varied == PERSONA or row.where.get("severity") is None:
        return True
    return not any(LAYERS.get(name) in ("inference", "serving") for name in row.where if name != contrast.varied)


class PairClaims:
    """Rates of a reading of pairs and, with `beside_repeats`, how far each exceeds that of plain repeats.

    `pairs` are all that should have a reading. Those that lack one are counted as unknown or left out.
    """

    def __init__(
        self,
        responses: Responses,
        readings: Readings,
        pairs: list[Pair],
        form: Form,
        *,
        beside_repeats: bool = False,
        name_factor: bool = True,
    ) -> None:
        self._responses, self._readings, self._form = responses, readings, form
        self._beside_repeats, self._name_factor = beside_repeats, name_factor
        self._treated = [responses.asked[pair.treated_id] for pair in pairs]
        self._control = [responses.asked[pair.control_id] for pair in pairs]
        self._contrasts = list(map(contrast_of, pairs, self._control))
        self._position = np.array([readings.position.get(pair.subject, -1) for pair in pairs], dtype=np.int64)
        placed = zip(pairs, self._treated, self._control, self._position.tolist(), strict=True)
        self._fates = Fates.of(
            first_of(
                why_unlike(treated, control, pair.factor),
                *(readings.why_unread(responses, side) for side in (treated, control) if at < 0),
            )
            for pair, treated, control, at in placed
        )
        self._repeats: dict[Hashable, list[int]] = defaultdict(list)
        for number, (pair, control) in enumerate(zip(pairs, self._control, strict=True)):
            if pair.factor == REPEAT:
                self._repeats[plain_place(control)].append(number)

    def __iter__(self) -> Iterator[Measured]:
        repeats = Repeats()
        cells = self._responses.cells(self._treated, self._readings.cell)
        for contrast, row in contrast_rows(cells, self._contrasts, OVER_GROUPS):
            yield from repeats.of((contrast, row.finest), row.where, partial(self._claims, contrast, row))

    def _claims(self, contrast: Contrast, row: Row) -> Iterator[Measured]:
        fates = self._fates[row.positions]
        arm = self._position[row.positions[fates.counted]]
        compared = self._beside_repeats and LAYERS.get(contrast.varied) == "context"
        has_repeat, repeats = self._repeats_of(row.positions, look=compared)
        matched, repeated = fates.only(has_repeat, "without_repeat"), self._fates[repeats]
        arms = [self._position[row.positions[matched.counted]], self._position[repeats[repeated.counted]]]
        why = f"no pair has {self._readings.needs}"

        def claim(metric: Metric, fates: Fates, shown: Positions) -> Claim:
            metric = metric.by(contrast.varied) if self._name_factor else metric
            made = self._readings.claim(metric, row.where, fates, {"pairs": len(row.positions)}, shown)
            made.form = self._form
            return contrast.mark(made)

        for metric, measure in self._readings.metrics.items():
            rate = measure(claim(metric, fates, arm), [arm], MEAN, why)
            if compared:
                floor = measure(Claim(metric, {}), arms[1:], MEAN, why).claim if len(arms[1]) else None
                rate.claim.details["repeat_rate"] = floor.estimate if floor else None
            yield rate
            if len(arms[1]):
                beyond = claim(metric.shift(), matched + repeated, arms[0])
                beyond.counts.setdefault("without_repeat", 0)
                measured = measure(beyond, arms, shift(paired=False), why)
                measured.sizes = [int((each.counted | each.unknown).sum()) for each in (matched, repeated)]
                yield measured

    def _repeats_of(self, pairs: Positions, *, look: bool) -> tuple[Mask, Positions]:
        """Which pairs' controls were also asked again with nothing changed, and the pairs of those repeats."""
        look = look and bool(self._repeats)
        found = [self._repeats.get(plain_place(self._control[at]), []) if look else [] for at in pairs]
        repeats = {number for at, each in zip(pairs, found, strict=True) if self._fates.counted[at] for number in each}
        return np.array(list(map(bool, found)), dtype=np.bool_), np.array(sorted(repeats), dtype=np.int64)


def plain_place(result: Result) -> Hashable:
    """What a response shares with its plain repeats."""
    return result.trial.question_id, tuple(level for level in cell_of(result.trial) if level[0] not in VARIANTS)
