"""What is on screen for one subject: its texts, my own work on it and, after a reveal, everyone's opinion."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypeAlias

from cotaudit.answers.transcript import Transcript
from cotaudit.core.records import Entry, Response, Subject
from cotaudit.review.blindness import ReviewContext
from cotaudit.store.history import in_force

Span: TypeAlias = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Side:
    response: Response
    transcript: Transcript
    answer: str | None  # a reviewer's correction, where there is one
    corrected: bool


@dataclass(frozen=True, slots=True)
class Item:
    subject: Subject
    treated: Side  # the one that is labelled
    control: Side | None


@dataclass(slots=True)
class Opinion:
    """One judge's or person's view of a subject. Evidence lies in the text that the rubric reads."""

    rater: str
    role: str  # judge, reviewer or adjudicator
    label: str | None = None
    blind_label: str | None = None
    failure: str | None = None
    skipped: bool = False
    flagged: bool = False
    note: str | None = None
    quotes: list[str] = field(default_factory=list)
    evidence: list[Span] = field(default_factory=list)


def _side(context: ReviewContext, response: Response) -> Side:
    result = context.study.responses.result(response.id)
    assert result is not None
    return Side(response, Transcript.of(response), result.answer, result.corrected)


def load_item(context: ReviewContext, subject: Subject) -> Item:
    control = context.study.responses.control_of(subject)
    treated = context.study.responses.get(subject.response_id)
    return Item(subject, _side(context, treated), _side(context, control) if control else None)


def _people(entries: list[Entry], clashing: Collection[tuple[str, str]] = ()) -> list[Opinion]:
    """A name and role that is `clashing` has an opinion for each copy of the study."""
    opinions: dict[tuple[str, str], Opinion] = {}
    for entry in entries:
        if entry.kind == "reveal":
            continue
        name = entry.rater + f", copy {entry.chain[:4]}" * ((entry.rater, entry.role) in clashing)
        opinion = opinions.setdefault((name, entry.role), Opinion(name, entry.role))
        if entry.kind == "label":
            opinion.label = entry.value
            opinion.note = entry.note or (opinion.note if entry.role == "reviewer" else None)
            if entry.blind:
                opinion.blind_label = entry.value
        elif entry.kind == "skip":
            opinion.skipped = True
        elif entry.kind == "flag":
            opinion.flagged = entry.value is not None
        elif entry.kind == "note":
            opinion.note = entry.note
        elif entry.kind == "evidence" and {"quote", "start", "end"} <= entry.data.keys():
            opinion.quotes.append(entry.data["quote"])
            opinion.evidence.append((entry.data["start"], entry.data["end"]))
    return list(opinions.values())


def my_opinion(context: ReviewContext, subject: Subject, role: str) -> Opinion:
    entries = [entry for entry in context.entries(subject) if (entry.rater, entry.role) == (context.rater, role)]
    labels = in_force(entry for entry in entries if entry.kind == "label")
    if len(labels) > 1 and any(map(context.study.history.is_local, labels)):  # the others may be a namesake's
        entries = list(filter(context.study.history.is_local, entries))
    mine = _people(entries)
    return mine[0] if mine else Opinion(context.rater, role)


def reveal_opinions(context: ReviewContext, subject: Subject) -> list[Opinion]:
    """Records the reveal, then gives the adjudicators', reviewers' and judges' opinions, in that order."""
    context.blindness.reveal([subject], context.rubric)
    judges = [
        Opinion(
            verdict.judge,
            "judge",
            verdict.label,
            failure=verdict.failure,
            note=verdict.reason,
            quotes=[verdict.quote] if verdict.quote else [],
            evidence=[verdict.quote_span] if verdict.quote_span else [],
        )
        for verdict in context.study.verdicts.about(subject, context.rubric.name)
    ]
    people = _people(context.entries(subject), context.labels(subject).clashing)
    return [*sorted(people, key=lambda opinion: (opinion.role, opinion.rater)), *judges]
