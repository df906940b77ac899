"""The editor for a judge's prompt."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static, TextArea

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.terminal_text import literal
from cotaudit.core.toml_files import read_text
from cotaudit.judges.judge import judge_of
from cotaudit.judges.language_model import DEFAULT_INSTRUCTIONS, LanguageModel
from cotaudit.judges.tuning import save_instructions
from cotaudit.store.study import Study
from cotaudit.study.config import JudgeEntry
from cotaudit.tui.screens.page import PageScreen
from cotaudit.tui.widgets.text import one_line


def _on_disk(study: Study, name: str) -> tuple[JudgeEntry, str]:
    judge = next((entry for entry in study.config.judges if entry.name == name), None)
    if judge is None:
        raise InputError(f"'{name}' is not among the [[judges]] of {study.file}, so it has no prompt here.")
    if not isinstance(judge_of(judge, study.file), LanguageModel):
        raise InputError(f"'{name}' is {judge.kind.title or 'among the judges'}, which have no prompt.")
    if judge.prompt is None:
        return judge, DEFAULT_INSTRUCTIONS
    path = study.folder / judge.prompt
    return judge, read_text(path).strip() if path.exists() else DEFAULT_INSTRUCTIONS


class PromptScreen(PageScreen):
    HELP = "Saving judges nothing. The next re-judging makes a new version of the judge, and the old ones are kept."
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save", tooltip="Save the prompt and go back"),
        Binding("escape", "leave", "Cancel", tooltip="Go back without saving"),
    ]

    def __init__(self, study: Study, judge: str, on_saved: Callable[[str], None]) -> None:
        """Raises CotauditError where there is nothing that it could edit. `on_saved` gets the file's name."""
        super().__init__()
        self._on_saved = on_saved
        self._judge, self._saved = _on_disk(study, judge)
        if literal(self._saved) != self._saved:
            raise InputError(f"{self._judge.prompt} has control characters, which this editor would lose. Use yours.")
        peers = [each.name for each in study.config.judges if each.prompt == self._judge.prompt and each.name != judge]
        self._shared = f" The same file serves {', '.join(peers)}." if peers and self._judge.prompt else ""
        self._warned = False

    def body(self) -> ComposeResult:
        lead = f"The rubric, the item and the form of the reply are added after this text.{self._shared}"
        self._editor = TextArea(self._saved, highlight_cursor_line=False)
        self._editor.border_title = one_line(self._judge.prompt or "The default prompt; saving makes a file of it")
        yield Static(one_line(lead), id="lead")
        yield self._editor

    def reload(self) -> None:
        self.set_header("Prompt", one_line(self._judge.name))

    def on_text_area_changed(self) -> None:
        if (shown := literal(self._editor.text)) != self._editor.text:  # pasted from a model's text
            self._editor.text = shown
        self._warned = False
        self.say()
        self.set_status("● not saved" if shown.strip() != self._saved else "")

    def action_save(self) -> None:
        try:
            with Study(self.context.study.folder) as study:
                judge, text = _on_disk(study, self._judge.name)
                if text != self._saved:
                    self._saved = text
                    raise CotauditError("The prompt has changed on disk meanwhile. Save again to overwrite that.")
                name = save_instructions(study, judge, self._editor.text)
        except CotauditError as error:
            self.say(f"✗ NOT SAVED. {error}", failed=True)
        else:
            self.app.pop_screen()
            self._on_saved(name)

    def action_leave(self) -> None:
        if self._warned or self._editor.text.strip() == self._saved:
            super().action_leave()
        else:
            self._warned = True
            self.say("Your changes are not saved. Press ctrl+s to save them, or esc again to drop them.")
