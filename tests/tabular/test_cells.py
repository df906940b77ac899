from functools import partial

import pytest

from cotaudit.core.errors import InputError
from cotaudit.tabular.cells import boolean, integer, letter, required_text, structured, text, timestamp
from cotaudit.tabular.reader import Row
from cotaudit.tabular.workbooks import SheetDate

one_of_four = partial(letter, options=4)
MIDNIGHT = "2025-01-31T00:00:00+00:00"
AFTERNOON = "2025-01-31T14:30:00+00:00"


def read(reader, value):
    return reader(Row("labels.csv, line 7", {"cell": value}), "cell")


@pytest.mark.parametrize(
    ("reader", "spellings", "expected"),
    [
        (text, [7, 7.0, " 7\u00a0"], "7"),
        (text, ["007"], "007"),
        (text, ["e\u0301", "é"], "é"),
        (required_text, ["None"], "None"),
        (integer, [4, 4.0, "4", " 4.0", "4,00", "4E+00", "４"], 4),
        (integer, [0, "0"], 0),
        (boolean, [True, 1, "TRUE", "yes", "1.0"], True),
        (boolean, [False, 0, "False", "N"], False),
        (one_of_four, ["b", "(B)", "B.", " b) ", "Ｂ"], "B"),
        (structured, [{"a": [1]}, '{"a": [1]}'], {"a": [1]}),
        (timestamp, ["2025-01-31", "31/01/2025", "1/31/2025", "31.01.2025", "31 Jan 2025"], MIDNIGHT),
        (timestamp, [45688, "20250131", SheetDate("2025-01-31T00:00:00")], MIDNIGHT),
        (timestamp, ["2025-01-31T14:30:00Z", "2025-01-31 16:30+02:00", "1/31/2025 2:30 PM"], AFTERNOON),
        (timestamp, ["31 Jan 2025 16:30 GMT+2", "31 Jan 2025 14:30 UTC", 1738333800, "45688.6041667"], AFTERNOON),
        (timestamp, ["2025/01/02", "2 Jan 2025", "January 2, 2025"], "2025-01-02T00:00:00+00:00"),
        (timestamp, ["02/02/2025"], "2025-02-02T00:00:00+00:00"),
    ],
)
def test_spellings_of_one_value(reader, spellings, expected):
    assert [read(reader, spelling) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize("reader", [text, integer, boolean, one_of_four, structured, timestamp])
def test_empty_is_none(reader):
    assert [read(reader, None), read(reader, " "), reader(Row("here", {}), "cell")] == [None] * 3


@pytest.mark.parametrize(
    ("reader", "wrong", "message"),
    [
        (text, [["a"], {}], "not text"),
        (text, [1e17], "lost digits"),
        (text, [SheetDate("2025-01-02")], "made a date"),
        (required_text, ["", None], "is empty"),
        (integer, ["4.5", "1.000", "1,000", "four", True, "NaN", "9" * 30], "whole number"),
        (boolean, ["maybe", 2], "true or false"),
        (one_of_four, ["E", "AB", 1, "B or C"], "Write one of: A, B, C, D"),
        (partial(letter, options=0), ["A"], "has no options"),
        (structured, ["['a']"], "not valid JSON"),
        (structured, ["3", 3], "not a list or an object"),
        (structured, ["[NaN]"], "is NaN"),
        (timestamp, ["01/02/2025", "1.2.2025 10:00"], "either way round"),
        (timestamp, ["soon", "March 2025", "2025", "13/01/25", "2025-02-30", 7, True], "not a full date"),
        (timestamp, ["31 Jan 2025 10:00 CST", "0001-01-01T00:00+05:00"], "not a full date"),
    ],
)
def test_wrong_cells_name_the_place_and_column(reader, wrong, message):
    for value in wrong:
        with pytest.raises(InputError, match=f"^labels.csv, line 7.*'cell'.*{message}"):
            read(reader, value)


def test_a_missing_column_lists_those_present():
    with pytest.raises(InputError, match=r"'id' is missing.*name, label"):
        required_text(Row("here", {"name": "a", "label": "b"}), "id")
