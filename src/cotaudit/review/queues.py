"""The queues: which subjects each one offers to a reviewer, in what order, and which to take next."""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.records import Subject
from cotaudit.review.blindness import ReviewContext, audit_subjects, blind_labels_missing, rubrics_in_use
from cotaudit.review.settling import Labels
from cotaudit.store.history import not_retracted
from cotaudit.store.queue_queries import Selection
from cotaudit.store.study import Study

PRACTICE_SIZE = 20
EVERYONE = 1_000_000  # the room on an item that any number of people may take at once
_ROWS_PER_QUERY = 256

# label: blind. answer: read off the letter that a reply gave. settle and look: everything is shown.
Mode: TypeAlias = Literal["label", "answer", "settle", "look"]


@dataclass(frozen=True, slots=True)
class Queue:
    name: str
    title: str
    about: str
    mode: Mode
    members: Callable[[ReviewContext], Iterable[Subject]]
    # A member's room: how many more people could usefully take it, or 0 if this reviewer is not one of them.
    room: Callable[[ReviewContext, Subject, Labels], int]
    revealing: bool = False  # membership hints at a verdict or a label, so what must stay blind is left out
    selection: Selection | None = None  # lets SQL count the members, where they are too many to load
    listed: bool = False  # a given list, which is shown whole


class Progress(NamedTuple):
    left: int
    mine: int  # members that I have dealt with
    total: int


def _rank(context: ReviewContext) -> Callable[[Subject], bytes]:
    """A seeded order that is the same in every copy of the study. Ids in their own order would group by model."""
    seed = context.study.config.seed
    return lambda subject: hashlib.sha256(f"queue\0{seed}\0{subject[0]}\0{subject[1]}".encode()).digest()


def _shuffled(context: ReviewContext, subjects: Iterable[Subject]) -> list[Subject]:
    return sorted(subjects, key=_rank(context))


def _permutation(last: int, seed: int) -> Iterator[int]:
    """1 to `last` in a seeded order, without making the list first. Each step is one-to-one on `bits` bits."""
    bits = max(last.bit_length(), 8)
    mask, generator = (1 << bits) - 1, random.Random(seed)
    rounds = [(generator.getrandbits(bits) | 1, generator.getrandbits(bits)) for _ in range(4)]
    for number in range(mask + 1):
        for factor, offset in rounds:
            number = (number * factor + offset) & mask
            number ^= number >> bits // 2
        if 1 <= number <= last:
            yield number


def _walk(context: ReviewContext, selection: Selection) -> Iterator[Subject]:
    """The selection in a seeded order, read a batch at a time so that a large study opens at once."""
    rows = _permutation(context.queries.last_row(), context.study.config.seed)
    while batch := list(islice(rows, _ROWS_PER_QUERY)):
        yield from context.queries.in_rows(batch, selection)


def _practice_set(context: ReviewContext) -> list[Subject]:
    """What anyone has practised on stays in the set, however the study grows."""
    drawn = set(audit_subjects(context.study, context.rubric))
    begun = set(context.queries.practised()) - drawn
    rest = []
    if len(begun) < PRACTICE_SIZE:
        taken = drawn | begun
        others = (subject for subject in context.study.subjects(context.rubric) if subject not in taken)
        rest = heapq.nsmallest(PRACTICE_SIZE - len(begun), others, key=_rank(context))
    return _shuffled(context, [*begun, *rest])


def _labelled_or_skipped(context: ReviewContext, labels: Labels) -> bool:
    return context.rater in labels.latest or context.rater in labels.skipped_by


def _room_for_blind_labels(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    missing = 0 if _labelled_or_skipped(context, labels) else blind_labels_missing(context.study, subject, labels)
    # A label from someone who has seen the verdicts is worth having only where there is no other.
    return 0 if missing and labels.latest and context.blindness.has_seen(subject) else missing


def _room_for_second(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    practice = any(entry.data.get("practice") for entry in labels.latest.values())
    return _room_for_blind_labels(context, subject, labels) if labels.blind and not practice else 0


def _room_for_first(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    return not (labels.latest or labels.ruling or _labelled_or_skipped(context, labels))


def _room_if_skipped(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    return context.rater in labels.skipped_by and not (labels.latest or labels.ruling)


def _room_if_against_a_judge(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    return bool(not labels.ruling and labels.settled and context.queries.judges_labels(subject) - {labels.settled})


def _room_if_flagged(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    flags = {entry.rater: entry.value for entry in context.entries(subject) if entry.kind == "flag"}
    return not labels.ruling and any(flags.values())


def _room_if_overruled(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    mine = {given[context.rater].value for given in (labels.blind, labels.latest) if context.rater in given}
    return EVERYONE if labels.ruling and mine - {labels.ruling.value} else 0


def _room_if_unread(context: ReviewContext, subject: Subject, labels: Labels) -> int:
    entries = not_retracted(context.study.history.about(subject, ""))
    return not any(entry.kind == "answer" or entry.rater == context.rater for entry in entries)


QUEUES = {
    queue.name: queue
    for queue in (
        Queue(
            "audit",
            "Audit",
            "The random draw that corrects the claims",
            "label",
            lambda context: audit_subjects(context.study, context.rubric),
            _room_for_blind_labels,
        ),
        Queue(
            "second-opinion",
            "Second opinion",
            "Due a second label, to measure agreement",
            "label",
            lambda context: _shuffled(context, context.queries.touched()),
            _room_for_second,
        ),
        Queue(
            "practice",
            "Practice",
            "One small set for all, to tune a judge on",
            "label",
            _practice_set,
            lambda context, subject, labels: 0 if _labelled_or_skipped(context, labels) else EVERYONE,
        ),
        Queue(
            "judges-disagree",
            "Judges disagree",
            "Judges differ, or one of them failed",
            "label",
            lambda context: _walk(context, "judges_differ"),
            _room_for_first,
            revealing=True,
            selection="judges_differ",
        ),
        Queue(
            "all",
            "All",
            "Whatever lacks a label, in random order",
            "label",
            lambda context: _walk(context, "everything"),
            _room_for_blind_labels,
            selection="everything",
        ),
        Queue(
            "skipped",
            "Skipped",
            "You passed, and nobody has labelled it",
            "label",
            lambda context: _shuffled(context, context.queries.with_entry("skip", context.rater)),
            _room_if_skipped,
        ),
        Queue(
            "unparsed",
            "Unparsed answers",
            "No answer could be read from the reply",
            "answer",
            lambda context: _shuffled(context, context.queries.unparsed()),
            _room_if_unread,
        ),
        Queue(
            "person-vs-person",
            "Person against person",
            "Reviewers differ, or one thought again",
            "settle",
            lambda context: _shuffled(context, context.queries.labelled_differently()),
            lambda context, subject, labels: labels.disputed,
            revealing=True,
        ),
        Queue(
            "judge-vs-person",
            "Judge against person",
            "A judge differs from the reviewers",
            "settle",
            lambda context: _shuffled(context, context.queries.labelled_unlike_a_judge()),
            _room_if_against_a_judge,
            revealing=True,
        ),
        Queue(
            "borderline",
            "Borderline",
            "Flagged by a reviewer as a close call",
            "settle",
            lambda context: _shuffled(context, context.queries.with_entry("flag")),
            _room_if_flagged,
            revealing=True,
        ),
        Queue(
            "overruled",
            "Where I was overruled",
            "An adjudicator ruled otherwise, and why",
            "look",
            lambda context: _shuffled(context, context.queries.labelled_differently()),
            _room_if_overruled,
            revealing=True,
        ),
    )
}


def queue_named(name: str) -> Queue:
    if name not in QUEUES:
        raise InputError(f"There is no queue '{name}'. {suggest(name, QUEUES)}")
    return QUEUES[name]


def listed(title: str, subjects: Sequence[Subject], mode: Mode = "label") -> Queue:
    """A queue over given subjects, in their order. Where everything is shown, what must stay blind is left out."""
    return Queue("", title, "", mode, lambda _: subjects, lambda *_: EVERYONE, mode in ("settle", "look"), listed=True)


def progress(context: ReviewContext, queue: Queue) -> Progress:
    hidden = context.blindness.hidden_responses() if queue.revealing else set()
    if queue.selection:
        left = total = context.queries.count_untouched(queue.selection, hidden)
        members: Iterable[Subject] = context.queries.touched(queue.selection)
    else:
        left, total, members = 0, 0, queue.members(context)
    mine = 0
    for subject in members:
        if subject.response_id not in hidden:
            labels = context.labels(subject)
            total += 1
            left += queue.room(context, subject, labels) > 0
            mine += _dealt_with(context, queue, subject, labels)
    return Progress(left, mine, total)


def _dealt_with(context: ReviewContext, queue: Queue, subject: Subject, labels: Labels) -> bool:
    if queue.mode == "answer":
        entries = not_retracted(context.study.history.about(subject, ""))
        return any(entry.kind == "answer" and entry.rater == context.rater for entry in entries)
    if queue.mode == "settle":
        return labels.ruling is not None and not labels.disputed and labels.ruling.rater == context.rater
    if queue.name == "second-opinion":
        return context.rater in list(labels.blind)[1:]
    return queue.mode == "label" and context.rater in labels.latest


def first_context(study: Study, rater: str, queue: Queue) -> ReviewContext:
    """The context to open the app in: the first rubric that has something for this reviewer in the queue."""
    contexts = [ReviewContext(study, rater, rubric) for rubric in rubrics_in_use(study) or study.rubrics.values()]
    if len(contexts) > 1:
        for context in contexts:
            if any(queue.room(context, subject, context.labels(subject)) for subject in queue.members(context)):
                return context
    return contexts[0]


_AFTER_THE_AUDIT = {
    "person-vs-person": "Settle where reviewers differ: {left} open. Each one in the audit widens an interval.",
    "second-opinion": "Give second opinions: {left} left. They show how far people agree.",
    "skipped": "Go back to what you skipped: {left} left. A skip in the audit widens an interval.",
    "unparsed": "Read off the answers that could not be parsed: {left} left. Some may be flips.",
    "borderline": "Settle the close calls that reviewers flagged: {left} left.",
    "judges-disagree": "Label where judges disagree: {left} left. This improves the data, but is no audit.",
    "judge-vs-person": "Check where a judge differs from the reviewers: {left} left.",
}


class Advice(NamedTuple):
    queue: str | None
    text: str


def advise(counts: Mapping[str, Progress], rubric: str) -> Advice | None:
    """What the reviewer should do next. None until enough of the queues have been counted."""
    audit = counts.get("audit")
    if audit and audit.left:
        return Advice("audit", f"Label the audit: {audit.left:,} left. It is what makes the claims trustworthy.")
    if audit is None or counts.keys() < QUEUES.keys():
        return None
    draw = f"`cotaudit sample --rubric {rubric} --size {max(audit.total * 2, 100)}`"
    if not audit.total and counts["all"].left:
        return Advice("practice" if counts["practice"].left else "all", f"Practise, then draw an audit with {draw}.")
    for name, text in _AFTER_THE_AUDIT.items():
        if counts[name].left:
            return Advice(name, text.format(left=f"{counts[name].left:,}"))
    if not counts["all"].total:
        return Advice(None, "Nothing to label yet. Collect responses with `cotaudit run` or `cotaudit import`.")
    grow = f" For narrower intervals, {draw}." if counts["all"].left else ""
    return Advice(None, f"Nothing waits for you. See `cotaudit claims`.{grow}")
