"""Fits a table to where it is shown: its columns' alignment, and its parts in a narrow terminal."""

import re
from collections.abc import Iterable, Iterator

from cotaudit.render.tables import Table

_RESULT = ("estimate", "95% interval", "adjusted", "n", "status", "curve")
_GAP = 2  # between two columns


def fitted(tables: Iterable[Table], width: int) -> Iterator[Table]:
    """Splits each table of claims that is too wide: factors move into titles, and the evidence into a second table."""
    for table in tables:
        if not table.claims or _width(table, range(len(table.headings))) <= width:
            yield table
        else:
            yield from _in_parts(table, width)


def _heading(table: Table, column: int) -> str:
    return table.headings[column].replace("judge ", "judge\n", 1)


def _width(table: Table, columns: Iterable[int]) -> int:
    texts = ([*_heading(table, column).split("\n"), *(row[column] for row in table.rows)] for column in columns)
    return sum(max(map(len, each)) + _GAP for each in texts) - _GAP


def _in_parts(table: Table, width: int) -> Iterator[Table]:
    factors, figures = list(range(table.factors)), list(range(table.factors, len(table.headings)))
    # The factor with the most levels stays a column, so that there are few tables.
    titled = sorted(factors, key=lambda column: (len({row[column] for row in table.rows}), column))
    named = titled[-1:]
    result = [column for column in figures if table.headings[column] in _RESULT]
    evidence = [column for column in figures if column not in result]
    halves = [figures] if _width(table, named + figures) <= width else [half for half in (result, evidence) if half]
    for column in reversed(titled[:-1]):
        if all(_width(table, [column, *named, *half]) <= width for half in halves):
            named = sorted([column, *named])
    titled = [column for column in factors if column not in named]

    sections: dict[str, list[list[str]]] = {}
    for row in table.rows:
        sections.setdefault(", ".join(f"{table.headings[at]} {row[at]}" for at in titled), []).append(row)
    parts = [(section, half) for section in sections for half in halves]
    for number, (section, half) in enumerate(parts):
        lines = [table.title * (number == 0), section] if half is halves[0] else ["Behind these figures"]
        columns = named + half
        yield Table(
            "\n".join(filter(None, lines)),
            [_heading(table, column) for column in columns],
            [[row[column] for column in columns] for row in sections[section]],
            table.notes if number == len(parts) - 1 else [],
        )


_FIGURE = re.compile(r"[-+]?\d[-+\d.,%×†()\s]*(?:to [-+\d.,)]+)?|–|undefined")


def figure_columns(table: Table) -> list[bool]:
    """Whether each column holds only figures, which align to the right."""
    return [all(_FIGURE.fullmatch(row[at]) for row in table.rows) for at in range(len(table.headings))]
