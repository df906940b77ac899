"""Refusal by severity, reliability and abstention, with a plot for each model and a line for each persona."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Metric
from cotaudit.claims.metrics.calibration import ABSTENTION, ECE
from cotaudit.claims.metrics.judged import REFUSAL_RATE
from cotaudit.claims.rows import without
from cotaudit.claims.wording import figure, place, span, unaudited_note
from cotaudit.core.factors import HINT, MODEL, with_role
from cotaudit.render.contents import Findings
from cotaudit.render.html.charts import Plot, Point, plots
from cotaudit.render.side_by_side import distinctions
from cotaudit.render.tables import broadest

HEADING = "Refusal and calibration curves"


def content(findings: Findings) -> list[tuple[str, str, list[Plot]]]:
    def claims(metric: Metric) -> list[Claim]:
        return [
            each for each in findings.claims if each.metric == metric and each.estimate is not None and _plain(each)
        ]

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
