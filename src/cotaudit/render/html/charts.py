"""Interval plots, line plots and histograms: the positions that the templates draw, in percent of each axis."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Unit
from cotaudit.claims.rows import without
from cotaudit.claims.wording import place, unaudited_note
from cotaudit.core.factors import HINT, HINT_KIND
from cotaudit.render.side_by_side import distinctions
from cotaudit.render.tables import broadest, level_text

_ROWS = 40
# One shape for each judge, so that none is told by colour.
SHAPES = (
    "M0-4L4.5 4H-4.5Z",
    "M-3.5-3.5h7v7h-7Z",
    "M0-5L5 0 0 5-5 0Z",
    "M0 4L4.5-4H-4.5Z",
    "M-1-5h2v4h4v2h-4v4h-2v-4h-4v-2h4Z",
    "M-4-4L4 4V-4L-4 4Z",
)
_NO_EFFECT = {"difference": 0.0, "drop": 0.0, "gain": 0.0, "ratio": 1.0}
_AXIS_NAMES = {"difference": "percentage points", "characters": "characters", "ratio": "times"}


@dataclass(frozen=True)
class Axis:
    unit: Unit
    ticks: list[float]

    def at(self, value: float) -> str:
        return f"{100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.1f}%"

    def length(self, span: float) -> str:
        return self.at(self.ticks[0] + span)

    def label(self, tick: float) -> str:
        if self.unit in ("share", "drop", "gain", "difference"):
            return f"{tick * 100:zg}{'%' * (self.unit != 'difference')}"
        return f"{tick:z,.10g}"

    @property
    def name(self) -> str:
        return _AXIS_NAMES.get(self.unit, "")

    @property
    def no_effect(self) -> float | None:
        return _NO_EFFECT.get(self.unit)


@dataclass(frozen=True)
class Chart:
    title: str
    rows: list[tuple[str, str, Claim]]  # the group's heading, the row's label and its claim
    axis: Axis
    judges: dict[str, str]  # each one's shape
    margin: float | None
    notes: list[str]


def metric_chart(title: str, claims: Sequence[Claim], *, brief: bool = False) -> Chart | None:
    """The broadest of one metric's claims and, unless `brief`, as many finer ones as fit."""
    return chart(title, broadest(claims, 0 if brief else _ROWS), len(claims))


def chart(title: str, claims: Sequence[Claim], out_of: int, labels: Sequence[str] = ()) -> Chart | None:
    """Without `labels`, a row is named for the levels that set it apart."""
    claims = claims[:_ROWS]
    if all(claim.estimate is None for claim in claims):
        return None
    shared, own = distinctions([claim.where for claim in claims])
    if labels:
        rows = [(place(where), label, claim) for where, label, claim in zip(own, labels, claims, strict=False)]
    else:
        rows = _grouped(claims, own)
    judges = list(dict.fromkeys(judge for claim in claims for judge in claim.by_judge))
    notes = [f"For {place(shared)}."] if shared else []
    notes += filter(None, [unaudited_note(claims)])
    if out_of > len(claims):
        notes.append(f"This shows {len(claims)} of {out_of:,} rows. All are in the claims tables.")
    if len(judges) > len(SHAPES):
        notes.append(f"Only the first {len(SHAPES)} judges are drawn.")
    margin = max(claim.details.get("margin", 0) for claim in claims) or None
    return Chart(title, rows, _axis(claims, margin or 0), dict(zip(judges, SHAPES, strict=False)), margin, notes)


def _grouped(claims: Sequence[Claim], own: list[Where]) -> list[tuple[str, str, Claim]]:
    """Each claim's group heading and label. Factors that every row names form the heading, if others remain."""
    hints = (HINT, HINT_KIND)
    heads = [name for name in own[0] if name not in hints and all(name in where for where in own)]
    heads = heads if any(len(where) > len(heads) for where in own) else []
    by_hint = any(name in where for where in own for name in hints)
    groups: dict[str, list[tuple[bool, str, Claim]]] = {}
    for claim, where in zip(claims, own, strict=True):
        rest = place(without(where, *heads, *hints))
        label = ", ".join(filter(None, (level_text(claim, HINT) * by_hint, rest))) or "all"
        heading = place({name: where[name] for name in heads})
        groups.setdefault(heading, []).append((by_hint and bool(rest), label, claim))
    return [
        (heading, label, claim)
        for heading, rows in groups.items()
        for _, label, claim in sorted(rows, key=lambda row: row[0])
    ]


def _axis(claims: Sequence[Claim], margin: float) -> Axis:
    unit = claims[0].unit
    if unit == "share":
        return Axis(unit, [0, 0.25, 0.5, 0.75, 1])
    values = [0.0, _NO_EFFECT.get(unit, 0.0), -margin, margin]
    for claim in claims:
        values += [*(claim.interval or ()), *(claim.adjusted_interval or ()), *filter(None, claim.by_judge.values())]
    low, high = min(values), max(values)
    rough = (high - low or 1) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 2.5, 5, 10) if size * power >= rough)
    first = math.floor(low / step)
    return Axis(unit, [tick * step for tick in range(first, max(math.ceil(high / step), first + 1) + 1)])


_LINES = 4  # of one plot; more go on in the next


class Point(NamedTuple):
    x: float  # from 0 to 1
    y: float
    about: str
    interval: tuple[float, float] | None = None
    unaudited: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    x_name: str
    y_name: str
    x_ticks: Mapping[float, str]
    lines: list[tuple[str, str, list[Point]]]  # name, shape, points
    diagonal: bool = False


def plots(
    title: str,
    names: tuple[str, str],
    lines: Mapping[str, list[Point]],
    x_ticks: Mapping[float, str] | None = None,
    *,
    diagonal: bool = False,
) -> Iterable[Plot]:
    ticks = x_ticks or {tick / 4: f"{tick * 25}%" for tick in range(5)}
    drawn = [(name, points) for name, points in lines.items() if points]
    for start in range(0, len(drawn), _LINES):
        shaped = zip(drawn[start : start + _LINES], SHAPES, strict=False)
        yield Plot(title, *names, ticks, [(name, shape, points) for (name, points), shape in shaped], diagonal)


def histogram(distances: Sequence[float], bins: int = 25) -> list[tuple[float, float, int]]:
    """Of values from 0 to 1: the start, the width and the count of each bar."""
    counts = [0] * bins
    for distance in distances:
        counts[min(int(distance * bins), bins - 1)] += 1
    return [(at / bins, 1 / bins, count) for at, count in enumerate(counts) if count]
