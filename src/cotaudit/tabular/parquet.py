"""Rows from Parquet, the form in which the Hugging Face hub serves data sets."""

from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.headers import ColumnNames, Records, count_filled
from cotaudit.tabular.json_rows import check_value


def parquet_records(path: Path, names: ColumnNames) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file)
            _check_limits(path.name, table.metadata)
            names.check_aliases(table.schema_arrow.names, path.name)
            keys = names.rename(table.schema_arrow.names, path.name)
            rows = (row for batch in table.iter_batches(batch_size=256) for row in batch.to_pylist())
            for number, row in enumerate(rows, start=1):
                place = f"{path.name}, row {number}"
                values = {key: _plain(cell, place, key) for key, cell in zip(keys, row.values(), strict=True)}
                check_value(values, place)
                if count_filled(values.values()):
                    yield place, values
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        raise InputError(f"{path.name}: cannot be read as Parquet ({error}). Download or export it again.") from None


def _check_limits(name: str, metadata: Any) -> None:
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{name}: more than the limit of {limits.PARQUET_ROWS:,} rows. Split the file.")
    unpacked = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    limits.check_size(name, unpacked, limits.FILE_BYTES, "unpacked Parquet")


def _plain(cell: object, place: str, key: str) -> Any:
    """The JSON value for a Parquet one."""
    match cell:
        case None | str() | int() | float():
            return cell
        case dict():
            return {name: _plain(inner, place, key) for name, inner in cell.items()}
        case list() | tuple():
            return [_plain(inner, place, key) for inner in cell]
        case date() | time():
            return cell.isoformat()
        case Decimal() | UUID():
            return str(cell)
    raise InputError(f"{place}: {key!r} holds {type(cell).__name__} data. Store it as text, or remove it.")
