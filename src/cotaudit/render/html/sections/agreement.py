"""How far judges and people agree."""

from cotaudit.render.contents import Findings
from cotaudit.render.tables import Table, agreement_tables

HEADING = "Agreement"


def content(findings: Findings) -> dict[str, list[Table]] | None:
    return {"tables": agreement_tables(findings.agreement)} if findings.labels else None
