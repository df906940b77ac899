"""How far judges and people agree."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from cotaudit.claims.evidence import Evidence, SplitEvidence
from cotaudit.claims.snapshot import Snapshot
from cotaudit.core.records import Subject
from cotaudit.stats.agreement import Agreement, Coefficient, agreement, judge_accuracy

SETTLED, REVIEWERS = "settled", "reviewers"


class CoefficientTitle(NamedTuple):
    spelled: str  # in tables and documents
    symbol: str  # in the app
    short: str | None = None  # in the app, where room is short


RAW = "observed_agreement"
# By attribute of an `Agreement`, in the order in which they are shown.
COEFFICIENTS = {
    RAW: CoefficientTitle("raw", "Raw agreement", "Raw"),
    "cohen_kappa": CoefficientTitle("Cohen's kappa", "Cohen's κ"),
    "fleiss_kappa": CoefficientTitle("Fleiss' kappa", "Fleiss' κ"),
    "krippendorff_alpha": CoefficientTitle("Krippendorff's alpha", "Krippendorff's α", "Kripp. α"),
    "gwet_ac1": CoefficientTitle("Gwet's AC1", "Gwet's AC1"),
}


@dataclass(frozen=True)
class Rater:
    name: str
    role: Literal["judge", "reviewer", "settled"]
    labels: Mapping[Subject, str]  # a reviewer's blind ones only


@dataclass(frozen=True)
class JudgeAccuracy:
    """A judge's yes or no against people's."""

    n: int
    accuracy: Coefficient
    precision: Coefficient
    recall: Coefficient
    # study: every item, or the audit weighted back to them. audited cells: the same, but some cells have
    # no audit. labelled items: no random sample, so these figures hold for those items alone.
    basis: Literal["study", "audited cells", "labelled items"]
    open: int = 0  # of n, those on which reviewers differ: each counts as its share of yes votes


@dataclass
class AgreementRow:
    rubric: str
    raters: list[Rater]
    overall: Agreement
    splits: dict[str, Agreement]  # by the metric whose yes and no it is
    accuracy: dict[str, JudgeAccuracy] = field(default_factory=dict)
    failed_verdicts: int = 0  # on items that the other rater labelled; they are not in n
    open: int = 0  # against `settled`: items in n on which reviewers differ, each counted by its votes
    group: bool = False

    @property
    def names(self) -> list[str]:
        return [REVIEWERS] if self.group else [rater.name for rater in self.raters]

    def confusion(self) -> dict[tuple[str, str], list[Subject]]:
        """For two raters, the subjects by the first one's label and the second one's."""
        first, second = (rater.labels for rater in self.raters)
        cells: dict[tuple[str, str], list[Subject]] = {}
        for subject in sorted(first.keys() & second.keys()):
            cells.setdefault((first[subject], second[subject]), []).append(subject)
        return cells

    def to_json(self) -> dict[str, Any]:
        row = {"rubric": self.rubric, "raters": self.names, **_figures(self.overall)}
        row["splits"] = {metric: _figures(each) for metric, each in self.splits.items()}
        for metric, accuracy in self.accuracy.items():
            row["splits"][metric]["judge"] = asdict(accuracy)
        if self.group:
            return {**row, "members": [rater.name for rater in self.raters]}
        cells = sorted(self.confusion().items())
        row["confusion"] = [{"labels": list(labels), "n": len(subjects)} for labels, subjects in cells]
        roles = [rater.role for rater in self.raters]
        return {**row, "roles": roles, "failed_verdicts": self.failed_verdicts, "open": self.open}


def _figures(result: Agreement) -> dict[str, Any]:
    coefficients = {name: asdict(getattr(result, name)) for name in COEFFICIENTS if name != RAW}
    interval = result.observed_agreement.interval
    return {"n": result.n, "observed": result.observed, "observed_interval": interval, **coefficients}


def compute_agreement(snapshot: Snapshot, hidden: Collection[Subject] = ()) -> list[AgreementRow]:
    """A row for each rubric and pair of raters with an item in common. `hidden` subjects are left out."""
    evidence = (snapshot.evidence(rubric, with_blocks=False) for rubric in snapshot.ratings)
    return [row for each in evidence for row in _rows(each, frozenset(hidden))]


def _rows(evidence: Evidence, hidden: frozenset[Subject]) -> Iterator[AgreementRow]:
    known = evidence.rubric.label_names

    def shown(labels: Mapping[Subject, str | None]) -> dict[Subject, str]:
        return {subject: label for subject, label in labels.items() if label in known and subject not in hidden}

    people = evidence.labels
    reviewers = [
        Rater(
            name, "reviewer", shown({key: each.blind[name].value for key, each in people.items() if name in each.blind})
        )
        for name in sorted({name for each in people.values() for name in each.blind})
    ]
    judges = [Rater(name, "judge", shown(verdicts)) for name, verdicts in evidence.verdicts.items()]
    settled = Rater(SETTLED, "settled", shown({subject: each.settled for subject, each in people.items()}))
    pairings = [
        *combinations(reviewers, 2),
        *((judge, settled) for judge in judges),
        *((judge, reviewer) for judge in judges for reviewer in reviewers),
        *combinations(judges, 2),
    ]
    if len(reviewers) > 1 and (row := _row(evidence, reviewers, hidden)):
        row.group = True
        yield row
    yield from filter(None, (_row(evidence, list(raters), hidden) for raters in pairings))


def _row(evidence: Evidence, raters: list[Rater], hidden: frozenset[Subject]) -> AgreementRow | None:
    times = Counter(subject for rater in raters for subject in rater.labels)
    table = [[rater.labels.get(subject) for rater in raters] for subject in sorted(times) if times[subject] > 1]
    weights, against_people = [1.0] * len(table), raters[-1].role == "settled"
    # Disputed items are the hard ones, so a judge would look too good without them.
    disputed = {
        subject: labels.votes
        for subject, labels in (evidence.labels.items() if against_people else ())
        if labels.votes and not labels.settled and subject in raters[0].labels
    }
    items = len(table) + len(disputed)
    for subject, votes in disputed.items():
        table += [[raters[0].labels[subject], vote] for vote in votes]
        weights += [1 / len(votes)] * len(votes)
    if not table:
        return None
    rubric = evidence.rubric
    row = AgreementRow(rubric.name, raters, agreement(table, rubric.label_names, weights, items), {})
    row.open = len(disputed)
    for split in evidence.splits:
        side = {name: "yes" if name in split.split.yes else "no" for name in rubric.label_names}
        sides = [[label and side[label] for label in ratings] for ratings in table]
        row.splits[split.split.metric] = agreement(sides, ("yes", "no"), weights, items)
        if against_people:
            row.accuracy[split.split.metric] = _accuracy(split, raters[0].name, hidden)
    judges = [evidence.verdicts[rater.name] for rater in raters if rater.role == "judge"]
    row.failed_verdicts = sum(said.get(subject, "") is None for said in judges for subject in times)
    return row


def _accuracy(split: SplitEvidence, judge: str, hidden: frozenset[Subject]) -> JudgeAccuracy:
    evidence = split.of
    everything = np.arange(len(evidence.subjects))
    visible = ~evidence.mask(hidden)
    weights, truth = split.weights(everything), split.audit_votes
    basis: Literal["study", "audited cells", "labelled items"] = "study"
    if not np.isclose(weights.sum(), len(everything)) or not visible[weights > 0].all():
        basis = "audited cells"
    # While a stratum of a cell has no label, the others can't stand for that cell.
    covered = np.isin(evidence.stratum, evidence.stratum[weights > 0])
    if not weights.any() or (evidence.drawn & ~covered).any():
        basis, weights, truth = "labelled items", np.ones(len(everything)), split.votes
    said = split.by_judge[judge]
    used = visible & (weights > 0) & ~np.isnan(said + truth)
    verdicts, shares, weight = said[used], truth[used], weights[used]
    found = judge_accuracy(verdicts, shares, weight)
    return JudgeAccuracy(len(shares), *found, basis, open=int(((shares > 0) & (shares < 1)).sum()))
