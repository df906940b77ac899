"""What every screen shares: the way to the app, the header, and counting queues in a thread."""

from collections.abc import Sequence
from typing import Protocol, cast

from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.worker import get_current_worker

from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Subject
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import Mode, Progress, Queue, progress
from cotaudit.store.study import Study
from cotaudit.tui.widgets.keyboard import Pace
from cotaudit.tui.widgets.text import SEPARATOR, Line, one_line


class Shell(Protocol):
    """What a screen may ask of the app. The app imports the screens, so they can't import it."""

    context: ReviewContext
    pace: Pace

    @property
    def idle_seconds(self) -> float: ...

    def open_queue(self, queue: Queue, start: int = 0) -> None: ...

    def open_subjects(
        self, title: str, subjects: Sequence[Subject], *, mode: Mode = "label", start: int = 0
    ) -> None: ...

    def action_queue(self, name: str) -> None: ...

    def action_page(self, title: str) -> None: ...


class StudyScreen(Screen[None]):
    """A screen of the app. Its bindings, with their tooltips, also make its help and its palette commands."""

    HELP = ""  # a few sentences above the keys

    @property
    def shell(self) -> Shell:
        return cast(Shell, self.app)

    @property
    def context(self) -> ReviewContext:
        """The study, the reviewer, the rubric in use, and `blindness`."""
        return self.shell.context

    def set_header(self, title: str, *details: Content) -> None:
        """Fills the `Line(id="header")` that a screen yields first."""
        left = SEPARATOR.join([one_line(title, "bold $text-primary"), *details])
        right = SEPARATOR.join([one_line(self.context.rubric.name), one_line(f"as {self.context.rater}", "bold")])
        self.query_one("#header", Line).show(left, right)


class Counted(Message):
    def __init__(self, rubric: str, queue: Queue, counts: Progress) -> None:
        super().__init__()
        self.rubric, self.queue, self.counts = rubric, queue, counts


def count_queues(screen: StudyScreen, queues: Sequence[Queue]) -> None:
    """Counts in a thread, and posts a `Counted` to the screen for each queue. Cancels any count under way."""
    folder, rater, rubric, app = screen.context.study.folder, screen.context.rater, screen.context.rubric, screen.app

    def count() -> None:
        try:
            with Study(folder) as study:
                context = ReviewContext(study, rater, rubric)
                for queue in queues:
                    with study.db.reading():
                        counts = progress(context, queue)
                    if get_current_worker().is_cancelled:
                        return
                    screen.post_message(Counted(rubric.name, queue, counts))
        except CotauditError as error:
            app.notify(f"Could not count the queues. {error}", severity="error")

    screen.run_worker(count, group="counting", exclusive=True, thread=True)
