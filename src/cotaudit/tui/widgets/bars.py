"""A claim's intervals as a bar. Each mark has its own shape, so none depends on colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from textual.content import Content

from cotaudit.claims.claim import Claim
from cotaudit.claims.metric import Unit
from cotaudit.claims.wording import SIGNS, number
from cotaudit.tui.widgets.text import MUTED, plain

LEGEND = "● estimate  ─ 95%  ━ audit  ◇ judge  │ zero  ┊ margin"
_STEPS = {"share": 1.0, "difference": 0.1, "drop": 0.5, "gain": 0.5, "ratio": 1.0, "characters": 100.0, "number": 0.1}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    unit: Unit
    width: int

    @classmethod
    def around(cls, claims: Sequence[Claim], width: int) -> Self:
        """Takes in every mark of these claims, which have one unit."""
        unit, step = claims[0].unit, _STEPS[claims[0].unit]
        marks = [0.0, step]
        for claim in claims:
            margin = claim.details.get("margin", 0)
            values = (*(claim.interval or ()), *claim.by_judge.values(), margin, -margin)
            marks += [value for value in values if value is not None and math.isfinite(value)]
        return cls(math.floor(min(marks) / step) * step, math.ceil(max(marks) / step) * step, unit, width)

    def place(self, value: float) -> int:
        inside = min(max(value, self.low), self.high)
        return round((inside - self.low) / (self.high - self.low) * (self.width - 1))

    def heading(self) -> Content:
        low, high = (number(end, self.unit).rstrip("0").rstrip(".") for end in (self.low, self.high))
        if self.unit == "characters":
            low, high = (number(end, self.unit) for end in (self.low, self.high))
        high += SIGNS.get(self.unit, "")
        return plain(low + high.rjust(self.width - len(low)), MUTED)

    def bar(self, claim: Claim) -> Content:
        cells = [("·", "$foreground 20%")] * self.width
        colour = "$text-warning" if claim.status in ("unaudited", "outdated") else "$text-primary"

        def mark(value: float | None, sign: str, style: str) -> None:
            if value is not None:
                cells[self.place(value)] = (sign, style)

        for interval, sign in ((claim.interval, "─"), (claim.audit_interval, "━")):
            for at in range(self.place(interval[0]), self.place(interval[1]) + 1) if interval else ():
                cells[at] = (sign, colour)
        for value in claim.by_judge.values():
            mark(value, "◇", "$text-secondary")
        if claim.unit == "difference":
            margin = claim.details.get("margin")
            for edge in (-margin, margin) if margin else ():
                mark(edge, "┊", "$foreground")
        if claim.unit in ("difference", "drop", "gain"):
            mark(0, "│", "$foreground")
        mark(claim.estimate, "●", f"bold {colour}")
        return Content.assemble(*cells)
