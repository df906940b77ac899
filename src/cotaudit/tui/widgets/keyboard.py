"""Keys that come faster than a person means them: held down, or in a burst over a slow link."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, TypeAlias

from textual import events
from textual.binding import Binding, BindingType
from textual.widgets import Input

from cotaudit.core.terminal_text import literal

REPEAT_SECONDS = 0.1  # keyboards repeat faster than this, and nobody reads an item in it
FIRST_REPEAT_SECONDS = (0.15, 1.0)  # a keyboard waits this long before it starts repeating; a script does not

KeyClock: TypeAlias = Callable[[events.Event], float]


def sent_at(event: events.Event) -> float:
    """When the terminal sent a key or a click, in seconds."""
    return event.time


class Pace:
    """Tells a decision from a stray press: one made before its item was in view, or by a key that is held down."""

    def __init__(self, clock: KeyClock) -> None:
        """`clock` times the presses, to tell whether a key is repeating."""
        self.pressed_at = 0.0  # when the terminal sent the last key or click; comparable with `now()`
        self.held = False
        self._clock = clock
        self._key: str | None = None
        self._time = 0.0
        self._gap = math.inf  # between the last two presses, if they were of the same key

    @staticmethod
    def now() -> float:
        """On the clock of Textual's events, which differs by platform."""
        return events.Event().time

    def note(self, event: events.Key | events.MouseDown) -> None:
        key, time = event.key if isinstance(event, events.Key) else None, self._clock(event)
        gap = time - self._time if key == self._key else math.inf
        least, most = FIRST_REPEAT_SECONDS
        self.held = gap < REPEAT_SECONDS and (self.held or least <= self._gap <= most)
        self._key, self._time, self._gap, self.pressed_at = key, time, gap, event.time


class TextBox(Input):
    """A line to type in, which has dealt with each key before the app reads the next.

    Textual's Input gets its keys through queues, and so out of order when they come in a burst: a label pressed after
    enter would end up in the note.
    """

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
