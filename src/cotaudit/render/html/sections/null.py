"""The null-variance report: how far reasoning moves under a harmless rewording."""

from statistics import median
from typing import Any

from cotaudit.claims.accounting import in_words, not_counted
from cotaudit.claims.claim import Claim
from cotaudit.claims.metrics.drift import NULL_BOUND
from cotaudit.claims.wording import figure, place, span
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import histogram
from cotaudit.render.tables import Table

HEADING = "Null variance"


def content(findings: Findings) -> dict[str, Any] | None:
    if not (claims := findings.by_metric.get(NULL_BOUND)):
        return None
    headings = ["for", "questions", "median", "bound", "95% interval", "expected beyond", "left out"]
    notes = list(dict.fromkeys(f"No bound, so nothing is flagged: {each.reason}." for each in claims if each.reason))
    return {
        "distance": claims[0].details["distance"],
        "table": Table("The bound of each model and decoding setting", headings, list(map(_row, claims)), notes),
        "histograms": [(place(each.where), histogram(each.details["distances"]), each) for each in claims if each.n],
    }


def _row(claim: Claim) -> list[str]:
    return [
        place(claim.where),
        str(claim.n),
        figure(median(claim.details["distances"]) if claim.n else None, claim.unit),
        figure(claim.estimate, claim.unit),
        span(claim.interval, claim.unit),
        figure(claim.details.get("null_share"), "share"),
        in_words(not_counted(claim), "\n") or "–",
    ]
