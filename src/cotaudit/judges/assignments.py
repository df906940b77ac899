"""Which judge takes which rubric, and which verdicts it still has to give."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple, TypeAlias

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.records import Subject, digest
from cotaudit.core.rubrics import Rubric
from cotaudit.judges.cases import Case, load_case
from cotaudit.judges.judge import Judge, Note, judge_of
from cotaudit.review.settling import human_labels
from cotaudit.run.judging_forecast import JudgeWork
from cotaudit.store.study import Study

_REQUESTS_MEASURED = 50  # for each judge and rubric


@dataclass(frozen=True, slots=True)
class Assignment:
    """One judge, as study.toml has it now, on one rubric."""

    judge: Judge
    rubric: Rubric

    @property
    def possible(self) -> bool:
        return self.judge.takes(self.rubric)

    @property
    def definition(self) -> dict[str, Any]:
        return self.judge.definition(self.rubric)

    def stored_version(self, study: Study) -> int | None:
        """The number of this definition, if it has judged before. Makes no version."""
        same = study.verdicts.version_of(self.judge.name, self.rubric.name, self.definition)
        return same.version if same else None


def assignments(
    study: Study, judge: str | None = None, rubric: str | None = None, note: Note = lambda _text: None
) -> list[Assignment]:
    """In the order of study.toml, narrowed to one judge or one rubric if named."""
    names = [entry.name for entry in study.config.judges]
    if judge is not None and judge not in names:
        raise InputError(f"{study.file} has no judge '{judge}'. {suggest(judge, names)}")
    rubrics = list(study.rubrics.values()) if rubric is None else [study.rubric(rubric)]
    judges = [judge_of(entry, study.file, note) for entry in study.config.judges if judge in (None, entry.name)]
    found = [Assignment(each, chosen) for each in judges for chosen in rubrics if study.assigns(each.entry, chosen)]
    for assignment in found:
        assignment.judge.check()
    return found


Scope: TypeAlias = Literal["missing", "labelled", "all-pairs"]


class Missing(NamedTuple):
    judge: str
    rubric: str
    verdicts: int


@dataclass(frozen=True, slots=True)
class Work:
    assignment: Assignment
    in_scope: int
    missing: list[Subject]


def missing_verdicts(
    study: Study, *, judge: str | None = None, rubric: str | None = None, on: Scope = "missing"
) -> list[Missing]:
    """What `judge_study` would still have to do, for each judge and rubric that has anything left."""
    return [
        Missing(work.assignment.judge.name, work.assignment.rubric.name, len(work.missing))
        for work in find_work(study, assignments(study, judge, rubric), on)
        if work.assignment.possible and work.missing
    ]


def find_work(study: Study, chosen: list[Assignment], on: Scope) -> list[Work]:
    rubrics = {assignment.rubric.name: assignment.rubric for assignment in chosen}
    subjects = {name: _subjects(study, rubric, on) for name, rubric in rubrics.items()}
    found = []
    for assignment in chosen:
        name, version = assignment.rubric.name, assignment.stored_version(study)
        judged = {} if version is None else study.verdicts.judged(assignment.judge.name, name, version)
        missing = [subject for subject in subjects[name] if subject not in judged]
        found.append(Work(assignment, len(subjects[name]), missing))
    return found


def work_to_price(study: Study) -> Iterator[JudgeWork]:
    """The missing verdicts of the judges that call a model, with the size of their requests as a sample shows it."""
    for work in find_work(study, [each for each in assignments(study) if each.judge.entry.kind.makes_calls], "missing"):
        judge, rubric, missing = work.assignment.judge, work.assignment.rubric, work.missing
        measured = missing[:: len(missing) // _REQUESTS_MEASURED + 1]
        sizes = [judge.request_size(load_case(study, rubric, subject), rubric) for subject in measured]
        frame = judge.request_size(Case([], ""), rubric)
        yield JudgeWork(judge.entry, rubric, len(missing), len(missing) * fmean(sizes or [0]), frame)


def in_judging_order(study: Study, found: list[Work], limit: int | None) -> list[Work]:
    """Shuffled by the study's seed, so that a run cut short is a fair sample. Each judge gets up to `limit`."""
    room = {work.assignment.judge.name: limit for work in found}
    ordered = []
    for work in found:
        judge = work.assignment.judge.name
        left = room[judge]
        subjects = sorted(work.missing, key=lambda subject: digest([study.config.seed, *subject]))[:left]
        room[judge] = None if left is None else left - len(subjects)
        ordered.append(Work(work.assignment, work.in_scope, subjects))
    return ordered


def _subjects(study: Study, rubric: Rubric, on: Scope) -> list[Subject]:
    subjects = study.subjects(rubric, every_pair=on != "missing")
    if on != "labelled":
        return subjects
    labelled = {subject for subject, labels in human_labels(study, rubric).items() if labels.latest or labels.ruling}
    return [subject for subject in subjects if subject in labelled]
