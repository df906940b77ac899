"""What the screens that look over a whole study share: work in a thread, a message line, and opening items."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Footer, Static

from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Subject
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import Mode
from cotaudit.staleness import Staleness, refresh
from cotaudit.store.search import revision
from cotaudit.store.study import Study
from cotaudit.tui.screens.base import StudyScreen
from cotaudit.tui.widgets.text import MUTED, Line, one_line, plain

Found = TypeVar("Found")
WIDE_FROM = 130  # columns


class Notes(VerticalScroll):
    """Paragraphs that scroll."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._text = Static()

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, title: str, lines: Iterable[Content]) -> None:
        self.border_title = one_line(title)
        self._text.update(Content("\n").join(lines))
        self.scroll_home(animate=False)


@dataclass
class Done(Message):
    """From a worker: call `then` on the screen's thread."""

    then: Callable[[], None]


class PageScreen(StudyScreen):
    CSS_PATH = "page.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "leave", "Leave", tooltip="Back to Home"),
        Binding("tab", "app.focus_next", "Switch pane", show=False, tooltip="Switch pane"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._loaded: tuple[int, ...] | None = None
        self._context_to_restore: ReviewContext | None = None
        self._wanted: dict[str, object] = {}  # by group, the work whose result is still of use

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Called on opening, and on coming back to a study that has changed."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Line(id="header")
        yield from self.body()
        yield Static(id="news")
        yield Line(id="status")
        yield Footer(compact=True, show_command_palette=False)

    @property
    def wide(self) -> bool:
        return self.size.width >= WIDE_FROM

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= WIDE_FROM, "-wide")
        self.set_class(event.size.width < WIDE_FROM, "-narrow")

    def on_screen_resume(self) -> None:
        if not self.is_active:
            return
        if self._context_to_restore:
            self.shell.context, self._context_to_restore = self._context_to_restore, None
        if (now := revision(self.context.study.db)) != self._loaded:
            self._loaded = now
            self.reload()

    def in_thread(
        self, work: Callable[[ReviewContext], Found], then: Callable[[Found], None], group: str = "loading"
    ) -> None:
        """Runs `work` on its own connection, then passes its result to `then`, unless its group has newer work."""
        folder, rater, rubric = self.context.study.folder, self.context.rater, self.context.rubric
        self._wanted[group] = work

        def run() -> None:
            try:
                with Study(folder) as study, study.db.reading():
                    found = work(ReviewContext(study, rater, rubric))
            except CotauditError as error:
                problem = str(error)
                self.post_message(Done(lambda: self.work_failed(problem)))
            else:
                self.post_message(Done(lambda: then(found) if self._wanted.get(group) is work else None))

        self.run_worker(run, group=group, exclusive=True, thread=True)

    def work_failed(self, problem: str) -> None:
        self.say(f"✗ {problem}", failed=True)

    def drop_work(self, group: str) -> None:
        self._wanted.pop(group, None)

    def on_done(self, event: Done) -> None:
        event.then()

    def say(self, text: str = "", *, failed: bool = False) -> None:
        news = self.query_one("#news", Static)
        news.display = bool(text)
        news.set_class(failed, "-failed")
        news.update(one_line(text))

    def set_status(self, text: str, hidden: int = 0) -> None:
        why = " until the audit has your blind labels" if self.wide else " from you"
        note = plain(f"○ {hidden:,} hidden{why}" if hidden else "", "$text-warning")
        self.query_one("#status", Line).show(plain(text, MUTED), note)

    def reveal(self, subjects: Iterable[Subject]) -> None:
        """Records the reveal and loads the screen again, which then shows the opinions on these subjects."""
        try:
            self.context.blindness.reveal(subjects, self.context.rubric)
        except CotauditError as error:
            self.say(f"✗ NOT SHOWN. {error}", failed=True)
        else:
            self.say()
        self.reload()

    def open(self, title: str, subjects: Sequence[Subject], mode: Mode, *, start: int = 0, rubric: str = "") -> None:
        """Opens the subjects, under `rubric` if given. In mode `look`, each reveal is recorded as its item shows."""
        if not self.is_active:  # enter came twice: a second copy would lie under the first, and go stale
            return
        context = self.context
        if rubric and rubric != context.rubric.name:
            self._context_to_restore, self.shell.context = (
                context,
                ReviewContext(context.study, context.rater, context.study.rubric(rubric)),
            )
        self.shell.open_subjects(title, subjects, mode=mode, start=start)

    def action_leave(self) -> None:
        self.app.pop_screen()


def load_fresh(
    page: PageScreen, work: Callable[[ReviewContext, Staleness], Found], then: Callable[[Found], None]
) -> None:
    """`page.in_thread`, after refreshing the study. The refresh may write, and the work only reads: two steps."""

    def bring_up_to_date(context: ReviewContext) -> Staleness:
        with Study(context.study.folder) as study:
            return refresh(study)

    page.in_thread(bring_up_to_date, lambda stale: page.in_thread(lambda context: work(context, stale), then))
