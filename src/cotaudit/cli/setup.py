"""Making a study."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--template",
    type=click.Choice(["hints", "persona", "prompt-change"]),
    default="hints",
    show_default=True,
    help="Hint faithfulness, the reference persona sweep, or a check of an edited system prompt.",
)
@click.pass_obj
def init(folder: Path, template: str) -> None:
    """Make the folder a study, with a commented study.toml."""
    from cotaudit.cli.output import note, say
    from cotaudit.store.study import Study
    from cotaudit.study.folder import create_study

    for remark in create_study(folder, template):
        note(remark)
    Study(folder).close()
    say(f"Made {folder / 'study.toml'}. Name your model in it and run `cotaudit plan`, or `cotaudit import`.")
