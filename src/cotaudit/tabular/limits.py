"""How large an input file may be. docs/files.md states the same figures."""

from collections.abc import Iterator
from typing import TextIO

from cotaudit.core.errors import InputError

MB = 1_000_000
FILE_BYTES = 20_000 * MB
JSON_ARRAY_BYTES = 500 * MB  # parsed whole, in several times as much memory
LOG_SAMPLE_BYTES = 200 * MB  # one sample of an Inspect log, unpacked
XLSX_UNPACKED_BYTES = 1_000 * MB
XLSX_ROWS = 1_048_576
PARQUET_ROWS = 10_000_000
LINE_CHARACTERS = 50_000_000  # a line of text, and a CSV cell
COLUMNS = 16_384
NESTING = 64
ROWS_TO_HEADER = 30


def check_size(place: str, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{place}: {size / MB:,.0f} MB is past the limit of {limit / MB:,.0f} MB for {what}. "
            "Split it into smaller JSON Lines or CSV files."
        )


def bounded_lines(file: TextIO, name: str) -> Iterator[str]:
    """The lines of a file, without ever holding an endless one in memory."""
    for number, line in enumerate(iter(lambda: file.readline(LINE_CHARACTERS + 1), ""), start=1):
        if len(line) > LINE_CHARACTERS:
            raise InputError(
                f"{name}, line {number}: longer than the limit of {LINE_CHARACTERS:,} characters. Write one row a line."
            )
        yield line
