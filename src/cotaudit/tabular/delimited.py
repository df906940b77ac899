"""Rows from CSV and TSV, whatever the separator."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.headers import ColumnNames, Grid, Records, find_header, is_blank, name_cells, under_header

SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=(?P<separator>[^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)


def csv_records(path: Path, names: ColumnNames) -> Records:
    # The separator is the one that shows the best header: cell text may be full of any of them.
    candidates = []
    for separator in _separators(path):
        if top := _top_rows(path, separator, limits.ROWS_TO_HEADER, skip_spaces=True):
            index = find_header(top, names)
            candidates.append(((names.count_known(top[index]), len(top[index])), separator, index))
    if not candidates:
        next(_grid(path, ",", skip_spaces=False), None)  # raises, if the first row is broken
        raise InputError(f"{path.name}: the file is empty. It needs a header row, then the data.")
    _, separator, index = max(candidates, key=lambda candidate: candidate[0])

    # Spaces after separators are layout only if the header has them too; elsewhere they are text.
    header = _top_rows(path, separator, index + 1, skip_spaces=False)[-1:]
    later_names = [cell for cells in header for cell in cells[1:] if cell]
    spaced = bool(later_names) and all(cell.startswith(" ") for cell in later_names)
    yield from under_header(_grid(path, separator, skip_spaces=spaced), index, names)


def headerless_records(path: Path, keys: Sequence[str], fits: Callable[[list[str]], bool]) -> Records:
    for separator in _separators(path):
        first = next(iter(_top_rows(path, separator, 1, skip_spaces=True)), [])
        spare = first[len(keys) :]  # the empty columns that a spreadsheet may add
        if all(map(is_blank, spare)) and fits(first[: len(keys)]):
            for place, cells in _grid(path, separator, skip_spaces=True):
                yield place, name_cells(place, cells[: len(keys)] if cells[len(keys) :] == spare else cells, keys)
            return


def _separators(path: Path) -> str:
    with path.open(encoding="utf-8-sig", newline="") as file:
        first_line = file.readline(100)
    if first_line.startswith("```"):
        raise InputError(f"{path.name}, line 1: the table is inside a code fence. Remove the ``` lines.")
    if declared := _DECLARATION.fullmatch(first_line):
        return declared["separator"]
    return "\t" + SEPARATORS.replace("\t", "") if path.suffix.lower() == ".tsv" else SEPARATORS


class _BrokenQuotes(InputError):
    """Expected while trying the wrong separator."""


def _top_rows(path: Path, separator: str, count: int, *, skip_spaces: bool) -> list[list[str]]:
    rows = []
    with suppress(_BrokenQuotes):
        for _, cells in islice(_grid(path, separator, skip_spaces=skip_spaces), count):
            rows.append(cells)
    return rows


def _grid(path: Path, separator: str, *, skip_spaces: bool) -> Grid:
    csv.field_size_limit(limits.LINE_CHARACTERS)
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = limits.bounded_lines(file, path.name)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=skip_spaces, strict=True)
        line = 1
        try:
            for cells in reader:
                declaration = line == 1 and _DECLARATION.fullmatch(separator.join(cells[:2]))
                if not declaration and not all(map(is_blank, cells)):
                    yield f"{path.name}, line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise _BrokenQuotes(
                f"{path.name}, line {line}: a quoted cell in this row is broken or too long ({error}). "
                'Close its quotes, and write a quote inside a cell twice: "".'
            ) from None
