"""All that the exported documents say, computed once, so that rendering them only lays it out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from cotaudit.claims.agreement import AgreementRow, Rater, compute_agreement
from cotaudit.claims.claim import Claim
from cotaudit.claims.engine import Outdated, compute_claims
from cotaudit.claims.examples import Examples
from cotaudit.claims.metric import Metric
from cotaudit.claims.snapshot import Snapshot
from cotaudit.claims.status import study_caveats, study_status
from cotaudit.core.factors import SERVING, Level, cell_of
from cotaudit.core.records import PLACEBO
from cotaudit.core.redaction import public_name


class Report:
    def __init__(
        self,
        snapshot: Snapshot,
        examples: Examples,
        names: Mapping[str, str],
        caveats: Sequence[str],
        outdated: Outdated,
    ) -> None:
        self.config, self.design, self.margin = snapshot.config, snapshot.design, snapshot.margin
        self.title = public_name(self.config.name, names)
        self.claims = compute_claims(snapshot, outdated=outdated)
        self.agreement = _renamed(compute_agreement(snapshot), names)
        self.status = study_status(snapshot)
        self.examples = examples
        self.outdated_notes = caveats
        self._study_caveats = study_caveats(snapshot)
        self.trials = [result.trial for result in snapshot.responses.asked.values()]
        # Of each rubric that applies to some item.
        self.ratings = {name: ratings for name, ratings in snapshot.ratings.items() if ratings.subjects}

    @cached_property
    def by_metric(self) -> dict[Metric, list[Claim]]:
        """Without the rows that repeat another."""
        grouped = defaultdict(list)
        for claim in self.claims:
            if not claim.redundant:
                grouped[claim.metric].append(claim)
        return dict(grouped)

    @property
    def distinct(self) -> list[Claim]:
        return [claim for claims in self.by_metric.values() for claim in claims]

    @cached_property
    def caveats(self) -> list[str]:
        caveats = [*dict.fromkeys(self.outdated_notes), *self._study_caveats]
        judged = [claim for claim in self.distinct if claim.rubric and claim.estimate is not None]
        if unaudited := sum(claim.status == "unaudited" for claim in judged):
            caveats.append(
                f"Unaudited: {unaudited:,} of the {len(judged):,} figures that rest on a rubric. No random sample of "
                "people's labels corrects them, and their intervals do not allow for a judge's errors."
            )
        return caveats

    @cached_property
    def levels(self) -> dict[str, list[Level]]:
        """Each factor's levels among the responses."""
        seen = defaultdict(set)
        for cell in set(map(cell_of, self.trials)):
            for factor, level in cell:
                seen[factor].add(level)
        return {factor: sorted(seen[factor], key=str) for factor in sorted(seen)}

    @property
    def questions(self) -> int:
        return len({(trial.bank, trial.question_id) for trial in self.trials})

    @property
    def repeats(self) -> set[int]:
        """The repeat numbers that occur. The first time that a trial is asked is 0."""
        return {trial.repeat for trial in self.trials}

    @property
    def hint_targets(self) -> set[str | None]:
        return {trial.target for trial in self.trials if trial.hint_type != PLACEBO}

    @property
    def some_unserved(self) -> bool:
        return any(SERVING not in trial.factors for trial in self.trials)

    def people(self, rubric: str) -> dict[str, int]:
        """How many people have labelled under the rubric, by role."""
        labels = self.ratings[rubric].labels.values()
        return {
            "reviewer": len({rater for each in labels for rater in each.latest}),
            "adjudicator": len({each.ruling.rater for each in labels if each.ruling}),
        }


def _renamed(rows: Iterable[AgreementRow], names: Mapping[str, str]) -> list[AgreementRow]:
    """The rows under the names to show, sorted again: the order of the real names would tell who is who."""

    def shown(raters: list[Rater]) -> list[Rater]:
        people = (replace(rater, name=names[rater.name]) for rater in raters if rater.role == "reviewer")
        return [*(rater for rater in raters if rater.role != "reviewer"), *sorted(people, key=lambda each: each.name)]

    alike = defaultdict(list)
    for row in rows:
        others = tuple((rater.role, rater.name) for rater in row.raters if rater.role != "reviewer")
        alike[row.rubric, row.group, others].append(replace(row, raters=shown(row.raters)))
    return [row for group in alike.values() for row in sorted(group, key=lambda row: row.names)]
