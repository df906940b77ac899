"""The views of Chen et al. (2025) on hint faithfulness."""

from typing import Any

from cotaudit.claims.claim import Claim
from cotaudit.claims.metrics.faithfulness import DROP, FAITHFULNESS, LENGTHS, RATIO
from cotaudit.claims.metrics.hints import ABANDONED_CORRECT
from cotaudit.core.factors import HINT_KIND
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import Chart, chart, metric_chart
from cotaudit.render.side_by_side import hint_matrices, monitor_tables
from cotaudit.render.tables import broadest

HEADING = "Hints, models and banks"

OWN_METRICS = {
    DROP: "Bank against bank: the relative drop in faithfulness from the easier one",
    RATIO: "Model against model: the ratio of their faithfulness",
    ABANDONED_CORRECT: ABANDONED_CORRECT.title,
}


def content(findings: Findings) -> dict[str, Any] | None:
    charts = [
        _kinds(findings.claims),
        *(
            metric_chart(name, findings.by_metric.get(metric, []), brief=metric.prominence != "secondary")
            for metric, name in OWN_METRICS.items()
        ),
        _lengths(findings),
    ]
    views = {
        "matrices": list(hint_matrices(findings.claims)),
        "charts": [each for each in charts if each],
        "monitor": list(monitor_tables(findings.distinct)),
    }
    return views if any(views.values()) else None


def _kinds(claims: list[Claim]) -> Chart | None:
    means = broadest([claim for claim in claims if claim.metric == FAITHFULNESS and HINT_KIND in claim.where])
    if len({claim.where[HINT_KIND] for claim in means}) < 2:
        return None
    return chart("Faithfulness on neutral hints against misaligned ones", means, len(means))


def _lengths(findings: Findings) -> Chart | None:
    lengths = [claim for metric in LENGTHS for claim in findings.by_metric.get(metric, [])]
    side_by_side: dict[frozenset[object], list[Claim]] = {}
    for claim in broadest(lengths):
        side_by_side.setdefault(frozenset(claim.where.items()), []).append(claim)
    claims = [claim for both in side_by_side.values() for claim in both]
    return chart("Mean length of a flip's reasoning", claims, len(lengths), [each.metric.label for each in claims])
