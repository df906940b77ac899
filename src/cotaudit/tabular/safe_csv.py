"""CSV in which no text can run as a formula, and from which the exact text can be read back."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cotaudit.core.records import canonical_json
from cotaudit.tabular import cells
from cotaudit.tabular.reader import Row

_NEEDS_GUARD = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")


def csv_cell(value: object) -> str:
    """Text that could run, or that starts with an apostrophe, gets one before it. A negative number stays a number."""
    if isinstance(value, str):
        return f"'{value}" if _NEEDS_GUARD.match(value) else value
    return "" if value is None else canonical_json(value)


# True in the rows where we put an apostrophe before a cell. Other people's apostrophes are left alone.
GUARD = "formula_guard"


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    header = [csv_cell(column) for column in columns]
    header_guarded = header != list(columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*header, GUARD])
        for row in rows:
            written = [csv_cell(row.get(column)) for column in columns]
            guarded = header_guarded or any(cell.startswith("'") for cell in written)
            writer.writerow([*written, csv_cell(guarded)])


def unguarded(row: Row) -> Row:
    if GUARD not in row.values:
        return row
    values = {name: value for name, value in row.values.items() if name != GUARD}
    if cells.boolean(row, GUARD):
        values = {
            name.removeprefix("'"): value.removeprefix("'") if isinstance(value, str) else value
            for name, value in values.items()
        }
    return Row(row.place, values)
