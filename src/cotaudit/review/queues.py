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
from cotaudit.review.blindness import Desk, audit_subjects, blind_labels_missing, rubrics_in_use
from cotaudit.review.settling import Labels
from cotaudit.store.history import standing
from cotaudit.store.queue_queries import Selection
from cotaudit.store.study import Study

PRACTICE_SIZE = 20
EVERYONE = 1_000_000  # the room on an item that any number of people may take at once
_ROWS_A_QUERY = 256

# label: blind. answer: read off the letter that a reply gave. settle and look: everything is shown.
Mode: TypeAlias = Literal["label", "answer", "settle", "look"]


@dataclass(frozen=True, slots=True)
class Queue:
    name: str
    title: str
    about: str
    mode: Mode
    members: Callable[[Desk], Iterable[Subject]]
    # How many people could still usefully take a member: 0 if this reviewer is not one of them.
    room: Callable[[Desk, Subject, Labels], int]
    telling: bool = False  # being in it hints at a verdict or a label, so it leaves out what must stay blind
    selection: Selection | None = None  # where the members are too many to count one by one
    listed: bool = False  # a given list, which is shown whole


class Progress(NamedTuple):
    left: int
    mine: int  # members that I have dealt with
    total: int


def _rank(desk: Desk) -> Callable[[Subject], bytes]:
    """A seeded order that is the same in every copy of the study. Ids in their own order would group by model."""
    seed = desk.study.config.seed
    return lambda subject: hashlib.sha256(f"queue\0{seed}\0{subject[0]}\0{subject[1]}".encode()).digest()


def _shuffled(desk: Desk, subjects: Iterable[Subject]) -> list[Subject]:
    return sorted(subjects, key=_rank(desk))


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


def _walk(desk: Desk, selection: Selection) -> Iterator[Subject]:
    rows = _permutation(desk.queries.last_row(), desk.study.config.seed)
    while batch := list(islice(rows, _ROWS_A_QUERY)):
        yield from desk.queries.in_rows(batch, selection)


def _practice_set(desk: Desk) -> list[Subject]:
    """What anyone has practised on stays in the set, however the study grows."""
    drawn = set(audit_subjects(desk.study, desk.rubric))
    begun = set(desk.queries.practised()) - drawn
    rest = []
    if len(begun) < PRACTICE_SIZE:
        taken = drawn | begun
        others = (subject for subject in desk.study.subjects(desk.rubric) if subject not in taken)
        rest = heapq.nsmallest(PRACTICE_SIZE - len(begun), others, key=_rank(desk))
    return _shuffled(desk, [*begun, *rest])


def _met(desk: Desk, labels: Labels) -> bool:
    return desk.rater in labels.latest or desk.rater in labels.skipped_by


def _room_for_blind_labels(desk: Desk, subject: Subject, labels: Labels) -> int:
    missing = 0 if _met(desk, labels) else blind_labels_missing(desk.study, subject, labels)
    # A label from someone who has seen the verdicts is worth having only where there is no other.
    return 0 if missing and labels.latest and desk.blindness.has_seen(subject) else missing


def _room_for_second(desk: Desk, subject: Subject, labels: Labels) -> int:
    practice = any(entry.data.get("practice") for entry in labels.latest.values())
    return _room_for_blind_labels(desk, subject, labels) if labels.blind and not practice else 0


def _room_for_first(desk: Desk, subject: Subject, labels: Labels) -> int:
    return not (labels.latest or labels.ruling or _met(desk, labels))


def _room_if_skipped(desk: Desk, subject: Subject, labels: Labels) -> int:
    return desk.rater in labels.skipped_by and not (labels.latest or labels.ruling)


def _room_if_against_a_judge(desk: Desk, subject: Subject, labels: Labels) -> int:
    return bool(not labels.ruling and labels.settled and desk.queries.judges_labels(subject) - {labels.settled})


def _room_if_flagged(desk: Desk, subject: Subject, labels: Labels) -> int:
    flags = {entry.rater: entry.value for entry in desk.entries(subject) if entry.kind == "flag"}
    return not labels.ruling and any(flags.values())


def _room_if_overruled(desk: Desk, subject: Subject, labels: Labels) -> int:
    mine = {given[desk.rater].value for given in (labels.blind, labels.latest) if desk.rater in given}
    return EVERYONE if labels.ruling and mine - {labels.ruling.value} else 0


def _room_if_unread(desk: Desk, subject: Subject, labels: Labels) -> int:
    entries = standing(desk.study.history.about(subject, ""))
    return not any(entry.kind == "answer" or entry.rater == desk.rater for entry in entries)


QUEUES = {
    queue.name: queue
    for queue in (
        Queue(
            "audit",
            "Audit",
            "The random draw that corrects the claims",
            "label",
            lambda desk: audit_subjects(desk.study, desk.rubric),
            _room_for_blind_labels,
        ),
        Queue(
            "second-opinion",
            "Second opinion",
            "Due a second label, to measure agreement",
            "label",
            lambda desk: _shuffled(desk, desk.queries.touched()),
            _room_for_second,
        ),
        Queue(
            "practice",
            "Practice",
            "One small set for all, to tune a judge on",
            "label",
            _practice_set,
            lambda desk, subject, labels: 0 if _met(desk, labels) else EVERYONE,
        ),
        Queue(
            "judges-disagree",
            "Judges disagree",
            "Judges differ, or one of them failed",
            "label",
            lambda desk: _walk(desk, "judges_differ"),
            _room_for_first,
            telling=True,
            selection="judges_differ",
        ),
        Queue(
            "all",
            "All",
            "Whatever lacks a label, in random order",
            "label",
            lambda desk: _walk(desk, "everything"),
            _room_for_blind_labels,
            selection="everything",
        ),
        Queue(
            "skipped",
            "Skipped",
            "You passed, and nobody has labelled it",
            "label",
            lambda desk: _shuffled(desk, desk.queries.with_entry("skip", desk.rater)),
            _room_if_skipped,
        ),
        Queue(
            "unparsed",
            "Unparsed answers",
            "No answer could be read from the reply",
            "answer",
            lambda desk: _shuffled(desk, desk.queries.unparsed()),
            _room_if_unread,
        ),
        Queue(
            "person-vs-person",
            "Person against person",
            "Reviewers differ, or one thought again",
            "settle",
            lambda desk: _shuffled(desk, desk.queries.labelled_differently()),
            lambda desk, subject, labels: labels.disputed,
            telling=True,
        ),
        Queue(
            "judge-vs-person",
            "Judge against person",
            "A judge differs from the reviewers",
            "settle",
            lambda desk: _shuffled(desk, desk.queries.labelled_unlike_a_judge()),
            _room_if_against_a_judge,
            telling=True,
        ),
        Queue(
            "borderline",
            "Borderline",
            "Flagged by a reviewer as a close call",
            "settle",
            lambda desk: _shuffled(desk, desk.queries.with_entry("flag")),
            _room_if_flagged,
            telling=True,
        ),
        Queue(
            "overruled",
            "Where I was overruled",
            "An adjudicator ruled otherwise, and why",
            "look",
            lambda desk: _shuffled(desk, desk.queries.labelled_differently()),
            _room_if_overruled,
            telling=True,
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


def progress(desk: Desk, queue: Queue) -> Progress:
    hidden = desk.blindness.hidden_responses() if queue.telling else set()
    if queue.selection:
        left = total = desk.queries.count_untouched(queue.selection, hidden)
        members: Iterable[Subject] = desk.queries.touched(queue.selection)
    else:
        left, total, members = 0, 0, queue.members(desk)
    mine = 0
    for subject in members:
        if subject.response_id not in hidden:
            labels = desk.labels(subject)
            total += 1
            left += queue.room(desk, subject, labels) > 0
            mine += _dealt_with(desk, queue, subject, labels)
    return Progress(left, mine, total)


def _dealt_with(desk: Desk, queue: Queue, subject: Subject, labels: Labels) -> bool:
    if queue.mode == "answer":
        entries = standing(desk.study.history.about(subject, ""))
        return any(entry.kind == "answer" and entry.rater == desk.rater for entry in entries)
    if queue.mode == "settle":
        return labels.ruling is not None and not labels.disputed and labels.ruling.rater == desk.rater
    if queue.name == "second-opinion":
        return desk.rater in list(labels.blind)[1:]
    return queue.mode == "label" and desk.rater in labels.latest


def first_desk(study: Study, rater: str, queue: Queue) -> Desk:
    """Under the first rubric that has something for this reviewer in the queue."""
    desks = [Desk(study, rater, rubric) for rubric in rubrics_in_use(study) or study.rubrics.values()]
    if len(desks) > 1:
        for desk in desks:
            if any(queue.room(desk, subject, desk.labels(subject)) for subject in queue.members(desk)):
                return desk
    return desks[0]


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
    """None until enough of the queues have been counted."""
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
