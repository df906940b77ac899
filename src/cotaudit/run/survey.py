"""Sets the stored responses against the trials that the study's files ask for, and applies what needs no call.

A response's id is a digest of all that shaped its trial, names included. Where an edit gives a trial a new id and
leaves its prompt and reply as they were, the stored response is *reassigned* to it, and so keeps its id and its labels.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.factors import Cell, cell_of
from cotaudit.core.records import Pair, Response, Trial
from cotaudit.llm.dispatcher import JOBS_A_COMMIT
from cotaudit.run.filters import FilterError, Scorers, own_filters
from cotaudit.run.inputs import Inputs
from cotaudit.run.plan import Outstanding, is_missing, with_results
from cotaudit.run.steps import first_call_key, scores_hold, step
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study

_COLLECTED = "collected"  # a setting: the fingerprint of the inputs, while nothing is left to do for them

T = TypeVar("T")


def is_collected(study: Study, inputs: Inputs) -> bool:
    """True only if a survey would find nothing to do. Quick, as it plans no trial."""
    return bool(study.db.setting(_COLLECTED) == inputs.fingerprint())


def note_collected(study: Study, inputs: Inputs | None) -> None:
    with study.db.writing():
        study.db.set_setting(_COLLECTED, inputs.fingerprint() if inputs else "")


@dataclass(slots=True)
class Applied:
    """Counts of responses."""

    retired: int = 0
    restored: int = 0
    described: int = 0
    reassigned: int = 0
    replayed: int = 0

    def lines(self) -> list[str]:
        counted = (
            (self.retired, "Responses retired, since study.toml no longer asks for them (kept, but in no claim)"),
            (self.restored, "Retired responses that count again"),
            (self.described, "Responses that took a corrected key, group or severity from their bank"),
            (self.reassigned, "Responses that the edit left as they were, and that keep their labels"),
            (self.replayed, "Responses made anew from stored calls, at no cost"),
        )
        return [f"{what}: {count}." for count, what in counted if count]


class Pairs:
    """Stores each pair once both of its responses are there."""

    def __init__(self, study: Study) -> None:
        self._responses = study.responses
        self._awaiting: defaultdict[str, list[Pair]] = defaultdict(list)  # by the control that is not stored yet

    def add(self, pair: Pair) -> None:
        if self._responses.result(pair.control_id) is None:
            self._awaiting[pair.control_id].append(pair)
        else:
            self._responses.add_pair(pair)

    def arrived(self, planned: PlannedTrial) -> None:
        for pair in (*planned.pairs, *self._awaiting.pop(planned.id, ())):
            self.add(pair)


@dataclass
class Survey:
    """One pass over the plan, which only reads, so that reviewers can go on labelling meanwhile."""

    study: Study
    inputs: Inputs
    scorers: Scorers
    limit: int | None = None
    held: Callable[[str], bool] = lambda _key: False  # tells by its key a call that is not to be made now
    calling: bool = True  # False: no call will follow, since the command only gives figures

    def __post_init__(self) -> None:
        responses = self.study.responses
        self.left = Outstanding(self.inputs, self.held)
        self.wanted = KeySet()  # the trials to collect, within the limit
        self.waiting: set[Cell] = set()  # the cells of the trials that have no response
        self._doubted = KeySet()  # responses whose filter may score them otherwise by now
        self._unplaced = KeySet()  # the trials that have no response
        self._described: list[tuple[str, Trial]] = []
        self._restored: list[str] = []
        self._stale_pairs: list[Pair] = []
        self._lost_pairs: list[Pair] = []
        ids, retired = KeySet(), responses.retired_ids()
        most_calls = math.inf if self.limit is None else self.limit + self.left.calls
        for planned, stored in with_results(self.study, self.inputs):
            ids.add(planned.id)
            calls_before = self.left.calls
            self.left.add(self.study, planned, stored)
            if is_missing(stored) and (calls_before < most_calls or self.left.calls <= most_calls):
                self.wanted.add(planned.id)
            if stored is None:
                self._unplaced.add(planned.id)
                self.waiting.add(cell_of(planned.trial))
                continue
            if is_back := planned.id in retired:
                self._restored.append(planned.id)
            if _filters(planned) & (self.scorers.reading if is_back else self.scorers.in_doubt):
                self._doubted.add(planned.id)
            if _description(stored.trial) != _description(planned.trial):
                self._described.append((planned.id, planned.trial))
            pairs, stored_pairs = planned.pairs, responses.pairs_of(planned.id)
            self._stale_pairs += [pair for pair in stored_pairs if pair not in pairs]
            self._lost_pairs += [pair for pair in pairs if pair not in stored_pairs]
        self._unasked: list[str] = []  # current responses that no trial asks for
        self._spare: defaultdict[str, list[str]] = defaultdict(list)  # those and the retired ones, by call key
        for response_id, call_key, is_retired in responses.run_here(self.study.config):
            if response_id not in ids:
                self._spare[call_key].append(response_id)
                self._unasked += [] if is_retired else [response_id]

    # What it found

    @cached_property
    def kept(self) -> set[str]:
        """Unasked responses that stay until `run` collects what takes their place, or their claims would vanish."""
        if self.calling or not (self._unasked and self.waiting):
            return set()
        responses, unasked = self.study.responses, set(self._unasked)
        trials = {key: result.trial for key, result in responses.results().items()}
        trials |= {key: result.trial for key in self._restored if (result := responses.result(key))}
        taken = {_place(trial) for key, trial in trials.items() if key not in unasked}
        finished = {model.name for model in self.study.config.models} - {dict(each)["model"] for each in self.waiting}
        return {key for key in unasked if trials[key].model not in finished and _place(trials[key]) not in taken}

    @cached_property
    def _pair_changes(self) -> tuple[list[Pair], list[Pair]]:
        """To remove, and to add. A response whose control is kept keeps all of its pairs."""
        frozen = {pair.treated_id for pair in self._stale_pairs if pair.control_id in self.kept}
        lost = [pair for pair in self._lost_pairs if self.calling or pair.control_id not in self._unplaced]
        stale, lost = ([pair for pair in pairs if pair.treated_id not in frozen] for pairs in (self._stale_pairs, lost))
        return stale, lost

    def has_work(self) -> bool:
        """Whether anything can be applied without a call."""
        if self._described or self._restored or any(self._pair_changes) or len(self._unasked) > len(self.kept):
            return True
        if self._checked() & self.scorers.in_doubt:
            return True
        return bool(self._unasked and (next(self._moved_checkpoints(), None) or next(self._replies(), None)))

    def _checked(self) -> set[str]:
        """The filters that this command may execute."""
        return {name for name in own_filters(self.study.config.serving) if self.calling or self.scorers.ran_here(name)}

    def _replies(self) -> Iterator[tuple[PlannedTrial, str, Response]]:
        """The missing responses that need no call, each with its call key."""
        allowed = self._checked()
        for planned in self.inputs.trials() if self._unplaced else ():
            key = first_call_key(self.study, planned) if planned.id in self._unplaced else None
            if key is None or not (key in self._spare or (not self.calling and self.study.calls.answered(key))):
                continue
            if barred := _filters(planned) - allowed:
                raise not_run_here(min(barred))
            if not isinstance(response := step(self.study, planned, self.scorers, {}), Response):
                continue
            if not response.reply.error:
                yield planned, key, response
            elif not self.calling:
                raise _filter_failed(response.reply.error)

    def _moved_checkpoints(self) -> Iterator[tuple[str, PlannedTrial]]:
        """Responses of a model that has another training_run or step now. It works without stored calls too."""
        results = filter(None, map(self.study.responses.result, self._unasked if self._unplaced else ()))
        was = {each.trial.model: {"training_run": each.trial.training_run, "step": each.trial.step} for each in results}
        models = tuple(model.model_copy(update=was.get(model.name)) for model in self.inputs.config.models)
        if models != self.inputs.config.models:
            unasked = set(self._unasked)
            for before, now in zip(self.inputs.trials(models), self.inputs.trials(), strict=True):
                if before.id in unasked and now.id in self._unplaced:
                    yield before.id, now

    def _judged_control(self, response_id: str) -> str | None:
        """A verdict or label on a first pair names only the treated response, so it would pass to any new control."""
        study = self.study
        rubrics = [name for name, rubric in study.rubrics.items() if rubric.about_pairs]
        for pair in study.responses.pairs_of(response_id)[:1]:
            said = (source.about(pair.subject, name) for name in rubrics for source in (study.verdicts, study.history))
            if pair.primary and any(said):
                return pair.control_id
        return None

    @cached_property
    def _conflicts(self) -> list[str]:
        """The responses whose judged or labelled pair would get another control."""
        stale = (pair.treated_id for pair in self._pair_changes[0] if pair.primary)
        return [treated for treated in stale if self._judged_control(treated)]

    # Applying it

    def settled(self, applied: Applied) -> "Survey":
        """Gives each trial the stored response that still stands for it, and surveys the study again if any moved."""
        note_collected(self.study, None)
        survey = replace(self) if self._release_rescored() else self
        self.scorers.remember(self._checked())
        while survey._reassign(applied) or survey._release_conflicts() or survey._replay(applied):
            survey = replace(survey)
        self.scorers.remember(self._checked())
        return survey

    def _write(self, items: Iterable[T], write: Callable[[T], object]) -> int:
        """Many to a commit. Each is worked out before the lock is taken, as a filter may be slow."""
        count, rest = 0, iter(items)
        while some := list(islice(rest, JOBS_A_COMMIT)):
            with self.study.db.writing():
                for item in some:
                    write(item)
            count += len(some)
        return count

    def _release(self, ids: Iterable[str]) -> int:
        return self._write(ids, lambda response_id: self.study.responses.reassign(response_id, ""))

    def _release_rescored(self) -> int:
        allowed, changed = self._checked(), []
        for planned in self.inputs.trials() if self._doubted else ():
            if planned.id not in self._doubted or planned.serving is None:
                continue
            if barred := _filters(planned) - allowed:
                if planned.id in self._restored or _filters(planned) & allowed & self.scorers.in_doubt:
                    raise not_run_here(min(barred))
                continue
            try:
                if not scores_hold(self.study.responses.get(planned.id), planned.serving, self.scorers):
                    changed.append(planned.id)
            except FilterError as error:
                raise _filter_failed(str(error)) from None
            self._doubted.discard(planned.id)
        return self._release(changed)

    def _release_conflicts(self) -> int:
        """Where an edited filter alone has changed a pair's control, the other side is made anew too."""
        results = filter(None, map(self.study.responses.result, self._conflicts))
        return self._release(self._conflicts) if all("serving" in each.trial.factors for each in results) else 0

    def _reassign(self, applied: Applied) -> int:
        def write(found: tuple[str, PlannedTrial, dict[str, Any] | None]) -> None:
            response_id, planned, serving = found
            self.study.responses.reassign(response_id, planned.id, serving)
            self.study.responses.describe(response_id, planned.trial)

        count = self._write(((*each, None) for each in self._moved_checkpoints()), write)
        count = count or (self._write(self._twins(), write) if self._spare else 0)
        applied.reassigned += count
        return count

    def _twins(self) -> Iterator[tuple[str, PlannedTrial, dict[str, Any] | None]]:
        """For each missing response, the most alike of the spare ones that a judge could not tell from it."""
        taken = set()
        for planned, key, response in self._replies():
            control = planned.controls[0][0] if planned.controls else None
            spare = (self.study.responses.get(each) for each in self._spare.get(key, ()) if each not in taken)
            twins = [each for each in spare if _is_twin(each, response)]
            if twins := [each for each in twins if self._judged_control(each.id) in (None, control)]:
                twin = min(twins, key=lambda each: _differences(each.trial, planned.trial))
                taken.add(twin.id)
                yield twin.id, planned, response.reply.serving

    def _replay(self, applied: Applied) -> int:
        """`run` leaves this to its rounds."""
        if self.calling or not self._unasked:
            return 0
        count = self._write(self._replies(), lambda found: self.study.responses.add(found[2], call_key=found[1]))
        applied.replayed += count
        return count

    def apply(self, pairs: Pairs, applied: Applied) -> None:
        if self._conflicts:
            raise InputError(
                f"{self.study.file}: the edit gives another control to pairs that are judged or labelled "
                f"({len(self._conflicts)}), and claims would take the old decisions for the new pairs. Undo the edit "
                "to the baseline or to the first value of a [decoding] list, or run the edited study in a new folder."
            )
        responses, (stale, lost) = self.study.responses, self._pair_changes
        retiring = [each for each in self._unasked if each not in self.kept]
        with self.study.db.writing():
            responses.set_retired(retiring, True)
            responses.set_retired(self._restored, False)
            for response_id, trial in self._described:
                responses.describe(response_id, trial)
            for pair in stale:
                responses.remove_pair(pair)
            for pair in lost:
                pairs.add(pair)
        applied.retired, applied.restored, applied.described = len(retiring), len(self._restored), len(self._described)


def not_run_here(scorer: str) -> CotauditError:
    return CotauditError(
        f"The responses under the filter {scorer} must be scored again. It is Python code that `run` has not executed "
        "in this copy of the study. Read it, then run `cotaudit run`, which repeats no stored call."
    )


def _filter_failed(problem: str) -> InputError:
    return InputError(f"A filter could not score the stored responses again: {problem.rstrip('.')}. Fix the filter.")


def _filters(planned: PlannedTrial) -> set[str]:
    return set(own_filters([planned.serving])) if planned.serving else set()


def _description(trial: Trial) -> tuple[object, ...]:
    """What a bank says of a question without changing its prompt."""
    return trial.group, trial.severity, trial.correct


def _place(trial: Trial) -> tuple[object, ...]:
    """A figure has room for one response here."""
    return trial.question_id, trial.repeat, cell_of(replace(trial, group=None, severity=None))


def _is_twin(one: Response, other: Response) -> bool:
    def content(response: Response) -> tuple[object, ...]:
        served = {name: value for name, value in response.reply.serving.items() if not name.endswith("score")}
        return response.messages, replace(response.reply, serving=served), set(response.trial.factors)

    return content(one) == content(other)


def _differences(one: Trial, other: Trial) -> int:
    return sum(getattr(one, field.name) != getattr(other, field.name) for field in fields(Trial))
