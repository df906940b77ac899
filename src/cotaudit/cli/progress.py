"""Progress on stderr: a bar in a terminal, an occasional line in a log.

It is shown while replies are being stored, so a terminal or a pipe that has gone must raise no error.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from cotaudit.cli.output import note
from cotaudit.runner.calls import Progress
from cotaudit.runner.watching import Meter, figures, metered
from cotaudit.study.literal import literal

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
