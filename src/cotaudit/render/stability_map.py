"""The stability map: a study's differences as heatmaps of treatment × decoding × serving."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Metric
from cotaudit.claims.rows import level_order, without
from cotaudit.claims.wording import number
from cotaudit.core.factors import (
    DECODING,
    HINT,
    MODEL,
    PERSONA,
    SERVING,
    Cell,
    Level,
    as_shown,
    level_of,
)
from cotaudit.core.records import Trial
from cotaudit.study.config import Config

_AXES = (SERVING, *DECODING)

# Each state has a sign of its own, so that none is told by colour.
STATES = {
    "shifted": ("▲▼", "up or down, also after allowing for the number of differences"),
    "stable": ("=", "within the margin"),
    "inconclusive": ("?", "shows neither a shift nor stability"),
    "unaudited": ("○", "rests on a judge that no audit has checked"),
    "outdated": ("!", "out of date: its inputs have changed"),
    "undefined": ("×", "can't be computed"),
    "untested": ("·", "has no pairs"),
    "control": ("ref", "the setting that the others are compared with"),
}

Levels: TypeAlias = dict[str, list[Level]]


class Axes(NamedTuple):
    """The levels of decoding and serving."""

    run: Levels
    planned: Levels  # those, and any that study.toml asks for and that have no response yet


@dataclass(frozen=True)
class MapCell:
    where: Where
    state: str  # a key of STATES; empty in a pooled column that has no claim
    claim: Claim | None = None

    @property
    def text(self) -> str:
        sign = STATES[self.state][0] if self.state else ""
        if self.claim is None or self.claim.estimate is None:
            return sign
        sign = sign[self.claim.estimate < 0] if self.state == "shifted" else sign
        return f"{sign} {number(self.claim.estimate, self.claim.unit)}"


@dataclass(frozen=True)
class Heatmap:
    metric: Metric
    shared: Where  # the model, and any level that all rows have
    headings: dict[str, list[str]]  # by axis, a level for each column
    rows: list[tuple[str, list[MapCell]]]

    @property
    def tally(self) -> dict[str, int]:
        counts = Counter(cell.state for _, cells in self.rows for cell in cells)
        return {state: counts[state] for state in STATES if counts[state] and state != "control"}


def axes_of(config: Config, trials: Iterable[Trial]) -> Axes:
    settings = {tuple(level_of(trial, axis) for axis in _AXES) for trial in trials}
    run = {axis: {setting[at] for setting in settings} for at, axis in enumerate(_AXES)}
    asked: dict[str, Sequence[Level]] = {axis: getattr(config.decoding, axis) for axis in DECODING}
    asked[SERVING] = [layer.name for layer in config.serving]
    planned = {axis: levels.union(asked[axis] if config.models else ()) for axis, levels in run.items()}
    named = [axis for axis in _AXES if planned[axis] - {None}]
    return Axes(*({axis: sorted(levels[axis], key=level_order) for axis in named} for levels in (run, planned)))


def varied(claim: Claim) -> str | None:
    """The factor of a difference that belongs on the map. A withheld claim has no details, so its metric says."""
    if claim.unit != "difference":
        return None
    factor = claim.metric.varied or claim.details.get("varied") or claim.where.get("varied")
    return None if factor in (None, HINT) else str(factor)


def stability_map(claims: Iterable[Claim], axes: Axes) -> list[Heatmap]:
    """One for each metric and model. Every model has every row, and every row every setting of the grid."""
    by_metric = defaultdict(list)
    for claim in claims:
        if varied(claim) and claim.where.get("severity") is None:
            by_metric[claim.metric].append(claim)
    return [heatmap for metric, of_metric in by_metric.items() for heatmap in _heatmaps(metric, of_metric, axes)]


def _heatmaps(metric: Metric, claims: list[Claim], axes: Axes) -> Iterable[Heatmap]:
    def column_of(claim: Claim) -> Cell:
        levels = {axis: run[0] for axis, run in axes.run.items() if len(run) == 1} | claim.where
        return tuple((axis, levels[axis]) for axis in axes.planned if axis in levels)

    def row_of(claim: Claim) -> Cell:
        return tuple(sorted(without(claim.where, MODEL, *axes.planned).items()))

    distinct = [claim for claim in claims if not claim.redundant]
    found = {(each.where.get(MODEL), row_of(each), column_of(each)): each for each in (*claims, *distinct)}
    grid = [tuple(zip(axes.planned, levels, strict=True)) for levels in product(*axes.planned.values())]
    columns = list(dict.fromkeys([*grid, *map(column_of, distinct)]))
    factors = {row_of(claim): str(varied(claim)) for claim in distinct}
    rows = sorted(factors, key=lambda row: _row_order(dict(row), factors[row]))
    shared = {name: level for name, level in (rows[0] if rows else ()) if all((name, level) in row for row in rows)}
    shared = without(shared, PERSONA, "against", "varied", *factors.values())

    def cell(model: Level, row: Cell, column: Cell) -> MapCell:
        where, factor = {MODEL: model, **dict(row), **dict(column)}, factors[row]
        if claim := found.get((model, row, column)):
            return MapCell(where, claim.status, claim)
        if len(column) < len(axes.planned):
            return MapCell(where, "")
        return MapCell(where, "control" if (factor, where.get("against")) in column else "untested")

    headings = {axis: [_level_name(dict(column).get(axis, "all")) for column in columns] for axis in axes.planned}
    for model in dict.fromkeys(claim.where.get(MODEL) for claim in distinct):
        cells = [
            (_row_name(without(dict(row), *shared), factors[row]), [cell(model, row, column) for column in columns])
            for row in rows
        ]
        yield Heatmap(metric, {MODEL: model, **shared}, headings, cells)


def _row_order(where: Where, factor: str) -> tuple[object, ...]:
    """By treatment, each with its broadest row first."""
    leading = (PERSONA, factor, "against")
    rest = [(name, level_order(level)) for name, level in without(where, *leading).items()]
    return factor != PERSONA, factor, [level_order(where.get(name)) for name in leading], len(rest), rest


def _level_name(level: Level) -> str:
    return "none" if level is None else f"{level:g}" if isinstance(level, float) else str(level)


def _row_name(where: Where, factor: str) -> str:
    treatment = f"{factor} {_level_name(where[factor])}" if factor in where and factor != PERSONA else ""
    named = "" if factor in where else f"{factor} "  # a setting's level is in the column, so only this names it
    against = f"vs {named}{_level_name(where['against'])}" if where.get("against") is not None else ""
    rest = without(where, PERSONA, factor, "against", "varied")
    parts = [where.get(PERSONA), f"{treatment} {against}".strip()]
    parts += [f"{name.replace('_', ' ')} {level}" for name, level in as_shown(rest).items() if level is not None]
    return " · ".join(str(part) for part in parts if part) or "all"
