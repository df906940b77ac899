"""The headline claims."""

from collections import Counter
from typing import Any

from cotaudit.claims.claim import Claim
from cotaudit.claims.series import over_steps
from cotaudit.core.factors import AGAINST_STEP, VARIED, with_role
from cotaudit.render.contents import NO_CLAIMS, Findings
from cotaudit.render.tables import broadest

HEADING = "Summary"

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


def content(findings: Findings) -> dict[str, Any]:
    headlines: list[Headline] = []
    on_settings: list[Headline] = []
    for metric, claims in findings.by_metric.items():
        # A curve's changes stand beside its plot, just below.
        if metric.prominence == "headline" and AGAINST_STEP not in claims[0].where:
            # A pooled difference can hide parts that differ, so these come too where they are few.
            chosen = broadest(claims, _PER_METRIC if claims[0].unit == "difference" else 0)
            # A curve is told by its last step.
            earlier = {id(claim) for _, points in over_steps(chosen) for claim in points[:-1]}
            chosen = [claim for claim in chosen if id(claim) not in earlier]
            group = on_settings if claims[0].details.get(VARIED) in with_role("decoding", "serving") else headlines
            group.append((metric.title, chosen[:_PER_METRIC], len(chosen[_PER_METRIC:])))
    tally: Counter[str] = Counter(claim.status for claim in findings.distinct)
    statuses = [(status, tally[status], meaning) for status, meaning in _MEANINGS.items() if tally[status]]
    return {"headlines": headlines, "on_settings": on_settings, "statuses": statuses, "if_empty": NO_CLAIMS}
