"""A chart for each metric that no other section draws."""

from cotaudit.claims.metrics import curves
from cotaudit.claims.wording import title
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import Chart, metric_chart
from cotaudit.render.html.sections import hints
from cotaudit.render.tables import SECONDARY, is_detail

HEADING = "Estimates"


def content(findings: Findings) -> list[Chart]:
    charts = (
        metric_chart(title(metric), claims, brief=metric in SECONDARY)
        for metric, claims in findings.by_metric.items()
        if metric not in (*hints.OWN_METRICS, *curves.TITLES, "null_bound") and not is_detail(claims[0])
    )
    return [chart for chart in charts if chart]
