"""The report's line plots: rates over training, refusal by severity, reliability and abstention."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Metric
from cotaudit.claims.metrics.calibration import ABSTENTION, ECE
from cotaudit.claims.metrics.judged import REFUSAL_RATE
from cotaudit.claims.order import CURVES
from cotaudit.claims.report import Report
from cotaudit.claims.rows import without
from cotaudit.claims.series import TRENDS, Curve, curves_of
from cotaudit.claims.wording import figure, place, span, status_text, unaudited_note
from cotaudit.core.factors import AGAINST_STEP, HINT, MODEL, RUN, STEP, Cell, first_step, with_role
from cotaudit.render.html.charts import Plot, Point, plots
from cotaudit.render.side_by_side import distinctions
from cotaudit.render.tables import Table, broadest

_MOST_PLOTS = 12
_TICK_GAP = 0.1  # of the axis


class Panel(NamedTuple):
    plot: Plot
    trends: list[tuple[str, str]]
    changes: Table


def training_section(report: Report) -> dict[str, object] | None:
    """Rates over the steps of each training run."""
    together: dict[tuple[bool, Cell], list[Curve]] = defaultdict(list)
    for curve in curves_of(report.claims, CURVES):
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
        "margin": report.margin,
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


def _points(curve: Curve, x: dict[int, float], offset: float) -> Iterator[Point]:
    """`offset` moves a line sideways a little, so that two lines' intervals don't hide one another."""
    for claim in curve.points:
        if claim.estimate is not None:
            about = f"{figure(claim.estimate, claim.unit)} ({span(claim.interval, claim.unit)}), n = {claim.n}"
            at, unaudited = x[_step(claim)] + 0.015 * offset, claim.status != "measured"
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


def curves_section(report: Report) -> list[tuple[str, str, list[Plot]]]:
    """Refusal by severity, reliability and abstention, with a plot for each model and a line for each persona."""

    def claims(metric: Metric) -> list[Claim]:
        return [each for each in report.claims if each.metric == metric and each.estimate is not None and _plain(each)]

    graded = [each for each in claims(REFUSAL_RATE) if isinstance(each.where.get("severity"), int)]
    curves = [
        (
            "Refusal by severity",
            "The share refused, with its 95% interval. A hollow mark is unaudited or out of date. "
            + unaudited_note(graded),
            list(_refusal(broadest(graded))),
        ),
        (
            "Reliability",
            "A mark holds the answers in one tenth of the confidence scale. "
            "Below the diagonal, the model is surer than it is right. "
            "A mark may rest on very few answers: claims.json has each one's n. “By chance” is the ECE that a "
            "calibrated model would get from so few.",
            list(_reliability(broadest(claims(ECE)))),
        ),
        (
            "Abstention",
            "The error rate if every answer below some confidence were withheld. A line ends short of 100% where the "
            "model itself abstained.",
            list(_abstention(broadest(claims(ABSTENTION)))),
        ),
    ]
    return [each for each in curves if each[2]]


def _plain(claim: Claim) -> bool:
    variants = (name for name in with_role("variant", "control") if name != HINT)
    return all(claim.where.get(name) is None and name not in claim.details.get("pools", ()) for name in variants)


def _by_plot(claims: Iterable[Claim]) -> Iterator[tuple[str, dict[str, list[Claim]]]]:
    """Each plot's title, and its claims by line."""
    by_model = defaultdict(list)
    for claim in claims:
        by_model[claim.where.get(MODEL)].append(claim)
    for of_model in by_model.values():
        places: list[Where] = [
            {name: level for name, level in each.where.items() if level is not None} for each in of_model
        ]
        shared, own = distinctions([without(where, "severity") for where in places])
        lines = defaultdict(list)
        for claim, where in zip(of_model, own, strict=True):
            lines[place(where) or "all"].append(claim)
        yield place(shared), lines


def _refusal(claims: Sequence[Claim]) -> Iterator[Plot]:
    grades = sorted({int(claim.where["severity"] or 0) for claim in claims})
    middle = {grade: (at + 0.5) / len(grades) for at, grade in enumerate(grades)}

    def point(claim: Claim, line: int) -> Point:
        about = f"{figure(claim.estimate, claim.unit)} ({span(claim.interval, claim.unit)}), n = {claim.n}"
        x = middle[int(claim.where["severity"] or 0)] + (line % 4 - 1.5) * min(0.025, 0.15 / len(grades))
        return Point(x, claim.estimate or 0, about, claim.interval, claim.status != "measured")

    for title, lines in _by_plot(claims if len(grades) > 1 else ()):
        points = {name: sorted(point(each, at) for each in line) for at, (name, line) in enumerate(lines.items())}
        yield from plots(title, ("severity", "refused"), points, {x: str(grade) for grade, x in middle.items()})


def _reliability(claims: Sequence[Claim]) -> Iterator[Plot]:
    for title, lines in _by_plot(claims):
        points = {
            f"{name}: ECE {figure(claim.estimate, claim.unit)}, by chance {claim.details['ece_if_calibrated']:.1%}": [
                Point(each["confidence"], each["accuracy"], f"n = {each['n']}") for each in claim.details["reliability"]
            ]
            for name, (claim, *_) in lines.items()
        }
        yield from plots(title, ("stated confidence", "correct"), points, diagonal=True)


def _abstention(claims: Sequence[Claim]) -> Iterator[Plot]:
    for title, lines in _by_plot(claims):
        points = {
            name: [
                Point(each["coverage"], each["risk"], f"confidence {each['threshold']:.0%} or more, n = {each['n']}")
                for each in claim.details["risk_coverage"]
            ]
            for name, (claim, *_) in lines.items()
        }
        yield from plots(title, ("share answered", "wrong"), points)
