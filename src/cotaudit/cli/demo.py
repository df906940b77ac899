"""The whole workflow on the embedded model."""

import sys
from pathlib import Path

import click

from cotaudit.cli import exporting, judging, results, review, running
from cotaudit.study.errors import InputError

_AUDIT_SIZE = 24


@click.command()
@click.option("--recorded", is_flag=True, help="Open a larger, recorded run of the same model, with no download.")
@click.pass_context
def demo(ctx: click.Context, recorded: bool) -> None:
    """Run, judge and sample a small study on this CPU, and open it."""
    from cotaudit.cli.output import note

    folder: Path = ctx.obj
    _make_study(folder, "recorded-demo" if recorded else "demo")
    note("So small a model shows the workflow, not a finding.")
    if recorded:
        _restore_recording(folder)
    else:
        note("The first run downloads the model (0.7 GB). Calls and judging then take a few minutes on two cores.")
        ctx.invoke(running.run)
        ctx.invoke(judging.judge)
    _draw_audits(folder)
    ctx.invoke(exporting.export)
    ctx.invoke(results.claims, where={})
    note(f"The report is {folder / 'exports' / 'report.html'}. `cotaudit -C {folder} review` opens the app.")
    if sys.stdin.isatty() and sys.stdout.isatty():
        ctx.invoke(review.review)


def _make_study(folder: Path, name: str) -> None:
    """Goes on with an earlier demo in this folder, and touches no other study."""
    from cotaudit.cli.output import note
    from cotaudit.interchange.manifest import holds_export
    from cotaudit.study.config import Config
    from cotaudit.study.folder import create_study
    from cotaudit.study.validation import load_toml

    file = folder / "study.toml"
    if not file.exists() or not file.stat().st_size:  # a full disk leaves an empty one
        if holds_export(folder / "exports"):
            raise InputError(
                f"{folder / 'exports'} holds another study's export, which the demo's would replace. "
                "Give the demo a folder of its own with -C."
            )
        for remark in create_study(folder, name):
            note(remark)
    elif load_toml(file, Config).name != name:
        raise InputError(f"{file} is another study. Give the demo a folder of its own with -C.")


def _restore_recording(folder: Path) -> None:
    from cotaudit.interchange.restore import restore_export
    from cotaudit.store.study import Study
    from cotaudit.study.bundled import DATASETS

    with Study(folder) as study:
        if not study.responses.results():
            restore_export(study, DATASETS / "recorded-demo")


def _draw_audits(folder: Path) -> None:
    from cotaudit.review.audit import grow_audit, least_size
    from cotaudit.store.study import Study

    with Study(folder) as study:
        for rubric in study.rubrics.values():
            if (least := least_size(study, rubric)) and not study.audits.draws(rubric.name):
                grow_audit(study, rubric, max(least, _AUDIT_SIZE))
