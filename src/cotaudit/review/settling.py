"""What people's entries about one subject come to."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from cotaudit.store.history import standing
from cotaudit.store.study import Study
from cotaudit.study.entries import Entry
from cotaudit.study.records import Subject
from cotaudit.study.rubrics import Rubric


@dataclass(slots=True)
class Labels:
    """The standing labels of one subject under one rubric."""

    latest: dict[str, Entry] = field(default_factory=dict)  # by reviewer
    blind: dict[str, Entry] = field(default_factory=dict)  # by reviewer: the last made before any reveal
    ruling: Entry | None = None  # the last adjudicator's
    skipped_by: set[str] = field(default_factory=set)

    @property
    def reached(self) -> bool:
        return bool(self.latest or self.ruling or self.skipped_by)

    @property
    def settled(self) -> str | None:
        """The adjudicator's label, else the reviewers' unanimous one, else None."""
        if self.ruling:
            return self.ruling.value
        given = {entry.value for entry in self.latest.values()}
        return given.pop() if len(given) == 1 else None

    @property
    def disputed(self) -> bool:
        """Needs an adjudicator: reviewers differ, or one of them changed their mind after a reveal."""
        return not self.ruling and len({entry.value for entry in self._blind_and_latest()}) > 1

    def says(self, yes: Collection[str]) -> bool | None:
        """Settled for one claim: reviewers need only agree on which side of its split the subject lies."""
        return _side([self.ruling] if self.ruling else self.latest.values(), yes)

    def audit_says(self, yes: Collection[str]) -> bool | None:
        """As `says`, but people adopt what they are shown, so only a blind label or a ruling counts."""
        if self.ruling:
            return self.says(yes)
        return _side(self._blind_and_latest(), yes) if self.blind else None

    def yes_share(self, yes: Collection[str], *, blind: bool = True) -> float | None:
        """What `audit_says` (or `says`, if not `blind`) as 1 or 0; for an open item, the share of yes votes.

        Each reviewer has one vote, which for the audit is their blind one. None if there is no label to go by.
        """
        if (said := self.audit_says(yes) if blind else self.says(yes)) is not None:
            return float(said)
        if not (self.blind if blind else self.latest):
            return None
        votes = (self.latest | self.blind if blind else self.latest).values()
        return sum(entry.value in yes for entry in votes) / len(votes)

    def _blind_and_latest(self) -> list[Entry]:
        return [*self.blind.values(), *self.latest.values()]


def _side(entries: Iterable[Entry], yes: Collection[str]) -> bool | None:
    sides = {entry.value in yes for entry in entries}
    return sides.pop() if len(sides) == 1 else None


def fold(entries: Iterable[Entry], rubric: Rubric) -> dict[Subject, Labels]:
    """Takes entries in history order. A label that the rubric no longer has counts as a skip."""
    folded: dict[Subject, Labels] = defaultdict(Labels)
    names = rubric.label_names
    for entry in standing(entries):
        if entry.kind not in ("label", "skip"):
            continue
        labels = folded[entry.subject]
        if entry.value not in names:
            labels.skipped_by.add(entry.rater)
        elif entry.role == "adjudicator":
            labels.ruling = entry
        else:
            labels.latest[entry.rater] = entry
            if entry.blind:
                labels.blind[entry.rater] = entry
    return dict(folded)


def human_labels(study: Study, rubric: Rubric) -> dict[Subject, Labels]:
    return fold(study.history.of_rubric(rubric.name), rubric)
