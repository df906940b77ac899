"""The app's shell: the open study, the reviewer, the themes, and the way to each screen."""

import getpass
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen
from textual.theme import Theme

from cotaudit.core.errors import InputError
from cotaudit.core.records import Subject
from cotaudit.core.terminal_text import literal
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import QUEUES, Mode, Queue, first_context, listed, queue_named
from cotaudit.store.connection import StoreError
from cotaudit.store.study import Study
from cotaudit.tui.screens.help import HelpScreen, documented_keys
from cotaudit.tui.screens.home import PAGES, HomeScreen
from cotaudit.tui.screens.labelling import ReviewScreen
from cotaudit.tui.screens.rulings import AdjudicateScreen, AnswerScreen
from cotaudit.tui.widgets.keyboard import KeyClock, Pace, TextBox, sent_at

# Quiet colours, for hours of reading.
DARK = Theme(
    "cotaudit-dark",
    primary="#7aa2f7",
    secondary="#9d86e0",
    accent="#e0af68",
    success="#73c991",
    warning="#e0af68",
    error="#e5586f",
    foreground="#dde1ec",
    background="#15171f",
    surface="#1b1e29",
    panel="#282c3c",
)
LIGHT = Theme(
    "cotaudit-light",
    primary="#2c5cc5",
    secondary="#7048c4",
    accent="#b06a00",
    success="#1f8a4c",
    warning="#b06a00",
    error="#c22c45",
    foreground="#1f2430",
    background="#fbfaf7",
    surface="#f3f1ec",
    panel="#e3e1da",
    dark=False,
)

SAVE_WAIT_SECONDS = 2.0  # for another process's write; past it, the screen says that the save failed
_SCREENS = {"label": ReviewScreen, "look": ReviewScreen, "answer": AnswerScreen, "settle": AdjudicateScreen}


def _rater(study: Study, given: str | None) -> str:
    if given is None:
        with suppress(OSError, KeyError):  # a container's user may have no name
            given = study.packed_for or getpass.getuser()
    name = (given or "").strip()
    if not name or not name.isprintable() or len(name) > 200 or name == "settled":
        raise InputError("Say who is labelling with --as NAME: up to 200 printable characters, and not 'settled'.")
    return name


class ReviewApp(App[None]):
    TITLE = "cotaudit"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help", tooltip="This screen's keys"),
        Binding("ctrl+p", "command_palette", "Commands", show=False, priority=True, tooltip="Find any command by name"),
        Binding("ctrl+t", "light_or_dark", "Light or dark", show=False, tooltip="Switch between light and dark"),
        Binding("ctrl+q", "quit", "Quit", show=False, priority=True, tooltip="Quit from anywhere"),
    ]

    def __init__(
        self,
        folder: Path,
        rater: str | None = None,
        *,
        queue: str | None = None,
        rubric: str | None = None,
        lock_wait: float = SAVE_WAIT_SECONDS,
        key_clock: KeyClock = sent_at,
    ) -> None:
        super().__init__()
        self._first_queue = queue_named(queue) if queue else None
        self.study = study = Study(folder, lock_wait=lock_wait)
        rater = _rater(study, rater)
        if rubric:
            self.context = ReviewContext(study, rater, study.rubric(rubric))
        else:
            self.context = first_context(study, rater, self._first_queue or QUEUES["audit"])
        self._last_input = time.monotonic()
        self.pace = Pace(key_clock)
        self.scroll_sensitivity_y = 3.0
        self.animation_level = "none"  # over SSH, an animation is only a delay
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        saved = study.db.setting(self._theme_setting)
        self.theme = saved if saved in self.available_themes else DARK.name

    @property
    def _theme_setting(self) -> str:
        return f"theme of {self.context.rater}"

    def get_default_screen(self) -> Screen[None]:
        return HomeScreen()

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        if self._first_queue:
            self.open_queue(self._first_queue)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._last_input = time.monotonic()
        if not event.is_forwarded:
            if isinstance(event, events.Key | events.MouseDown):
                self.pace.note(event)
            if self.screen_stack and isinstance(box := self.focused, TextBox) and box.take(event):
                return
        await super().on_event(event)

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._last_input

    def on_unmount(self) -> None:
        self.study.close()

    def _remember_theme(self) -> None:
        if (self.study.db.setting(self._theme_setting) or DARK.name) != self.theme:
            with suppress(StoreError):
                self.study.db.set_setting(self._theme_setting, self.theme)

    def notify(self, message: str, **options: Any) -> None:
        """Shows the message as it is: markup is not read, and control characters are made visible."""
        super().notify(literal(message), **{**options, "markup": False})

    def open_queue(self, queue: Queue, start: int = 0) -> None:
        self.push_screen(_SCREENS[queue.mode](queue, start=start))

    def open_subjects(self, title: str, subjects: Sequence[Subject], *, mode: Mode = "label", start: int = 0) -> None:
        """Opens a list over this screen. Modes: label (blind until v), look (revealed) and settle (Adjudicate)."""
        if not self.context.rubric.about_pairs:  # then a label is on the response, whichever pair it came from
            responses = [Subject(subject.response_id) for subject in subjects]
            subjects = list(dict.fromkeys(responses))
            start = subjects.index(responses[start]) if start < len(responses) else 0
        self.open_queue(listed(title, subjects, mode), start)

    def pop_screen(self) -> AwaitComplete:
        # Released here, since unmounting comes later and would end the lease of the screen that opens next.
        if isinstance(screen := self.screen, ReviewScreen) and screen.opened:
            screen.session.release()
        return super().pop_screen()

    def _go_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def action_queue(self, name: str) -> None:
        self._go_home()
        self.open_queue(QUEUES[name])

    def action_page(self, title: str) -> None:
        screen = next(page for page in PAGES if page.title == title).make()
        if not isinstance(screen, ModalScreen):
            self._go_home()
        self.push_screen(screen)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(self.screen))

    def action_light_or_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for action, (binding, *_) in documented_keys(screen).items():
            if action not in ("command_palette", "select", "app.quit") and not action.startswith("app.page"):
                target = screen.active_bindings[binding.key].node
                about = f"{binding.tooltip} ({self.get_key_display(binding)})".replace("[", "\\[")
                yield SystemCommand(binding.description, about, partial(self.run_action, action, target))
        for queue in QUEUES.values():
            yield SystemCommand(f"Queue: {queue.title}", queue.about, partial(self.action_queue, queue.name))
        for page in PAGES:
            yield SystemCommand(page.title, page.about, partial(self.action_page, page.title))
        yield SystemCommand("Theme", "Choose from all themes", self.action_change_theme)
