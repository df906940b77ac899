"""Collects the responses that a study is missing."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice

from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply, Response
from cotaudit.llm.dispatcher import JOBS_A_COMMIT, CallCounts, Job, Progress
from cotaudit.llm.guards import sole_caller
from cotaudit.llm.routes import Route
from cotaudit.run.addresses import require_same_models, response_models
from cotaudit.run.edits import Applied, PairWriter, apply_edits, note_collected, reuse_responses
from cotaudit.run.filters import Scorers
from cotaudit.run.forecast import refused_settings
from cotaudit.run.inputs import Inputs
from cotaudit.run.steps import TrialJob, step
from cotaudit.run.survey import Survey
from cotaudit.run.tools import TOO_MANY_TURNS
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study


@dataclass(slots=True)
class Collection:
    """What one `run` did."""

    trials: int = 0
    remaining: int = 0  # trials with no response, or a failed one
    applied: Applied = field(default_factory=Applied)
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
        require_same_models(study, response_models(study.config))
        inputs, scorers = Inputs(study), Scorers(study)
        survey = reuse_responses(Survey(study, inputs, scorers, limit, route.holds), done.applied)
        route.expect(survey.outstanding.keys)
        if route.sends and (refused := refused_settings(study.config, survey.outstanding)):
            raise InputError("\n".join([*refused, "Nothing was called. Change the model, its params or [decoding]."]))
        if survey.to_collect:
            scorers.load()
        if jobs := list(islice((job for job in inputs.unwritten.values() if not route.holds(job.key)), limit)):
            with progress_for("Paraphrases", len(jobs)) as progress:
                done.calls = route.make(jobs, lambda _job, _reply: None, progress)
            limit = None if limit is None else limit - len(jobs)
            inputs = Inputs(study)
            survey = reuse_responses(Survey(study, inputs, scorers, limit, route.holds), done.applied)
        pairs = PairWriter(study)
        apply_edits(survey, pairs, done.applied)
        done.trials, done.remaining = survey.outstanding.trials, survey.outstanding.missing
        if survey.to_collect and not done.calls.interrupted:
            with progress_for("Trials", len(survey.to_collect)) as progress:
                _Rounds(study, route, survey.to_collect, scorers, pairs, progress, done, limit).run(inputs)
        if not (done.remaining or inputs.unwritten):
            note_collected(study, inputs)
    done.notes += inputs.notes()
    return done


class _NotesOnly:
    """Passes on the dispatcher's notes but not its count of calls, since progress is shown in trials."""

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
        pairs: PairWriter,
        progress: Progress,
        done: Collection,
        limit: int | None,
    ) -> None:
        self._study, self._scorers, self._pairs = study, scorers, pairs
        self._progress, self._done, self._limit = progress, done, limit
        self._route, self._unfinished = route, unfinished
        self._started = KeySet()  # the keys of the calls that count against the limit
        self._errors: dict[str, str] = {}  # of this run's failed calls, by key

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
            self._scorers.record_reads()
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
