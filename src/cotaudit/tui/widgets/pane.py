"""A scrolling view of one response that draws only the rows in sight."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cotaudit.review.items import Span
from cotaudit.tui.widgets.document import GAP, HEADING, TAB, Mark, Row, Section, overlapping, rows_of

_GUTTER = 2
# Each mark has a sign beside its rows as well as a colour. The later ones win.
SIGNS: dict[Mark, str] = {"difference": "+", "echo": "≈", "quote": "”", "evidence": "*", "found": "/"}


class TextPane(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        f"pane--{name}" for name in (*SIGNS, "selection", "current", "heading", "judged", "rule")
    }

    class Scrolled(Message):
        def __init__(self, pane: "TextPane", rows: int) -> None:
            super().__init__()
            self.pane, self.rows = pane, rows

    class Selected(Message):
        """The mouse has chosen a passage of the judged text, or dropped it."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.sections: Sequence[Section] = ()
        self.selection: Span | None = None  # in the judged section
        self.current: tuple[int, Span] | None = None  # the section and span of the match last jumped to
        self._prompt: Sequence[Section] = ()
        self._rows: list[Row] = []
        self._width = 0
        self._opening: tuple[int, int] | None = None
        self._placing = False
        self._painting: dict[str, Style] = {}  # looked up once a paint, since Textual's look-up is slow
        self._drag_from: int | None = None

    @property
    def judged(self) -> int | None:
        return next((index for index, section in enumerate(self.sections) if section.judged), None)

    @property
    def top(self) -> Row:
        return self._rows[min(self.scroll_offset.y, len(self._rows) - 1)] if self._rows else Row(0, HEADING, HEADING)

    def show(self, sections: Sequence[Section], opening: tuple[int, int], prompt: Sequence[Section]) -> None:
        """Opens at the top if `prompt` leaves room for the reply, and else at this section and offset."""
        self.sections, self._opening, self._prompt = sections, opening, prompt
        self.selection = self.current = None
        self._lay_out()

    def open_at_end(self) -> None:
        if self.sections:
            self._opening, self._prompt = (len(self.sections), 0), ()
            self._lay_out()

    def _lay_out(self) -> None:
        top = self.top
        self._width = max(self.size.width - self.styles.scrollbar_size_vertical, 0)
        if self._width <= _GUTTER:
            self._rows = []
            return
        columns = max(self._width - _GUTTER - 1, 1)
        self._rows = rows_of(self.sections, columns)
        self.virtual_size = Size(self._width, len(self._rows))
        if self._opening is None:
            self.place(self.row_of(top.section, top.start))
        else:
            in_sight = self._prompt and len(rows_of(self._prompt, columns)) < self.size.height * 2 // 3
            self.place(0 if in_sight else self.row_of(*self._opening) - (self._opening[1] >= 0))
        self.refresh()

    def on_resize(self) -> None:
        if self._opening or self.size.width - self.styles.scrollbar_size_vertical != self._width:
            self._lay_out()

    def row_of(self, section: int, offset: int) -> int:
        return max(bisect_right(self._rows, (section, offset), key=lambda row: row[:2]) - 1, 0)

    def place(self, row: int) -> None:
        """Scrolls without taking the other pane along."""
        self._placing = True
        self.scroll_target_y = self.scroll_y = max(row, 0)
        self._placing = False

    def go_to(self, section: int, offset: int) -> None:
        self._opening = None
        self.place(self.row_of(section, offset))

    def move(self, rows: int) -> None:
        self._opening = None
        self.scroll_target_y = self.scroll_y = self.scroll_offset.y + rows

    def follow(self, rows: int) -> None:
        self._opening = None
        self.place(self.scroll_offset.y + rows)

    def bring_into_view(self, section: int, offset: int) -> None:
        self._opening = None
        row, height = self.row_of(section, offset), self.size.height
        if not self.scroll_offset.y <= row < self.scroll_offset.y + height - 1:
            self.place(row - height // 3)
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._placing and (rows := round(new_value) - round(old_value)):
            self._opening = None
            self.post_message(self.Scrolled(self, rows))

    def _style(self, name: str) -> Style:
        if name not in self._painting:
            self._painting[name] = self.get_component_rich_style(f"pane--{name}", partial=name == "current")
        return self._painting[name]

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painting = {"base": self.rich_style}
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base, index = self._painting.get("base") or self.rich_style, y + self.scroll_offset.y
        if index >= len(self._rows) or self._rows[index].start == GAP:
            return Strip.blank(self._width, base)
        row = self._rows[index]
        segments = self._heading(self.sections[row.section]) if row.start == HEADING else self._text(row, base)
        return Strip(Segment.adjust_line_length(segments, self._width, base), self._width)

    def _heading(self, section: Section) -> list[Segment]:
        if section.judged:
            title = f" {section.heading} ◀ read this "
            return [Segment("━" + title + "━" * (self._width - cell_len(title) - 2), self._style("judged"))]
        title, rule = f" {section.heading} ", self._style("rule")
        rest = "─" * (self._width - cell_len(title) - 2)
        return [Segment("─", rule), Segment(title, self._style("heading")), Segment(rest, rule)]

    def _text(self, row: Row, base: Style) -> list[Segment]:
        section = self.sections[row.section]
        sign = Segment("┊ " if section.part == "reasoning" else "  ", self._style("rule"))
        layers: list[tuple[Span, Style]] = []
        for mark, symbol in SIGNS.items():
            for span in overlapping(section.marks.get(mark, ()), row.start, row.end):
                layers.append((span, self._style(mark)))
                sign = Segment(f"{symbol} ", self._style("heading"))
        for name, chosen in (
            ("current", self.current[1] if self.current and self.current[0] == row.section else None),
            ("selection", self.selection if section.judged else None),
        ):
            if chosen and chosen[0] < row.end and chosen[1] > row.start:
                layers.append((chosen, self._style(name)))
                sign = Segment("▶ ", self._style("judged"))
        edges = {row.start, row.end, *(min(max(edge, row.start), row.end) for span, _ in layers for edge in span)}
        return [
            sign,
            *(
                Segment(
                    section.text[start:end].replace("\t", TAB),
                    Style.chain(base, *(style for span, style in layers if span[0] <= start < span[1])),
                )
                for start, end in pairwise(sorted(edges))
            ),
        ]

    def _offset_at(self, event: events.MouseEvent) -> int | None:
        """The place in the judged text that the pointer is over."""
        point = event.get_content_offset_capture(self)
        index = point.y + self.scroll_offset.y
        if not 0 <= index < len(self._rows) or (row := self._rows[index]).section != self.judged or row.start < 0:
            return None
        text, cells = self.sections[row.section].text, point.x - _GUTTER
        offset = row.start
        while offset < row.end and (cells := cells - cell_len(text[offset].replace("\t", TAB))) >= 0:
            offset += 1
        return offset

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._drag_from = self._offset_at(event)
        if self._drag_from is not None:
            self.capture_mouse()
            self.selection = None
            self.refresh()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag_from is not None and (offset := self._offset_at(event)) not in (None, self._drag_from):
            assert offset is not None and self.judged is not None
            end = min(max(self._drag_from, offset) + 1, len(self.sections[self.judged].text))
            self.selection = (min(self._drag_from, offset), end)
            self.refresh()

    def on_mouse_up(self) -> None:
        if self._drag_from is not None:
            self._drag_from = None
            self.release_mouse()
            self.post_message(self.Selected())
