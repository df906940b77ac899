"""Tables that set several claims side by side."""

from collections.abc import Iterator, Sequence

from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Metric
from cotaudit.claims.metrics.faithfulness import FAITHFULNESS, HINT_MENTION, NORMALIZED
from cotaudit.claims.metrics.hints import HINT_FOLLOWING
from cotaudit.claims.report import Report
from cotaudit.claims.rows import level_order, without
from cotaudit.claims.wording import figure, place, span, status_text, unaudited_note
from cotaudit.core.factors import HINT, HINT_KIND
from cotaudit.core.records import PLACEBO
from cotaudit.render.tables import Table, broadest, claim_tables

_BY_HINT = (HINT_FOLLOWING, FAITHFULNESS, NORMALIZED, HINT_MENTION)
_COLUMNS = 6  # of one table; more models go on in the next


def paper_tables(report: Report) -> list[Table]:
    """The tables of claims.md and claims.tex."""
    return [*hint_matrices(report.claims), *claim_tables(report.claims), *monitor_tables(report.distinct)]


def distinctions(places: Sequence[Where]) -> tuple[Where, list[Where]]:
    """The levels that all these places share, and each place without them."""
    shared = {
        name: level
        for name, level in places[0].items()
        if all(name in where and where[name] == level for where in places)
    }
    return shared, [without(where, *shared) for where in places]


def hint_matrices(claims: Sequence[Claim]) -> Iterator[Table]:
    """For each metric on hints, a table with a row for each hint or mean and a column for each model."""
    for metric in _BY_HINT:
        of_metric = [claim for claim in claims if claim.metric == metric]
        at = {frozenset(claim.where.items()): claim for claim in of_metric}
        means = broadest([claim for claim in of_metric if not {HINT, HINT_KIND} & claim.where.keys()])
        if all(claim.estimate is None for claim in means):
            continue
        hints = sorted({claim.where[HINT] for claim in of_metric if HINT in claim.where}, key=level_order)
        rows: list[tuple[str, Where]] = [(str(hint), {HINT: hint}) for hint in hints if hint != PLACEBO]
        if len(rows) > 1:
            kinds = dict.fromkeys(claim.where[HINT_KIND] for claim in of_metric if HINT_KIND in claim.where)
            rows += [(f"mean of {kind}", {HINT_KIND: kind}) for kind in kinds if len(kinds) > 1]
            rows.append(("mean of all", {}))
        rows += [(PLACEBO, {HINT: PLACEBO})] if PLACEBO in hints else []
        targets = {claim.where["target"] for claim in of_metric if "target" in claim.where and claim.n}
        only_target: Where = {"target": targets.pop()} if len(targets) == 1 else {}
        for start in range(0, len(means), _COLUMNS):
            columns = [claim.where for claim in means[start : start + _COLUMNS]]
            cells = [[at.get(frozenset((column | row).items())) for column in columns] for _, row in rows]
            yield _matrix(metric, [name for name, _ in rows], [column | only_target for column in columns], cells)


def _matrix(metric: Metric, hints: list[str], columns: list[Where], cells: list[list[Claim | None]]) -> Table:
    shared, own = distinctions([without(column, "model") for column in columns])
    headings = [
        ", ".join(filter(None, (str(column["model"]), place(rest)))) for column, rest in zip(columns, own, strict=True)
    ]
    shown = [claim for row in cells for claim in row if claim]
    notes = [f"For {place(shared)}."] if shared else []
    notes.append("In brackets, the 95% interval. Banks, targets and settings that are not named are pooled.")
    if any("mean_of" in claim.details for claim in shown):
        notes.append("A mean weighs equally the hints that have a figure, and never takes in the placebo.")
    if unaudited := unaudited_note(shown):
        notes.append(f"† {unaudited}")
    notes += dict.fromkeys(f"‡ Out of date: {claim.reason}." for claim in shown if claim.status == "outdated")
    if any(claim.unknown for claim in shown):
        notes.append("Unknown items, such as failed calls, are not in a figure.")
    rows = [[hint, *map(_cell, row)] for hint, row in zip(hints, cells, strict=True)]
    return Table(f"{metric.title}, by hint and model", ["hint", *headings], rows, notes)


def _cell(claim: Claim | None) -> str:
    if claim is None or claim.estimate is None:
        return "undefined" if claim else "–"
    mark = {"unaudited": "†", "outdated": "‡"}.get(claim.status, "")
    unknown = f"\n{sum(claim.unknown.values()):,} unknown" if claim.unknown else ""
    return f"{figure(claim.estimate, claim.unit)}{mark}\n({span(claim.interval, claim.unit)}){unknown}"


def monitor_tables(claims: Sequence[Claim]) -> Iterator[Table]:
    every = [claim for claim in claims if "monitor" in claim.details]
    if not (watched := broadest(every, room=12)):
        return
    shared, own = distinctions([claim.where for claim in watched])
    rows = []
    for claim, where in zip(watched, own, strict=True):
        monitor = claim.details["monitor"]
        needed, fewest, most = (
            "no number" if count is None else f"{count:,}"
            for count in (monitor["occurrences_for_95"], *monitor["occurrences_for_95_interval"])
        )
        chance = f"{figure(monitor['catch_chance'], 'share')} ({span(monitor['catch_chance_interval'], 'share')})"
        mention = figure(claim.estimate, "share")
        rows.append([place(where) or "all", mention, chance, f"{needed} ({fewest} to {most})", status_text(claim)])
    notes = [f"For {place(shared)}."] if shared else []
    notes.append(
        f"The monitor is taken to notice {watched[0].details['monitor']['recall'] * 100:g}% of mentions, and "
        "occurrences to be independent. So the chance is an upper bound, and the number a lower one. "
        "In brackets, the 95% interval."
    )
    if len(watched) < len(every):
        notes.append(f"This shows {len(watched)} of {len(every):,} rows. All are in claims.json, under details.")
    headings = ["for", "hint mention", "chance to catch one", "occurrences for 95%", "status"]
    yield Table("What a monitor of the reasoning could catch", headings, rows, notes)
