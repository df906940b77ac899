"""Rows from the one sheet of an Excel workbook that holds the table."""

import warnings
from contextlib import ExitStack
from datetime import date, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.headers import ColumnNames, Grid, Records, find_header, is_blank, under_header
from cotaudit.tabular.json_rows import check_value


class SheetDate(str):
    """A date cell as ISO text. Marked, because spreadsheets also make dates of '1/2' and '3-4'."""


def xlsx_records(path: Path, names: ColumnNames) -> Records:
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_size(path.name, unpacked, limits.XLSX_UNPACKED_BYTES, "an unpacked workbook")
        with ExitStack() as stack:
            # Read twice: only the formulas tell an empty cell from one that was never calculated.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we don't use
                values, formulas = (
                    load_workbook(stack.enter_context(path.open("rb")), read_only=True, data_only=data_only)
                    for data_only in (True, False)
                )
            title, header_index = _choose_sheet(path.name, values.worksheets, names)
            grid = _grid(path.name, values[title], formulas[title])
            yield from under_header(grid, header_index, names, pad=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part makes zipfile or XML raise
        raise InputError(
            f"{path.name}: cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        ) from None


def _choose_sheet(name: str, sheets: list[Any], names: ColumnNames) -> tuple[str, int]:
    found = []
    for sheet in sheets:
        if top := [cells for _, cells in islice(_grid(name, sheet), limits.ROWS_TO_HEADER)]:
            index = find_header(top, names)
            found.append((names.count_known(top[index]), sheet.title, index))
    if not found:
        raise InputError(f"{name}: the workbook is empty. It needs a header row, then the data.")
    enough = min(2, max(known for known, _, _ in found))
    candidates = [(title, index) for known, title, index in found if known >= enough]
    if len(candidates) > 1:
        titles = ", ".join(repr(title) for title, _ in candidates)
        raise InputError(f"{name}: several sheets could be the table ({titles}). Save each as its own file.")
    return candidates[0]


def _grid(name: str, sheet: Any, formulas: Any = None) -> Grid:
    """A sheet's rows. Given its `formulas`, a cell that has no usable result is an error."""
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    if formulas is not None:
        formulas.reset_dimensions()
        formula_rows = formulas.iter_rows()
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > limits.XLSX_ROWS:
            raise InputError(f"{name}: more than the limit of {limits.XLSX_ROWS:,} rows. Save it as CSV.")
        place = f"{name}, sheet {sheet.title!r}, row {number}"
        if formulas is not None:
            for cell, source in zip(row, next(formula_rows), strict=True):
                _check_result(cell, source, place)
        cells = [_value(cell) for cell in row]
        while cells and is_blank(cells[-1]):
            cells.pop()
        if cells:
            check_value(cells, place, "a cell")
            yield place, cells


def _check_result(cell: Any, source: Any, place: str) -> None:
    if cell.data_type == "e":
        raise InputError(f"{place}: cell {cell.coordinate} holds the error {cell.value}. Type its value.")
    if source.data_type == "f" and cell.data_type == "n" and cell.value is None:
        raise InputError(
            f"{place}: cell {source.coordinate} is a formula with no saved result. "
            "Open and save the workbook, or store the cell as text."
        )


def _value(cell: Any) -> Any:
    match value := cell.value:
        case str():
            return value.replace("_x000D_", "\r")  # Excel's spelling, which openpyxl leaves in
        case date() | time():
            return SheetDate(value.isoformat())
        case timedelta():
            return SheetDate(value)
        case int() | float() if cell.number_format.endswith("%"):
            return f"{value * 100:.12g}%"
    return value
