"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Any

import click

from cotaudit.cli import calling, importing, planning, results, reviewing, starting
from cotaudit.core.errors import CotauditError
from cotaudit.store import import_sqlite_utils_without_pandas


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if error.option_name != "-C":
                raise
            raise click.UsageError("-C DIR goes before the command, as in `cotaudit -C DIR plan`.") from None
        except (CotauditError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise  # click ends quietly on it
            from cotaudit.cli.output import note

            note(f"Error: {error}")
            ctx.exit(error.exit_code if isinstance(error, CotauditError) else 1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(),
    help="The study's folder. Without it, the current folder.",
)
@click.version_option(package_name="cotaudit")
@click.pass_context
def main(ctx: click.Context, folder: Path) -> None:
    """Audit language models: run paired prompts, judge them, check the judges, publish the claims."""
    import_sqlite_utils_without_pandas()
    # Most objects last until the command ends, so collecting garbage often, or at the exit, only costs time.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold what the terminal can't show
    ctx.obj = folder


# --help lists them in this order, which is that of a study's work.
for _command in (
    starting.init,
    starting.demo,
    planning.plan,
    calling.run,
    starting.train,
    importing.import_,
    calling.judge,
    results.sample,
    reviewing.review,
    reviewing.pack,
    reviewing.sync,
    reviewing.keep_labels,
    results.status,
    results.agreement,
    results.claims,
    results.gate,
    results.export,
    reviewing.verify,
):
    main.add_command(_command)
