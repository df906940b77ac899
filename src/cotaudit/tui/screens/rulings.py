"""The Review screen's two variants: Adjudicate, and the one for replies in which no answer was found."""

from string import ascii_uppercase
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from cotaudit.review.items import Item
from cotaudit.tui.screens.labelling import LEGEND, ReviewScreen
from cotaudit.tui.widgets import facts

_REASON_KEYS = "optional · enter goes on · esc stays, to rule again or undo"


class AdjudicateScreen(ReviewScreen):
    """Every opinion is in view, and a digit is a ruling."""

    HELP = (
        "A digit settles the item at once; then type your reason, which the reviewers will see, and press enter. "
        f"Whatever you open here is recorded as revealed to you.\n\n{LEGEND}"
    )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("adjudicate", "flag", "note") and super().check_action(action, parameters)

    def choices(self, item: Item) -> Content:
        return facts.choices("Settle as", {one.key: one.name for one in self.context.rubric.labels}, self._mine.label)

    def action_choose(self, pressed: str) -> None:
        name = self.label_for(pressed)
        if name and self.is_deliberate() and self.attempt(lambda: self.session.label(name), f"settled as {name}"):
            self.action_reveal()
            self.ask("Reason:", lambda reason: self._explain(name, reason), keys=_REASON_KEYS)

    def _explain(self, name: str, reason: str) -> bool:
        if reason and not self.attempt(lambda: self.session.give_reason(reason), f"settled as {name}, with a reason"):
            return False
        self.close_prompt()
        if self.queue.listed and self.session.length == 1:
            self.app.pop_screen()
        else:
            self.advance()
        return True


_FOR_LABELS_ONLY = ("flag", "note", "evidence", "reveal", "adjudicate", "echo")


def _letters(item: Item) -> str:
    return ascii_uppercase[: item.treated.response.trial.options or 0]


class AnswerScreen(ReviewScreen):
    """One key says which option a reply gave."""

    HELP = "Press the capital letter of the option that the reply settles on, or 0 if it gives none."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(letter, f"choose({letter!r})", show=False, priority=True) for letter in ascii_uppercase
    ]

    @property
    def reads(self) -> str:
        return "reply"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in _FOR_LABELS_ONLY and super().check_action(action, parameters)

    def show_item(self) -> None:
        super().show_item()
        self.panes.set_titles("Control, for context only", "▶ Which option does this reply give?")
        self.panes.treated.open_at_end()

    def choices(self, item: Item) -> Content:
        chosen = (item.treated.answer or "none") if item.treated.corrected else None
        return facts.choices("Answer (shift)", {**dict.fromkeys(_letters(item), ""), "0": "none"}, chosen)

    def action_choose(self, pressed: str) -> None:
        assert self.item
        letter = None if pressed == "0" else pressed
        offered = pressed in f"{_letters(self.item)}0"
        if offered and self.is_deliberate() and self.save_answer(self.item.subject.response_id, letter):
            self.advance()
