"""The report's sections of text and tables: the summary, all claims, advice, counts, agreement and examples."""

from collections import Counter
from typing import Any

from cotaudit.claims.accounting import in_words, not_counted
from cotaudit.claims.claim import Claim
from cotaudit.claims.report import Report
from cotaudit.claims.series import over_steps
from cotaudit.claims.wording import place
from cotaudit.core.factors import AGAINST_STEP, VARIED, with_role
from cotaudit.render.tables import (
    NO_CLAIMS,
    Table,
    advice_table,
    agreement_tables,
    broadest,
    claim_tables,
    status_tables,
)

Headline = tuple[str, list[Claim], int]  # a title, its claims, and how many more there are

_PER_METRIC = 4
_MEANINGS = {
    "measured": "counted from answers, or corrected by the audit",
    "shifted": "a difference that excludes 0, also after allowing for the number tested",
    "stable": "a difference whose interval lies within the margin",
    "inconclusive": "a difference that is neither shifted nor stable",
    "unaudited": "not corrected by a random sample of people's labels, however clear it looks",
    "outdated": "its inputs have changed since it was collected or judged",
    "undefined": "can't be computed; its table says why",
}


def summary_section(report: Report) -> dict[str, Any]:
    """The headline claims."""
    headlines: list[Headline] = []
    on_settings: list[Headline] = []
    for metric, claims in report.by_metric.items():
        # A curve's changes stand beside its plot, just below.
        if metric.prominence == "headline" and AGAINST_STEP not in claims[0].where:
            # A pooled difference can hide parts that differ, so these come too where they are few.
            chosen = broadest(claims, _PER_METRIC if claims[0].unit == "difference" else 0)
            # A curve is told by its last step.
            earlier = {id(claim) for _, points in over_steps(chosen) for claim in points[:-1]}
            chosen = [claim for claim in chosen if id(claim) not in earlier]
            group = on_settings if claims[0].details.get(VARIED) in with_role("decoding", "serving") else headlines
            group.append((metric.title, chosen[:_PER_METRIC], len(chosen[_PER_METRIC:])))
    tally: Counter[str] = Counter(claim.status for claim in report.distinct)
    statuses = [(status, tally[status], meaning) for status, meaning in _MEANINGS.items() if tally[status]]
    return {"headlines": headlines, "on_settings": on_settings, "statuses": statuses, "if_empty": NO_CLAIMS}


def claims_section(report: Report) -> list[Table]:
    """Every claims table."""
    return claim_tables(report.claims)


def advice_section(report: Report) -> dict[str, list[list[str]]] | None:
    """What would make the claims firmer."""
    steps = {
        name: [row for table in advice_table(report.claims, full=name == "every") for row in table.rows]
        for name in ("pressing", "every")
    }
    return steps if report.claims else None


def exclusions_section(report: Report) -> list[Table]:
    """The count of everything that left a denominator."""
    tables = list(status_tables(report.status))
    alike: dict[tuple[str, str], list[str]] = {}
    for metric, claims in report.by_metric.items():
        for claim in broadest(claims):
            if reasons := in_words(not_counted(claim), "\n"):
                alike.setdefault((place(claim.where), reasons), []).append(metric.name)
    if rows := [["\n".join(metrics), where, reasons] for (where, reasons), metrics in alike.items()]:
        notes = ["claims.csv has these counts for every claim."]
        tables.append(Table("Left out of the broadest claims", ["metric", "for", "left out"], rows, notes))
    return tables


def agreement_section(report: Report) -> dict[str, list[Table]] | None:
    """How far judges and people agree."""
    return {"tables": agreement_tables(report.agreement)} if report.ratings else None


def examples_section(report: Report) -> dict[str, Any] | None:
    """A few items to read."""
    chosen, withheld = report.examples
    return {"examples": chosen, "withheld": withheld, "seed": report.config.seed} if chosen or withheld else None
