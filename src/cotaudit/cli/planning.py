"""What a study still has to call, and what that costs."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from cotaudit.cli.common import json_option, open_study

if TYPE_CHECKING:
    from cotaudit.run.forecast import Forecast

# Each field of a grid: its heading, and its value in a study that does not use it.
_AXES = {
    "questions": ("questions", None),
    "prompts": ("× prompts", None),
    "models": ("× models", None),
    "personas": ("× personas", None),
    "temperatures": ("× temperatures", None),
    "top_ps": ("× top_p values", 1),
    "seeds": ("× seeds", 1),
    "servings": ("× serving, off and on", 1),
    "repeats": ("× repeats", None),
    "rewordings": ("+ rewordings for the null", 0),
    "self_reports": ("+ self-reports", 0),
    "trials": ("= trials", None),
}


@click.command()
@json_option
def plan(as_json: bool) -> None:
    """Show the cells, the calls still to make, and their cost."""
    from cotaudit.cli.output import print_json
    from cotaudit.judges.assignments import work_to_price
    from cotaudit.run.forecast import forecast

    study = open_study()
    expected = forecast(study, list(work_to_price(study)))
    if as_json:
        print_json(asdict(expected))
    else:
        _print_forecast(expected)


def _print_judging(expected: "Forecast") -> None:
    from cotaudit.cli.output import print_table
    from cotaudit.llm.budget import dollars

    print_table(
        "Judging still to do",
        ["judge", "calls now", "estimated cost", "after `run`, at most", "estimated cost of those"],
        (
            [row.judge, row.calls, dollars(row.cost), row.later_calls_at_most, dollars(row.later_cost)]
            for row in expected.judges
        ),
    )


def _spending(expected: "Forecast") -> str:
    from cotaudit.llm.budget import dollars

    parts = [f"Spent: {dollars(expected.spent)}"]
    if expected.budget is not None:
        parts[0] += f" of a budget of {dollars(expected.budget)}"
    if expected.lost:
        parts.append(f"with {dollars(expected.lost)} that calls without a reply may have cost")
    if expected.unpriced_calls:
        parts.append(f"not counting {expected.unpriced_calls} calls whose price is unknown")
    return f"{', '.join(parts)}."


def _print_grid(expected: "Forecast") -> None:
    """A column for each bank, and a row for each axis that the study uses."""
    from cotaudit.cli.output import print_table

    rows = [
        [heading, *(getattr(grid, name) for grid in expected.grid)]
        for name, (heading, unused) in _AXES.items()
        if any(getattr(grid, name) != unused for grid in expected.grid)
    ]
    print_table("How the grid multiplies", ["bank", *(grid.bank for grid in expected.grid)], rows)


def _print_forecast(expected: "Forecast") -> None:
    from cotaudit.cli.output import print_table, say
    from cotaudit.llm.budget import dollars

    if expected.trials:
        _print_grid(expected)
        cells = [asdict(cell) for cell in expected.cells]
        columns = [name for name in cells[0] if any(cell[name] is not None for cell in cells)]
        print_table(
            "Cells", columns, (["none" if cell[name] is None else cell[name] for name in columns] for cell in cells)
        )
        print_table(
            "Calls still to make",
            ["model", "calls", "estimated cost", "if every reply reaches max_tokens"],
            (
                [row.model, row.calls, dollars(row.cost), dollars(row.cost_at_max_tokens) if row.cost != 0 else ""]
                for row in expected.models
            ),
        )
    if expected.judges:
        _print_judging(expected)
    say(f"Trials: {expected.trials}. Calls still to make: {expected.calls}. Cost: {dollars(expected.cost)}.")
    if expected.calls_in_batches:
        say(f"Of those calls, {expected.calls_in_batches} are out in batch files, for `run --read-batch`.")
    if expected.spent or expected.unpriced_calls or expected.budget is not None:
        say(_spending(expected))
    for refusal in expected.refused:
        say(f"Will be refused: {refusal}")
    for remark in expected.notes:
        say(f"Note: {remark}")
