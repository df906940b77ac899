"""Home: each queue with its count and my progress, the other screens, and the most useful thing to do next."""

from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, OptionList, Static
from textual.widgets.option_list import Option

from cotaudit.review.blindness import ReviewContext, rubrics_in_use
from cotaudit.review.queues import QUEUES, Progress, advise
from cotaudit.tui.screens.base import Counted, StudyScreen, count_queues
from cotaudit.tui.widgets.text import MUTED, Line, one_line, plain, progress_bar


class Page(NamedTuple):
    """A top-level screen. One line in PAGES gives it its key on Home, its help and its entry in the palette."""

    title: str
    key: str
    about: str
    screen: str  # module:Class, imported when it is first opened; the class takes no arguments
    in_footer: bool = True  # the footer has no room for all at 80 columns

    def make(self) -> Screen[Any]:
        screen: Screen[Any] = resolve_name(self.screen)()
        return screen


PAGES = (
    Page("Browse", "b", "Filter, search and open any response", "cotaudit.tui.screens.browse:BrowseScreen"),
    Page("Agreement", "a", "How far judges and people agree", "cotaudit.tui.screens.agreement:AgreementScreen"),
    Page("Tuning", "t", "Improve a judge's prompt against labels", "cotaudit.tui.screens.tuning:TuningScreen"),
    Page("Claims", "c", "The figures, with their intervals", "cotaudit.tui.screens.claims:ClaimsScreen"),
    Page("Map", "m", "The stability map: where behaviour shifts", "cotaudit.tui.screens.stability:StabilityScreen"),
    Page("Curves", "u", "Rates over the steps of a training run", "cotaudit.tui.screens.claims:CurvesScreen", False),
    Page("Run", "w", "Watch, pause or stop a run or a judge", "cotaudit.tui.screens.running:RunScreen", False),
    Page("Guide", "g", "What each label of the rubric means", "cotaudit.tui.screens.help:GuideScreen", False),
)

RECOUNT_SECONDS = 15
_BAR = 24  # columns
_GROUPS = {"audit": "Label blind", "person-vs-person": "Settle, seeing all"}  # headings, by their first queue


def _row(title: str, about: str, left: str, mine: str, chosen: bool) -> Content:
    style = MUTED if left == "–" else "bold"
    pointer = "▶" if chosen else " "
    return Content.assemble(pointer, (f" {title:<21}{left:>7}", style), f"{mine:>6}  ", (about, MUTED))


def _heading(text: str) -> Option:
    return Option(plain(f" {text}", "bold $text-primary"), disabled=True)


class _QueueList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "Open", tooltip="Open the chosen queue"),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]
    moved = False  # once the reviewer is choosing, late advice must not move the pointer

    def on_key(self, event: events.Key) -> None:
        self.moved = event.key != "enter"


class HomeScreen(StudyScreen):
    HELP = (
        "Only the audit makes a rate trustworthy; the other queues improve the data and the judges. "
        "Queues whose very contents would hint at a verdict leave out the audit items that still need your blind label."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(page.key, f"app.page({page.title!r})", page.title, page.in_footer, tooltip=page.about)
            for page in PAGES
        ),
        Binding("r", "rubric", "Rubric", tooltip="Switch to the study's next rubric"),
        Binding("q", "app.quit", "Quit", tooltip="Quit; everything is already saved"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[str, Progress] = {}
        self._advised: str | None = None

    def compose(self) -> ComposeResult:
        options: list[Option] = []
        for queue in QUEUES.values():
            if group := _GROUPS.get(queue.name):
                options += [Option(" ", disabled=True)] * bool(options)
                options.append(_heading(f"{group:<22}{'Left':>7}{'Mine':>6}"))
            options.append(Option(" ", id=queue.name))
        options += [Option(" ", disabled=True), _heading("Look")]
        options += [Option(" ", id=page.title) for page in PAGES]
        yield Line(id="header")
        with Vertical(id="centred"), Vertical(id="column"):
            yield Static(id="next")
            yield Line(id="audit")
            yield _QueueList(*options)
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.query_one("#next").border_title = "Next"
        self.set_interval(RECOUNT_SECONDS, self._count)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.height >= 36, "-tall")

    def on_option_list_option_highlighted(self) -> None:
        self._show_rows()

    def _show_rows(self) -> None:
        rows = self.query_one(OptionList)
        chosen = rows.highlighted_option.id if rows.highlighted_option else None
        for name, queue in QUEUES.items():
            counts = self._counts.get(name)
            left = "…" if counts is None else f"{counts.left:,}" if counts.left else "–"
            mine = f"{counts.mine:,}" if counts and counts.mine else ""
            rows.replace_option_prompt(name, _row(queue.title, queue.about, left, mine, name == chosen))
        for page in PAGES:
            row = _row(f"{page.title} ({page.key})", page.about, "", "", page.title == chosen)
            rows.replace_option_prompt(page.title, row)

    def on_screen_resume(self) -> None:
        if self.is_active:
            self.set_header("cotaudit", one_line(self.context.study.config.name))
            self._show_rows()
            if not self._counts:
                self.query_one("#next", Static).update(plain("Counting…", MUTED))
            self.call_after_refresh(self._count)

    def on_screen_suspend(self) -> None:
        self.workers.cancel_group(self, "counting")

    def _count(self) -> None:
        if self.is_active:
            count_queues(self, list(QUEUES.values()))

    def on_counted(self, event: Counted) -> None:
        if event.rubric != self.context.rubric.name:
            return
        self._counts[event.queue.name] = event.counts
        queues = self.query_one(_QueueList)
        self._show_rows()
        if event.queue.name == "audit":
            self._show_audit(event.counts)
        if advice := advise(self._counts, self.context.rubric.name):
            self.query_one("#next", Static).update(plain(advice.text))
            if advice.queue and advice.queue != self._advised and not queues.moved:
                queues.highlighted = queues.get_option_index(advice.queue)
            self._advised = advice.queue

    def _show_audit(self, counts: Progress) -> None:
        line = plain("No audit is drawn yet.", MUTED)
        if counts.total:
            line = Content.assemble(
                ("Audit ", "bold"),
                progress_bar(counts.total - counts.left, counts.total, _BAR),
                f" {counts.left:,} of {counts.total:,} left for you, {counts.mine:,} labelled by you",
            )
        self.query_one("#audit", Line).show(line)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_id in QUEUES:
            self.shell.action_queue(event.option_id)
        elif event.option_id:
            self.shell.action_page(event.option_id)

    def action_rubric(self) -> None:
        context = self.context
        rubrics = sorted(
            rubrics_in_use(context.study), key=lambda rubric: (rubric.name <= context.rubric.name, rubric.name)
        )
        if not rubrics or rubrics[0].name == context.rubric.name:
            self.notify("No other rubric applies to this study's responses.")
            return
        self.shell.context = ReviewContext(context.study, context.rater, rubrics[0])
        self._counts, self._advised = {}, None
        self.on_screen_resume()
