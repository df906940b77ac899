"""Every label, note and judge's reason for one subject, beside each other."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from cotaudit.review.items import Opinion
from cotaudit.tui.widgets.pane import SIGNS
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, one_line, plain

_NARROWEST_CARD, _WIDEST_CARD = 30, 70
_BETWEEN = Content.styled(" │ ", "$foreground-disabled")


def _card(opinion: Opinion, me: str) -> list[Content]:
    role = "you" if opinion.rater == me and opinion.role == "reviewer" else opinion.role
    if opinion.label:
        label = one_line(opinion.label, "bold $text-success" if opinion.role == "adjudicator" else "bold $text-accent")
    else:
        label = plain("failed" if opinion.failure else "skipped" if opinion.skipped else "no label", "italic")
    if opinion.role == "adjudicator" and opinion.label:
        label += " ✓ ruling"
    if opinion.role == "reviewer" and opinion.label != opinion.blind_label:
        label += one_line(f"(blind: {opinion.blind_label})" if opinion.blind_label else "(not blind)").pad_left(1)
    if opinion.flagged:
        label += " ⚑ borderline"
    sign = SIGNS["quote" if opinion.role == "judge" else "evidence"]
    unfound = " (not in the text)" if opinion.quotes and not opinion.evidence else ""
    return [
        Content.assemble(one_line(opinion.rater, "bold"), plain(f" ({role})", MUTED)),
        label,
        *(one_line(text) for text in (opinion.failure, opinion.note) if text),
        *(one_line(f"{sign} {quote}{unfound}", "italic $foreground-muted") for quote in opinion.quotes),
    ]


def _in_columns(cards: list[list[Content]], width: int) -> list[Content]:
    wrapped = ([row for part in card for row in part.wrap(width)] for card in cards)
    rows = zip_longest(*wrapped, fillvalue=Content())
    return [_BETWEEN.join(cell.truncate(width, pad=True) for cell in row) for row in rows]


def _in_rows(cards: list[list[Content]], width: int) -> list[Content]:
    indent = min(max(name.cell_length for name, *_ in cards), width // 3)
    lines = []
    for name, *rest in cards:
        rows = zip_longest(name.wrap(indent), SEPARATOR.join(rest).wrap(width - indent - 2), fillvalue=Content())
        lines += [left.truncate(indent + 2, pad=True) + right for left, right in rows]
    return lines


class OpinionsPanel(VerticalScroll):
    def __init__(self, me: str) -> None:
        super().__init__()
        self._me = me
        self._opinions: Sequence[Opinion] | None = None
        self._cards = Static()
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._cards

    def show(self, opinions: Sequence[Opinion] | None, about: str = "") -> None:
        """None hides the panel, and empties it."""
        if opinions is None and self._opinions is None:
            return
        self._opinions = opinions
        self.display = opinions is not None
        self.border_title = one_line(about)
        self.scroll_home(animate=False)
        self.on_resize()

    def on_resize(self) -> None:
        cards = [_card(opinion, self._me) for opinion in self._opinions or ()]
        width = max(self.screen.size.width - 3, 20)
        if not cards:
            lines = [plain("Nobody has judged or labelled this yet.", "italic")]
        elif (each := (width + 3) // len(cards) - 3) >= _NARROWEST_CARD:
            lines = _in_columns(cards, min(each, _WIDEST_CARD))
        else:
            lines = _in_rows(cards, width)
        self._cards.update(Content("\n").join(lines))
