"""Publishing a study."""

from functools import partial
from pathlib import Path

import click

from cotaudit.cli.common import open_study


@click.command()
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Without it, the study's exports/.")
@click.option("--pseudonyms", is_flag=True, help="Replace reviewers' names with person-1, person-2 and so on.")
def export(out: Path | None, pseudonyms: bool) -> None:
    """Write the data, the audited dataset, the claims and the report."""
    from cotaudit.cli.output import note, say
    from cotaudit.interchange.export import export_study
    from cotaudit.report.documents import write_documents
    from cotaudit.runner.staleness import refresh

    study = open_study()
    out = out or study.folder / "exports"
    stale = refresh(study)
    documents = partial(write_documents, study, caveats=[each.caveat for each in stale.notes], outdated=stale.of)
    done = export_study(study, out, pseudonyms=pseudonyms, documents=documents)
    say(f"Exported {done.responses:,} responses to {out}: report.html, and {len(done.files) - 1} more files.")
    if pseudonyms:
        note(
            "The history is hashed anew under the pseudonyms, and imported labels' unknown fields are left out. "
            "Read the notes in history.jsonl before you publish: they may identify a person without naming them."
        )
    for warning in (*done.warnings, *stale.notes):
        note(f"Warning: {warning}")
