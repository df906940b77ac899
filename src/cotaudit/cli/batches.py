"""The batch-file options that `run` and `judge` share, and what is said of them."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cotaudit.cli.common import Command
from cotaudit.study.errors import CotauditError, InputError

if TYPE_CHECKING:
    from cotaudit.runner.batch_reading import BatchReader
    from cotaudit.runner.batch_writing import BatchWriter
    from cotaudit.runner.routes import Route
    from cotaudit.store.study import Study

_OPTIONS = (
    click.option(
        "--write-batch",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="Call no model: write the missing calls to DIR as OpenAI batch files.",
    ),
    click.option("--read-batch", is_flag=True, help="Call no model: store the results in each FILE, output or error."),
    click.option("--resend", is_flag=True, help="Include calls that are out in a batch. They may be paid for twice."),
    click.argument(
        "files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path)
    ),
)


def batch_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen_route(
    study: "Study",
    command: str,
    *,
    limit: int | None,
    write_batch: Path | None = None,
    read_batch: bool = False,
    resend: bool = False,
    files: tuple[Path, ...] | None = None,
) -> "Route":
    from cotaudit.runner.batch_reading import BatchReader
    from cotaudit.runner.batch_writing import BatchWriter
    from cotaudit.runner.routes import Route

    if read_batch != bool(files):
        raise click.UsageError("Give --read-batch together with the batch's output and error files.")
    if files:
        if write_batch or resend or limit is not None:
            raise click.UsageError("--read-batch makes no call, so it takes no --write-batch, --resend or --limit.")
        return BatchReader(study, command, files)
    return BatchWriter(study, command, write_batch, resend=resend) if write_batch else Route(study, resend=resend)


def report_route(route: "Route", command: str) -> CotauditError | None:
    """Says what it did. The error is for the command to end with, once it has said the rest."""
    from cotaudit.cli.output import say
    from cotaudit.runner.batch_reading import BatchReader
    from cotaudit.runner.batch_writing import BatchWriter

    error = None
    if isinstance(route, BatchWriter):
        error = _report_writing(route, command)
    elif isinstance(route, BatchReader):
        error = _report_reading(route, command)
    if not route.out:
        return error
    for file, calls in route.out.items():
        say(f"Calls out in {file}, with no result read: {calls}.")
    mend = (
        f"Calls out in a batch: {route.out.total()}. Read the results with `cotaudit {command} --read-batch FILE...`. "
        "If none will come, --resend makes them again, live or with --write-batch."
    )
    if error or isinstance(route, BatchWriter):
        say(mend)
        return error
    return CotauditError(mend)


def joined(error: CotauditError | None, message: str) -> CotauditError:
    """One error that says both, with the exit code of the first."""
    return type(error)(f"{error}\n{message}") if error else CotauditError(message)


def _report_writing(writer: "BatchWriter", command: str) -> CotauditError | None:
    from cotaudit.cli.output import say

    for path, calls in writer.files.items():
        say(f"Calls written to {path}: {calls}.")
    for name in writer.with_secrets:
        say(f"The keys and headers in the params of '{name}' are not written to batch files.")
    if writer.files:
        say(f"Submit each file, then store its results with `cotaudit {command} --read-batch FILE...`.")
    else:
        say("No batch file was written.")
    reasons = [f"{reason} Calls left out: {calls}." for reason, calls in writer.refused.items()]
    if writer.over_budget:
        reasons.append(
            f"Calls left out, since their worst case would pass the budget: {writer.over_budget}. "
            "Read the results that are out, which frees what they did not cost, or raise budget in study.toml."
        )
    kind = InputError if writer.refused and not writer.files else CotauditError
    return kind("\n".join(reasons)) if reasons else None


def _report_reading(reader: "BatchReader", command: str) -> CotauditError | None:
    from cotaudit.cli.output import say

    lines = reader.lines
    say(f"Batch lines: {lines.answered} answered, {lines.failed} failed, {lines.known} already stored.")
    if reader.unasked:
        say(
            f"Replies that are no longer asked for: {len(reader.unasked)}. They are kept: with study.toml and the "
            "options as they were when the batch was written, they count at no cost."
        )
    if reader.unsent:
        say(
            f"Calls still needed, such as retries and later turns: {len(reader.unsent)}. "
            f"`cotaudit {command}` makes them, live or with --write-batch."
        )
    if lines.unusable:
        summary = f"Lines that could not be used: {lines.unusable}. All the others are stored."
        return InputError("\n".join([*lines.problems, summary]))
    return None
