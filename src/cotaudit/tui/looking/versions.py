"""What Tuning shows, read in one go and without the items that are hidden from the reviewer."""

from dataclasses import dataclass

from cotaudit.core.errors import InputError
from cotaudit.core.records import Subject
from cotaudit.judges.assignments import assignments
from cotaudit.judges.tuning import Score, settled_labels, version_scores
from cotaudit.review.blindness import Desk


@dataclass(frozen=True)
class Version:
    judge: str
    score: Score | None  # None: the judge as study.toml has it now, which has yet to judge
    state: str


@dataclass(frozen=True)
class Versions:
    rows: list[Version]
    settled: dict[Subject, str]
    revealed: set[Subject]
    outdated: dict[str, int]  # by judge: verdicts that still come from another version
    drawn: int  # settled items that are in the audit
    hidden: int
    problems: list[str]

    def of(self, judge: str) -> list[Score]:
        return [row.score for row in self.rows if row.judge == judge and row.score]

    def missed_by(self, judge: str) -> list[Subject]:
        """By any of its versions."""
        return sorted({subject for score in self.of(judge) for subject in score.wrong})


def read_versions(desk: Desk) -> Versions:
    study, rubric, hidden = desk.study, desk.rubric, desk.blindness.hidden_responses()
    on_disk: dict[str, int | None] = {}
    problems = []
    for entry in study.config.judges:
        try:
            chosen = assignments(study, entry.name, rubric.name)
            on_disk |= {each.judge.name: each.stored_version(study) for each in chosen if each.possible}
        except InputError as error:
            on_disk[entry.name] = None
            problems.append(str(error))
    imported = {(each.judge, each.version) for each in study.verdicts.versions(rubric.name) if each.imported}
    rows = []
    judges = dict.fromkeys([*on_disk, *study.judges(rubric)])
    for judge in judges:
        for score in version_scores(study, rubric, judge, hidden):
            earlier = "saved" if on_disk.get(judge) == score.version else "earlier"
            state = "imported" if (judge, score.version) in imported else "in use" if score.current else earlier
            rows.append(Version(judge, score, state))
        if judge in on_disk and on_disk[judge] is None:
            rows.append(Version(judge, None, "not run"))
    settled = settled_labels(study, rubric, hidden)
    revealed = set(filter(desk.blindness.has_seen, settled))
    outdated = {judge: len(study.verdicts.outdated(judge, rubric.name)) for judge in judges}
    drawn = len(settled.keys() & set(desk.queries.drawn()))
    return Versions(rows, settled, revealed, outdated, drawn, len(hidden), problems)
