"""Yes-or-no readings of subjects, so that judged and counted claims are laid out by the same code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from cotaudit.report.accounting import COUNTS, Fates, first_of, why_unread
from cotaudit.report.claim import Claim, Where
from cotaudit.report.evidence import Evidence, Responses, SplitEvidence
from cotaudit.report.grouping import Cells, Positions
from cotaudit.report.measuring import Estimator, Measured, counted, judged, note_pooling
from cotaudit.stats.items import Items
from cotaudit.study.factors import Cell, cell_of, judged_cell
from cotaudit.study.records import Result, Subject
from cotaudit.study.rubrics import Rubric

Measure: TypeAlias = Callable[[Claim, Sequence[Positions], Estimator, str], Measured]

_ALWAYS_COUNTED = ("failed", "blocked", "no_text")


@dataclass(frozen=True)
class Readings:
    subjects: list[Subject]
    position: Mapping[Subject, int]
    metrics: dict[str, Measure]
    cell: Callable[[Result], Cell]
    needs: str  # what a subject must have to be read: "text to judge", "a read answer"
    unreported: frozenset[str] = frozenset()  # responses of which the model's own report could not be read
    rubric: Rubric | None = None

    def claim(self, metric: str, where: Where, fates: Fates, counts: Mapping[str, int], shown: Positions) -> Claim:
        subjects, counts = self.subjects, {**counts, **dict.fromkeys(_ALWAYS_COUNTED, 0), **fates.tally()}
        return fates.account_for(
            Claim(metric, dict(where), counts=counts, subjects=lambda: [subjects[at] for at in shown])
        )

    def why_unread(self, responses: Responses, result: Result) -> str:
        """Of a response without a reading, or of one side of a pair without one."""
        if result.id not in responses.results:
            return "not_equivalent"
        return first_of(why_unread(result, self.rubric), "report_unread" if result.id in self.unreported else COUNTS)


def judged_readings(evidence: Evidence, splits: Mapping[str, SplitEvidence] | None = None) -> Readings:
    def measure(split: SplitEvidence, claim: Claim, arms: Sequence[Positions], how: Estimator, why: str) -> Measured:
        return judged(claim, split, arms, how, why)

    splits = splits or {each.split.metric: each for each in evidence.splits}
    metrics: dict[str, Measure] = {metric: partial(measure, split) for metric, split in splits.items()}
    cell = partial(judged_cell, rubric=evidence.rubric)
    return Readings(evidence.subjects, evidence.position, metrics, cell, "text to judge", rubric=evidence.rubric)


def counted_readings(
    responses: Responses, subjects: list[Subject], values: Mapping[str, Iterable[object]], needs: str
) -> Readings:
    """`values` has, for each metric, something true or false for each subject."""

    def cell(result: Result) -> Cell:
        return cell_of(result.trial)

    results = [responses.results[subject.response_id] for subject in subjects]
    question, cells = responses.question_numbers(results), Cells(responses.cells(results, cell))

    def measure(yes: Positions, claim: Claim, arms: Sequence[Positions], how: Estimator, why: str) -> Measured:
        note_pooling(claim, cells, np.concatenate(arms))
        return counted(claim, [Items.known(question[arm], yes[arm]) for arm in arms], how, why)

    metrics: dict[str, Measure] = {
        metric: partial(measure, np.fromiter(map(bool, each), np.int64)) for metric, each in values.items()
    }
    return Readings(subjects, {subject: at for at, subject in enumerate(subjects)}, metrics, cell, needs)
