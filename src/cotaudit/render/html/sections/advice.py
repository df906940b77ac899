"""What would make the claims firmer."""

from cotaudit.render.contents import Findings
from cotaudit.render.tables import advice_table

HEADING = "What to do next"


def content(findings: Findings) -> dict[str, list[list[str]]] | None:
    steps = {
        name: [row for table in advice_table(findings.claims, full=name == "every") for row in table.rows]
        for name in ("pressing", "every")
    }
    return steps if findings.claims else None
