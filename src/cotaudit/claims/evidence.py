"""All that judges and people have said under one rubric, laid out for estimating."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from cotaudit.claims.rows import Cells, Mask, Positions, Values
from cotaudit.core.factors import CORE_FACTORS, PARAPHRASE, Cell, in_window
from cotaudit.core.records import Pair, Response, Result, Subject, Trial, message_text
from cotaudit.core.rubrics import EQUIVALENCE, Rubric, Split, judged_cell, label_of_a_block, with_contrasts
from cotaudit.review.audit import audit_cell, audit_coverage
from cotaudit.review.settling import Labels, human_labels, older_labels
from cotaudit.stats.items import Items
from cotaudit.store.populations import rollout_ids
from cotaudit.store.study import Study


def _paraphrase(trial: Trial) -> Hashable:
    return trial.bank, trial.question_id, trial.factors.get(PARAPHRASE)


def _words(response: Response) -> str:
    return message_text(response.messages[-1])


def rejected_responses(study: Study, results: Mapping[str, Result]) -> set[str]:
    """It takes people's settled label. A judge's verdict, or one side of a dispute, removes nothing."""
    rubric = study.rubrics.get(EQUIVALENCE)
    if rubric is None or rubric.kind.labels != "prompt":
        return set()
    current: dict[Hashable, bool] = {}
    retired: dict[Hashable, set[str]] = {}
    for subject, labels in human_labels(study, rubric).items():
        rejected, labelled = labels.says(rubric.splits[0].yes), study.responses.result(subject.response_id)
        if rejected is None or labelled is None or PARAPHRASE not in labelled.trial.factors:
            continue
        if labelled.id in results:
            current[_paraphrase(labelled.trial)] = rejected
        elif rejected:  # it holds for as long as the paraphrase keeps its words
            retired.setdefault(_paraphrase(labelled.trial), set()).add(_words(study.responses.get(labelled.id)))
    paraphrased = {key: _paraphrase(each.trial) for key, each in results.items() if PARAPHRASE in each.trial.factors}
    undecided = {key: each for key, each in paraphrased.items() if each in retired and each not in current}
    still = {each for key, each in undecided.items() if _words(study.responses.get(key)) in retired[each]}
    return {key for key, each in paraphrased.items() if current.get(each) or each in still}


_core_levels = attrgetter(*CORE_FACTORS)


class Responses:
    """The study's current responses and pairs, read once for all claims."""

    def __init__(self, study: Study) -> None:
        # `asked` and `asked_pairs` also hold the responses to rejected paraphrases, so that these can be counted.
        self.asked: dict[str, Result] = study.responses.results()
        self.asked_pairs: list[Pair] = [
            pair for pair in study.responses.pairs() if pair.treated_id in self.asked and pair.control_id in self.asked
        ]
        self.results, self.pairs = self.asked, self.asked_pairs
        if rejected := rejected_responses(study, self.asked):
            self.results = {key: result for key, result in self.asked.items() if key not in rejected}
            self.pairs = [pair for pair in self.asked_pairs if rejected.isdisjoint(pair[:2])]
        self.rollouts = rollout_ids(study.db)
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
        """One number for a question, under whatever model, hint or repeat: the cluster of an interval."""
        numbers = (self._numbers[result.trial.bank or "", result.trial.question_id] for result in results)
        return np.fromiter(numbers, np.int64, len(results))


class Evidence:
    """Arrays with one entry for each subject that the rubric applies to.

    `blocks` are further responses, whose label is known without anyone reading them.
    """

    def __init__(self, study: Study, rubric: Rubric, responses: Responses, blocks: Collection[Subject] = ()) -> None:
        self.rubric = rubric
        counting = responses.asked if rubric.kind.labels == "prompt" else responses.results
        to_read = [subject for subject in study.subjects(rubric) if subject.response_id in counting]
        self.subjects = [*to_read, *blocks]
        self.position = {subject: position for position, subject in enumerate(self.subjects)}
        self.results = [counting[subject.response_id] for subject in self.subjects]
        self.question = responses.question_numbers(self.results)
        self.labels = human_labels(study, rubric)
        self._older = {entry.subject for entry in older_labels(study, rubric)}
        self.blocked = self.mask(blocks)

        cells = responses.cells(self.results, lambda result: judged_cell(result, rubric))
        if rubric.kind.hinted and responses.rollouts:
            placed = zip(self.results, cells, strict=True)
            cells = [in_window(cell) if result.id in responses.rollouts else cell for result, cell in placed]
        self.cells = Cells(cells)
        audit_cells = {subject: audit_cell(cell, rubric) for subject, cell in zip(to_read, cells, strict=False)}
        audit_cells = with_contrasts(audit_cells, rubric, responses.asked, responses.asked_pairs)
        self.coverage = audit_coverage(study, rubric, audit_cells, self.labels)
        self.stratum = np.full(len(self.subjects), len(self.coverage.strata), dtype=np.int64)  # the blocks' own
        for number, stratum in enumerate(self.coverage.strata):
            self.stratum[[self.position[subject] for subject in stratum]] = number
        self.sampled = self.mask(self.coverage.sample) | self.blocked
        self.drawn = self.mask(self.coverage.drawn)
        self.waiting = self.drawn & ~self.mask(self.labels)

        current = study.verdicts.current(rubric.name)
        self.verdicts = {judge: current[judge] for judge in study.judges(rubric) if judge in current}
        self.outdated = {judge: self.mask(study.verdicts.outdated(judge, rubric.name)) for judge in self.verdicts}
        self._asked = {judge: self.mask(verdicts) for judge, verdicts in self.verdicts.items()}
        self._asked_of_any = np.any([self.mask(()), *self._asked.values()], axis=0)
        self.guesses = self._guesses(study)
        self.splits = [SplitEvidence(self, split) for split in rubric.splits]

    def _guesses(self, study: Study) -> dict[Subject, str | None]:
        """The verdicts whose count the audit corrects: for each stratum, those of the first judge that has them all.

        They are those from before the first label. A judge that was tuned on the audit's labels would seem to need
        no correction.
        """
        guesses: dict[Subject, str | None] = {}
        strata = [stratum for stratum in self.coverage.strata if stratum[0] in self.coverage.sample]
        given = (entry for labels in self.labels.values() for entry in (*labels.blind.values(), labels.ruling))
        first = min((entry.created_at for entry in given if entry and entry.subject in self.coverage.drawn), default="")
        for judge in self.verdicts if first else ():
            if not strata:
                break
            said = study.verdicts.as_first_given(judge, self.rubric.name, first)
            for stratum in strata:
                if all(subject in said for subject in stratum):
                    guesses |= {subject: said[subject] for subject in stratum}
            strata = [stratum for stratum in strata if stratum[0] not in guesses]
        return guesses

    def mask(self, subjects: Collection[Subject]) -> Mask:
        marked = np.zeros(len(self.subjects), dtype=np.bool_)
        marked[[self.position[subject] for subject in subjects if subject in self.position]] = True
        return marked

    def asked_of(self, judge: str | None) -> Mask:
        """The subjects with a verdict, if only a failed one, from this judge or else from any."""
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
    """The evidence as yes or no for one claim."""

    of: Evidence
    split: Split

    def _values(self, said: Mapping[Subject, float | None]) -> Values:
        values = np.full(len(self.of.subjects), np.nan)
        position = self.of.position
        known = [(position[subject], yes) for subject, yes in said.items() if yes is not None and subject in position]
        values[[at for at, _ in known]] = [yes for _, yes in known]
        values[self.of.blocked] = label_of_a_block(self.of.rubric) in self.split.yes
        return values

    def _of_verdicts(self, labels: Mapping[Subject, str | None]) -> Values:
        sides: dict[str | None, bool] = {name: name in self.split.yes for name in self.of.rubric.label_names}
        return self._values({subject: sides.get(label) for subject, label in labels.items()})

    @cached_property
    def audit(self) -> Values:
        """What is settled by labels that the audit can use."""
        return self._values({subject: labels.audit_says(self.split.yes) for subject, labels in self.of.labels.items()})

    @cached_property
    def audit_votes(self) -> Values:
        """The same, and for an open item its share of yes votes."""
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
        return np.nan_to_num(self._of_verdicts(self.of.guesses), nan=0.5)

    def items(self, positions: Positions) -> Items:
        of, settled = self.of, self.audit[positions]
        votes = np.where(np.isnan(settled), self.audit_votes[positions], np.nan)
        guess = self._guess[positions] if of.guesses else None
        return Items(of.question[positions], of.stratum[positions], settled, of.sampled[positions], votes, guess)

    def weights(self, positions: Positions) -> Values:
        """How many of these items each labelled item of the audit's sample stands for; 0 for every other item."""
        items = self.items(positions)
        speaks = items.sampled & ~np.isnan(self.audit_votes[positions])
        strata = items.strata
        each = strata.size / np.maximum(strata.yes + strata.no + strata.open, 1)
        return np.where(speaks, each[items.position], 0.0)

    def judges(self, positions: Positions) -> list[str]:
        """Those with a verdict on any of these items, the leading one first."""
        to_read = positions[~self.of.blocked[positions]]
        return [judge for judge, said in self.by_judge.items() if not np.isnan(said[to_read]).all()]

    def provisional(self, positions: Positions, judge: str | None) -> Values:
        """People's share of yes votes where there are any, and elsewhere the judge's verdict."""
        votes = self.votes[positions]
        return votes if judge is None else np.where(np.isnan(votes), self.by_judge[judge][positions], votes)
