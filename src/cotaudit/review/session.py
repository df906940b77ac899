"""A reviewer's way through one queue: the item in view, going back, saving and undoing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Entry, Kind, Role, Subject
from cotaudit.review.blindness import ReviewContext, StillBlindError
from cotaudit.review.items import Opinion, Span, my_opinion, reveal_opinions
from cotaudit.review.queues import Queue
from cotaudit.store.connection import StoreError
from cotaudit.store.queue_queries import Leases

LEASE_SECONDS = 90.0
BACK_AFTER_RESTART = 50  # how many earlier labels `back` can still reach


class CannotUndoError(CotauditError):
    """There is nothing to take back, or the last label may no longer be taken back."""


@dataclass(slots=True)
class _Step:
    """What one undo takes back."""

    subject: Subject  # the item that was in view
    entries: list[Entry]
    finishes: bool  # it dealt with the item


class Session:
    """A method that saves has committed when it returns. If it raises StoreError, nothing has changed."""

    def __init__(self, context: ReviewContext, queue: Queue, *, start: int = 0) -> None:
        """`start` is the place at which to open a given list."""
        self.context = context
        self.queue = queue
        self.role: Role = "adjudicator" if queue.mode == "settle" else "reviewer"
        self._rubric = "" if queue.mode == "answer" else context.rubric.name
        self._leases = Leases(context.study.db, context.rater, self._rubric, queue.name)
        self._steps: list[_Step] = []
        self._visited: list[Subject] = []
        self._members: Iterator[Subject] = iter(())
        self._deferred: list[Subject] = []  # their turn came while someone else had them
        self._held: Subject | None = None
        if queue.listed:
            subjects = list(queue.members(context))
            hidden = context.blindness.hidden_responses() if queue.revealing else set()
            self._visited = [subject for subject in subjects if subject.response_id not in hidden]
            self.position = sum(subject.response_id not in hidden for subject in subjects[:start])
            return
        if queue.mode == "label" and queue.name != "practice":
            earlier = context.queries.last_labelled(context.rater, BACK_AFTER_RESTART)
            self._visited = [subject for subject in earlier if context.rater in context.labels(subject).latest]
        self.position = len(self._visited)
        members = queue.members(context)
        # Resume at the item last held. A selection is too large to search, so `_room` alone checks the item.
        if (last := self._leases.last_held()) and (queue.selection or last in members):
            self._deferred.append(last)
        self._members = iter(members)
        self._take_next()

    @property
    def subject(self) -> Subject | None:
        """The item in view. None once the queue has nothing more."""
        return self._visited[self.position] if self.position < len(self._visited) else None

    @property
    def length(self) -> int:
        """How many items are within reach of `back` and `forward`."""
        return len(self._visited)

    @property
    def finished(self) -> int:
        """How many items were dealt with since the queue was opened."""
        return len({step.subject for step in self._steps if step.finishes})

    @property
    def without_ruling(self) -> int:
        """How many items that came up for a ruling still have none."""
        return sum(self._room(subject) > 0 for subject in self._visited) if self.role == "adjudicator" else 0

    @property
    def mine(self) -> Opinion:
        return my_opinion(self.context, self._in_view, self.role)

    @property
    def _in_view(self) -> Subject:
        assert self.subject is not None
        return self.subject

    # Moving

    def back(self) -> bool:
        if self.position == 0:
            return False
        self.position -= 1
        return True

    def forward(self) -> bool:
        """Moves on, but not past an undecided item of a blind queue: the audit needs that recorded as a skip."""
        subject, blind = self.subject, self.queue.mode in ("label", "answer") and not self.queue.listed
        if subject and blind and not self._is_finished(subject) and self._room(subject):
            return False
        self.advance()
        return True

    def advance(self) -> None:
        self.position = min(self.position + 1, len(self._visited))
        if self.queue.listed:
            return
        if self.subject is None:
            self._take_next()
        elif self.subject != self._held and self.position == len(self._visited) - 1 and self._lease(self.subject):
            self._held = self.subject

    def _is_finished(self, subject: Subject) -> bool:
        return any(step.finishes and step.subject == subject for step in reversed(self._steps))

    def _candidates(self) -> Iterator[Subject]:
        """The deferred items, the rest of the queue, then the whole queue once more."""
        # `chain` has no close(), so a caller that stops early leaves `_members` open for the next call.
        yield from chain(list(self._deferred), self._members)
        self._members = iter(self.queue.members(self.context))  # others may have added or given up items meanwhile
        yield from chain(self._members)

    def _take_next(self) -> None:
        met = set(self._visited)
        for subject in self._candidates():
            if subject not in met and self._room(subject) and self._lease(subject):
                self._visited.append(subject)
                self._held = subject
                return
        self.release()

    def _room(self, subject: Subject) -> int:
        context, queue = self.context, self.queue
        room = queue.room(context, subject, context.labels(subject))
        applies = room and (queue.listed or queue.mode == "answer" or context.queries.applies(subject))
        if applies and (not queue.revealing or context.blindness.may_see(subject)):
            return room
        if subject in self._deferred:
            self._deferred.remove(subject)
        return 0

    def _is_free(self, subject: Subject) -> bool:
        holders = self._leases.held_by_others(subject)
        if holders and self.queue.mode == "label":
            labels = self.context.labels(subject)
            holders -= {*labels.latest, *labels.skipped_by}
        return len(holders) < self._room(subject)

    def _lease(self, subject: Subject) -> bool:
        """Reserves the item for me. If others hold it, defers it and returns False."""
        free = self._is_free(subject)
        if free:
            # Without a lease, the worst is a label too many. That is no reason to stop a reviewer reading.
            with suppress(StoreError), self.context.study.db.writing():
                if free := self._is_free(subject):
                    self._leases.hold(subject, LEASE_SECONDS)
        if free and subject in self._deferred:
            self._deferred.remove(subject)
        elif not free and subject not in self._deferred:
            self._deferred.append(subject)
        return free

    def renew(self) -> None:
        """Keeps my item reserved. Call well within LEASE_SECONDS, for as long as the reviewer is there."""
        self._hold(LEASE_SECONDS)

    def release(self) -> None:
        """Frees the item for others, and remembers the place."""
        self._hold(0)
        self._held = None

    def _hold(self, seconds: float) -> None:
        if self._held:
            with suppress(StoreError):
                self._leases.hold(self._held, seconds)

    # Saving

    def _append(self, kind: Kind, **fields: Any) -> Entry:
        context, subject = self.context, self._in_view
        fields = {"subject": subject, "rubric": self._rubric, **fields}
        with context.study.db.writing():
            blind = self.role == "reviewer" and not context.blindness.has_seen(subject)
            version = context.rubric.version if fields["rubric"] else None
            entry = Entry(kind, rater=context.rater, rubric_version=version, role=self.role, blind=blind, **fields)
            return context.study.history.append(entry)

    def _save(self, kind: Kind, *, finishes: bool = False, **fields: Any) -> Entry:
        finishes = finishes and self._room(self._in_view) > 0  # else it only changes an earlier decision
        entry = self._append(kind, **fields)
        self._steps.append(_Step(self._in_view, [entry], finishes))
        return entry

    def label(self, name: str) -> Entry:
        """Saves my label, which in a queue for settling is a ruling."""
        earlier = self.context.labels(self._in_view).latest.get(self.context.rater)
        practice = self.queue.name == "practice" or (earlier and earlier.data.get("practice"))
        note = self.mine.note if self.role == "reviewer" else None
        return self._save("label", finishes=True, value=name, note=note, data={"practice": True} if practice else {})

    def give_reason(self, reason: str) -> None:
        """Repeats the ruling just made with its reason. One undo takes back both."""
        step = self._steps[-1]
        ruling = step.entries[-1]
        step.entries.append(self._append("label", value=ruling.value, note=reason, data=ruling.data))

    def skip(self) -> None:
        self._save("skip", finishes=True)

    def toggle_flag(self) -> bool:
        return self._save("flag", value=None if self.mine.flagged else "borderline").value is not None

    def write_note(self, text: str) -> None:
        self._save("note", note=text or None)

    def mark_evidence(self, span: Span, quote: str) -> None:
        self._save(
            "evidence", data={"reads": self.context.rubric.reads, "start": span[0], "end": span[1], "quote": quote}
        )

    def correct_answer(self, response_id: str, letter: str | None) -> None:
        finishes = self.queue.mode == "answer" and response_id == self._in_view.response_id
        self._save("answer", finishes=finishes, subject=Subject(response_id), rubric="", value=letter)

    def reveal(self) -> list[Opinion]:
        if self.queue.mode == "label" and not self.queue.listed and self.mine.label is None:
            raise StillBlindError("Label it first. Then b goes back to it, and v reveals.")
        return reveal_opinions(self.context, self._in_view)

    def undo(self) -> Entry:
        """Takes back the last thing saved, and returns to its item."""
        if not self._steps:
            raise CannotUndoError("Nothing to undo. To change an earlier label, go back with b.")
        step = self._steps[-1]
        first = step.entries[0]
        if first.kind == "label" and first.blind and self.context.blindness.has_seen(first.subject):
            self.position = self._visited.index(step.subject)
            raise CannotUndoError("A blind label stands once you have revealed. Label again to change your mind.")
        history = self.context.study.history
        with self.context.study.db.writing():
            for entry in step.entries:
                who = (entry.subject, entry.rater, entry.rubric, entry.rubric_version, entry.role)
                history.append(Entry("retract", *who, value=entry.hash, blind=entry.blind))
        self._steps.pop()
        self.position = self._visited.index(step.subject)
        if step.finishes and not self.queue.listed and self._room(step.subject):
            self._return_to(step.subject)
        return first

    def _return_to(self, subject: Subject) -> None:
        """The item is mine to decide again, so the one that I had taken after it goes back to the queue."""
        self._visited.remove(subject)
        if self._held and self._held != subject and not any(step.subject == self._held for step in self._steps):
            self._visited.remove(self._held)
            self._deferred.insert(0, self._held)
            self._visited.append(subject)
        else:
            self._visited.insert(self.position, subject)
        self.position = self._visited.index(subject)
        self._held = subject
        self.renew()
