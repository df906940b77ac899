"""Results go to stdout, and progress and everything else to stderr. No string is ever read as markup."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import click
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotaudit.core.terminal_text import literal
from cotaudit.llm.dispatcher import Progress
from cotaudit.llm.watching import Meter, figures, metered

_PIPE_WIDTH = 200  # a log or a pipe has no edge to wrap at


def say(text: str = "") -> None:
    click.echo(literal(text))


def note(text: str) -> None:
    click.echo(literal(text), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=1, allow_nan=False))


def output_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH


def print_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], notes: Iterable[str] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in headings:
        table.add_column(Text(literal(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(literal("" if cell is None else str(cell))) for cell in row))
    console = Console(width=output_width())
    console.print(Text(literal(title), style="bold"))
    console.print(table)
    for line in notes:
        console.print(Text(literal(line), style="dim"))
    console.print()


SECONDS_BETWEEN_LINES = 15.0


class _Lines:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._shown_at = time.monotonic()

    def advance(self, *, failed: bool = False) -> None:
        meter = self._meter
        meter.advance(failed=failed)
        if meter.done == meter.total or time.monotonic() - self._shown_at >= SECONDS_BETWEEN_LINES:
            self._shown_at = time.monotonic()
            self.note(", ".join([f"{meter.title}: {meter.done}/{meter.total}", *figures(meter.status())]))

    def note(self, text: str) -> None:
        with suppress(OSError):
            note(text)


class _Bar:
    def __init__(self, display: bars.Progress, meter: Meter) -> None:
        self._display, self._meter = display, meter
        self._task = display.add_task(literal(meter.title), total=meter.total, figures="")

    def advance(self, *, failed: bool = False) -> None:
        self._meter.advance(failed=failed)
        self._display.update(self._task, advance=1, figures=", ".join(figures(self._meter.status())))

    def note(self, text: str) -> None:
        with suppress(OSError):
            self._display.console.print(Text(literal(text)))


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Progress]:
    """`total` is the number of jobs."""
    with metered(title, total) as meter:
        if not total or not sys.stderr.isatty():
            yield _Lines(meter)
            return
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[figures]}", markup=False),
            console=Console(stderr=True),
            redirect_stdout=False,
            refresh_per_second=4,
        ) as display:
            yield _Bar(display, meter)
