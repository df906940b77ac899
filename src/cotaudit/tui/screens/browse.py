"""Browse: filter and search the responses, and open any of them or its history."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from cotaudit.core.errors import CotauditError
from cotaudit.core.factors import cell_of, level_of
from cotaudit.core.records import Entry, Result, Verdict
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.browsing import Filter, Row, filters_on_offer, reveal_history, rows_of, search_for, whole_words
from cotaudit.store.search import Search, count, draws_made
from cotaudit.tui.screens.help import Sheet, sheet_entry
from cotaudit.tui.screens.page import PageScreen
from cotaudit.tui.widgets.keyboard import TextBox
from cotaudit.tui.widgets.rows import Rows, columns, ending
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, one_line, plain

TYPING_PAUSE_SECONDS = 0.2
_WIDEST_FACTOR = 26  # columns
_STEPS = {"down": 1, "up": -1, "pagedown": 10, "pageup": -10}


class FilterPicker(ModalScreen[Filter | None]):
    """The list from which a filter is picked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close"),
        *(Binding(key, f"move({step})", priority=True) for key, step in _STEPS.items()),
    ]

    def __init__(self, offer: Sequence[Filter], active: Collection[Filter]) -> None:
        super().__init__()
        self._offer = sorted(offer, key=lambda each: each not in active)
        self._active = active
        self._fitting = self._offer
        self._box = TextBox("type to narrow the list", self._choose, self._narrow)
        self._rows = Rows("offer")
        self._rows.can_focus = False  # typing and the arrows both work from the box above it

    def compose(self) -> ComposeResult:
        with Vertical(classes="sheet") as sheet:
            sheet.border_title = "Filter"
            sheet.border_subtitle = "enter adds or removes · esc closes"
            yield self._box
            yield self._rows

    def on_mount(self) -> None:
        self._narrow()

    def _narrow(self) -> None:
        words = self._box.value.casefold().split()
        self._fitting = [each for each in self._offer if all(word in str(each).casefold() for word in words)]
        self._rows.show_text(plain("No filter has those words.", MUTED))
        self._rows.show(Content(), list(map(self._line, self._fitting)))

    def _line(self, each: Filter) -> Content:
        tick = plain("✓ " if each in self._active else "  ", "bold $text-success")
        return Content.assemble(tick, one_line(str(each)), plain("  ◉ opening reveals" * each.revealing, MUTED))

    def action_move(self, step: int) -> None:
        self._rows.action_move(step)

    @on(Rows.Chosen)
    def _choose(self) -> None:
        if self._fitting and self.is_active:
            self.dismiss(self._fitting[self._rows.index])

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()


_ACTIONS = {"skip": "skipped", "reveal": "revealed", "note": "wrote a note", "evidence": "marked evidence"}


def _action(entry: Entry) -> str:
    if entry.kind == "label":
        how = "ruled" if entry.role == "adjudicator" else "labelled"
        blind = "" if entry.role == "adjudicator" else ", blind" if entry.blind else ", after a reveal"
        return f"{how} {entry.value}{blind}"
    if entry.kind == "flag":
        return "flagged as borderline" if entry.value else "cleared the flag"
    if entry.kind == "answer":
        return f"corrected the answer to {entry.value or 'none'}"
    return _ACTIONS.get(entry.kind, "took an entry back")


def _event_text(event: Entry | Verdict, retracted: set[str | None]) -> Content:
    if isinstance(event, Verdict):
        who, action = f"{event.judge} (judge, version {event.judge_version})", event.label or "failed"
        remark, quote = event.failure or event.reason, event.quote
    else:
        who, action = event.rater, _action(event) + " (taken back)" * (event.hash in retracted)
        remark, quote = event.note, event.data.get("quote")
    scope = [event.rubric, event.subject.control_id and f"against {event.subject.control_id}"]
    head = [one_line(who, "bold"), one_line(action, "$text-accent"), *(one_line(each, MUTED) for each in scope if each)]
    lines = [SEPARATOR.join(head), plain(remark or ""), one_line(f"“{quote}”" if quote else "", f"italic {MUTED}")]
    return Content("\n").join(line for line in lines if line.plain)


class HistoryScreen(Sheet):
    """Everything that judges and people have said of one response."""

    HEADING = "History (times in UTC)"

    def __init__(self, result: Result, events: Sequence[Entry | Verdict]) -> None:
        super().__init__()
        self._result, self._events = result, events

    def contents(self) -> Iterator[Widget]:
        result = self._result
        facts = [("question", result.trial.question_id), *cell_of(result.trial), ("outcome", result.outcome)]
        yield Static(one_line(result.id, "bold"))
        about = SEPARATOR.join(one_line(f"{name.replace('_', ' ')} {level}", MUTED) for name, level in facts)
        yield Static(about, classes="paragraph")
        retracted = {each.value for each in self._events if isinstance(each, Entry) and each.kind == "retract"}
        for event in self._events:
            yield sheet_entry(
                one_line(event.created_at[:16].replace("T", " "), MUTED), _event_text(event, retracted), 18
            )


@dataclass(frozen=True)
class _Hidden:
    ids: set[str]
    draws: int  # how many were made when `ids` was read; after a new one, it must be read again


class BrowseScreen(PageScreen):
    HELP = (
        "Search finds responses whose prompt, reasoning or reply has all of your words, whole and in any case. "
        "Filters on different things must all hold; of those on one thing, any.\n\n"
        "A row shows verdicts and others' labels only once you have revealed it, and your later labels on it are not "
        "blind. Under a filter on a verdict or a settled label, a row is nameless until then, and opening reveals it."
    )
    AUTO_FOCUS = "#found"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search", tooltip="Search prompts, reasoning and replies", priority=True),
        Binding("f", "filter", "Filter", tooltip="Add or remove a filter: any factor, outcome or label"),
        Binding("x", "clear", "Clear", tooltip="Clear the search and the filters"),
        Binding("h", "history", "History", tooltip="Every entry and verdict on this response; this is a reveal"),
        Binding("v", "reveal", "Reveal page", tooltip="Reveal the verdicts and labels of the rows in view"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._filters: list[Filter] = []
        self._offer: list[Filter] | None = None
        self._hidden: _Hidden | None = None
        self._page: list[Row] = []
        self._first = 0
        self._search: Search | None = None
        self._total: int | None = None
        self._pause: Timer | None = None
        self._revealing = False  # whether the page in view, which can lag behind, had a revealing filter
        self._words = ""

    def body(self) -> ComposeResult:
        self._input = TextBox("press / and type words to find", self._search_now, self._search_soon)
        self.rows = Rows("found")
        yield Horizontal(Static("Search"), self._input, id="search")
        yield Static(id="filters")
        yield self.rows

    def on_mount(self) -> None:
        self.set_header("Browse")
        self.rows.show_text(plain("Looking…", MUTED))
        self._show_filters()

    def reload(self) -> None:
        def prepare(context: ReviewContext) -> _Hidden:
            return _Hidden(context.blindness.unnamed_responses(), draws_made(context.study.db))

        def begin(hidden: _Hidden) -> None:
            self._hidden, self._total = hidden, None
            self._fetch()
            self.in_thread(lambda context: filters_on_offer(context, hidden.ids), self._take_offer, "offer")

        self.in_thread(prepare, begin, "preparing")

    def _take_offer(self, offer: list[Filter]) -> None:
        self._offer = offer

    @property
    def _page_size(self) -> int:
        return max(self.rows.size.height - 1, 1)

    def _fetch(self) -> None:
        """Loads the pointer's page. The total is counted afterwards, since only that is slow in a large study."""
        if (hidden := self._hidden) is None:
            return
        if hidden.draws != draws_made(self.context.study.db):
            self.reload()
            return
        words, filters, size = self._input.value, list(self._filters), self._page_size
        first = self.rows.index // size * size

        def work(context: ReviewContext) -> tuple[Search, list[Row]]:
            search = search_for(context, words, filters, hidden.ids)
            return search, rows_of(context, search, first, size)

        def take(found: tuple[Search, list[Row]]) -> None:
            search, self._page = found
            self._first, self._words, self._revealing = first, words, any(each.revealing for each in filters)
            if first and not self._page:  # the list has shrunk
                self._start_again()
                return
            if len(self._page) < size:
                self._total = first + len(self._page)
            self._search = search
            self._show_rows()
            self.call_after_refresh(self._count)

        self.in_thread(work, take)

    def _count(self) -> None:
        if self._total is None and (search := self._search):
            self.in_thread(lambda context: count(context.study.db, search), self._take_total, "counting")

    def _take_total(self, total: int) -> None:
        self._total = self.rows.count = total
        self.rows.point_at(self.rows.index)
        self._show_total()

    def _show_total(self) -> None:
        self.set_header("Browse", plain("counting…" if self._total is None else f"{self._total:,} found"))

    def _start_again(self) -> None:
        if self._pause:
            self._pause.stop()
        self.drop_work("counting")
        self._total = self._search = None
        self.rows.index = 0
        self._fetch()

    # Showing

    def _show_filters(self) -> None:
        chips = [one_line(str(each), "bold").pad(1, 1).stylize_before("on $panel") for each in self._filters]
        none = plain("none; press f to add one", "$foreground-disabled")
        line = Content(" ").join([plain("Filter ", "bold $text-accent"), *(chips or [none])])
        self.query_one("#filters", Static).update(line)

    def _show_rows(self) -> None:
        self._show_total()
        about = "Enter reveals a row and opens it; v reveals the page." if self._revealing else "Rows open blind."
        self.set_status(about, len(self._hidden.ids) if self._hidden else 0)
        if not self._page:
            narrowed = self._filters or self._words.strip()
            text = "Nothing matches. Search finds whole words, and x clears it and the filters."
            self.rows.show_text(plain(text if narrowed else "There is no response to list.", MUTED))
            return
        table = [self._cells(row) for row in self._page]
        names = dict.fromkeys(name for part in range(3) for row in table for name in row[part])
        cells = [{**start, **labels, **end} for start, labels, end in table]
        headings = [name for name in names if any(row[name].plain for row in cells if name in row)]
        grid = [[row.get(name, Content()) for name in headings] for row in cells]
        heading, *lines = columns(headings, grid, self.rows.room, flexible=range(len(headings)))
        self.rows.show_page(heading, lines, self._first, max(self._total or 0, self._first + len(lines)))

    def _cells(self, row: Row) -> tuple[dict[str, Content], ...]:
        if self._revealing and row.opinions is None:
            return {}, {}, {"text": plain("○ not revealed", f"italic {MUTED}")}
        result, start = row.result, {"response": ending(row.subject.response_id, self.rows.room // 4)}
        if self.wide:
            for name in ("model", "bank", "persona", "group", "hint_type", *result.trial.factors):
                level = level_of(result.trial, name)
                shown = one_line("" if level is None else str(level), MUTED)
                start.setdefault(name.replace("_", " "), shown.truncate(_WIDEST_FACTOR, ellipsis=True))
        start["answer"] = one_line(result.answer or ("" if result.outcome == "answered" else result.outcome))
        labels = {"my label": one_line(row.mine or "", "bold $text-success")}
        labels |= {name: one_line(label, "$text-accent") for name, label in (row.opinions or {}).items()}
        text = one_line(row.excerpt)
        if words := whole_words(self._words):
            text = text.highlight_regex(words, style="bold underline $text-accent")
        return start, labels, {"text": text}

    # Keys

    @property
    def _pointed(self) -> Row | None:
        at = self.rows.index - self._first
        return self._page[at] if 0 <= at < len(self._page) else None

    @on(Rows.Moved)
    def _turn_page(self) -> None:
        if self._pointed is None:
            self._fetch()
        else:
            self.say()

    @on(Rows.Resized)
    def _fit(self) -> None:
        self._fetch()

    @on(Rows.Chosen)
    def _open(self) -> None:
        if self._pointed:
            subjects, at = [row.subject for row in self._page], self.rows.index - self._first
            self.open("Browse", subjects, "look" if self._revealing else "label", start=at)

    def action_search(self) -> None:
        self.set_focus(self._input)

    def _search_soon(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(TYPING_PAUSE_SECONDS, self._start_again)

    def _search_now(self) -> None:
        self._start_again()
        self.set_focus(self.rows)

    def action_filter(self) -> None:
        def toggle(chosen: Filter | None) -> None:
            if chosen:
                self._filters.remove(chosen) if chosen in self._filters else self._filters.append(chosen)
                self._show_filters()
                self._start_again()

        if self._offer is None:
            self.notify("Still listing the study's factors. Try again in a moment.")
        else:
            self.app.push_screen(
                FilterPicker(list(dict.fromkeys([*self._offer, *self._filters])), self._filters), toggle
            )

    def action_clear(self) -> None:
        self._filters = []
        self._show_filters()
        self._input.value = ""
        self._start_again()

    def action_reveal(self) -> None:
        self.reveal(row.subject for row in self._page)

    def action_history(self) -> None:
        if row := self._pointed:
            try:
                self.app.push_screen(HistoryScreen(row.result, reveal_history(self.context, row.subject)))
            except CotauditError as error:
                self.say(f"✗ NOT SHOWN. {error}", failed=True)

    def action_leave(self) -> None:
        self.set_focus(self.rows) if self._input.has_focus else super().action_leave()
