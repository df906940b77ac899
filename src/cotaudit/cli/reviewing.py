"""The review app, reviewers on other machines, and checking the label history."""

import gc
import re
import sys
from pathlib import Path

import click

from cotaudit.cli.common import open_study
from cotaudit.core.errors import CotauditError, InputError


@click.command()
@click.option(
    "--as", "rater", metavar="NAME", help="Who is labelling. Without it, a pack's reviewer or your login name."
)
@click.option("--queue", metavar="QUEUE", help="Go straight into a queue, such as audit, all or person-vs-person.")
@click.option("--rubric", metavar="RUBRIC", help="Without it, the first that has work for you.")
@click.pass_obj
def review(folder: Path, rater: str | None, queue: str | None, rubric: str | None) -> None:
    """Label, and settle disagreements, in the terminal app."""
    from cotaudit.cli.output import note
    from cotaudit.tui.app import ReviewApp

    app = ReviewApp(folder, rater, queue=queue, rubric=rubric)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        app.study.close()
        raise InputError(
            "`cotaudit review` needs a terminal. Run it in one (over SSH, with `ssh -t`), "
            "or bring labels in from a file with `cotaudit import labels`."
        )
    in_a_pack = bool(app.study.packed_for)
    gc.freeze()  # else a full collection walks every loaded module, in the middle of a key press
    app.run()
    if in_a_pack:
        note(f"To hand in your labels, run `cotaudit -C {folder} sync` and send back the files in its annotations/.")
    click.get_current_context().exit(app.return_code or 0)


def _share(_context: click.Context, _option: click.Parameter, given: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", given)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{given!r}: write K/N, such as 2/3 for the second of three reviewers.")
    return int(found[1]), int(found[2])


@click.command()
@click.option("--for", "rater", metavar="NAME", required=True, help="The reviewer.")
@click.option("--out", metavar="DIR", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--share", metavar="K/N", default="1/1", callback=_share, help="The Kth of N disjoint shares.")
def pack(rater: str, out: Path, share: tuple[int, int]) -> None:
    """Make a blind copy of the audit for a reviewer elsewhere."""
    from cotaudit.cli.output import note, say
    from cotaudit.review import pack as packing

    done = packing.pack(open_study(), rater, out, share)
    items = " and ".join(f"{count:,} for {rubric}" for rubric, count in done.items.items())
    say(f"Packed for {done.rater}, of {done.drawn:,} drawn items: {items}.")
    say(f"They run `cotaudit -C {out} review`, then `sync` there, and send back the file in its annotations/.")
    if done.telling_id:
        note(
            f"Warning: ids such as '{done.telling_id}' name the model. The app hides them during the audit, "
            "but they can be read in the pack's files."
        )


@click.command()
@click.option(
    "--use-draw",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Where two copies drew an audit differently: the draw that counts.",
)
def sync(use_draw: Path | None) -> None:
    """Write the labels and the audit's draws to annotations/, and merge the files there."""
    from cotaudit.cli.output import note, say
    from cotaudit.review import sync as syncing

    done = syncing.sync(open_study(), use_draw)
    say(f"Entries merged: {done.merged:,}. Entries written: {done.written:,}.")
    for path in done.files:
        say(f"  {path}")
    for rubric, audit in done.draws.adopt.items():
        say(f"Merged the draw of the {rubric} audit: {sum(bool(item.draw) for item in audit.items):,} items.")
    if done.draws.replace or done.draws.drop:
        say("The draw that no longer counts is kept in annotations/, with .dropped after its name.")
    if done.draws.unopened:
        note(f"Items that join the audit only once their responses are imported: {done.draws.unopened:,}.")
    for path in done.skipped:
        note(f"Skipped {path}: `sync` did not write it. If it is a sheet of labels, use `cotaudit import labels`.")
    if done.about_unknown:
        note(f"Merged entries that count only once their responses are imported: {done.about_unknown:,}.")
    if done.left_out:
        note(f"Chains not merged, to keep this pack blind: {done.left_out:,}.")


@click.command("keep-labels")
@click.option("--rubric", metavar="RUBRIC", help="Needed only if several were edited.")
@click.option("--from", "code", metavar="CODE", help="The earlier wording. Needed only if labels have several.")
def keep_labels(rubric: str | None, code: str | None) -> None:
    """Say that an edit of a rubric changed no meaning, so that its labels still count."""
    from cotaudit.cli.output import say
    from cotaudit.review import rubric_edits
    from cotaudit.review.sync import merge_waiting

    study = open_study()
    merge_waiting(study)
    if (kept := rubric_edits.keep_labels(study, rubric, code)) is None:
        say("Every label was given under the rubric's present meaning. Nothing has changed.")
        return
    say(f"Labels of {kept.rubric.name} that count again: {kept.labels:,}.")
    for line in rubric_edits.edit_of(study, kept):
        say(f"  {line}")
    say(f"To take this back, delete '{kept.code}' and its partner from same_meaning in {study.file}.")


@click.command()
@click.option(
    "--export",
    "export",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The export to check. Without it, the study's exports/, if it has one.",
)
@click.pass_obj
def verify(folder: Path, export: Path | None) -> None:
    """Check the label history, and an export against its manifest."""
    from cotaudit.cli.output import say
    from cotaudit.export.manifest import check_export, check_heads, holds_export
    from cotaudit.review.sync import verify_history

    history = None
    if export is None or (folder / "study.toml").exists():
        history = verify_history(open_study())
        entries = sum(map(len, history.chains.values()))
        say(f"The label history is whole. Chains: {len(history.chains):,}. Entries: {entries:,}.")
        if history.unwritten or history.unmerged:
            say(f"Waiting for `cotaudit sync`: {history.unwritten:,} to write, {history.unmerged:,} to merge.")
    if export is None:
        export = folder / "exports"
        if not holds_export(export):
            say(f"There is no export in {export} to check.")
            return
    try:
        manifest, _ = check_export(export)
    except InputError as error:
        if not holds_export(export):
            raise
        raise CotauditError(str(error)) from None  # a damaged manifest fails the check; it is not bad usage
    say(f"The export in {export} matches its manifest: {len(manifest.files)} files.")
    if history:
        check_heads(export, manifest, history.chains.values())
        say("The study still holds the history that was exported.")
