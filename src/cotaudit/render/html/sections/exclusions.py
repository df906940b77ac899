"""The count of everything that left a denominator."""

from cotaudit.claims.accounting import in_words, not_counted
from cotaudit.claims.wording import place
from cotaudit.render.contents import Findings
from cotaudit.render.tables import Table, broadest, status_tables

HEADING = "What was counted and left out"


def content(findings: Findings) -> list[Table]:
    tables = list(status_tables(findings.status))
    alike: dict[tuple[str, str], list[str]] = {}
    for metric, claims in findings.by_metric.items():
        for claim in broadest(claims):
            if reasons := in_words(not_counted(claim), "\n"):
                alike.setdefault((place(claim.where), reasons), []).append(metric.name)
    if rows := [["\n".join(metrics), where, reasons] for (where, reasons), metrics in alike.items()]:
        notes = ["claims.csv has these counts for every claim."]
        tables.append(Table("Left out of the broadest claims", ["metric", "for", "left out"], rows, notes))
    return tables
