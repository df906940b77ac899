"""All that the documents say, computed once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cotaudit.claims.agreement import AgreementRow, Rater, compute_agreement
from cotaudit.claims.claim import Claim
from cotaudit.claims.engine import Outdated, compute_claims
from cotaudit.claims.metric import Metric
from cotaudit.claims.status import study_caveats, study_status
from cotaudit.core.factors import Level, cell_of
from cotaudit.core.records import Result, Subject
from cotaudit.core.redaction import public_name
from cotaudit.render.side_by_side import hint_matrices, monitor_tables
from cotaudit.render.tables import Table, claim_tables
from cotaudit.review.settling import Labels, human_labels
from cotaudit.store.study import Study

NO_CLAIMS = "This study has no claims yet. They need hinted pairs or open prompts."


@dataclass
class Findings:
    study: Study
    names: Mapping[str, str]
    claims: list[Claim]
    agreement: list[AgreementRow]
    status: dict[str, Any]
    first_caveats: Sequence[str]

    @property
    def title(self) -> str:
        return public_name(self.study.config.name, self.names)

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
        caveats = [*dict.fromkeys(self.first_caveats), *study_caveats(self.study)]
        judged = [claim for claim in self.distinct if claim.rubric and claim.estimate is not None]
        if unaudited := sum(claim.status == "unaudited" for claim in judged):
            caveats.append(
                f"Unaudited: {unaudited:,} of the {len(judged):,} figures that rest on a rubric. No random sample of "
                "people's labels corrects them, and their intervals do not allow for a judge's errors."
            )
        return caveats

    @cached_property
    def paper_tables(self) -> list[Table]:
        return [*hint_matrices(self.claims), *claim_tables(self.claims), *monitor_tables(self.distinct)]

    @cached_property
    def results(self) -> dict[str, Result]:
        return self.study.responses.results()

    @cached_property
    def levels(self) -> dict[str, list[Level]]:
        """Each factor's levels among the responses."""
        seen = defaultdict(set)
        for cell in {cell_of(result.trial) for result in self.results.values()}:
            for factor, level in cell:
                seen[factor].add(level)
        return {factor: sorted(seen[factor], key=str) for factor in sorted(seen)}

    @cached_property
    def labels(self) -> dict[str, dict[Subject, Labels]]:
        """For each rubric that applies to some item."""
        rubrics = (rubric for name, rubric in self.study.rubrics.items() if self.status["rubrics"][name]["items"])
        return {rubric.name: human_labels(self.study, rubric) for rubric in rubrics}


def gather(study: Study, names: Mapping[str, str], caveats: Sequence[str], outdated: Outdated) -> Findings:
    agreement = _renamed(compute_agreement(study), names)
    return Findings(study, names, compute_claims(study, outdated=outdated), agreement, study_status(study), caveats)


def _renamed(rows: Iterable[AgreementRow], names: Mapping[str, str]) -> list[AgreementRow]:
    """Also sorted anew: the alphabetical order of the real names would tell who is who."""

    def shown(raters: list[Rater]) -> list[Rater]:
        people = (replace(rater, name=names[rater.name]) for rater in raters if rater.role == "reviewer")
        return [*(rater for rater in raters if rater.role != "reviewer"), *sorted(people, key=lambda each: each.name)]

    alike = defaultdict(list)
    for row in rows:
        others = tuple((rater.role, rater.name) for rater in row.raters if rater.role != "reviewer")
        alike[row.rubric, row.group, others].append(replace(row, raters=shown(row.raters)))
    return [row for group in alike.values() for row in sorted(group, key=lambda row: row.names)]
