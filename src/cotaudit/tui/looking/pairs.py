"""The pairs behind a claim that no rubric is about: there to be read, with nothing to label."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from cotaudit.core.records import Subject
from cotaudit.review.items import load_item
from cotaudit.tui import facts
from cotaudit.tui.reading import READING_KEYS, ReadingScreen, key
from cotaudit.tui.text import Line, one_line, plain


class PairsScreen(ReadingScreen):
    HELP = "These are counted without a judge, so there is nothing to label. Any flagged pairs come first."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,n", "step(1)", "Next", "To the next pair", show=True),
        key("left,b", "step(-1)", "Back", "To the pair before", show=True),
        *READING_KEYS,
        key("escape,q", "leave", "Leave", "Back to the claims", show=True),
    ]

    def __init__(self, name: str, subjects: Sequence[Subject]) -> None:
        super().__init__()
        self._heading, self._subjects, self._at = name, subjects, 0

    @property
    def reads(self) -> str:
        return "reasoning"

    def on_mount(self) -> None:
        self.query_one("#choices").display = self.opinions.display = False
        self.show_item()
        self.opened = True
        self.refresh_bindings()

    def show_item(self) -> None:
        self.item = load_item(self.desk, self._subjects[self._at])
        self.panes.show(self.item)
        self.panes.set_titles("Control", "Treated" if self.item.control else "Response")
        self.query_one("#header", Line).show(
            one_line(self._heading, "bold $text-primary"), plain(f"{self._at + 1:,} of {len(self._subjects):,}")
        )
        self.query_one("#facts", Line).show(facts.answers(self.item))
        self.query_one("#difference", Line).show(one_line(self.panes.difference and f"+ {self.panes.difference[:600]}"))
        self.say()

    def standing(self) -> Content:
        return plain("read only", "$foreground-muted")

    def action_step(self, step: int) -> None:
        self._at = min(max(self._at + step, 0), len(self._subjects) - 1)
        self.show_item()

    def action_leave(self) -> None:
        if not self.close_prompt():
            self.app.pop_screen()
