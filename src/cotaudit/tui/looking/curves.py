"""Curves: the claims of a training run, with a line for each step."""

from collections.abc import Iterator

from textual.content import Content

from cotaudit.claims.metrics.curves import AGAINST_STEP, NAMES, TRENDS, Curve, curves_of
from cotaudit.claims.wording import figure, place, span
from cotaudit.core.factors import STEP
from cotaudit.core.records import HINT
from cotaudit.review.blindness import Desk
from cotaudit.staleness import Staleness
from cotaudit.tui.looking.claims import ClaimsScreen, Section, told
from cotaudit.tui.looking.rows import MUTED
from cotaudit.tui.looking.withholding import ClaimRow, visible_claims
from cotaudit.tui.text import one_line


def _changes(curve: Curve, rows: dict[int, ClaimRow]) -> Iterator[Content]:
    for claim in curve.changes:
        name = claim.metric.removeprefix(curve.metric).replace("_", " ").strip().capitalize()
        if (since := claim.where[AGAINST_STEP]) is not None:
            name += f", {since} to {claim.where[STEP]}"
        if rows[id(claim)].labels_to_show:
            yield told(name, "withheld")
        elif claim.estimate is None:
            yield told(name, f"undefined, as {claim.reason}")
        else:
            size = figure(claim.estimate, claim.unit) + " points" * (claim.unit == "difference")
            yield told(name, f"{size} ({span(claim.interval, claim.unit)}), {claim.status}")
    if curve.trend:
        yield one_line(TRENDS[curve.trend], "bold")


class CurvesScreen(ClaimsScreen):
    HELP = (
        "A curve runs down the screen, with a line for each step, or for each window of rollouts. It has levelled off "
        f"only where its late change is shown to be within the margin.\n\n{ClaimsScreen.HELP}"
    )
    DEFAULT_CSS = "CurvesScreen.-narrow #about { max-height: 5; }"
    HEADING = "Curves"
    IF_EMPTY = "No curves yet. They need responses with a step: checkpoints in study.toml, or a run's rollouts."

    def sections(self, desk: Desk, stale: Staleness) -> tuple[list[Section], set[str]]:
        found, hidden = visible_claims(desk, stale, redundant=True)
        rows = {id(row.claim): row for row in found}
        sections = []
        for curve in sorted(curves_of([row.claim for row in found]), key=lambda curve: len(curve.where)):
            name = NAMES[curve.metric].removeprefix("the ").capitalize() + ", mean over hints" * (
                HINT not in curve.where
            )
            above = [one_line(f"For {place(curve.where)}", MUTED), *_changes(curve, rows)]
            sections.append(Section(name, [rows[id(point)] for point in curve.points], above, by=STEP))
        return sections, hidden
