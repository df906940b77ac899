"""The claims files and the report that `export` writes: JSON, CSV and Markdown here, LaTeX and HTML beside it."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cotaudit.claims.claim import BLANK_ROW, Claim
from cotaudit.claims.report import Report
from cotaudit.core.terminal_text import literal
from cotaudit.render.html.page import report_html
from cotaudit.render.latex import claims_latex
from cotaudit.render.layout import figure_columns
from cotaudit.render.side_by_side import paper_tables
from cotaudit.render.tables import NO_CLAIMS, Table
from cotaudit.tabular.safe_csv import csv_cell

_INTERVALS = {"interval": "", "audit_interval": "audit_", "adjusted_interval": "adjusted_"}
_SPREAD = ("where", "by_judge", "counts")  # a column for each of their keys


def as_json(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def claims_csv(claims: Sequence[Claim]) -> str:
    rows = [_flat(claim.to_json()) for claim in claims]
    first, *fixed = _flat(BLANK_ROW)
    spread = list(dict.fromkeys(column for row in rows for column in row if "." in column))
    where, by_judge, counts = ([column for column in spread if column.startswith(f"{name}.")] for name in _SPREAD)
    columns = [first, *where, *fixed, *by_judge, *counts]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([csv_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _flat(claim: Mapping[str, Any]) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, value in claim.items():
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


# An underscore inside a word is plain text. The last two alternatives keep addresses from becoming links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def claims_markdown(report: Report) -> str:
    blocks = [f"# Claims: {_text(report.title)}", *(f"> {_text(caveat)}" for caveat in report.caveats)]
    for table in paper_tables(report):
        blocks += [f"## {_text(table.title)}", _table(table), *map(_text, table.notes)]
    if not report.claims:
        blocks.append(NO_CLAIMS)
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(literal(text).split()))


def _table(table: Table) -> str:
    rule = ["--:" if figures else ":--" for figures in figure_columns(table)]
    lines: list[Iterable[str]] = [map(_text, table.headings), rule, *(map(_text, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def write_documents(report: Report, folder: Path) -> None:
    agreement = [row.to_json() for row in report.agreement]
    documents = {
        "claims.json": as_json({"claims": [claim.to_json() for claim in report.claims]}),
        "agreement.json": as_json({"agreement": agreement, "outdated": report.outdated_notes}),
        "claims.csv": claims_csv(report.claims),
        "claims.md": claims_markdown(report),
        "claims.tex": claims_latex(report),
        "report.html": report_html(report),
    }
    for name, text in documents.items():
        (folder / name).write_bytes(text.encode())
