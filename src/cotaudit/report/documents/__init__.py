"""The claims files and the report that `export` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cotaudit.report.claims import Outdated
from cotaudit.report.documents.data import as_json, claims_csv
from cotaudit.report.documents.findings import gather
from cotaudit.report.documents.latex import claims_latex
from cotaudit.report.documents.markdown import claims_markdown
from cotaudit.report.documents.page import report_html
from cotaudit.store.study import Study

__all__ = ["write_documents"]


def write_documents(
    study: Study,
    folder: Path,
    names: Mapping[str, str],
    caveats: Sequence[str] = (),
    outdated: Outdated = lambda _: None,
) -> None:
    """`names` has the name to show for each reviewer. `caveats` go before those that the claims call for."""
    with study.db.reading():
        findings = gather(study, names, caveats, outdated)
        documents = {
            "claims.json": as_json({"claims": [claim.to_json() for claim in findings.claims]}),
            "agreement.json": as_json(
                {"agreement": [row.to_json() for row in findings.agreement], "outdated": caveats}
            ),
            "claims.csv": claims_csv(findings.claims),
            "claims.md": claims_markdown(findings),
            "claims.tex": claims_latex(findings),
            "report.html": report_html(findings),
        }
    for name, text in documents.items():
        (folder / name).write_bytes(text.encode())
