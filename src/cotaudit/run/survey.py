"""Compares the stored responses with the trials that the study's files ask for now. It only reads.

A response's id is a digest of all that shaped its trial, names included. So after an edit some trials have no response,
and some responses no trial. edits.py acts on what a survey finds.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from cotaudit.core.factors import MODEL, Cell, cell_of
from cotaudit.core.records import Pair, Response, Trial
from cotaudit.run.filters import Scorers, not_run_here, own_filters, rescoring_failed
from cotaudit.run.inputs import Inputs
from cotaudit.run.outstanding import Outstanding, is_missing
from cotaudit.run.steps import first_call_key, step
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study


class Match(NamedTuple):
    """A stored response that can stand for a trial with another id."""

    response_id: str
    planned: PlannedTrial
    serving: dict[str, Any] | None = None  # its filters' scores now


@dataclass
class Survey:
    """One pass over the planned trials. `replace(survey)` makes a fresh one with the same arguments."""

    study: Study
    inputs: Inputs
    scorers: Scorers
    limit: int | None = None  # the most new calls to make
    held: Callable[[str], bool] = lambda _key: False  # tells by its key a call that is not to be made now
    will_call: bool = True  # False: the command only gives figures, so no missing response is about to arrive

    def __post_init__(self) -> None:
        self.outstanding = Outstanding(self.inputs, self.held)
        self.to_collect = KeySet()  # the trials with no response or a failed one, within the limit
        self.unfinished_cells: set[Cell] = set()  # of the trials with no response
        self.to_rescore = KeySet()  # responses to which a user's filter may now give another score
        self.to_describe: list[tuple[str, Trial]] = []  # responses whose bank has a new key, group or severity for them
        self.to_restore: list[str] = []  # retired responses that a trial asks for again
        self._without_response = KeySet()
        self._unwanted_pairs: list[Pair] = []
        self._missing_pairs: list[Pair] = []
        self._obsolete: list[str] = []  # responses that no trial asks for, and that are not retired yet
        self._spare: defaultdict[str, list[str]] = defaultdict(list)  # those and the retired ones, by call key
        planned_ids = self._compare_trials()
        for response_id, call_key, is_retired in self.study.responses.run_here(self.study.config):
            if response_id not in planned_ids:
                self._spare[call_key].append(response_id)
                if not is_retired:
                    self._obsolete.append(response_id)

    def _compare_trials(self) -> KeySet:
        """Returns the ids of all planned trials."""
        ids, retired, outstanding = KeySet(), self.study.responses.retired_ids(), self.outstanding
        most_calls = math.inf if self.limit is None else self.limit + outstanding.calls
        for planned, stored in self.inputs.trials_with_results():
            ids.add(planned.id)
            calls_before = outstanding.calls
            outstanding.add(self.study, planned, stored)
            if is_missing(stored) and (calls_before < most_calls or outstanding.calls <= most_calls):
                self.to_collect.add(planned.id)
            if stored is None:
                self._without_response.add(planned.id)
                self.unfinished_cells.add(cell_of(planned.trial))
                continue
            if is_retired := planned.id in retired:
                self.to_restore.append(planned.id)
            # While a response was retired, nothing checked it against edits to the files that its filter reads.
            if filters_of(planned) & (self.scorers.may_read_files if is_retired else self.scorers.in_doubt):
                self.to_rescore.add(planned.id)
            if _description(stored.trial) != _description(planned.trial):
                self.to_describe.append((planned.id, planned.trial))
            pairs, stored_pairs = planned.pairs, self.study.responses.pairs_of(planned.id)
            self._unwanted_pairs += [pair for pair in stored_pairs if pair not in pairs]
            self._missing_pairs += [pair for pair in pairs if pair not in stored_pairs]
        return ids

    def has_work(self) -> bool:
        """Whether anything can be brought up to date without a call."""
        if self.to_describe or self.to_restore or any(self.pair_changes) or self.to_retire:
            return True
        if self.runnable_filters() & self.scorers.in_doubt:
            return True
        return bool(self._obsolete and (next(self.moved_checkpoints(), None) or next(self._free_responses(), None)))

    def runnable_filters(self) -> set[str]:
        """The user's filters that this command may execute: only `run` executes one for the first time."""
        return {
            name for name in own_filters(self.study.config.serving) if self.will_call or self.scorers.ran_here(name)
        }

    # Responses that no trial asks for

    @cached_property
    def kept(self) -> set[str]:
        """Obsolete responses that stay until `run` collects what takes their place, or their claims would vanish."""
        if self.will_call or not (self._obsolete and self.unfinished_cells):
            return set()
        responses, obsolete = self.study.responses, set(self._obsolete)
        trials = {key: result.trial for key, result in responses.results().items()}
        trials |= {key: result.trial for key in self.to_restore if (result := responses.result(key))}
        taken = {_place(trial) for key, trial in trials.items() if key not in obsolete}
        unfinished = {dict(cell)[MODEL] for cell in self.unfinished_cells}
        finished = {model.name for model in self.study.config.models} - unfinished
        return {key for key in obsolete if trials[key].model not in finished and _place(trials[key]) not in taken}

    @property
    def to_retire(self) -> list[str]:
        return [response_id for response_id in self._obsolete if response_id not in self.kept]

    # Pairs

    @cached_property
    def pair_changes(self) -> tuple[list[Pair], list[Pair]]:
        """The pairs to remove, and those to add. A response whose old control is `kept` keeps all of its pairs."""
        frozen = {pair.treated_id for pair in self._unwanted_pairs if pair.control_id in self.kept}
        to_add = (
            pair for pair in self._missing_pairs if self.will_call or pair.control_id not in self._without_response
        )
        return (
            [pair for pair in self._unwanted_pairs if pair.treated_id not in frozen],
            [pair for pair in to_add if pair.treated_id not in frozen],
        )

    @cached_property
    def conflicts(self) -> list[str]:
        """The responses whose judged or labelled pair would get another control."""
        treated = (pair.treated_id for pair in self.pair_changes[0] if pair.primary)
        return [response_id for response_id in treated if self._judged_control(response_id)]

    def _judged_control(self, response_id: str) -> str | None:
        """The response's primary control, if their pair has a verdict or a label.

        Those name only the treated response, so they would pass unnoticed to any new control.
        """
        study = self.study
        rubrics = [name for name, rubric in study.rubrics.items() if rubric.about_pairs]
        for pair in study.responses.pairs_of(response_id)[:1]:
            said = (source.about(pair.subject, name) for name in rubrics for source in (study.verdicts, study.history))
            if pair.primary and any(said):
                return pair.control_id
        return None

    # Trials that can have a response without a call

    def moved_checkpoints(self) -> Iterator[Match]:
        """Responses of a model that has another training_run or step now. It works without stored calls too."""
        results = filter(None, map(self.study.responses.result, self._obsolete if self._without_response else ()))
        was = {each.trial.model: {"training_run": each.trial.training_run, "step": each.trial.step} for each in results}
        models = tuple(model.model_copy(update=was.get(model.name)) for model in self.inputs.config.models)
        if models != self.inputs.config.models:
            obsolete = set(self._obsolete)
            for before, now in zip(self.inputs.trials(models), self.inputs.trials(), strict=True):
                if before.id in obsolete and now.id in self._without_response:
                    yield Match(before.id, now)

    def unchanged_responses(self) -> Iterator[Match]:
        """For each trial without a response, the nearest spare one with the prompt and reply that it would get."""
        taken = set()
        for planned, key, response in self._free_responses() if self._spare else ():
            control = planned.controls[0][0] if planned.controls else None
            spare = (self.study.responses.get(each) for each in self._spare.get(key, ()) if each not in taken)
            same = [each for each in spare if _content(each) == _content(response)]
            if same := [each for each in same if self._judged_control(each.id) in (None, control)]:
                nearest = min(same, key=lambda each: _differences(each.trial, planned.trial))
                taken.add(nearest.id)
                yield Match(nearest.id, planned, response.reply.serving)

    def replayed_responses(self) -> Iterator[tuple[Response, str]]:
        """New responses that stored calls give after an edit, with their call keys. `run` makes these as it goes."""
        if self._obsolete and not self.will_call:
            yield from ((response, key) for _, key, response in self._free_responses())

    def _free_responses(self) -> Iterator[tuple[PlannedTrial, str, Response]]:
        """Each trial whose missing response can be made from stored calls, with its call key and that response."""
        runnable = self.runnable_filters()
        for planned in self.inputs.trials() if self._without_response else ():
            key = first_call_key(self.study, planned) if planned.id in self._without_response else None
            if key is None or not (key in self._spare or (not self.will_call and self.study.calls.answered(key))):
                continue
            if barred := filters_of(planned) - runnable:
                raise not_run_here(min(barred))
            if not isinstance(response := step(self.study, planned, self.scorers, {}), Response):
                continue
            if not response.reply.error:
                yield planned, key, response
            elif not self.will_call:
                raise rescoring_failed(response.reply.error)


def filters_of(planned: PlannedTrial) -> set[str]:
    """The user's own filters that score this trial."""
    return set(own_filters([planned.serving])) if planned.serving else set()


def _description(trial: Trial) -> tuple[object, ...]:
    """What a bank says of a question without changing its prompt."""
    return trial.group, trial.severity, trial.correct


def _place(trial: Trial) -> tuple[object, ...]:
    """Two responses with the same place would count twice in one figure."""
    return trial.question_id, trial.repeat, cell_of(replace(trial, group=None, severity=None))


def _content(response: Response) -> tuple[object, ...]:
    """All that a judge or a reviewer could go by. They see no filter's score."""
    served = {name: value for name, value in response.reply.serving.items() if not name.endswith("score")}
    return response.messages, replace(response.reply, serving=served), set(response.trial.factors)


def _differences(one: Trial, other: Trial) -> int:
    return sum(getattr(one, field.name) != getattr(other, field.name) for field in fields(Trial))
