"""Rows from JSON Lines or a JSON array, and strict JSON for single cells."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.headers import ColumnNames, Records

_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels. Flatten it."


def json_records(path: Path, names: ColumnNames) -> Records:
    seen: dict[str, None] = {}
    headers: list[str] = []
    keys: list[str] = []
    for place, item in _items(path):
        if not isinstance(item, dict):
            raise InputError(f'{place}: this is not an object. Write each row as {{"column": value, ...}}.')
        check_value(item, place)
        if list(item) != headers:
            headers = list(item)
            keys = names.rename(headers, place)
            seen.update(dict.fromkeys(headers))
        if item:
            yield place, dict(zip(keys, item.values(), strict=True))
    if not seen:
        raise InputError(f"{path.name}: the file is empty. It needs one JSON object for each row.")
    names.check_aliases(seen, path.name)  # only now, as any row may leave a key out


def _items(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        if is_array:
            limits.check_size(path.name, path.stat().st_size, limits.JSON_ARRAY_BYTES, "a JSON array")
            for number, item in enumerate(parse_json(file.read(), path.name), start=1):
                yield f"{path.name}, item {number}", item
            return
        for number, line in enumerate(limits.bounded_lines(file, path.name), start=1):
            if not line.isspace():
                place = f"{path.name}, line {number}"
                fix = "Write one whole object a line, or one array of objects."
                yield place, parse_json(line.rstrip(), place, fix)


def parse_json(source: str, place: str, fix: str = "Fix the JSON there.") -> Any:
    try:
        return json.loads(source, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if error.lineno > 1 else ""
        near = source[max(0, error.pos - 20) : error.pos + 20]
        raise InputError(
            f"{place}: not valid JSON at {where}character {error.colno}, near {near!r} ({error.msg}). {fix}"
        ) from None
    except _DuplicateKey as error:
        raise InputError(f"{place}: an object has the key {error.args[0]!r} twice. Keep one.") from None
    except RecursionError:
        raise InputError(f"{place}: {_TOO_DEEP}") from None
    except ValueError:
        raise InputError(f"{place}: a number has too many digits to read. Put it in quotes.") from None


class _DuplicateKey(Exception):
    pass


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = {}
    for key, value in pairs:
        if key in values:
            raise _DuplicateKey(key)
        values[key] = value
    return values


def check_value(value: object, place: str, key: str = "", depth: int = 0) -> None:
    """Refuses what Python reads as JSON but neither SQLite nor an export could hold."""
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError as error:
                raise InputError(
                    f"{place}: {key!r} holds half a character, the lone surrogate {value[error.start]!r}. "
                    "Remove it, or restore its other half."
                ) from None
    elif isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{place}: {key!r} is {json.dumps(value)}. Write a number, or null for no value.")
    elif isinstance(value, dict | list):
        if depth >= limits.NESTING:
            raise InputError(f"{place}: {_TOO_DEEP}")
        if isinstance(value, dict):
            for name, inner in value.items():
                check_value(name, place, name)
                check_value(inner, place, name, depth + 1)
        else:
            for inner in value:
                check_value(inner, place, key, depth + 1)
