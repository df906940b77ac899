"""Which of people's labels count, and how a subject's labels are settled into one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TypeVar

from cotaudit.core.records import Entry, Subject
from cotaudit.core.rubrics import Rubric
from cotaudit.store.history import in_force, not_retracted
from cotaudit.store.study import Study

LEAST_FOR_A_MAJORITY = 3

Side = TypeVar("Side")
_label = attrgetter("value")


@dataclass(slots=True)
class Labels:
    """The standing labels of one subject under one rubric.

    The same name on two copies of the study may be one person or two. Such a name has one vote, and if its labels
    differ between the copies, it agrees with nobody.
    """

    latest: dict[str, Entry] = field(default_factory=dict)  # by reviewer
    blind: dict[str, Entry] = field(default_factory=dict)  # by reviewer: the last made before any reveal
    ruling: Entry | None = None  # the last adjudicator's
    skipped_by: set[str] = field(default_factory=set)
    # Labels under the same names from other copies, which `latest`, `blind` and `ruling` did not replace.
    other_latest: Sequence[Entry] = ()
    other_blind: Sequence[Entry] = ()
    other_rulings: Sequence[Entry] = ()
    by_majority: bool = False

    @property
    def audited(self) -> bool:
        """Has a label that an audit can use."""
        return bool(self.blind or self.ruling)

    @property
    def settled(self) -> str | None:
        """The adjudicator's label, else the reviewers' unanimous one or, if the study says so, their majority's."""
        return self._decide(_label, blind=False)

    @property
    def disputed(self) -> bool:
        """Needs an adjudicator: reviewers differ, or one of them changed their mind after a reveal."""
        return bool(self.latest or self.ruling) and self._decide(_label, blind=self.audited) is None

    @property
    def votes(self) -> list[str | None]:
        """The rulings, or else the reviewers' latest labels."""
        return [entry.value for entry in self._rulings() or self._votes(blind=False)]

    @property
    def clashing(self) -> set[tuple[str, str]]:
        """Each name and role whose labels on two copies differ."""
        said = {(entry.rater, entry.role, entry.value) for entry in (*self._rulings(), *self._votes(blind=False))}
        return {who for who, labels in Counter(each[:2] for each in said).items() if labels > 1}

    def says(self, yes: Collection[str]) -> bool | None:
        """Whether the settled label is in `yes`, or None if open. Reviewers need only agree on yes or no."""
        return self._decide(lambda entry: entry.value in yes, blind=False)

    def audit_says(self, yes: Collection[str]) -> bool | None:
        """As `says`, but people adopt what they are shown, so only a blind label or a ruling counts."""
        return self._decide(lambda entry: entry.value in yes, blind=True)

    def yes_share(self, yes: Collection[str], *, blind: bool = True) -> float | None:
        """`audit_says` (or `says`, if not `blind`) as 1 or 0; for an open item, the share of yes votes.

        Each reviewer has one vote, which for the audit is their blind one. None if there is no label to go by.
        """
        if (said := self.audit_says(yes) if blind else self.says(yes)) is not None:
            return float(said)
        if not (votes := self._rulings() or self._votes(blind=blind)):
            return None
        if blind and not self.ruling:
            votes += [entry for entry in self._votes(blind=False) if entry.rater not in self.blind]
        sides = _sides_by_name(votes, lambda entry: entry.value in yes)
        return sum(sum(each) / len(each) for each in sides) / len(sides)

    def _rulings(self) -> list[Entry]:
        return [self.ruling, *self.other_rulings] if self.ruling else []

    def _votes(self, *, blind: bool) -> list[Entry]:
        return [*self.blind.values(), *self.other_blind] if blind else [*self.latest.values(), *self.other_latest]

    def _decide(self, side: Callable[[Entry], Side], *, blind: bool) -> Side | None:
        """The side that the votes settle on, if any. With `blind`, blind and latest labels must settle alike."""
        if self.ruling:
            return _winner(self._rulings(), side, by_majority=False)
        latest = _winner(self._votes(blind=False), side, by_majority=self.by_majority)
        if blind and _winner(self._votes(blind=True), side, by_majority=self.by_majority) != latest:
            return None
        return latest


def _sides_by_name(votes: Iterable[Entry], side: Callable[[Entry], Side]) -> list[set[Side]]:
    sides = defaultdict(set)
    for entry in votes:
        sides[entry.rater].add(side(entry))
    return list(sides.values())


def _winner(votes: list[Entry], side: Callable[[Entry], Side], *, by_majority: bool) -> Side | None:
    if len(given := set(map(side, votes))) == 1:
        return given.pop()
    if by_majority and len(names := _sides_by_name(votes, side)) >= LEAST_FOR_A_MAJORITY:
        return next((each for each in given if 2 * names.count({each}) > len(names)), None)
    return None


def present_wordings(study: Study, rubric: Rubric) -> set[str | None]:
    """The codes of the rubric's wording, and of each that the user has said means the same."""
    codes: set[str | None] = {rubric.wording_code, None}
    pairs = study.config.audit.same_meaning or []
    for _ in pairs:  # each round follows one more edit
        codes.update(*(pair for pair in pairs if not codes.isdisjoint(pair)))
    return codes


def entries_that_count(study: Study, rubric: Rubric, entries: Iterable[Entry]) -> list[Entry]:
    """The standing entries, without the labels and skips that were given under another meaning of the rubric."""
    codes = present_wordings(study, rubric)
    return [entry for entry in not_retracted(entries) if study.history.wording(entry) in codes]


def _by_subject(study: Study, rubric: Rubric, entries: Iterable[Entry]) -> dict[Subject, Labels]:
    """Each subject's labels. `entries` must be in history order."""
    given = defaultdict(list)
    for entry in entries_that_count(study, rubric, entries):
        if entry.kind in ("label", "skip"):
            given[entry.subject].append(entry)
    names, by_majority = rubric.label_names, study.config.audit.settle == "majority"
    return {subject: _labels(own, names, by_majority) for subject, own in given.items()}


def _labels(entries: list[Entry], names: Collection[str], by_majority: bool) -> Labels:
    """A label that the rubric no longer has counts as a skip."""
    labels, valid = Labels(by_majority=by_majority), []
    for entry in entries:
        if entry.value not in names:
            labels.skipped_by.add(entry.rater)
            continue
        valid.append(entry)
        if entry.role == "adjudicator":
            labels.ruling = entry
        else:
            labels.latest[entry.rater] = entry
            if entry.blind:
                labels.blind[entry.rater] = entry
    if len(valid) > 1:
        reviews = [entry for entry in valid if entry.role == "reviewer"]
        labels.other_latest = [each for each in in_force(reviews) if each is not labels.latest[each.rater]]
        blind = in_force(entry for entry in reviews if entry.blind)
        labels.other_blind = [each for each in blind if each is not labels.blind[each.rater]]
        if last := labels.ruling:
            rulings = (entry for entry in valid if (entry.rater, entry.role) == (last.rater, last.role))
            labels.other_rulings = in_force(rulings)[:-1]
    return labels


def human_labels(study: Study, rubric: Rubric) -> dict[Subject, Labels]:
    """The labels of each subject that somebody has labelled or skipped under the rubric's present meaning."""
    return _by_subject(study, rubric, study.history.of_rubric(rubric.name))


def labels_of(study: Study, rubric: Rubric, subject: Subject) -> Labels:
    return _by_subject(study, rubric, study.history.about(subject, rubric.name)).get(subject) or Labels()


def older_labels(study: Study, rubric: Rubric) -> list[Entry]:
    """The labels that do not count, as they were given under another meaning of the rubric."""
    codes = present_wordings(study, rubric)
    labels = (entry for entry in not_retracted(study.history.of_rubric(rubric.name)) if entry.kind == "label")
    return [entry for entry in labels if study.history.wording(entry) not in codes]
