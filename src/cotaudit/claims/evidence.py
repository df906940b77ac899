"""A study's responses, and all that judges and people have said of them, laid out for estimating."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cotaudit.claims.rows import Cells, Mask, Positions, Values
from cotaudit.core.factors import CORE_FACTORS, Cell
from cotaudit.core.records import Pair, Result, Subject
from cotaudit.core.rubrics import Rubric, Split, judged_cell, label_of_a_block
from cotaudit.review.audit import Coverage
from cotaudit.review.settling import Labels
from cotaudit.stats.items import Items

_core_levels = attrgetter(*CORE_FACTORS)


class Responses:
    """The study's current responses and pairs, without their texts.

    `results` and `pairs` leave out the responses to paraphrases that people have rejected. `asked` and `asked_pairs`
    keep them, so that a claim can count them as left out.
    """

    def __init__(self, asked: dict[str, Result], pairs: list[Pair], rejected: set[str], rollouts: set[str]) -> None:
        self.asked, self.rollouts = asked, rollouts
        self.asked_pairs = [pair for pair in pairs if pair.treated_id in asked and pair.control_id in asked]
        self.results, self.pairs = self.asked, self.asked_pairs
        if rejected:
            self.results = {key: result for key, result in asked.items() if key not in rejected}
            self.pairs = [pair for pair in self.asked_pairs if rejected.isdisjoint(pair[:2])]
        questions = {(result.trial.bank or "", result.trial.question_id) for result in self.asked.values()}
        self._numbers = {question: number for number, question in enumerate(sorted(questions))}

    def cells(self, results: Iterable[Result], make: Callable[[Result], Cell]) -> list[Cell]:
        """Calls `make` once for each distinct cell. Trials with equal factors share one mapping of them."""
        made: dict[object, Cell] = {}
        return [
            made.get(key := (_core_levels(each.trial), id(each.trial.factors), each.reasoning_kind))
            or made.setdefault(key, make(each))
            for each in results
        ]

    def question_numbers(self, results: Collection[Result]) -> Positions:
        """Numbers each result by its question. Intervals treat the results with one number as a cluster."""
        numbers = (self._numbers[result.trial.bank or "", result.trial.question_id] for result in results)
        return np.fromiter(numbers, np.int64, len(results))


class JudgeInfo(NamedTuple):
    """The current version of a judge, as a report names it."""

    model: str | None
    version: int
    imported: bool


@dataclass(frozen=True)
class Ratings:
    """What a study holds under one rubric."""

    rubric: Rubric
    subjects: list[Subject]  # those that it applies to
    cells: list[Cell]  # of each subject
    rejected: list[Subject]  # it would apply to these too, but people have rejected their paraphrase
    blocks: list[Subject]  # blocked responses, which have a label without anyone reading them
    labels: dict[Subject, Labels]
    under_older_rubric: set[Subject]  # labelled under an earlier wording
    judges: dict[str, JudgeInfo]
    verdicts: dict[str, dict[Subject, str | None]]  # by judge, the leading one first; None: the verdict failed
    outdated: dict[str, Collection[Subject]]  # by judge: those whose verdict is from an earlier version
    guesses: dict[Subject, str | None]  # the verdicts whose count the audit corrects
    coverage: Coverage
    seeds: list[int]  # of each of the audit's draws


class Evidence:
    """A rubric's ratings as arrays, with one entry for each of its subjects and then for each of `blocks`."""

    def __init__(self, ratings: Ratings, responses: Responses, blocks: Sequence[Subject]) -> None:
        self.rubric, self.labels, self.coverage = ratings.rubric, ratings.labels, ratings.coverage
        self.verdicts, self.guesses, self._older = ratings.verdicts, ratings.guesses, ratings.under_older_rubric
        self.subjects = [*ratings.subjects, *blocks]
        self.position = {subject: position for position, subject in enumerate(self.subjects)}
        self.results = [responses.asked[subject.response_id] for subject in self.subjects]
        self.question = responses.question_numbers(self.results)
        self.blocked = self.mask(blocks)

        of_blocks = responses.cells(self.results[len(ratings.subjects) :], lambda each: judged_cell(each, self.rubric))
        self.cells = Cells(chain(ratings.cells, of_blocks))
        self.stratum = np.full(len(self.subjects), len(self.coverage.strata), dtype=np.int64)  # the blocks' own
        for number, stratum in enumerate(self.coverage.strata):
            self.stratum[[self.position[subject] for subject in stratum]] = number
        self.sampled = self.mask(self.coverage.sample) | self.blocked
        self.drawn = self.mask(self.coverage.drawn)
        self.waiting = self.drawn & ~self.mask(self.labels)

        self.outdated = {judge: self.mask(subjects) for judge, subjects in ratings.outdated.items()}
        self._asked = {judge: self.mask(verdicts) for judge, verdicts in self.verdicts.items()}
        self._asked_of_any = np.any([self.mask(()), *self._asked.values()], axis=0)
        self.splits = [SplitEvidence(self, split) for split in self.rubric.splits]

    def mask(self, subjects: Collection[Subject]) -> Mask:
        marked = np.zeros(len(self.subjects), dtype=np.bool_)
        marked[[self.position[subject] for subject in subjects if subject in self.position]] = True
        return marked

    def asked_of(self, judge: str | None) -> Mask:
        """The subjects that this judge, or with None any judge, was asked about, even if the verdict failed."""
        return self._asked_of_any if judge is None else self._asked[judge]

    def labelled_mask(self, test: Callable[[Labels], object]) -> Mask:
        return self.mask([subject for subject, labels in self.labels.items() if test(labels)])

    @cached_property
    def labelled(self) -> Mask:
        return self.labelled_mask(lambda labels: labels.latest or labels.ruling)

    @cached_property
    def under_older_rubric(self) -> Mask:
        return self.mask(self._older) & ~self.labelled


@dataclass(frozen=True)
class SplitEvidence:
    """The evidence for one of a rubric's splits: each label as yes (1) or no (0)."""

    of: Evidence
    split: Split

    def _values(self, said: Mapping[Subject, float | None]) -> Values:
        values = np.full(len(self.of.subjects), np.nan)
        position = self.of.position
        known = [(position[subject], yes) for subject, yes in said.items() if yes is not None and subject in position]
        values[[at for at, _ in known]] = [yes for _, yes in known]
        return self._completed(values)

    def _completed(self, values: Values) -> Values:
        """Every reading ends here. A block has its label whoever was asked."""
        values[self.of.blocked] = label_of_a_block(self.of.rubric) in self.split.yes
        return values

    def _of_verdicts(self, labels: Mapping[Subject, str | None]) -> Values:
        sides: dict[str | None, bool] = {name: name in self.split.yes for name in self.of.rubric.label_names}
        return self._completed(np.array(list(map(sides.get, map(labels.get, self.of.subjects))), dtype=np.float64))

    @cached_property
    def audit(self) -> Values:
        """Each item's settled answer, by the labels that the audit can use."""
        return self._values({subject: labels.audit_says(self.split.yes) for subject, labels in self.of.labels.items()})

    @cached_property
    def audit_votes(self) -> Values:
        """As `audit`, but an item on which reviewers differ has its share of yes votes."""
        return self._values({subject: labels.yes_share(self.split.yes) for subject, labels in self.of.labels.items()})

    @cached_property
    def votes(self) -> Values:
        """The share of yes votes by every label, blind or not."""
        labelled = self.of.labels.items()
        return self._values({subject: labels.yes_share(self.split.yes, blind=False) for subject, labels in labelled})

    @cached_property
    def by_judge(self) -> dict[str, Values]:
        return {judge: self._of_verdicts(labels) for judge, labels in self.of.verdicts.items()}

    @cached_property
    def _guess(self) -> Values:
        return self._of_verdicts(self.of.guesses)

    def items(self, positions: Positions) -> Items:
        of, settled = self.of, self.audit[positions]
        votes = np.where(np.isnan(settled), self.audit_votes[positions], np.nan)
        guess = self._guess[positions] if of.guesses else None
        return Items(of.question[positions], of.stratum[positions], settled, of.sampled[positions], votes, guess)

    def weights(self, positions: Positions) -> Values:
        """How many of these items each labelled item of the audit's sample stands for; 0 for every other item."""
        items = replace(self.items(positions), guess=None)
        speaks = items.sampled & ~np.isnan(self.audit_votes[positions])
        strata = items.strata
        each = strata.size / np.maximum(strata.yes + strata.no + strata.open, 1)
        return np.where(speaks, each[items.position], 0.0)

    def judges(self, positions: Positions) -> list[str]:
        """The judges with a verdict on any of these items, the leading one first."""
        to_read = positions[~self.of.blocked[positions]]
        return [judge for judge, said in self.by_judge.items() if not np.isnan(said[to_read]).all()]

    def provisional(self, positions: Positions, judge: str | None) -> Values:
        """People's share of yes votes where there are any, and elsewhere the judge's verdict."""
        votes = self.votes[positions]
        return votes if judge is None else np.where(np.isnan(votes), self.by_judge[judge][positions], votes)
