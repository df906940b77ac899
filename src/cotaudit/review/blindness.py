"""What a reviewer may be shown. Every screen asks here before it shows a verdict or another person's label."""

from collections.abc import Iterable

from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Entry, Subject, digest
from cotaudit.core.rubrics import Rubric
from cotaudit.review.settling import Labels, entries_that_count, labels_of
from cotaudit.store.queue_queries import QueueQueries, has_revealed, partners
from cotaudit.store.study import Study


class StillBlindError(CotauditError):
    """Showing this would spoil a blind label that the audit still needs."""


def audit_subjects(study: Study, rubric: Rubric, response_id: str | None = None) -> list[Subject]:
    """What the audit needs labels for, in order: the drawn items, then those that have lost their earlier labels.

    An item that was settled before the draw loses its labels when the rubric's meaning changes. `response_id` narrows
    the list to that response.
    """
    queries = QueueQueries(study.db, rubric)
    settled_before = queries.settled_before(response_id)
    return [
        *queries.drawn(response_id),
        *(each for each in settled_before if not labels_of(study, rubric, each).audited),
    ]


def blind_labels_missing(study: Study, subject: Subject, labels: Labels) -> int:
    if labels.ruling:
        return 0
    wanted = 2 if wants_second_label(study.config.seed, subject, study.config.audit.overlap) else 1
    return max(wanted - len(labels.blind), 0)


class Blindness:
    """A response is hidden while it is a drawn audit item, under any rubric, that could still get my blind label.

    So is the other side of its pairs, which is shown beside it, unless I have labelled that side myself.
    """

    def __init__(self, study: Study, rater: str) -> None:
        self._study = study
        self._rater = rater
        self._rubrics = list(study.rubrics.values())

    def may_see(self, subject: Subject) -> bool:
        """Whether verdicts and others' labels may be shown, or a list that hints at them may name the subject."""
        return not self._awaited(subject.response_id) and (
            not self._partner_awaited(subject.response_id) or self._labelled(subject.response_id)
        )

    def may_name(self, subject: Subject) -> bool:
        """Whether the id, model and factors may be shown. The two sides of a pair share most of them."""
        return not self._awaited(subject.response_id) and not self._partner_awaited(subject.response_id)

    def awaited_responses(self) -> set[str]:
        """The ids of the drawn responses that could still get my blind label."""
        return {
            subject.response_id
            for rubric in self._rubrics
            for subject in audit_subjects(self._study, rubric)
            if self._awaits(rubric, subject)
        }

    def hidden_responses(self) -> set[str]:
        """The ids of all responses for which `may_see` is false: for filtering lists."""
        awaited = self.awaited_responses()
        return awaited | {each for each in self._beside(awaited) - awaited if not self._labelled(each)}

    def unnamed_responses(self) -> set[str]:
        """The ids of all responses for which `may_name` is false: for lists that show ids or factors."""
        awaited = self.awaited_responses()
        return awaited | self._beside(awaited)

    def _beside(self, response_ids: Iterable[str]) -> set[str]:
        return {partner for response_id in response_ids for partner in partners(self._study.db, response_id)}

    def has_seen(self, subject: Subject) -> bool:
        """Whether I have revealed this response. No later label of mine on it is blind, even if it is drawn later."""
        return has_revealed(self._study.db, self._rater, subject.response_id)

    def reveal(self, subjects: Iterable[Subject], rubric: Rubric) -> None:
        """Records a reveal. Call before showing any opinion on these subjects, and show none if it raises."""
        new = []
        for subject in dict.fromkeys(subjects):
            if not self.may_see(subject):
                raise StillBlindError("The audit still needs your blind label on this response or its pair.")
            entries = self._study.history.about(subject, rubric.name)
            if not any(entry.kind == "reveal" and entry.rater == self._rater for entry in entries):
                new.append(Entry("reveal", subject, self._rater, rubric.name, rubric.version, blind=False))
        if new:
            with self._study.db.writing():
                for entry in new:
                    self._study.history.append(entry)

    def _awaits(self, rubric: Rubric, subject: Subject) -> bool:
        labels = labels_of(self._study, rubric, subject)
        if self._rater in labels.latest or not blind_labels_missing(self._study, subject, labels):
            return False
        return not self.has_seen(subject)

    def _awaited(self, response_id: str) -> bool:
        return any(
            self._awaits(rubric, subject)
            for rubric in self._rubrics
            for subject in audit_subjects(self._study, rubric, response_id)
        )

    def _partner_awaited(self, response_id: str) -> bool:
        return any(map(self._awaited, partners(self._study.db, response_id)))

    def _labelled(self, response_id: str) -> bool:
        subjects = {Subject(response_id), *(pair.subject for pair in self._study.responses.pairs_of(response_id))}
        return any(
            self._rater in labels_of(self._study, rubric, subject).latest
            for rubric in self._rubrics
            for subject in subjects
        )


class ReviewContext:
    """Who is reviewing which study under which rubric, and what they may be shown."""

    def __init__(self, study: Study, rater: str, rubric: Rubric) -> None:
        self.study = study
        self.rater = rater
        self.rubric = rubric
        self.queries = QueueQueries(study.db, rubric)
        self.blindness = Blindness(study, rater)

    def labels(self, subject: Subject) -> Labels:
        return labels_of(self.study, self.rubric, subject)

    def entries(self, subject: Subject) -> list[Entry]:
        """Everyone's standing entries, oldest first, without labels that were given under another meaning."""
        return entries_that_count(self.study, self.rubric, self.study.history.about(subject, self.rubric.name))


def rubrics_in_use(study: Study) -> list[Rubric]:
    """The rubrics that apply to any response, the audited ones first."""
    used = [rubric for rubric in study.rubrics.values() if QueueQueries(study.db, rubric).applies_to_any()]
    return sorted(used, key=lambda rubric: not study.audits.draws(rubric.name))


def wants_second_label(seed: int, subject: Subject, overlap: float) -> bool:
    """Whether the subject is in the share, `overlap`, that two people label.

    A hash decides, so every machine agrees, and raising the overlap only adds subjects.
    """
    return int(digest(["overlap", seed, *subject])[:8], 16) < overlap * 16**8
