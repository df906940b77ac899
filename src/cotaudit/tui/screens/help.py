"""The pages that open over a screen: its keys, and the rubric's guide."""

from collections.abc import Iterator
from typing import Any, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Static

from cotaudit.tui.screens.base import Shell
from cotaudit.tui.widgets.text import MUTED, plain


def documented_keys(screen: Screen[Any]) -> dict[str, list[Binding]]:
    """By action, the keys that work on the screen now and have a tooltip. The screen's own come first."""
    keys: dict[str, list[Binding]] = {}
    active = sorted(screen.active_bindings.values(), key=lambda found: found.node is screen.app)
    for _, binding, enabled, _ in active:
        if enabled and binding.tooltip:
            keys.setdefault(binding.action, []).append(binding)
    return keys


def sheet_entry(term: Content, meaning: str | Content, width: int) -> Widget:
    left = Static(term, classes="term")
    left.styles.width = width
    right = plain(meaning) if isinstance(meaning, str) else meaning
    return Horizontal(left, Static(right, classes="meaning"), classes="entry")


class Sheet(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,g,question_mark,enter", "dismiss", "Close", priority=True),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
    ]
    HEADING = ""

    def contents(self) -> Iterator[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="sheet") as sheet:
            sheet.border_title = self.HEADING
            sheet.border_subtitle = "↑↓ scroll · esc close"
            yield from self.contents()

    def action_scroll(self, rows: int) -> None:
        self.query_one(".sheet").scroll_relative(y=rows, animate=False)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()


class HelpScreen(Sheet):
    HEADING = "Help"

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__()
        self._text = about.HELP
        self._keys = documented_keys(about)

    def contents(self) -> Iterator[Widget]:
        if self._text:
            yield Static(plain(self._text), classes="paragraph")
        for bindings in self._keys.values():
            keys = " ".join(dict.fromkeys(map(self.app.get_key_display, bindings)))
            yield sheet_entry(plain(keys, "bold $text-accent"), bindings[0].tooltip, 13)


class GuideScreen(Sheet):
    HEADING = "Guide"

    def contents(self) -> Iterator[Widget]:
        rubric = cast(Shell, self.app).context.rubric
        yield Static(plain(rubric.question, "bold"), classes="paragraph")
        width = min(max(map(len, rubric.label_names)) + 4, 28)
        for choice in rubric.labels:
            term = Content.assemble((f"{choice.key} ", "bold $text-accent"), (choice.name, "bold"))
            yield sheet_entry(term, choice.meaning, width)
        yield Static()
        for line in rubric.guidance.strip().splitlines():
            yield sheet_entry(plain("•"), line[2:], 2) if line.startswith("- ") else Static(plain(line))
        yield Static(plain(f"\nRubric {rubric.name}, version {rubric.version}", MUTED))
