"""The reviewers' practice labels and notes, side by side."""

from dataclasses import dataclass
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from cotaudit.claims.wording import counted
from cotaudit.core.records import Subject
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.browsing import excerpt
from cotaudit.review.items import Opinion, my_opinion
from cotaudit.tui.screens.page import Notes, PageScreen
from cotaudit.tui.widgets.rows import Rows, columns
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, one_line, plain


@dataclass(frozen=True)
class _Item:
    subject: Subject
    text: str
    revealed: bool
    opinions: dict[str, Opinion]  # by reviewer; only mine until it is revealed


def _read(context: ReviewContext) -> tuple[list[_Item], int, int]:
    """The items to list, how many await my own label, and how many responses are hidden."""
    hidden, items, waiting = context.blindness.hidden_responses(), [], 0
    for subject in context.queries.practised():
        if subject.response_id in hidden or not (raters := sorted(context.labels(subject).latest)):
            continue
        revealed = context.blindness.has_seen(subject)
        if not revealed and context.rater not in raters:
            waiting += 1
            continue
        contexts = (
            ReviewContext(context.study, rater, context.rubric) for rater in (raters if revealed else [context.rater])
        )
        opinions = {each.rater: my_opinion(each, subject, "reviewer") for each in contexts}
        items.append(_Item(subject, excerpt(context.study.responses.get(subject.response_id)), revealed, opinions))
    return sorted(items, key=lambda item: item.subject), waiting, len(hidden)


def _label(opinion: Opinion | None) -> Content:
    if opinion is None:
        return plain("–", MUTED)
    changed = f" (blind: {opinion.blind_label})" if opinion.blind_label not in (None, opinion.label) else ""
    return one_line(f"{opinion.label}{changed}{' ⚑' * opinion.flagged}{' ✎' * bool(opinion.note)}")


def _differs(item: _Item) -> bool:
    return len({opinion.label for opinion in item.opinions.values()}) > 1


class PracticeScreen(PageScreen):
    HELP = "An item is listed once you have labelled it. ≠ marks differing labels, ✎ a note and ⚑ a close call."
    AUTO_FOCUS = "#items"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "reveal", "Reveal", tooltip="Reveal the others' labels and notes on the items that you labelled"),
        Binding("escape,q", "leave", "Leave", tooltip="Back to Tuning"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []

    def body(self) -> ComposeResult:
        self.rows, self.about = Rows("items"), Notes("about")
        yield from (self.rows, self.about)

    def reload(self) -> None:
        self.set_header("Tuning", plain("practice labels"))
        self.in_thread(_read, self._take)

    def _take(self, found: tuple[list[_Item], int, int]) -> None:
        self._items, waiting, hidden = found
        status = f"Reviewers differ on {sum(map(_differs, self._items)):,}."
        if unrevealed := sum(not item.revealed for item in self._items):
            status = f"v reveals {counted(unrevealed, 'item')}."
        self.set_status(status + f" Left out until you label them: {waiting:,}." * bool(waiting), hidden)
        if not self._items:
            self.rows.show_text(plain("Label the practice set first: esc, then p.", MUTED))
        self._show()

    @on(Rows.Resized)
    def _show(self) -> None:
        if not self._items:
            return
        me = self.context.rater
        raters = sorted({name for item in self._items for name in item.opinions}, key=lambda name: (name != me, name))
        table = [
            [
                plain("≠" if _differs(item) else "" if item.revealed else "○", "bold $text-warning"),
                *(_label(item.opinions.get(name)) if item.revealed or name == me else plain("?") for name in raters),
                one_line(item.text, MUTED),
            ]
            for item in self._items
        ]
        heading, *lines = columns(["", *raters, "item"], table, self.rows.room, flexible=range(1, len(raters) + 2))
        self.rows.show(heading, lines)
        self._show_notes()

    @on(Rows.Moved)
    def _show_notes(self) -> None:
        item = self._items[self.rows.index]
        lines = [
            SEPARATOR.join([one_line(name, "bold"), _label(each), one_line(each.note or "no note")])
            for name, each in item.opinions.items()
        ]
        self.about.show("Notes", lines if item.revealed else [*lines, plain("Press v for the others'.", MUTED)])

    @on(Rows.Chosen)
    def _open(self) -> None:
        self.open("Practice labels", [item.subject for item in self._items], "look", start=self.rows.index)

    def action_reveal(self) -> None:
        self.reveal(item.subject for item in self._items)
