"""The Review screen: one item at a time, and one key to label it."""

from collections.abc import Callable
from string import ascii_uppercase
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from cotaudit.core.errors import CotauditError
from cotaudit.review.items import Item, Opinion, load_item
from cotaudit.review.queues import Queue
from cotaudit.review.session import LEASE_SECONDS, Session
from cotaudit.store.connection import StoreError
from cotaudit.tui.screens.base import Counted, count_queues
from cotaudit.tui.screens.reading import READING_KEYS, ReadingScreen, key
from cotaudit.tui.widgets import facts
from cotaudit.tui.widgets.keyboard import Pace
from cotaudit.tui.widgets.pane import SIGNS
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, Line, one_line, plain

AWAY_SECONDS = 600
MARKING = "↑↓ sentence · ←→ less or more · e saves it · esc cancels"
LEGEND = (
    f"Signs in the margin: {SIGNS['difference']} only in this prompt, {SIGNS['echo']} echoes the hint's words, "
    f"{SIGNS['evidence']} a person's evidence, {SIGNS['quote']} a judge's quotation, {SIGNS['found']} found, "
    "┊ reasoning that a user does not see."
)


class ReviewScreen(ReadingScreen):
    """Runs over any queue: `ReviewScreen(listed(title, subjects), start=3)` opens a given list."""

    HELP = f"A digit saves its label and brings the next item. No other opinion shows until you reveal it.\n\n{LEGEND}"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(digit, f"choose({digit!r})", show=False, priority=True) for digit in "1234567890"),
        key("s", "skip", "Skip", "Skip: leave it without a label", show=True),
        key("u", "undo", "Undo", "Undo the last thing that you saved", show=True),
        key("b,left", "back", "Back", "Back to the item before", show=True),
        key("right", "forward", "Forward", "Forward, without changing anything"),
        key("f", "flag", "Flag", "Flag as borderline, or clear the flag", show=True),
        key("n", "note", "Note", "Write a note", show=True),
        key("e", "evidence", "Evidence", "Mark a passage as evidence; dragging chooses one too", show=True),
        key("c", "correct", "Correct answer", "Correct the answer that was read from the pane's reply"),
        key("v", "reveal", "Reveal", "Reveal verdicts and others' labels; later labels are not blind"),
        key("a", "adjudicate", "Adjudicate", "Adjudicate this item, once it is revealed"),
        *READING_KEYS,
        key("g", "app.page('Guide')", "Guide", "What each label of the rubric means", show=True),
        key("escape,q", "leave", "Leave", "Leave; your place is kept"),
    ]

    def __init__(self, queue: Queue, *, start: int = 0) -> None:
        super().__init__()
        self.queue, self._start = queue, start
        self._revealed: list[Opinion] | None = None
        self._mine = Opinion("", "")
        self._left: int | None = None  # as last counted, plus what had been finished by then
        self._seen = False
        self._shown_at = 0.0  # when the item in view took the place of one just decided

    def on_mount(self) -> None:
        self.session = Session(self.context, self.queue, start=self._start)
        self.set_interval(LEASE_SECONDS / 3, self._renew_lease)
        self._load_item()
        self.opened = True
        self.refresh_bindings()
        self.call_after_refresh(self._count)

    def _count(self) -> None:
        if not self.queue.listed:
            count_queues(self, [self.queue])

    def _renew_lease(self) -> None:
        """A reviewer who has walked away must not hold up the audit."""
        if self.shell.idle_seconds < AWAY_SECONDS:
            self.session.renew()
            self._count()

    def on_unmount(self) -> None:
        self.session.release()

    def on_screen_resume(self) -> None:
        if self._revealed is not None:  # it may have been adjudicated meanwhile
            self.action_reveal()

    def on_counted(self, event: Counted) -> None:
        self._left = event.counts.left + self.session.finished
        self._show_header()

    # Showing

    def _load_item(self) -> None:
        had_item, subject = self.item is not None, self.session.subject
        self._revealed, self._shown_at = None, 0.0
        self.item = load_item(self.context, subject) if subject else None
        self.set_class(self.item is None, "-finished")
        if had_item != (self.item is not None):
            self.refresh_bindings()
        self.show_item()
        if self.item:
            self.focus_treated()
            if self.queue.mode in ("settle", "look"):
                self.action_reveal()

    def show_item(self) -> None:
        if self.item is None:
            self.query_one("#finished", Static).update(facts.ending(self.session))
        else:
            self.panes.show(self.item)
            self.panes.set_titles(*facts.titles(self.item, self.context.rubric))
            line = self.query_one("#difference", Line)
            line.display = bool(self.panes.difference)
            line.show(Content.assemble(("+ ", "bold $text-success"), one_line(self.panes.difference[:600])))
        self._show_work()

    def _show_work(self) -> None:
        self._show_header()
        about = ""
        if item := self.item:
            self._mine = self.session.mine
            self._seen = self.context.blindness.has_seen(item.subject)
            self._show_facts(item)
            self.panes.show_evidence(self._revealed or [self._mine])
            bar, buttons = self.query_one("#choices", Static), self.choices(item)
            if not buttons.is_same(bar.visual if isinstance(bar.visual, Content) else Content()):
                bar.update(buttons)
            if self._revealed is not None and self.context.blindness.may_name(item.subject):
                about = facts.identity(item)
        self.panes.set_class(self._revealed is not None, "-crowded")
        self.opinions.show(self._revealed, about or "Revealed")
        self.show_status()

    def _show_facts(self, item: Item) -> None:
        echoes = len(self.panes.places("echo"))
        count = plain(f"{SIGNS['echo']} {echoes} echo{'es' * (echoes != 1)}" if self.panes.difference else "", MUTED)
        answers = Content() if self.reads == "prompt" else facts.answers(item)
        question = one_line(self.context.rubric.question, "italic")
        parts = [answers, question] if self.queue.mode != "answer" and self.app.size.width >= 120 else [answers]
        self.query_one("#facts", Line).show(SEPARATOR.join(parts) if answers.plain else question, count)

    def choices(self, item: Item) -> Content:
        return facts.choices("Label", {one.key: one.name for one in self.context.rubric.labels}, self._mine.label)

    def _show_header(self) -> None:
        session = self.session
        if self.queue.listed or self.queue.mode == "look":
            total = session.length if self.queue.listed else self._left or session.length
            details = [f"{min(session.position + 1, total):,} of {total:,}"]
        else:
            details = [f"{session.finished:,} done"]
            if self._left is not None and self.item:
                details.append(f"{max(self._left - session.finished, 0):,} left")
            if self.item and (back := session.length - 1 - session.position):
                details.append(f"{back} back")
        self.set_header(self.queue.title, *map(plain, details))

    def item_status(self) -> Content:
        if self.item is None or self.queue.mode == "answer":
            return Content()
        mine = self._mine
        parts = [
            plain("skipped" if mine.skipped and not mine.label else ""),
            plain("⚑ borderline" if mine.flagged else "", "$text-warning"),
            plain("✎ note" if mine.note else ""),
            plain("◉ revealed", "$text-warning") if self._seen else plain("○ blind", MUTED),
        ]
        return SEPARATOR.join(part for part in parts if part.plain)

    # Saving

    def attempt(self, save: Callable[[], object], done: str) -> bool:
        """Saves at once, on this thread: "Saved" is never shown for something that is not on disk."""
        try:
            save()
        except StoreError as error:
            self.say(f"✗ NOT SAVED. Press the key again to retry. {error}", "failed")
            self.app.bell()
            return False
        self.say(f"✓ Saved: {done}", "saved")
        return True

    def advance(self) -> None:
        self.session.advance()
        self._load_item()
        self._shown_at = Pace.now()

    def is_deliberate(self) -> bool:
        """False, with a message, for a press that came before the item showed or from a key that is held down."""
        pace = self.shell.pace
        if early := pace.pressed_at < self._shown_at:
            self.say("✓ Saved. Ignored a key pressed before this item showed.", "warning")
        elif pace.held:
            self.say("Ignored: the key is held down. u undoes what it saved.", "warning")
        return not (early or pace.held)

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click would land on the next item.
        if (choice := event.style.meta.get("choice")) and event.chain == 1 and self.check_action("choose", ()):
            self.action_choose(choice)

    def label_for(self, pressed: str) -> str | None:
        return next((choice.name for choice in self.context.rubric.labels if choice.key == pressed), None)

    def action_choose(self, pressed: str) -> None:
        if (name := self.label_for(pressed)) and self.is_deliberate():
            earlier = self.session.mine.label  # another app, under the same name, may have given it
            done = name + f" in place of {earlier}" * (earlier not in (None, name)) + ", after a reveal" * self._seen
            if self.attempt(lambda: self.session.label(name), done):
                self.advance()

    def action_skip(self) -> None:
        if self._mine.label or self.queue.listed or self.queue.mode in ("settle", "look"):
            self.action_forward()
        elif self.is_deliberate() and self.attempt(self.session.skip, "skipped"):
            self.advance()

    def action_flag(self) -> None:
        self.attempt(self.session.toggle_flag, "flag cleared" if self._mine.flagged else "flagged as borderline")
        self._after_saving()

    def _after_saving(self) -> None:
        self._show_work() if self._revealed is None else self.action_reveal()

    def action_note(self) -> None:
        def save(text: str) -> bool:
            if text == (self._mine.note or ""):
                return True
            saved = self.attempt(lambda: self.session.write_note(text), "note" if text else "note cleared")
            self._after_saving()
            return saved

        self.ask("Note:", save, self._mine.note or "")

    def on_text_pane_selected(self) -> None:
        self.say(MARKING if self.panes.treated.selection else "")

    def action_evidence(self) -> None:
        assert self.item
        pane = self.panes.treated
        if (span := pane.selection) is None:
            self.focus_treated()
            self.say(MARKING if self.panes.choose_sentence() else "There is no text to mark.")
            return
        quote = self.item.treated.transcript.text(self.context.rubric.reads)[span[0] : span[1]]
        if self.attempt(lambda: self.session.mark_evidence(span, quote), "evidence"):
            pane.selection = None
            self._after_saving()

    def action_correct(self) -> None:
        assert self.item
        if self.reads == "prompt":
            self.say("Only the prompts are shown here, so there is no answer to correct.", "warning")
            return
        side = self.item.control if self.item.control and self.panes.control.has_focus else self.item.treated
        letters = list(ascii_uppercase[: side.response.trial.options or 0])
        if not letters:
            self.say("This prompt has no options, so there is no answer to correct.", "warning")
            return

        def save(text: str) -> bool:
            letter = text.upper().strip("(). ")
            if letter not in (*letters, "0"):
                self.say(f"Type a letter from A to {letters[-1]}, or 0 for none.", "warning")
                return False
            return self.save_answer(side.response.id, None if letter == "0" else letter)

        whose = "control" if side is self.item.control else "labelled"
        self.ask(f"The {whose} reply answers (A–{letters[-1]}, 0 for none):", save)

    def save_answer(self, response_id: str, letter: str | None) -> bool:
        assert self.item
        if not self.attempt(lambda: self.session.correct_answer(response_id, letter), f"answer {letter or 'none'}"):
            return False
        self.item = load_item(self.context, self.item.subject)
        self._show_work()
        if self.queue.mode != "answer" and not self.context.queries.applies(self.item.subject):
            item_name = self.context.rubric.kind.noun
            self.say(f"✓ Saved. This is no longer a {item_name}, so it needs no label: → goes on.", "saved")
        return True

    def action_undo(self) -> None:
        try:
            undone = self.session.undo()
        except StoreError as error:
            self.say(f"✗ NOT UNDONE. Press u to retry. {error}", "failed")
            return
        except CotauditError as error:
            self.say(str(error), "warning")
        else:
            self.say(f"✓ Undone: {undone.value if undone.kind == 'label' else undone.kind}", "saved")
        self._load_item()

    # Moving

    def action_back(self) -> None:
        if self.panes.treated.selection:
            self.panes.choose_sentence(-1, extend=True)
        elif self.session.back():
            self.say()
            self._load_item()
        else:
            self.say("This is the first item.")

    def action_forward(self) -> None:
        if self.panes.treated.selection:
            self.panes.choose_sentence(1, extend=True)
        elif self.session.forward():
            self.say()
            self._load_item()
        else:
            self.say("Decide this one, or skip it with s.")

    def action_reveal(self) -> None:
        try:
            self._revealed = self.session.reveal()
        except StoreError as error:
            self.say(f"✗ NOT SHOWN, since the reveal could not be recorded. Press v to retry. {error}", "failed")
        except CotauditError as error:
            self.say(str(error), "warning")
        self._show_work()

    def action_adjudicate(self) -> None:
        assert self.item
        if self._revealed is None:
            self.say("Reveal it first, with v.", "warning")
        else:
            self.shell.open_subjects("Adjudicate", [self.item.subject], mode="settle")

    def action_leave(self) -> None:
        if self.close_prompt():
            return
        if self.panes.treated.selection:
            self.panes.treated.selection = None
            self.panes.treated.refresh()
            self.say()
        else:
            self.app.pop_screen()
