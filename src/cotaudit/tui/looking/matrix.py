"""A confusion matrix whose cells can be chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from cotaudit.core.records import Subject
from cotaudit.tui.looking.rows import MUTED, columns
from cotaudit.tui.text import one_line, plain


class Matrix(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open cell", tooltip="Open the cell's items, revealed; a click does too"),
        Binding("down,j", "move(1, 0)", show=False),
        Binding("up,k", "move(-1, 0)", show=False),
        Binding("right,l", "move(0, 1)", show=False),
        Binding("left,h", "move(0, -1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        labels: tuple[str, str]
        subjects: Sequence[Subject]

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self._labels = labels
        self._cells: Mapping[tuple[str, str], Sequence[Subject]] | None = None
        self._at = (0, 0)
        self._instead = ""

    def show(self, raters: Sequence[str], cells: Mapping[tuple[str, str], Sequence[Subject]]) -> None:
        self._cells = cells
        self.border_title = one_line(f"↓ {raters[0]} · → {raters[1]}")
        self.refresh(layout=True)

    def show_text(self, text: str) -> None:
        self._cells, self._instead, self.border_title = None, text, ""
        self.refresh(layout=True)

    def _cell(self, row: int, column: int) -> Content:
        assert self._cells is not None
        number = len(self._cells.get((self._labels[row], self._labels[column]), ()))
        style = "$foreground-disabled" if not number else "$text-success" if row == column else "bold $text-warning"
        text = f"{number:,}" if number else "·"
        if self.has_focus and (row, column) == self._at:
            cell = plain(f"▶ {text:>5}", f"{style} on $primary 30%")
        else:
            cell = plain(f"{text:>7}", style)
        return cell.stylize(Style.from_meta({"cell": (row, column)}))

    def render(self) -> Content:
        if self._cells is None:
            return plain(f" {self._instead}", MUTED)
        places = range(len(self._labels))
        rows = [[plain(f" {self._labels[row]}"), *(self._cell(row, column) for column in places)] for row in places]
        every = range(len(places) + 1)
        heading, *lines = columns(["", *self._labels], rows, self.size.width or 78, flexible=every, right=every[1:])
        top = max(self._at[0] + 2 - self.size.height, 0) if self.has_focus else 0
        return Content("\n").join([heading, *lines[top:]])

    def action_move(self, down: int, right: int) -> None:
        self._at = (self._at[0] + down) % len(self._labels), (self._at[1] + right) % len(self._labels)
        self.refresh()

    def action_choose(self) -> None:
        labels = self._labels[self._at[0]], self._labels[self._at[1]]
        if self._cells is not None:
            self.post_message(self.Chosen(labels, self._cells.get(labels, ())))

    def on_click(self, event: events.Click) -> None:
        if cell := event.style.meta.get("cell"):
            self._at = cell
            self.refresh()
            self.action_choose()
