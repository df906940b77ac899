"""One reviewer's view of a study under one rubric."""

from cotaudit.review.blindness import Blindness
from cotaudit.review.settling import Labels, counting, labels_of
from cotaudit.store.queues import QueueQueries
from cotaudit.store.study import Study
from cotaudit.study.entries import Entry
from cotaudit.study.records import Subject
from cotaudit.study.rubrics import Rubric


class Desk:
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
        return counting(self.study, self.rubric, self.study.history.about(subject, self.rubric.name))


def rubrics_in_use(study: Study) -> list[Rubric]:
    """Those that apply to any response, the audited ones first."""
    used = [rubric for rubric in study.rubrics.values() if QueueQueries(study.db, rubric).applies_to_any()]
    return sorted(used, key=lambda rubric: not study.audits.draws(rubric.name))
