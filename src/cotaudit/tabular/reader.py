"""Reads any table that a user gives: banks, imported responses and imported labels."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.delimited import csv_records, headerless_records
from cotaudit.tabular.headers import ColumnNames, Records
from cotaudit.tabular.json_rows import json_records
from cotaudit.tabular.parquet import parquet_records
from cotaudit.tabular.workbooks import xlsx_records

READERS: dict[str, Callable[[Path, ColumnNames], Records]] = {
    ".csv": csv_records,
    ".tsv": csv_records,
    ".txt": csv_records,
    ".jsonl": json_records,
    ".ndjson": json_records,
    ".json": json_records,
    ".xlsx": xlsx_records,
    ".parquet": parquet_records,
}


@dataclass(frozen=True)
class Row:
    place: str  # such as "labels.csv, line 7"
    values: dict[str, Any]  # JSON values only


def read_rows(path: Path, columns: Collection[str], aliases: Mapping[str, str] | None = None) -> Iterator[Row]:
    """The rows of a file, with their text exactly as written.

    A header that matches one of `columns` up to case, spaces, hyphens and underscores comes back under that
    name, and any other as written. `aliases` maps a header of the file to the name it should have.
    """
    with readable(path):
        reader = READERS.get(path.suffix.lower())
        if reader is None:
            raise InputError(f"{path.name}: this kind of file is not read. Use one of: {', '.join(READERS)}.")
        for place, values in reader(path, ColumnNames(columns, aliases or {})):
            yield Row(place, values)


def read_headerless(path: Path, names: Sequence[str], fits: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The rows of a CSV file that has no header, under `names`. Nothing, unless its first row `fits`."""
    with readable(path):
        if READERS.get(path.suffix.lower()) is csv_records:
            for place, values in headerless_records(path, names, fits):
                yield Row(place, values)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        if not path.is_file():
            problem = "this is not a file" if path.exists() else "there is no such file"
            raise InputError(f"{path}: {problem}. Check the path.")
        limits.check_size(path.name, path.stat().st_size, limits.FILE_BYTES, "a file")
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(
            f"{path.name}: the text near {near!r} is not UTF-8. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check that you can read the file.") from None
