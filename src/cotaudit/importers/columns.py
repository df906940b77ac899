"""For rows of responses and of labels alike: map the columns, keep unknown fields, and unify spellings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError, suggest
from cotaudit.tabular import cells
from cotaudit.tabular.headers import name_key
from cotaudit.tabular.reader import Row, read_rows
from cotaudit.tabular.safe_csv import GUARD, unguarded

# An object of unknown fields, for those that cannot have a column of their own.
EXTRA = "extra_fields"
IDS = ("id", "question_id")
_WITHOUT_EMPTY_CELLS = (".jsonl", ".ndjson", ".json")


def mapped_rows(path: Path, columns: Collection[str], mapping: Mapping[str, str]) -> Iterator[Row]:
    """`mapping` gives, for a column of ours, its name in the file. One of theirs may fill several of ours."""
    known = {name_key(column): column for column in columns}
    aliases: dict[str, str] = {}
    copies = {}
    for written, theirs in mapping.items():
        if (ours := known.get(name_key(written))) is None:
            raise InputError(f"--map {written}={theirs}: there is no field '{written}'. {suggest(written, columns)}")
        copies[ours] = aliases.setdefault(theirs, ours)
    is_grid = path.suffix.lower() not in _WITHOUT_EMPTY_CELLS
    for row in map(unguarded, read_rows(path, [*columns, GUARD], aliases)):
        values = row.values | {ours: row.values[source] for ours, source in copies.items() if source in row.values}
        if is_grid:  # an empty cell is how a grid leaves a field out
            values = {name: value for name, value in values.items() if name in columns or value not in ("", None)}
        yield Row(row.place, values)


def object_cell(row: Row, name: str) -> dict[str, Any]:
    value = cells.structured(row, name) or {}
    if not isinstance(value, dict):
        raise cells.cell_error(row, name, 'which is not an object. Write it as {"name": value}.')
    return value


def exact_text(row: Row, name: str) -> str | None:
    """A prompt, a reply or a note, with its spaces."""
    value = row.values.get(name)
    return (str(value) or None) if isinstance(value, str) else cells.text(row, name)


def unknown_fields(row: Row, columns: Collection[str]) -> dict[str, Any]:
    return object_cell(row, EXTRA) | {name: value for name, value in row.values.items() if name not in columns}


def as_columns(extra: Mapping[str, Any], column_keys: Collection[str]) -> dict[str, Any]:
    """The reverse of `unknown_fields`."""
    nested = {
        name: value
        for name, value in extra.items()
        if name_key(name) in column_keys or name_key(name) in (name_key(GUARD), "")
    }
    return {name: value for name, value in extra.items() if name not in nested} | ({EXTRA: nested} if nested else {})


@lru_cache(maxsize=4096)  # rows repeat the same few names
def identifier(text: str) -> str:
    """'Visual Pattern' and 'visual-pattern' are visual_pattern."""
    return re.sub(r"[ \-]+", "_", _caseless(text))


class Spellings:
    """Names that differ only in letter case, width, spacing, a full stop or as 1 and 1.0 are one, spelled as first met.

    Ids keep their letter case, which tells many of them apart.
    """

    def __init__(self) -> None:
        self._exact: set[tuple[str, str]] = set()
        self._first: dict[str, dict[str, str]] = defaultdict(dict)
        self._changed: dict[str, dict[str, str]] = defaultdict(dict)

    def learn(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            self._exact.add((kind, name))
            self._first_met(kind, name)

    def knows(self, kind: str, name: str) -> bool:
        return (kind, name) in self._exact

    def of(self, kind: str, name: str) -> str:
        if self.knows(kind, name):
            return name
        if (first := self._first_met(kind, name)) != name:
            self._changed[kind][name] = first
        return first

    def _first_met(self, kind: str, name: str) -> str:
        return self._first[kind].setdefault(_plain(name) if kind in IDS else _caseless(name), name)

    def notes(self) -> Iterator[str]:
        for kind, changed in self._changed.items():
            for name, first in islice(changed.items(), 1 if kind in IDS else None):
                more = f", and {len(changed) - 1:,} more likewise" if kind in IDS and len(changed) > 1 else ""
                yield f"Read the {kind} '{name}' as '{first}'{more}."


def _plain(name: str) -> str:
    """Without invisible characters, or the ".0" that pandas adds to whole numbers in a column with a gap."""
    if not name.isascii():
        name = "".join(each for each in unicodedata.normalize("NFKC", name) if unicodedata.category(each) != "Cf")
    name = " ".join(name.split())
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


@lru_cache(maxsize=4096)
def _caseless(name: str) -> str:
    return re.sub(r"\A0*(\d+)(?:[.,]00?)?\Z", r"\1", _plain(name).casefold().removesuffix(".")) or name
