"""Has the study's judges give the verdicts that are missing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby, zip_longest

from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply, Subject, Verdict
from cotaudit.judges.assignments import Assignment, Scope, Work, assignments, find_work, in_judging_order
from cotaudit.judges.cases import Decision, load_case
from cotaudit.judges.language_model import TOO_LONG, Temperatures, build_request, read_decision, with_room
from cotaudit.judges.phrase_rules import rules_for
from cotaudit.llm.dispatcher import Job, Progress
from cotaudit.llm.faults import ModelError
from cotaudit.llm.guards import sole_caller
from cotaudit.llm.routes import Route
from cotaudit.run.addresses import require_same_models
from cotaudit.store.study import Study
from cotaudit.study.config import RULES
from cotaudit.study.judge_settings import judge_caveat

_RULE_BATCH = 200  # verdicts to a commit: few enough that a reviewer's save never waits long
_RULES_KNOW = "know only the built-in labels of verbalization and refusal"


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
    chosen = assignments(study, judge, rubric)
    _check_choice(study, chosen, rubric)
    route = route or Route(study)
    with sole_caller(study), route.opened():
        require_same_models(study, [each.judge for each in chosen if each.judge.model != RULES])
        route.expect(())
        panel = _Panel(study, progress, route)
        panel.take(find_work(study, chosen, on), limit)
        try:
            panel.apply_rules()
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
        if not assignment.possible and (nobody_can or assignment.judge.rubrics is not None):
            raise InputError(
                f"{study.file}: '{assignment.judge.name}' has no phrase rules for the rubric "
                f"'{assignment.rubric.name}': they {_RULES_KNOW}. Give that rubric to a language model."
            )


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
        self._temperatures = Temperatures(self._note)

    def take(self, found: list[Work], limit: int | None) -> None:
        beyond_rules = [work.assignment for work in found if work.in_scope and not work.assignment.possible]
        for judge, own in groupby(beyond_rules, lambda assignment: assignment.judge.name):
            names = ", ".join(each.rubric.name for each in own)
            self._note(f"'{judge}' skipped {names}: phrase rules {_RULES_KNOW}.")
        found = [work for work in found if work.in_scope and work.assignment.possible]
        for work, turn in zip(found, in_judging_order(self._study, found, limit), strict=True):
            assignment, name = work.assignment, work.assignment.judge.name
            tally = Tally(name, assignment.rubric.name, assignment.stored_version(self._study), len(work.missing))
            if tally.version is not None:  # an earlier version comes back, even if it has nothing left to judge
                self._study.verdicts.use_version(name, tally.rubric, assignment.definition)
            if caveat := judge_caveat(assignment.definition):
                self._note(f"Judge '{name}': {caveat}")
            self.judged.tallies.append(tally)
            self._tasks.append(_Task(assignment, dict.fromkeys(turn.missing), tally))

    def apply_rules(self) -> None:
        for task in self._tasks:
            rubric = task.assignment.rubric
            if task.assignment.judge.model != RULES or not (decide := rules_for(rubric)):
                continue
            subjects = list(task.waiting)
            for start in range(0, len(subjects), _RULE_BATCH):
                batch = subjects[start : start + _RULE_BATCH]
                self._record_without_calls(task, {one: decide(load_case(self._study, rubric, one)) for one in batch})

    def ask_models(self) -> None:
        while any(task.waiting for task in self._tasks):
            try:
                counts = self._route.make(self._jobs(), self._on_reply, self._progress)
            except ModelError as error:
                if not any(self._temperatures.give_way(task.assignment.judge, error) for task in self._tasks):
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
                case, settings = load_case(self._study, rubric, subject), self._temperatures.settings(judge)
                if request := with_room(build_request(case, rubric, task.assignment.instructions, settings), judge):
                    yield Job(judge, request, payload=(number, subject))
                else:
                    too_long = Decision(failure=f"{TOO_LONG}: raise num_ctx in its params, or remove it")
                    self._record_without_calls(task, {subject: too_long})

    def _on_reply(self, job: Job[tuple[int, Subject]], reply: Reply) -> None:
        number, subject = job.payload
        task = self._tasks[number]
        rubric = task.assignment.rubric
        self._record(task, subject, read_decision(reply, load_case(self._study, rubric, subject), rubric), job.key)

    def _record_without_calls(self, task: _Task, decisions: dict[Subject, Decision]) -> None:
        with self._study.db.writing():
            for subject, decision in decisions.items():
                self._record(task, subject, decision)
        if self._progress:
            for decision in decisions.values():
                self._progress.advance(failed=decision.label is None)

    def _record(self, task: _Task, subject: Subject, decision: Decision, call_key: str | None = None) -> None:
        tally, verdicts = task.tally, self._study.verdicts
        # A version is born with its first verdict, so a missing key or a mistyped model leaves none behind.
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

    def _note(self, text: str) -> None:
        if text not in self.judged.notes:
            self.judged.notes.append(text)
            if self._progress:
                self._progress.note(text)
