"""Typed values from a row's cells. An empty or missing cell is None; a wrong one is an InputError."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from string import ascii_uppercase
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.tabular.headers import is_blank
from cotaudit.tabular.json_rows import check_value, parse_json
from cotaudit.tabular.reader import Row
from cotaudit.tabular.workbooks import SheetDate

_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)
_EXACT_FLOATS = 2**53
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DATE_FIX = "Write it as 2025-01-31 or 2025-01-31T14:30:00Z."


def cell_error(row: Row, name: str, problem: str) -> InputError:
    """An error that shows the cell. `problem` goes on from its value: "which is not ... Write ..."."""
    shown = repr(row.values.get(name))
    return InputError(f"{row.place}: '{name}' is {shown if len(shown) <= 80 else shown[:80] + '…'}, {problem}")


def text(row: Row, name: str) -> str | None:
    """An id or a name: stripped, with accents composed. The numbers 7 and 7.0 are both "7"."""
    value = row.values.get(name)
    if is_blank(value):
        return None
    match value:
        case SheetDate():
            raise cell_error(row, name, "which the spreadsheet made a date. Format it as text and retype it.")
        case str():
            return unicodedata.normalize("NFC", value.strip())
        case bool():
            return str(value).lower()
        case float() if abs(value) >= _EXACT_FLOATS:
            raise cell_error(row, name, "a number so long that it has lost digits. Store it as text.")
        case float() if value.is_integer():
            return str(int(value))
        case int() | float():
            return str(value)
    raise cell_error(row, name, "which is not text. Give one value, not a list or an object.")


def required_text(row: Row, name: str) -> str:
    if (value := text(row, name)) is not None:
        return value
    if name in row.values:
        raise InputError(f"{row.place}: '{name}' is empty. Fill it in, or remove the row.")
    raise InputError(f"{row.place}: '{name}' is missing. Add it, or rename one of: {', '.join(row.values)}.")


def integer(row: Row, name: str) -> int | None:
    if (value := text(row, name)) is None:
        return None
    # Not "1.000", which is a thousand to half the world.
    if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]00?)?", value):
        return int(whole[1])
    if re.fullmatch(r"[+-]?\d(\.\d{1,15})?[eE]\+?0?\d", value) and float(value).is_integer():
        return int(float(value))
    raise cell_error(row, name, "which is not a plain whole number. Write digits alone, such as 4.")


def boolean(row: Row, name: str) -> bool | None:
    if (value := text(row, name)) is None:
        return None
    if value.lower() not in _BOOLEANS:
        raise cell_error(row, name, "which is neither true nor false. Write true or false.")
    return _BOOLEANS[value.lower()]


def letter(row: Row, name: str, options: int) -> str | None:
    """The capital letter of one of so many `options`, from "b", "(B)" or "B."."""
    if (value := text(row, name)) is None:
        return None
    if not options:
        raise cell_error(row, name, "but the row has no options. Give its options, or leave this empty.")
    letters = ascii_uppercase[:options]
    found = re.fullmatch(r"[(\[]?\s*([A-Z])\s*[)\]]?[.:]?", unicodedata.normalize("NFKC", value).upper())
    if found and found[1] in letters:
        return found[1]
    raise cell_error(
        row, name, f"which is not the letter of one of {options} options. Write one of: {', '.join(letters)}."
    )


def structured(row: Row, name: str) -> dict[str, Any] | list[Any] | None:
    """An object or a list, or the same as JSON text in a cell."""
    value = row.values.get(name)
    if is_blank(value):
        return None
    if isinstance(value, str):
        place = f"{row.place}, column '{name}'"
        value = parse_json(value, place, 'Write JSON, with double quotes: ["a", "b"] or {"a": 1}.')
        check_value(value, place, name)
    if value is None or isinstance(value, dict | list):
        return value
    raise cell_error(row, name, 'which is not a list or an object. Write JSON: ["a", "b"] or {"a": 1}.')


def timestamp(row: Row, name: str) -> str | None:
    """ISO 8601 in UTC, such as 2025-01-31T14:30:00+00:00. A time with no zone is taken as UTC."""
    if is_blank(value := row.values.get(name)):
        return None
    try:
        readings = _readings(str(value).strip())
        moments = {at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC) for at in readings}
    except (ValueError, ArithmeticError):
        raise cell_error(row, name, f"which is not a full date in a known form. {_DATE_FIX}") from None
    if len(moments) > 1:
        raise cell_error(row, name, f"where the day and month could be either way round. {_DATE_FIX}")
    return moments.pop().isoformat()


def _readings(written: str) -> list[datetime]:
    """Every moment that the text could mean."""
    if re.fullmatch(r"[3-6]\d{4}(\.\d+)?", written):  # a spreadsheet's day count, 1982 to 2091
        return [_SPREADSHEET_EPOCH + timedelta(seconds=round(float(written) * 86_400))]
    if re.fullmatch(r"[1-3]\d{9}(\.\d+)?", written):  # Unix seconds, 2001 to 2096
        return [datetime.fromtimestamp(float(written), UTC)]
    try:
        return [datetime.fromisoformat(written)]
    except ValueError:
        return _loose_readings(written)


def _loose_readings(written: str) -> list[datetime]:
    from dateutil.parser import parse

    if len(written) > 100 or not re.search(r"\d{4}", written):
        raise ValueError("no four-digit year")
    written = re.sub(r"(?:UTC|GMT)\s*(?=[+-])", " ", written)  # dateutil reverses the sign of "GMT+2"
    orders = [False] if re.match(r"\d{4}", written) else [False, True]
    readings = []
    for day_first in orders:
        # dateutil fills in what is missing from a default, so two defaults show up a partial date.
        one, other = (
            parse(written, dayfirst=day_first, default=default, tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if one != other:
            raise ValueError("part of the date is missing")
        readings.append(one)
    return readings


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise ValueError("names such as CST stand for several zones")
    return seconds
