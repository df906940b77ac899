"""Claims for programs and spreadsheets, at full precision."""

import csv
import io
import json
from collections.abc import Sequence

from cotaudit.report.claim import Claim
from cotaudit.study.formulas import csv_cell

_INTERVALS = {"interval": "", "audit_interval": "audit_", "adjusted_interval": "adjusted_"}
_SPREAD = ("where", "by_judge", "counts")  # a column for each of their keys


def as_json(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def claims_csv(claims: Sequence[Claim]) -> str:
    rows = [_flat(claim) for claim in claims]
    first, *fixed = _flat(Claim("", {}))
    spread = list(dict.fromkeys(column for row in rows for column in row if "." in column))
    where, by_judge, counts = ([column for column in spread if column.startswith(f"{name}.")] for name in _SPREAD)
    columns = [first, *where, *fixed, *by_judge, *counts]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([csv_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _flat(claim: Claim) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, value in claim.to_json().items():
        if name in _INTERVALS:
            row[f"{_INTERVALS[name]}low"], row[f"{_INTERVALS[name]}high"] = value or (None, None)
        elif name == "where":  # an empty cell means pooled, so the lack of a level needs a word
            row |= {f"where.{factor}": "none" if level is None else level for factor, level in value.items()}
        elif name in ("unknown", "left_out"):  # `counts` has a column for each reason
            row[name] = sum(value.values())
        elif name in _SPREAD:
            row |= {f"{name}.{key}": each for key, each in value.items()}
        else:
            row[name] = value
    return row
