"""A line to type in, which has dealt with each key before the app reads the next.

Textual's Input gets its keys through queues, and so out of order when they come in a burst, as over a slow link:
a label pressed after enter would end up in the note.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widgets import Input

from cotaudit.core.terminal_text import literal


class TextBox(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        replace(binding, priority=True) for binding in Binding.make_bindings(Input.BINDINGS)
    ]

    def __init__(
        self, placeholder: str, entered: Callable[[], object], changed: Callable[[], object] = lambda: None
    ) -> None:
        self._entered, self._changed = entered, changed
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def take(self, event: events.Event) -> bool:
        """Inserts what was typed or pasted, if the event is either."""
        if isinstance(event, events.Paste):
            text = " ".join(event.text.splitlines()).replace("\t", " ")
        elif isinstance(event, events.Key) and event.is_printable and event.character:
            text = event.character
        else:
            return False
        self.replace(literal(text), *self.selection)
        return True

    def watch_value(self, before: str, now: str) -> None:
        if now != before:
            self._changed()

    async def action_submit(self) -> None:
        self._entered()
