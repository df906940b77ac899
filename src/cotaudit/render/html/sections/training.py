"""Rates over the steps of each training run."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from cotaudit.claims.claim import Claim
from cotaudit.claims.order import CURVES
from cotaudit.claims.rows import without
from cotaudit.claims.series import TRENDS, Curve, curves_of
from cotaudit.claims.wording import figure, place, span, status_text, unaudited_note
from cotaudit.core.factors import AGAINST_STEP, HINT, RUN, STEP, Cell, first_step
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import Plot, Point, plots
from cotaudit.render.side_by_side import distinctions
from cotaudit.render.tables import Table

HEADING = "Over training"

_MOST_PLOTS = 12
_TICK_GAP = 0.1  # of the axis


class Panel(NamedTuple):
    plot: Plot
    trends: list[tuple[str, str]]
    changes: Table


def content(findings: Findings) -> dict[str, object] | None:
    together: dict[tuple[bool, Cell], list[Curve]] = defaultdict(list)
    for curve in curves_of(findings.claims, CURVES):
        if any(point.estimate is not None for point in curve.points):
            together[curve.windowed, tuple(curve.where.items())].append(curve)
    if not together:
        return None
    # Each run's broadest plots come before any run's finer ones.
    by_run: dict[object, list[list[Curve]]] = defaultdict(list)
    for curves in sorted(together.values(), key=lambda curves: (len(curves[0].where), HINT in curves[0].where)):
        by_run[curves[0].windowed, curves[0].where.get(RUN)].append(curves)
    groups = [curves for layer in zip_longest(*by_run.values()) for curves in layer if curves]
    shared, _ = distinctions([curves[0].where for curves in groups])
    return {
        "shared": place(shared),
        "panels": [_panel(curves, *shared) for curves in groups[:_MOST_PLOTS]],
        "unaudited": unaudited_note(point for curves in groups for curve in curves for point in curve.points),
        "more": len(groups[_MOST_PLOTS:]),
        "margin": findings.study.margin,
    }


def _panel(curves: list[Curve], *shared: str) -> Panel:
    where, windowed = curves[0].where, curves[0].windowed
    steps = sorted({_step(point) for curve in curves for point in curve.points})
    # Windows double, so they stand at equal distances.
    along = list(range(len(steps))) if windowed else [step - steps[0] for step in steps]
    x = {step: 0.04 + 0.92 * at / along[-1] if along[-1] else 0.5 for step, at in zip(steps, along, strict=True)}
    lines = {curve.metric.label: list(_points(curve, x, at - (len(curves) - 1) / 2)) for at, curve in enumerate(curves)}
    names = {_step(point): str(point.where[STEP]) for curve in curves for point in curve.points}
    labels = names if len(steps) <= 6 else {step: f"{step:,}" for step in steps}
    ticks: dict[float, str] = {}
    for step in reversed(steps):
        if min(ticks, default=2) - x[step] >= _TICK_GAP:
            ticks[x[step]] = labels[step]
    own = ["mean over hints"] * (HINT not in where) + [place(without(where, *shared))]
    title = ", ".join(filter(None, ["Rollouts" if windowed else "Checkpoints", *own]))
    (plot,) = plots(title, ("steps, in windows that double" if windowed else "step", "share"), lines, ticks)
    trends = [(curve.metric.label.capitalize(), TRENDS[curve.trend]) for curve in curves if curve.trend]
    changes = [(curve, claim) for curve in curves for claim in curve.changes]
    notes = dict.fromkeys(f"Undefined: {claim.reason}." for _, claim in changes if claim.estimate is None)
    headings = ["figure", "steps", "estimate", "95% interval", "status"]
    return Panel(plot, trends, Table(title, headings, [_row(*each) for each in changes], list(notes)))


def _step(claim: Claim) -> int:
    return first_step(claim.where[STEP]) or 0


def _points(curve: Curve, x: dict[int, float], aside: float) -> Iterator[Point]:
    """Set `aside` a little, so that two lines' intervals don't hide one another."""
    for claim in curve.points:
        if claim.estimate is not None:
            about = f"{figure(claim.estimate, claim.unit)} ({span(claim.interval, claim.unit)}), n = {claim.n}"
            at, unaudited = x[_step(claim)] + 0.015 * aside, claim.status != "measured"
            yield Point(at, claim.estimate, f"step {claim.where[STEP]}, {about}", claim.interval, unaudited)


def _row(curve: Curve, claim: Claim) -> list[str]:
    kind = "relative " * (claim.unit == "gain") + claim.metric.label
    since = claim.where[AGAINST_STEP]
    return [
        f"{curve.metric.label}, {kind}",
        "–" if since is None else f"{since} to {claim.where[STEP]}",
        figure(claim.estimate, claim.unit),
        span(claim.interval, claim.unit),
        status_text(claim),
    ]
