"""Shows a `run` or a `judge` that is at work in another terminal, and pauses or stops it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Footer, Static

from cotaudit.core.errors import CotauditError
from cotaudit.llm.guards import is_calling
from cotaudit.llm.watching import figures
from cotaudit.store import run_status
from cotaudit.store.run_status import Order, RunStatus
from cotaudit.tui.screens.base import StudyScreen
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, Line, plain, progress_bar

REFRESH_SECONDS = 0.5
_BAR = 40
_HOW_TO_START = "Start `cotaudit run` or `cotaudit judge` in another terminal. It makes only the missing calls."


def _headline(status: RunStatus | None, order: Order | None, alive: bool) -> tuple[str, str]:
    ended = status is None or status.state == "ended"
    if not alive:
        if status is None:
            return "○ Nothing is running.", _HOW_TO_START
        if ended:
            return "○ Nothing is running. The last run has ended.", status.ending or _HOW_TO_START
        return "✗ The last run was killed, or crashed.", f"Its stored replies are safe. {_HOW_TO_START}"
    if order == "stop" or (status and status.state == "stopping"):
        return "■ Stopping", "It stores the calls in flight first."
    if order == "pause":
        paused = status and status.state == "paused"
        return "‖ Paused" if paused else "‖ Pausing", "Calls that were sent are stored as they arrive. p resumes."
    if ended:
        return "▶ At work", "It is planning, or doing something else that can't be paused or stopped from here."
    return "▶ Running", "It goes on if you leave this screen, or the app."


def _lines(status: RunStatus | None, order: Order | None, alive: bool) -> Iterator[Content]:
    headline, detail = _headline(status, order, alive)
    yield plain(headline, "bold")
    if status:
        count = f"{status.title}: {status.done:,}"
        if status.total:
            yield progress_bar(status.done, status.total, _BAR) + plain(f" {count} of {status.total:,}")
        else:
            yield plain(count)
        under_way = [f"{status.in_flight:,} calls under way"] if alive and status.in_flight else []
        if parts := [*figures(status if alive else replace(status, rate=None)), *under_way]:
            yield SEPARATOR.join(map(plain, parts))
    yield plain(detail, MUTED)


class RunScreen(StudyScreen):
    HELP = "A paused run stays paused after you quit the app. A stopped one goes on when you give its command again."
    DEFAULT_CSS = "RunScreen #run { height: 1fr; padding: 1 2; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "pause", "Pause or resume", tooltip="Send no new call, or go on sending them"),
        Binding("s", "stop", "Stop", tooltip="Store the calls in flight, and end the run"),
        Binding("escape,q", "app.pop_screen", "Leave", tooltip="Back to Home"),
    ]

    def compose(self) -> ComposeResult:
        yield Line(id="header")
        yield Static(id="run")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.set_header("Run")
        self._show()
        self.set_interval(REFRESH_SECONDS, self._show)

    def _show(self) -> None:
        study = self.context.study
        try:
            alive = is_calling(study)  # first, or a run that ends meanwhile would look killed
            lines = list(_lines(run_status.status(study.db), run_status.order(study.db), alive))
        except (CotauditError, OSError) as error:
            lines = [plain(f"✗ {error}", "$text-error")]
        self.query_one("#run", Static).update(Content("\n\n").join(lines))

    def action_pause(self) -> None:
        self._give("pause")

    def action_stop(self) -> None:
        self._give("stop")

    def _give(self, order: Order) -> None:
        study = self.context.study
        try:
            if not is_calling(study):
                self.notify("Nothing is running.")
            elif (standing := run_status.order(study.db)) != "stop":
                run_status.give_order(study.db, None if order == standing else order)
        except (CotauditError, OSError) as error:
            self.notify(f"The run was not told. {error}", severity="error", markup=False)
        self._show()
