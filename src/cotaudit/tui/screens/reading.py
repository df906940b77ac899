"""Reading an item: the two texts, the keys that move about in them, and a screen with nothing to label."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Footer, Static

from cotaudit.core.records import Subject
from cotaudit.core.terminal_text import literal
from cotaudit.review.items import Item, load_item
from cotaudit.tui.screens.base import StudyScreen
from cotaudit.tui.widgets import facts
from cotaudit.tui.widgets.comparison import Comparison
from cotaudit.tui.widgets.keyboard import TextBox
from cotaudit.tui.widgets.opinions import OpinionsPanel
from cotaudit.tui.widgets.pane import SIGNS
from cotaudit.tui.widgets.text import MUTED, Line, one_line, plain

_SIDE_BY_SIDE_FROM = 100  # columns
_ROOM_FOR_ALL_FROM = 34  # rows; with fewer, stacked panes take turns while opinions are shown
_WITHOUT_AN_ITEM = ("back", "undo", "forward", "leave")
_TONES = {"": MUTED, "saved": "bold $text-success", "warning": "$text-warning", "failed": "bold"}


def key(keys: str, action: str, name: str, tooltip: str, *, show: bool = False, display: str | None = None) -> Binding:
    """A priority binding: Textual acts on it before reading the next key, so fast typing can't overtake a prompt."""
    return Binding(keys, action, name, show=show, tooltip=tooltip, priority=True, key_display=display)


READING_KEYS: list[BindingType] = [
    key("h", "echo(1)", "Echo", "Next passage that echoes the hint, or that someone quoted", show=True),
    key("H", "echo(-1)", "Previous echo", "Previous such passage"),
    key("slash", "find", "Find", "Find text in both panes", show=True),
    key("full_stop", "match(1)", "Next match", "Next match"),
    key("comma", "match(-1)", "Previous match", "Previous match"),
    key("down,j", "scroll(1)", "Down", "Scroll down"),
    key("up,k", "scroll(-1)", "Up", "Scroll up"),
    key("space,pagedown", "page(1)", "Page down", "Page down"),
    key("pageup", "page(-1)", "Page up", "Page up"),
    key("home", "page(-1000000)", "Top", "To the top"),
    key("end", "page(1000000)", "End", "To the end, where the answer is"),
    key("right_square_bracket", "section(1)", "Next section", "Next section: turn, reasoning or reply"),
    key("left_square_bracket", "section(-1)", "Previous section", "Previous section"),
    key("tab", "switch", "Switch pane", "Switch pane"),
    key("z", "zoom", "Zoom", "Zoom the pane, or show both again"),
    key("t", "together", "Scroll together", "Scroll the panes together or apart"),
    key("p", "fold", "Unfold", "Unfold or fold a long system prompt that both sides share"),
]


class ReadingScreen(StudyScreen, inherit_bindings=False):
    AUTO_FOCUS = "#treated"
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self) -> None:
        super().__init__()
        self.item: Item | None = None
        self.opened = False
        self._on_answer: Callable[[str], bool] | None = None
        self._status = Content()

    @property
    def reads(self) -> str:
        return self.context.rubric.reads

    def compose(self) -> ComposeResult:
        self.panes = Comparison(self.context.rubric, self.reads)
        self.opinions = OpinionsPanel(self.context.rater)
        self._input = TextBox("", self._answer)
        yield Line(id="header")
        yield Line(id="facts")
        yield Line(id="difference")
        yield self.panes
        yield Static(id="finished")
        yield self.opinions
        yield Static(id="choices")
        yield Static(id="failure")
        yield Line(id="status")
        yield Horizontal(Static(id="question"), self._input, id="prompt")
        yield Footer(compact=True, show_command_palette=False)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width < _SIDE_BY_SIDE_FROM, "-narrow")
        self.set_class(event.size.height < _ROOM_FOR_ALL_FROM, "-short")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not self.opened:  # a key can arrive before the first item
            return False
        if self._on_answer:
            return action == "leave"
        return self.item is not None or action in _WITHOUT_AN_ITEM

    def show_item(self) -> None:
        raise NotImplementedError

    def say(self, text: str = "", tone: str = "") -> None:
        """Shows a message in the status line. A failure gets rows of its own, so that all of it can be read."""
        failure = self.query_one("#failure", Static)
        failure.display = tone == "failed"
        if tone == "failed":
            failure.update(one_line(text))
        self._status = one_line("" if tone == "failed" else text, _TONES[tone])
        self.show_status()

    def show_status(self) -> None:
        self.query_one("#status", Line).show(self._status, self.item_status())

    def item_status(self) -> Content:
        """What is always shown at the right of the status line."""
        raise NotImplementedError

    def ask(
        self,
        question: str,
        on_answer: Callable[[str], bool],
        value: str = "",
        keys: str = "enter confirms · esc cancels",
    ) -> None:
        """The prompt stays open, with what was typed, until `on_answer` returns True."""
        self._on_answer, self._asked_from = on_answer, self.panes.active
        self.query_one("#question", Static).update(one_line(question))
        self._input.value, self._input.placeholder = literal(value), keys
        self._input.cursor_position = len(value)
        self.add_class("-asking")
        self.set_focus(self._input)

    def close_prompt(self) -> bool:
        if self._on_answer is None:
            return False
        self._on_answer = None
        self.remove_class("-asking")
        self.set_focus(self._asked_from)
        return True

    def _answer(self) -> None:
        if self._on_answer and self._on_answer(self._input.value.strip()):
            self.close_prompt()

    def on_descendant_focus(self) -> None:
        if self._on_answer and self.focused is not self._input:
            self.set_focus(self._input)

    def action_scroll(self, rows: int) -> None:
        if self.panes.treated.selection:
            self.panes.choose_sentence(rows)
        elif self.opinions.has_focus:
            self.opinions.scroll_relative(y=rows, animate=False)
        else:
            self.panes.active.move(rows)

    def action_page(self, pages: int) -> None:
        if self.opinions.has_focus:
            self.opinions.scroll_relative(y=pages * self.opinions.size.height, animate=False)
        else:
            self.panes.active.move(pages * max(self.panes.active.size.height - 1, 1))

    def action_section(self, step: int) -> None:
        self.panes.jump_section(step)

    def action_switch(self) -> None:
        panes = self.panes
        order = [
            panes.treated,
            *[panes.control] * bool(panes.control.sections),
            *[self.opinions] * self.opinions.display,
        ]
        following = order[(order.index(self.focused) + 1) % len(order)] if self.focused in order else order[0]
        panes.set_class(following is panes.control, "-on-control")
        self.set_focus(following)

    def action_zoom(self) -> None:
        self.panes.toggle_class("-zoomed")

    def action_together(self) -> None:
        self.panes.together = not self.panes.together
        self.say(f"The panes scroll {'together' if self.panes.together else 'apart'}.")

    def action_fold(self) -> None:
        self.panes.folded = not self.panes.folded
        self.show_item()
        for pane in (self.panes.control, self.panes.treated):
            pane.go_to(0, -1)

    def action_echo(self, step: int) -> None:
        self.focus_treated()
        number, count = self.panes.jump(self.panes.treated, step, "echo", "quote", "evidence")
        none = "None of the hint's own words recur. It may still be paraphrased."
        self.say(f"{SIGNS['echo']} Passage {number} of {count}" if count else none)

    def focus_treated(self) -> None:
        self.panes.remove_class("-on-control")
        self.set_focus(self.panes.treated)

    def action_find(self) -> None:
        def find(query: str) -> bool:
            self.close_prompt()
            self.panes.search(query)
            self.action_match(1) if query else self.say()
            return True

        self.ask("Find:", find)

    def action_match(self, step: int) -> None:
        panes = self.panes
        pane = panes.control if self.focused is panes.control else panes.treated
        number, count = panes.jump(pane, step, "found")
        others = len(panes.places("found", pane=panes.treated if pane is panes.control else panes.control))
        elsewhere = f"; {others} in the other pane (tab)" if others else ""
        self.say(f"Match {number} of {count} (keys . and , move){elsewhere}" if count else f"No match here{elsewhere}")


class PairsScreen(ReadingScreen):
    """The pairs behind a claim that no rubric is about: there to be read, with nothing to label."""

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
        self.item = load_item(self.context, self._subjects[self._at])
        self.panes.show(self.item)
        self.panes.set_titles("Control", "Treated" if self.item.control else "Response")
        self.query_one("#header", Line).show(
            one_line(self._heading, "bold $text-primary"), plain(f"{self._at + 1:,} of {len(self._subjects):,}")
        )
        self.query_one("#facts", Line).show(facts.answers(self.item))
        self.query_one("#difference", Line).show(one_line(self.panes.difference and f"+ {self.panes.difference[:600]}"))
        self.say()

    def item_status(self) -> Content:
        return plain("read only", MUTED)

    def action_step(self, step: int) -> None:
        self._at = min(max(self._at + step, 0), len(self._subjects) - 1)
        self.show_item()

    def action_leave(self) -> None:
        if not self.close_prompt():
            self.app.pop_screen()
