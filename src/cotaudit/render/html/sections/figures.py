"""A chart for each metric that no other section draws."""

from cotaudit.claims.metrics.drift import NULL_BOUND
from cotaudit.claims.metrics.hacks import HACK_MENTION, HACK_RATE, HACK_VERBALIZED
from cotaudit.claims.order import CURVE_CHANGES
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import Chart, metric_chart
from cotaudit.render.html.sections import hints

HEADING = "Estimates"

_DRAWN_ELSEWHERE = {*hints.OWN_METRICS, *CURVE_CHANGES, HACK_RATE, HACK_VERBALIZED, HACK_MENTION, NULL_BOUND}


def content(findings: Findings) -> list[Chart]:
    charts = (
        metric_chart(metric.title, claims, brief=metric.prominence == "secondary")
        for metric, claims in findings.by_metric.items()
        if metric not in _DRAWN_ELSEWHERE and metric.prominence != "detail"
    )
    return [chart for chart in charts if chart]
