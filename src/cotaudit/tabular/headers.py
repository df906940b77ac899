"""Finding a table's header, and giving its columns the names that the caller knows."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits

Grid = Iterator[tuple[str, list[Any]]]  # each row's place and cells; no empty rows
Records = Iterator[tuple[str, dict[str, Any]]]  # each row's place and values

_SPACING = re.compile(r"[\s_\-\ufeff]+")
_LONGEST_NAME = 200
_WIDER_THAN_A_TITLE = 3  # cells; a line such as "Exported,Monday" has two


@lru_cache(maxsize=4096)  # every row has the same few column names
def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, hyphens or underscores."""
    return _SPACING.sub("", name).casefold()


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def count_filled(cells: Iterable[object]) -> int:
    return sum(not is_blank(cell) for cell in cells)


class ColumnNames:
    """The caller's names for columns, and the user's mapping onto them."""

    def __init__(self, columns: Collection[str], aliases: Mapping[str, str]) -> None:
        known = {name_key(column): column for column in columns}
        self._aliases = aliases
        self._names = known | {name_key(theirs): known.get(name_key(ours), ours) for theirs, ours in aliases.items()}

    def count_known(self, cells: Iterable[object]) -> int:
        short = (cell for cell in cells if isinstance(cell, str) and len(cell) <= _LONGEST_NAME)
        return len({name_key(cell) for cell in short} & self._names.keys())

    def rename(self, headers: Sequence[str], place: str) -> list[str]:
        if len(headers) > limits.COLUMNS:
            raise InputError(f"{place}: more than the limit of {limits.COLUMNS:,} columns. Remove some.")
        written: dict[str, str] = {}
        for header in headers:
            name = self._names.get(name_key(header), header)
            if name in written:
                raise InputError(
                    f"{place}: the columns {written[name]!r} and {header!r} both stand for {name!r}. "
                    "Rename or remove one."
                )
            written[name] = header
        return list(written)

    def check_aliases(self, headers: Collection[str], place: str) -> None:
        present = {name_key(header) for header in headers}
        for theirs in self._aliases:
            if name_key(theirs) not in present:
                raise InputError(
                    f"{place}: the column mapping names {theirs!r}, which is not in the file. "
                    f"Map one of: {', '.join(map(repr, headers))}."
                )


def find_header(top: Sequence[list[Any]], names: ColumnNames) -> int:
    """Which of a table's first rows has most of the known names. The first row, if none has any."""
    scores = [(names.count_known(cells), count_filled(cells)) for cells in top]
    best = max(scores)
    if not best[0]:
        return 0
    # Data can look like names (an answer of "A"), so prefer an earlier row that is as full and has some.
    for index, (known, filled) in enumerate(scores[: scores.index(best)]):
        if known and filled >= max(_WIDER_THAN_A_TITLE, best[1]):
            return index
    return scores.index(best)


def under_header(grid: Grid, header_index: int, names: ColumnNames, *, pad: bool = False) -> Records:
    """The rows below the header. With `pad`, rows may differ in length, as a spreadsheet's do."""
    above = [next(grid) for _ in range(header_index)]
    header_place, header = next(grid)
    for place, cells in above:
        if count_filled(cells) >= max(_WIDER_THAN_A_TITLE, count_filled(header)):
            raise InputError(
                f"{place}: this looks like data, but the header comes later ({header_place}). "
                "Move the header above it, or remove it."
            )
    written = [f"column {n}" if is_blank(cell) else str(cell) for n, cell in enumerate(header, start=1)]
    names.check_aliases(written, header_place)
    keys = names.rename(written, header_place)
    unnamed = [key for key, cell in zip(keys, header, strict=True) if is_blank(cell)]
    for place, cells in grid:
        if pad and len(cells) > len(keys):
            raise InputError(f"{place}: column {len(cells)} has a value but no header. Name it or clear it.")
        if cells == header:  # repeated where two files were joined
            continue
        values = name_cells(place, cells + [None] * (len(keys) - len(cells)) if pad else cells, keys)
        for key in unnamed:
            if is_blank(values[key]):
                del values[key]
        yield place, values


def name_cells(place: str, cells: list[Any], keys: Sequence[str]) -> dict[str, Any]:
    # Even a spare empty cell is refused: an unquoted comma shifts the rest of its row in just that way.
    if len(cells) != len(keys):
        raise InputError(
            f"{place}: this row has {len(cells)} cells, where the table has {len(keys)} columns. "
            "Give it one cell a column, with double quotes around any text that holds the separator."
        )
    return dict(zip(keys, cells, strict=True))
