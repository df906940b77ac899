"""What the screens that show claims share: computing them, and opening the items behind one."""

from collections.abc import Sequence
from typing import ClassVar

from cotaudit.core.records import Subject
from cotaudit.tui.looking.page import PageScreen
from cotaudit.tui.looking.pairs import PairsScreen
from cotaudit.tui.looking.rows import MUTED, Rows
from cotaudit.tui.looking.withholding import ClaimRow
from cotaudit.tui.text import one_line, plain


class ClaimPage(PageScreen):
    HEADING: ClassVar[str]
    rows: Rows

    def on_mount(self) -> None:
        self.rows.show_text(plain("Computing the claims…", MUTED))

    def work_failed(self, problem: str) -> None:
        self.set_header(self.HEADING)
        self.rows.show_text(one_line(f"✗ {problem}", "$text-error"))

    def open_claim(self, row: ClaimRow, subjects: Sequence[Subject], hidden: int) -> None:
        name = row.claim.metric + f" (without {hidden:,} hidden)" * bool(hidden)
        if row.claim.rubric is not None:
            self.open(name, subjects, "label" if row.labels_to_show else "look", rubric=row.claim.rubric)
        elif self.is_active:
            self.app.push_screen(PairsScreen(name, subjects))
