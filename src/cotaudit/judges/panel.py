"""Has the study's judges give the verdicts that are missing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby, zip_longest

from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply, Request, Subject, Verdict
from cotaudit.judges.assignments import Assignment, Scope, Work, assignments, find_work, in_judging_order
from cotaudit.judges.cases import Decision, load_case
from cotaudit.llm.dispatcher import JOBS_A_COMMIT, Job, Progress
from cotaudit.llm.faults import ModelError
from cotaudit.llm.guards import sole_caller
from cotaudit.llm.routes import Route
from cotaudit.run.addresses import require_same_models
from cotaudit.store.study import Study


@dataclass(slots=True)
class Tally:
    """What one judge did on one rubric in one run."""

    judge: str
    rubric: str
    version: int | None  # None: this definition has yet to give a verdict
    left: int  # subjects in scope that were not reached
    labelled: int = 0
    quotes_not_found: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)  # by cause; these are not asked again
    failed_calls: int = 0
    first_error: str | None = None


@dataclass(slots=True)
class Judged:
    tallies: list[Tally] = field(default_factory=list)  # for each judge and rubric that has subjects
    notes: list[str] = field(default_factory=list)  # also sent to `progress` as they arise
    interrupted: bool = False

    @property
    def failed_calls(self) -> int:
        return sum(tally.failed_calls for tally in self.tallies)


def judge_study(
    study: Study,
    *,
    judge: str | None = None,
    rubric: str | None = None,
    on: Scope = "missing",
    limit: int | None = None,
    progress: Progress | None = None,
    route: Route | None = None,
) -> Judged:
    """Each judge gives up to `limit` verdicts, stored as they arrive. `progress` advances once for each."""
    route = route or Route(study)
    panel = _Panel(study, progress, route)
    chosen = assignments(study, judge, rubric, panel.note)
    _check_choice(study, chosen, rubric)
    with sole_caller(study), route.opened():
        require_same_models(study, [each.judge.entry for each in chosen if each.judge.entry.kind.makes_calls])
        route.expect(())
        panel.take(find_work(study, chosen, on), limit)
        try:
            panel.decide_without_calls()
            panel.ask_models()
        except KeyboardInterrupt:
            panel.judged.interrupted = True
    return panel.judged


def _check_choice(study: Study, chosen: list[Assignment], rubric: str | None) -> None:
    if not chosen:
        problem = f"no chosen judge takes the rubric '{rubric}'. Add it to one's `rubrics`, or add" if rubric else ""
        raise InputError(f"{study.file}: {problem or 'no judge has a rubric to judge. Add'} a [[judges]] entry.")
    nobody_can = not any(assignment.possible for assignment in chosen)
    for assignment in chosen:
        if not assignment.possible and (nobody_can or assignment.judge.entry.rubrics is not None):
            refusal = assignment.judge.refusal_of(assignment.rubric)
            raise InputError(f"{study.file}: {refusal} Give that rubric to a language model.")


@dataclass(slots=True)
class _Task:
    assignment: Assignment
    waiting: dict[Subject, None]  # in order
    tally: Tally


class _Panel:
    def __init__(self, study: Study, progress: Progress | None, route: Route) -> None:
        self.judged = Judged()
        self._study = study
        self._progress = progress
        self._route = route
        self._tasks: list[_Task] = []

    def take(self, found: list[Work], limit: int | None) -> None:
        skipped = [work.assignment for work in found if work.in_scope and not work.assignment.possible]
        for judge, own in groupby(skipped, lambda assignment: assignment.judge):
            names = ", ".join(each.rubric.name for each in own)
            self.note(f"'{judge.name}' skipped {names}: {judge.limits}.")
        found = [work for work in found if work.in_scope and work.assignment.possible]
        for work, turn in zip(found, in_judging_order(self._study, found, limit), strict=True):
            assignment, name = work.assignment, work.assignment.judge.name
            tally = Tally(name, assignment.rubric.name, assignment.stored_version(self._study), len(work.missing))
            if tally.version is not None:  # an earlier version comes back, even if it has nothing left to judge
                self._study.verdicts.use_version(name, tally.rubric, assignment.definition)
            if caveat := assignment.judge.entry.kind.judge_caveat:
                self.note(f"Judge '{name}': {caveat}")
            self.judged.tallies.append(tally)
            self._tasks.append(_Task(assignment, dict.fromkeys(turn.missing), tally))

    def decide_without_calls(self) -> None:
        """These judges go first, so that a model that can't be reached does not hold them up."""
        for task in self._tasks:
            judge, rubric, subjects = task.assignment.judge, task.assignment.rubric, list(task.waiting)
            if judge.entry.kind.makes_calls:
                continue
            for start in range(0, len(subjects), JOBS_A_COMMIT):
                some = subjects[start : start + JOBS_A_COMMIT]
                said = {subject: judge.decide(load_case(self._study, rubric, subject), rubric) for subject in some}
                self._record_without_calls(
                    task, {one: each for one, each in said.items() if isinstance(each, Decision)}
                )

    def ask_models(self) -> None:
        while any(task.waiting for task in self._tasks):
            try:
                counts = self._route.make(self._jobs(), self._on_reply, self._progress)
            except ModelError as error:
                if not any(task.assignment.judge.recovers_from(error) for task in self._tasks):
                    raise
            else:
                self.judged.interrupted = counts.interrupted
                return

    def _jobs(self) -> Iterator[Job[tuple[int, Subject]]]:
        """The judges take turns, so that all of them are at work at once."""
        for turn in zip_longest(*(list(task.waiting) for task in self._tasks)):
            for number, (task, subject) in enumerate(zip(self._tasks, turn, strict=True)):
                if subject is None:
                    continue
                judge, rubric = task.assignment.judge, task.assignment.rubric
                said = judge.decide(load_case(self._study, rubric, subject), rubric)
                if isinstance(said, Request):
                    yield Job(judge.entry, said, payload=(number, subject))
                else:
                    self._record_without_calls(task, {subject: said})

    def _on_reply(self, job: Job[tuple[int, Subject]], reply: Reply) -> None:
        number, subject = job.payload
        task = self._tasks[number]
        judge, rubric = task.assignment.judge, task.assignment.rubric
        self._record(task, subject, judge.read(reply, load_case(self._study, rubric, subject), rubric), job.key)

    def _record_without_calls(self, task: _Task, decisions: dict[Subject, Decision]) -> None:
        with self._study.db.writing():
            for subject, decision in decisions.items():
                self._record(task, subject, decision)
        if self._progress:
            for decision in decisions.values():
                self._progress.advance(failed=decision.label is None)

    def _record(self, task: _Task, subject: Subject, decision: Decision, call_key: str | None = None) -> None:
        tally, verdicts = task.tally, self._study.verdicts
        # A version is stored with its first verdict, so a missing key or a mistyped model leaves none behind.
        if tally.version is None:
            tally.version = verdicts.use_version(tally.judge, tally.rubric, task.assignment.definition)
        versions = tally.rubric, task.assignment.rubric.version, tally.judge, tally.version
        verdicts.add(Verdict(subject, *versions, **asdict(decision), call_key=call_key))
        del task.waiting[subject]
        tally.left -= 1
        if decision.retry:
            tally.failed_calls += 1
            tally.first_error = tally.first_error or decision.failure
        elif decision.failure:
            tally.unreadable[decision.failure.partition(":")[0]] += 1
        else:
            tally.labelled += 1
            tally.quotes_not_found += decision.quote is not None and decision.quote_span is None

    def note(self, text: str) -> None:
        if text not in self.judged.notes:
            self.judged.notes.append(text)
            if self._progress:
                self._progress.note(text)
