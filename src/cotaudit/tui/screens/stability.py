"""The stability map: every difference as a cell of a heatmap, which opens its pairs."""

from collections.abc import Iterator
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from cotaudit.claims.withholding import ClaimRow, items_behind
from cotaudit.claims.wording import counted, place
from cotaudit.render.stability_map import STATES, Heatmap, MapCell, axes_of, stability_map
from cotaudit.review.blindness import ReviewContext
from cotaudit.staleness import Staleness
from cotaudit.tui.screens.claims import ClaimPage, border_note, claim_notes, judge_note, notes_title, read_visible
from cotaudit.tui.screens.page import Notes, load_fresh
from cotaudit.tui.widgets.rows import Rows
from cotaudit.tui.widgets.text import MUTED, one_line, plain

_STYLES = {
    "shifted": "bold $text-error on $error 25%",
    "stable": "$text-success on $success 15%",
    "inconclusive": "$text-warning",
    "outdated": "strike $text-warning",
    "unaudited": "italic $foreground",
}
_CELL = 10  # columns, with the pointer's brackets
_LEGEND = "  ".join(f"{sign} {state}" for state, (sign, _) in STATES.items() if state != "control")

Loaded = tuple[list[Heatmap], dict[int, ClaimRow], set[str]]


def _load(context: ReviewContext, stale: Staleness) -> Loaded:
    snapshot, rows, hidden = read_visible(context, stale)
    axes = axes_of(snapshot.config, (result.trial for result in snapshot.responses.asked.values()))
    return stability_map((row.claim for row in rows), axes), {id(row.claim): row for row in rows}, hidden


def _fitted(text: str, width: int, style: str = "") -> Content:
    content = one_line(text, style).truncate(width, ellipsis=True)
    return content.pad_right(width - content.cell_length)


class StabilityScreen(ClaimPage):
    HELP = (
        "A cell is a treatment's difference from its control, in points, under one setting of serving and decoding. "
        "A row pools whatever it does not name.\n\n"
        + "\n".join(f"{sign} {state}: {meaning}" for state, (sign, meaning) in STATES.items())
        + "\n\nA judged cell is withheld while any of its items is hidden from you, as on the Claims screen."
    )
    DEFAULT_CSS = """
    StabilityScreen #about { height: 7; }
    StabilityScreen.-wide #about { height: 10; }
    """
    HEADING = "Stability map"
    AUTO_FOCUS = "#map"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "column(1)", "Right", show=False),
        Binding("left,h", "column(-1)", "Left", show=False),
        Binding("right_square_bracket", "heatmap(1)", "Next map", tooltip="To the next map"),
        Binding("left_square_bracket", "heatmap(-1)", "Previous", tooltip="To the map before"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._maps: list[Heatmap] = []
        self._claim_rows: dict[int, ClaimRow] = {}
        self._hidden: set[str] = set()
        self._places: list[tuple[int, int]] = []  # the map and the row of each line that the pointer can be on
        self._column = 0
        self._judges = ""
        self._drawn: dict[tuple[int, int], list[Content]] = {}  # by map and width, as it is without the pointer

    def body(self) -> ComposeResult:
        self.rows, self.about = Rows("map"), Notes("about")
        yield from (self.rows, self.about)

    def reload(self) -> None:
        self.set_header(self.HEADING, plain("computing…"))
        load_fresh(self, _load, self._take)

    def _take(self, loaded: Loaded) -> None:
        self._maps, self._claim_rows, self._hidden = loaded
        self._places = [(at, row) for at, heatmap in enumerate(self._maps) for row in range(len(heatmap.rows))]
        self._drawn = {}
        cells = (cell for heatmap in self._maps for _, of_row in heatmap.rows for cell in of_row)
        self._judges = border_note(filter(None, map(self._claim_row, cells)))
        self.set_header(self.HEADING, plain(counted(len(self._maps), "map")))
        self.set_status(_LEGEND, len(self._hidden) if self.wide else 0)
        if not self._maps:
            text = "No map yet. It needs pairs that differ in persona, cue, wording, decoding or serving."
            self.rows.show_text(plain(text, MUTED))
        self._show()

    def _pointed(self) -> tuple[int, int, int]:
        at, row = self._places[min(self.rows.index, len(self._places) - 1)]
        return at, row, min(self._column, len(self._maps[at].rows[row][1]) - 1)

    def _claim_row(self, cell: MapCell) -> ClaimRow | None:
        return self._claim_rows[id(cell.claim)] if cell.claim else None

    def _cell(self, cell: MapCell, pointed: bool) -> Content:
        row = self._claim_row(cell)
        text = "withheld" if row and row.labels_to_show else cell.text
        body = _fitted(text, _CELL - 2).stylize(_STYLES.get(cell.state, MUTED))
        return Content.assemble(("[", "bold"), body, ("]", "bold")) if pointed else body.pad_left(1).pad_right(1)

    def _lines(self, heatmap: Heatmap, row: int | None = None, column: int = 0) -> Iterator[Content]:
        """A map's title, headings and rows. If not all columns fit, the pointer's column is among those shown."""
        room, total = self.rows.room, len(heatmap.rows[0][1])
        longest = max(plain(name).cell_length for name in (*heatmap.headings, *dict(heatmap.rows)))
        names = min(longest + 1, max(room - total * _CELL, room * 3 // 5))
        fit = max((room - names) // _CELL, 1)
        shown = range(total)[max(column + 1 - fit, 0) :][:fit]
        part = f" · ←→ columns {shown[0] + 1}–{shown[-1] + 1} of {total}" * (fit < total)
        yield one_line(heatmap.metric.title, "bold $text-primary")
        yield one_line(f"{place(heatmap.shared)}{part}")
        for note in judge_note(cell.claim for _, cells in heatmap.rows for cell in cells if cell.claim):
            yield from note.wrap(room)
        for axis, levels in heatmap.headings.items():
            cells = (_fitted(levels[at], _CELL - 1, MUTED).pad_left(1) for at in shown)
            yield Content.assemble(_fitted(axis, names, MUTED), *cells)
        for number, (name, of_row) in enumerate(heatmap.rows):
            cells = (self._cell(of_row[at], (number, at) == (row, column)) for at in shown)
            yield Content.assemble(_fitted(name, names), *cells)

    @on(Rows.Moved)
    def _moved(self) -> None:
        self.say()
        self._show()

    @on(Rows.Resized)
    def _show(self) -> None:
        if not self._maps:
            return
        pointed, row, column = self._pointed()
        lines: list[Content] = []
        stops: list[int] = []
        for at, heatmap in enumerate(self._maps):
            if (at, self.rows.room) not in self._drawn:
                self._drawn[at, self.rows.room] = list(self._lines(heatmap))
            lines += [Content()] * bool(lines)
            lines += self._lines(heatmap, row, column) if at == pointed else self._drawn[at, self.rows.room]
            stops += range(len(lines) - len(heatmap.rows), len(lines))
        self.rows.show(Content(), lines, stops)
        # A long map's headings scroll away, so the border names the pointer's column.
        setting = (f"{axis} {levels[column]}" for axis, levels in self._maps[pointed].headings.items())
        self.rows.border_title = one_line(" · ".join(filter(None, [*setting, self._judges])))
        cell = self._maps[pointed].rows[row][1][column]
        self.about.show(notes_title(cell.claim) if cell.claim else self._maps[pointed].metric.name, self._about(cell))

    def _about(self, cell: MapCell) -> Iterator[Content]:
        if row := self._claim_row(cell):
            yield from claim_notes(row)
            if row.claim.ablation:
                yield one_line(row.claim.ablation)
        elif cell.state:
            yield one_line(f"For {place(cell.where)}: {cell.state}, {STATES[cell.state][1]}.")
        else:
            yield one_line(f"For {place(cell.where)}: no claim pools these settings.")

    @on(Rows.Chosen)
    def _open(self) -> None:
        at, number, column = self._pointed()
        row = self._claim_row(self._maps[at].rows[number][1][column])
        subjects, hidden = items_behind(row.claim, self._hidden) if row else ([], 0)
        if row is None or not subjects:
            self.say("All of its pairs are hidden from you." if hidden else "No pair is behind this cell.")
            return
        self.open_claim(row, subjects, hidden)

    def action_column(self, step: int) -> None:
        if self._maps:
            self._column = max(self._pointed()[2] + step, 0)
            self._moved()

    def action_heatmap(self, step: int) -> None:
        if self._maps and (first := (self._pointed()[0] + step, 0)) in self._places:
            self.rows.action_move(self._places.index(first) - self.rows.index)
            self.rows.scroll_pointer_to_top()
