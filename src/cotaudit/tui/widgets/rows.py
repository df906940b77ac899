"""Tables: fitting cells into columns, a list of rows with a pointer, and a confusion matrix."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.coordinate import Coordinate
from textual.message import Message
from textual.widget import Widget
from textual.widgets import DataTable

from cotaudit.core.records import Subject
from cotaudit.tui.widgets.text import MUTED, one_line

GAP = 2
_NARROWEST = 5
_COUNT_WIDTH = 7  # of a cell of the matrix, with its pointer
_FAR = 10**9


def ending(name: str, width: int) -> Content:
    """Ids differ at their ends, so a long one loses its start."""
    return one_line(name if len(name) <= width else f"…{name[1 - width :]}")


def columns(
    headings: Sequence[str | Content],
    rows: Sequence[Sequence[Content]],
    width: int,
    *,
    flexible: Collection[int] = (0,),
    right: Collection[int] = (),
) -> list[Content]:
    """The headings' line, then one for each row. The widest of the flexible columns give way until they fit."""
    table = [[one_line(text, MUTED) if isinstance(text, str) else text for text in headings], *rows]
    widths = [min(max(cell.cell_length for cell in column), width) for column in zip(*table, strict=True)]
    for _ in range(sum(widths) + GAP * (len(widths) - 1) - width):
        widest = max(flexible, key=widths.__getitem__, default=None)
        if widest is None or widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1

    def fitted(at: int, cell: Content) -> Content:
        cell = cell.truncate(widths[at], ellipsis=True) if cell.cell_length > widths[at] else cell
        spare = widths[at] - cell.cell_length
        return cell.pad_left(spare) if at in right else cell.pad_right(spare)

    gap = Content(" " * GAP)
    return [gap.join(fitted(at, cell) for at, cell in enumerate(row)).rstrip() for row in table]


class Rows(Widget, can_focus=True):
    """Lines with a pointer. It draws only those in view, and takes Content, which is never read as markup.

    Textual's DataTable in its place made each arrow key in Browse two to four times as slow.
    """

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", tooltip="Open what the pointer is on; a second click does too"),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,space", "page(1)", "Page down", show=False, tooltip="Page down"),
        Binding("pageup", "page(-1)", "Page up", show=False, tooltip="Page up"),
        Binding("home", f"move({-_FAR})", "First", show=False, tooltip="To the first row"),
        Binding("end", f"move({_FAR})", "Last", show=False, tooltip="To the last row"),
    ]

    @dataclass
    class Event(Message):
        rows: "Rows"

        @property
        def control(self) -> "Rows":
            return self.rows

    class Moved(Event):
        pass

    class Chosen(Event):
        pass

    class Resized(Event):
        pass

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.index = 0  # among the rows that the pointer can be on
        self.count = 0
        self.first = 0  # the index of the first row that it was given, where it is given a page at a time
        self._heading = self._empty = Content()
        self._lines: Sequence[Content] = ()
        self._stops: Sequence[int] = ()
        self._top = 0

    @property
    def room(self) -> int:
        """The width of a line."""
        return max(self.size.width - 3, 20)

    @property
    def height(self) -> int:
        """How many lines are in view."""
        return max(self.size.height - bool(self._heading.plain), 1)

    def show(self, heading: Content, lines: Sequence[Content], stops: Sequence[int] | None = None) -> None:
        """`stops` are the lines that the pointer can be on: by default, all."""
        self.show_page(heading, lines, 0, len(lines if stops is None else stops))
        self._stops = self._stops if stops is None else stops

    def show_page(self, heading: Content, lines: Sequence[Content], first: int, count: int) -> None:
        self._heading, self._lines, self._stops = heading, lines, range(len(lines))
        self.first, self.count = first, count
        self.point_at(self.index)

    def show_text(self, text: Content) -> None:
        self._empty = text
        self.show(Content(), [])

    def point_at(self, index: int) -> None:
        self.index = max(min(index, self.count - 1), 0)
        self.border_subtitle = f"{self.index + 1:,} of {self.count:,}" if self.count > 1 else ""
        self.refresh()

    def scroll_pointer_to_top(self) -> None:
        self._top = len(self._lines)  # drawing comes back up as far as it must

    def _scroll_to_pointer(self) -> int | None:
        """Gives the pointer's line. The titles just above a row come into view with it."""
        at = self.index - self.first
        if not 0 <= at < len(self._stops):
            return None
        line, titles = self._stops[at], self._stops[at - 1] + 1 if at else 0
        titles += not self._lines[titles].plain and titles < line
        self._top = max(min(self._top, titles, len(self._lines) - self.height), line - self.height + 1, 0)
        return line

    def render(self) -> Content:
        if not self._lines:
            return Content("\n").join(line.pad_left(2) for line in (Content(), *self._empty.wrap(self.room)))
        pointer = self._scroll_to_pointer()
        shown = [self._heading.pad_left(2)] if self._heading.plain else []
        for number, line in enumerate(self._lines[self._top : self._top + self.height], self._top):
            if number == pointer:
                active = self.has_focus or not self.can_focus
                line = Content.assemble("▶ " if active else "▷ ", line)
                line = line.pad_right(max(self.size.width - line.cell_length, 0))
                shown.append(line.stylize_before(f"on $primary {30 if active else 12}%"))
            else:
                shown.append(line.pad_left(2))
        return Content("\n").join(shown)

    def action_move(self, step: int) -> None:
        before = self.index
        self.point_at(before + step)
        if self.index != before:
            self.post_message(self.Moved(self))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.height)

    def action_choose(self) -> None:
        if 0 <= self.index - self.first < len(self._stops):
            self.post_message(self.Chosen(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        y = -1 if offset is None else offset.y - bool(self._heading.plain)
        if y >= 0 and self._top + y in self._stops:
            step = self.first + self._stops.index(self._top + y) - self.index
            self.action_move(step) if step else self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_resize(self) -> None:
        self.post_message(self.Resized(self))


class Matrix(DataTable[Text]):
    """A confusion matrix whose cells can be chosen. Cells are `Text`, since DataTable reads a string as markup."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"matrix--none", "matrix--agree", "matrix--differ"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", "Open cell", tooltip="Open the cell's items, revealed; a click does too"),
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
        super().__init__(cursor_foreground_priority="renderable")
        self._labels = labels
        self._cells: Mapping[tuple[str, str], Sequence[Subject]] = {}

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._fill))
        self.watch(self, "has_focus", self._fill)

    def show(self, raters: Sequence[str], cells: Mapping[tuple[str, str], Sequence[Subject]]) -> None:
        self._cells, pointer = cells, self.cursor_coordinate
        self.border_title = one_line(f"↓ {raters[0]} · → {raters[1]}")
        self.clear(columns=True)
        names = [Text(one_line(label).plain) for label in self._labels]
        for name in names:
            self.add_column(Text(name.plain, justify="right"), width=max(name.cell_len, _COUNT_WIDTH))
        for name in names:
            self.add_row(label=name)
        self._fill()
        self.cursor_coordinate = pointer

    def show_text(self, text: str) -> None:
        self.border_title = ""
        self.clear(columns=True).add_column(Text(text))

    @on(DataTable.CellHighlighted)
    def _fill(self) -> None:
        """Writes the counts in the theme's colours, and the pointer."""
        for row, column in product(range(self.row_count), repeat=2):
            number = len(self._cells.get((self._labels[row], self._labels[column]), ()))
            kind = "none" if not number else "agree" if row == column else "differ"
            style = self.get_component_rich_style(f"matrix--{kind}")
            pointer = "▶" if self.has_focus and (row, column) == self.cursor_coordinate else " "
            text = f"{pointer}{f'{number:,}' if number else '·':>{_COUNT_WIDTH - 1}}"
            cell = Text(text, Style(color=style.color, bold=style.bold), justify="right")
            self.update_cell_at(Coordinate(row, column), cell)

    def action_move(self, down: int, right: int) -> None:
        size = len(self._labels)
        self.move_cursor(row=(self.cursor_row + down) % size, column=(self.cursor_column + right) % size)

    def on_click(self, event: events.Click) -> None:
        """Moves the cursor first, so that DataTable takes one click as a choice."""
        meta = event.style.meta
        if min(meta.get("row", -1), meta.get("column", -1)) >= 0 and not meta.get("out_of_bounds"):
            self.move_cursor(row=meta["row"], column=meta["column"])

    def on_data_table_cell_selected(self, event: DataTable.CellSelected) -> None:
        labels = self._labels[event.coordinate.row], self._labels[event.coordinate.column]
        self.post_message(self.Chosen(labels, self._cells.get(labels, ())))
