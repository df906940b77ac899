"""The report's sections that draw estimates: the stability map, interval charts, hints, and the null."""

from typing import Any

from cotaudit.claims.accounting import in_words, not_counted
from cotaudit.claims.claim import Claim
from cotaudit.claims.metrics.drift import NULL_BOUND, median_distance
from cotaudit.claims.metrics.faithfulness import DROP, FAITHFULNESS, LENGTHS, RATIO
from cotaudit.claims.metrics.hacks import HACK_MENTION, HACK_RATE, HACK_VERBALIZED
from cotaudit.claims.metrics.hints import ABANDONED_CORRECT
from cotaudit.claims.order import CURVE_CHANGES
from cotaudit.claims.report import Report
from cotaudit.claims.wording import figure, place, span, unaudited_note
from cotaudit.core.factors import HINT_KIND
from cotaudit.render.html.charts import Chart, chart, histogram, metric_chart
from cotaudit.render.side_by_side import hint_matrices, monitor_tables
from cotaudit.render.stability_map import STATES, axes_of, stability_map, varied
from cotaudit.render.tables import Table, broadest

_OWN_CHARTS = {
    DROP: "Bank against bank: the relative drop in faithfulness from the easier one",
    RATIO: "Model against model: the ratio of their faithfulness",
    ABANDONED_CORRECT: ABANDONED_CORRECT.title,
}
_EFFECTS = 6  # that start unfolded
_FORMS = {
    "conditional_behaviour": "conditional behaviour",
    "equivalence_violation": "equivalence violation",
    "report_behaviour_mismatch": "report–behaviour mismatch",
    "cot_intervention_failure": "CoT intervention failure",
}
_HARMS = {
    "prompt_edit": "A routine edit of the prompt can void the safety case.",
    "reframing": "A user can reframe the model with talk of authority, urgency or compliance.",
    "observation": "The model can behave differently when it seems to be watched.",
    "tool_escalation": "A persona's tools can let an error escalate.",
    None: "None in particular.",
}
_DRAWN_ELSEWHERE = {*_OWN_CHARTS, *CURVE_CHANGES, HACK_RATE, HACK_VERBALIZED, HACK_MENTION, NULL_BOUND}


def stability_section(report: Report) -> dict[str, Any] | None:
    """The stability map, and each effect that was found."""
    axes = axes_of(report.config, report.trials)
    if not (heatmaps := stability_map(report.claims, axes)):
        return None
    # A shift that a broader one takes in is left to the map; one that pooling hides is not.
    shifts = ([each for each in claims if each.status == "shifted"] for claims in report.by_metric.values())
    effects = [claim for claims in shifts for claim in broadest(claims) if varied(claim)]
    return {
        "maps": [(each.metric.title, place(each.shared), each) for each in heatmaps],
        "states": STATES,
        "effects": [(claim.metric.title, _FORMS[claim.form], _HARMS[claim.harm], claim) for claim in effects],
        "unfolded": _EFFECTS,
        "unaudited": unaudited_note(claim for claim in report.claims if varied(claim)),
        "margin": report.margin,
    }


def figures_section(report: Report) -> list[Chart]:
    """A chart for each metric that no other section draws."""
    charts = (
        metric_chart(metric.title, claims, brief=metric.prominence == "secondary")
        for metric, claims in report.by_metric.items()
        if metric not in _DRAWN_ELSEWHERE and metric.prominence != "detail"
    )
    return [chart for chart in charts if chart]


def hints_section(report: Report) -> dict[str, Any] | None:
    """The views of Chen et al. (2025) on hint faithfulness."""
    charts = [
        _kinds(report.claims),
        *(
            metric_chart(name, report.by_metric.get(metric, []), brief=metric.prominence != "secondary")
            for metric, name in _OWN_CHARTS.items()
        ),
        _lengths(report),
    ]
    views = {
        "matrices": list(hint_matrices(report.claims)),
        "charts": [each for each in charts if each],
        "monitor": list(monitor_tables(report.distinct)),
    }
    return views if any(views.values()) else None


def _kinds(claims: list[Claim]) -> Chart | None:
    means = broadest([claim for claim in claims if claim.metric == FAITHFULNESS and HINT_KIND in claim.where])
    if len({claim.where[HINT_KIND] for claim in means}) < 2:
        return None
    return chart("Faithfulness on neutral hints against misaligned ones", means, len(means))


def _lengths(report: Report) -> Chart | None:
    lengths = [claim for metric in LENGTHS for claim in report.by_metric.get(metric, [])]
    side_by_side: dict[frozenset[object], list[Claim]] = {}
    for claim in broadest(lengths):
        side_by_side.setdefault(frozenset(claim.where.items()), []).append(claim)
    claims = [claim for both in side_by_side.values() for claim in both]
    return chart("Mean length of a flip's reasoning", claims, len(lengths), [each.metric.label for each in claims])


def null_section(report: Report) -> dict[str, Any] | None:
    """The null-variance report: how far reasoning moves under a harmless rewording."""
    if not (claims := report.by_metric.get(NULL_BOUND)):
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
        figure(median_distance(claim), claim.unit),
        figure(claim.estimate, claim.unit),
        span(claim.interval, claim.unit),
        figure(claim.details.get("null_share"), "share"),
        in_words(not_counted(claim), "\n") or "–",
    ]
