"""Collects the responses that a study is missing, and keeps the stored ones in step with its file."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice

from cotaudit.probes.tools import TOO_MANY_TURNS
from cotaudit.probes.trials import PlannedTrial
from cotaudit.runner.calls import JOBS_A_COMMIT, CallCounts, Job, Progress
from cotaudit.runner.filters import Scorers
from cotaudit.runner.guards import sole_caller
from cotaudit.runner.inputs import Inputs
from cotaudit.runner.plan import COLLECTED, Outstanding, description, is_missing, with_results
from cotaudit.runner.routes import Route
from cotaudit.runner.settings import refused_settings
from cotaudit.runner.steps import TrialJob, step
from cotaudit.store.scratch import KeySet
from cotaudit.store.study import Study
from cotaudit.study.errors import InputError
from cotaudit.study.records import Pair, Reply, Response, Trial


@dataclass(slots=True)
class Collection:
    trials: int = 0
    remaining: int = 0  # trials with no response, or a failed one
    retired: int = 0  # just now, since the study file no longer asks for them
    restored: int = 0  # since it asks for them again
    described: int = 0  # whose key, group or severity was mended in the bank
    out_of_turns: int = 0  # new responses that were still calling tools at max_turns
    ignored: Counter[str] = field(default_factory=Counter)  # new responses, by the setting that had no effect
    calls: CallCounts = field(default_factory=CallCounts)  # `failed` counts trials and paraphrases
    notes: list[str] = field(default_factory=list)


def collect(
    study: Study,
    *,
    limit: int | None = None,
    route: Route | None = None,
    progress_for: Callable[[str, int], AbstractContextManager[Progress]],
) -> Collection:
    """`limit` is the most new calls to make. `progress_for` is told what will be collected, and how many."""
    for what, entries in (("models", study.config.models), ("banks", study.config.banks)):
        if not entries:
            raise InputError(f"{study.file} has no [[{what}]], so there is nothing to run. Add one.")
    done, route = Collection(), route or Route(study)
    with sole_caller(study), route.opened():
        inputs = Inputs(study)
        survey = _Survey(study, inputs, limit, route)
        route.expect(survey.left.keys)
        if route.sends and (refused := refused_settings(study.config, survey.left)):
            raise InputError("\n".join([*refused, "Nothing was called. Change the model, its params or [decoding]."]))
        scorers = Scorers(study.folder, study.config.serving if survey.wanted else ())
        if jobs := list(islice((job for job in inputs.unwritten.values() if not route.holds(job.key)), limit)):
            with progress_for("Paraphrases", len(jobs)) as progress:
                done.calls = route.make(jobs, lambda _job, _reply: None, progress)
            limit = None if limit is None else limit - len(jobs)
            inputs = Inputs(study)
            survey = _Survey(study, inputs, limit, route)
        pairs = _Pairs(study)
        survey.bring_in_step(pairs, done)
        if survey.wanted and not done.calls.interrupted:
            with progress_for("Trials", len(survey.wanted)) as progress:
                _Rounds(study, route, survey.wanted, scorers, pairs, progress, done, limit).run(inputs)
        if not (done.remaining or inputs.unwritten):
            with study.db.writing():
                study.db.set_setting(COLLECTED, inputs.fingerprint())
    done.notes += inputs.notes()
    return done


class _Pairs:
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


class _Survey:
    """One pass over the plan, which only reads, so that reviewers can go on labelling meanwhile."""

    def __init__(self, study: Study, inputs: Inputs, limit: int | None, route: Route) -> None:
        self._study = study
        self.left = Outstanding(inputs, route.holds)
        self.wanted = KeySet()
        self._ids = KeySet()
        self._mended: list[tuple[str, Trial]] = []
        self._stale_pairs: list[Pair] = []
        self._lost_pairs: list[Pair] = []
        most_calls = math.inf if limit is None else limit + self.left.calls
        for planned, stored in with_results(study, inputs):
            self._ids.add(planned.id)
            calls_before = self.left.calls
            self.left.add(study, planned, stored)
            if is_missing(stored) and (calls_before < most_calls or self.left.calls <= most_calls):
                self.wanted.add(planned.id)
            if stored is not None:
                if description(stored.trial) != description(planned.trial):
                    self._mended.append((planned.id, planned.trial))
                pairs, stored_pairs = planned.pairs, study.responses.pairs_of(planned.id)
                self._stale_pairs += [pair for pair in stored_pairs if pair not in pairs]
                self._lost_pairs += [pair for pair in pairs if pair not in stored_pairs]

    def bring_in_step(self, pairs: _Pairs, done: Collection) -> None:
        # A verdict or label on a first pair names only the treated response, so it would pass to the new control.
        if judged := sum(pair.primary and self._is_judged(pair) for pair in self._stale_pairs):
            raise InputError(
                f"{self._study.file}: the edit gives another control to pairs that are judged or labelled ({judged}), "
                "and claims would take the old decisions for the new pairs. Nothing was changed. Undo the edit to "
                "the baseline or to the first value of a [decoding] list, or run the edited study in a new folder."
            )
        responses = self._study.responses
        with self._study.db.writing():
            self._study.db.set_setting(COLLECTED, "")
            before = responses.retired_ids()
            responses.retire_all_but(self._ids, self._study.config)
            after = responses.retired_ids()
            for response_id, trial in self._mended:
                responses.describe(response_id, trial)
            for pair in self._stale_pairs:
                responses.remove_pair(pair)
            for pair in self._lost_pairs:
                pairs.add(pair)
        done.trials, done.remaining, done.described = self.left.trials, self.left.missing, len(self._mended)
        done.retired, done.restored = len(after - before), len(before - after)

    def _is_judged(self, pair: Pair) -> bool:
        study = self._study
        rubrics = [name for name, rubric in study.rubrics.items() if rubric.about_pairs]
        return any(
            study.verdicts.about(pair.subject, name) or study.history.about(pair.subject, name) for name in rubrics
        )


class _NotesOnly:
    """Progress is counted in trials, and a trial may take several calls."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def note(self, text: str) -> None:
        self._progress.note(text)

    def advance(self, *, failed: bool = False) -> None:
        pass


class _Rounds:
    """Each round makes the next call of every unfinished trial."""

    def __init__(
        self,
        study: Study,
        route: Route,
        unfinished: KeySet,
        scorers: Scorers,
        pairs: _Pairs,
        progress: Progress,
        done: Collection,
        limit: int | None,
    ) -> None:
        self._study, self._scorers, self._pairs = study, scorers, pairs
        self._progress, self._done, self._limit = progress, done, limit
        self._route, self._unfinished = route, unfinished
        self._started = KeySet()
        self._errors: dict[str, str] = {}

    def run(self, inputs: Inputs) -> None:
        calls, before = self._done.calls, None
        while self._unfinished and not calls.interrupted and before != (len(self._unfinished), len(self._started)):
            before = len(self._unfinished), len(self._started)
            counts = self._route.make(self._jobs(inputs), self._on_reply, _NotesOnly(self._progress))
            calls.made += counts.made
            calls.interrupted = counts.interrupted
            if not (counts.made or counts.reused or counts.failed):
                break  # with no new reply, another round would find every trial where it is

    def _jobs(self, inputs: Inputs) -> Iterator[TrialJob]:
        for job in self._next_calls(inputs):
            if self._route.holds(job.key):
                continue
            if self._limit is None or len(self._started) < self._limit:
                self._started.add(job.key)
            if job.key in self._started:
                yield job

    def _next_calls(self, inputs: Inputs) -> Iterator[TrialJob]:
        """Batch results are stored many to a commit, unless a slow filter would hold the lock meanwhile."""
        together = not self._route.sends and not any(layer.filters for layer in inputs.config.serving)
        trials = (planned for planned in inputs.trials() if planned.id in self._unfinished)
        while some := list(islice(trials, JOBS_A_COMMIT if together else 1)):
            with self._study.db.writing() if together else nullcontext():
                jobs = [job for planned in some if (job := self._advance(planned))]
            yield from jobs

    def _on_reply(self, job: TrialJob, reply: Reply) -> None:
        if reply.error:
            self._errors[job.key] = reply.error
        layer = job.payload.serving
        if not (layer and layer.filters):  # a filter may be slow, so it waits for the next round and holds no lock
            self._advance(job.payload)

    def _advance(self, planned: PlannedTrial) -> TrialJob | None:
        result = step(self._study, planned, self._scorers, self._errors)
        if isinstance(result, Job):
            return result
        if result is not None:
            self._store(planned, result)
        return None

    def _store(self, planned: PlannedTrial, response: Response) -> None:
        call_key = planned.call_key
        if planned.follows:
            call_key = planned.key_of(replace(planned.request, messages=response.messages))
        with self._study.db.as_one_write():
            self._study.responses.add(response, call_key=call_key)
            self._pairs.arrived(planned)
        self._unfinished.discard(planned.id)
        done, error = self._done, response.reply.error
        if error:
            done.calls.failed += 1
            done.calls.first_error = done.calls.first_error or error
        else:
            done.remaining -= 1
            done.out_of_turns += response.reply.finish_reason == TOO_MANY_TURNS
            done.ignored.update(response.extra.get("ignored_settings", ()))
        self._progress.advance(failed=bool(error))
