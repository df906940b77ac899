"""Publishing a study."""

from functools import partial
from pathlib import Path

import click

from cotaudit.cli.common import open_study
from cotaudit.cli.results import refreshed


@click.command()
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Without it, the study's exports/.")
@click.option(
    "--pseudonyms/--real-names",
    default=True,
    show_default=True,
    help="To publish: reviewers are person-1, person-2 and so on, without their notes. Or the team's own copy.",
)
@click.option("--with-gpqa", is_flag=True, help="Include GPQA's texts, whose authors ask that they stay offline.")
def export(out: Path | None, pseudonyms: bool, with_gpqa: bool) -> None:
    """Write the data, the audited dataset, the claims and the report."""
    from cotaudit.cli.output import note, say
    from cotaudit.interchange.export import export_study
    from cotaudit.interchange.losses import require_no_loss
    from cotaudit.interchange.placing import earlier_export
    from cotaudit.report.documents import write_documents
    from cotaudit.store.transfer import holds_responses

    study = open_study()
    out = out or study.folder / "exports"
    # In a clone, say what the export holds before annotations/ is refused for lack of its responses.
    if not holds_responses(study.db) and (earlier := earlier_export(out)):
        require_no_loss(study, out, earlier)
    stale = refreshed(study)
    documents = partial(write_documents, study, caveats=stale.caveats, outdated=stale.of)
    done = export_study(study, out, real_names=not pseudonyms, with_gpqa=with_gpqa, documents=documents)
    say(f"Exported {done.responses:,} responses to {out}: report.html, and {len(done.files) - 1} more files.")
    for remark in done.notes:
        note(remark)
    for warning in done.warnings:
        note(f"Warning: {warning}")
