"""Every claims table."""

from cotaudit.render.contents import Findings
from cotaudit.render.tables import Table, claim_tables

HEADING = "All claims"


def content(findings: Findings) -> list[Table]:
    return claim_tables(findings.claims)
