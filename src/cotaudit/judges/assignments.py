"""Which judge takes which rubric, what makes a version of it, and which verdicts it still has to give."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.records import Subject, digest
from cotaudit.core.redaction import without_secrets
from cotaudit.core.rubrics import Rubric
from cotaudit.judges.language_model import FRAMING_VERSION
from cotaudit.judges.phrase_rules import RULES_VERSION, rules_for
from cotaudit.review.settling import human_labels
from cotaudit.store.study import Study
from cotaudit.study.config import RULES, JudgeEntry
from cotaudit.study.judge_settings import read_instructions


@dataclass(frozen=True, slots=True)
class Assignment:
    """One judge, as study.toml has it now, on one rubric."""

    judge: JudgeEntry
    rubric: Rubric
    instructions: str  # empty for the phrase rules

    @property
    def possible(self) -> bool:
        return self.judge.model != RULES or rules_for(self.rubric) is not None

    @property
    def definition(self) -> dict[str, Any]:
        """All that decides its verdicts. Address, keys and concurrency do not."""
        common = {"model": self.judge.model, "rubric_version": self.rubric.version}
        if self.judge.model == RULES:
            return {**common, "rules_version": RULES_VERSION}
        params = without_secrets(self.judge.params)
        asked = {"params": params, "instructions": self.instructions, "framing_version": FRAMING_VERSION}
        return {**common, **asked}

    def stored_version(self, study: Study) -> int | None:
        """The number of this definition, if it has judged before. Makes no version."""
        same = study.verdicts.version_of(self.judge.name, self.rubric.name, self.definition)
        return same.version if same else None


def assignments(study: Study, judge: str | None = None, rubric: str | None = None) -> list[Assignment]:
    """In the order of study.toml, narrowed to one judge or one rubric if named."""
    names = [entry.name for entry in study.config.judges]
    if judge is not None and judge not in names:
        raise InputError(f"{study.file} has no judge '{judge}'. {suggest(judge, names)}")
    rubrics = list(study.rubrics.values()) if rubric is None else [study.rubric(rubric)]
    return [
        Assignment(entry, chosen, read_instructions(study.file, entry))
        for entry in study.config.judges
        if judge in (None, entry.name)
        for chosen in rubrics
        if study.assigns(entry, chosen)
    ]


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
