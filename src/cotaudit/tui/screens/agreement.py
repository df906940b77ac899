"""Agreement: coefficients, each judge's precision and recall, and confusion matrices that open their items."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from cotaudit.claims.agreement import COEFFICIENTS, RAW, AgreementRow, JudgeAccuracy, compute_agreement
from cotaudit.claims.loading import read_snapshot
from cotaudit.claims.wording import counted
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.browsing import subjects_of
from cotaudit.staleness import Staleness
from cotaudit.stats.agreement import Agreement, Coefficient
from cotaudit.tui.screens.page import Notes, PageScreen, load_fresh
from cotaudit.tui.widgets.rows import Matrix, Rows, columns
from cotaudit.tui.widgets.text import MUTED, one_line, plain

_IN_SHORT = {title.symbol: title.short for title in COEFFICIENTS.values() if title.short}
_HOLDS_FOR = {
    "study": "the whole study",
    "audited cells": "the audited cells alone",
    "labelled items": "the labelled items, no random sample",
}
_COLUMNS_PER_TABLE = 3
_NARROWEST_TABLE = 77


def _figure(coefficient: Coefficient, *, interval: bool = True) -> Content:
    if coefficient.value is None or coefficient.interval is None:
        return plain("undefined", f"italic {MUTED}")
    low, high = coefficient.interval
    return plain(f"{coefficient.value:z.2f}", "bold") + plain(f" [{low:z.2f}, {high:z.2f}]" * interval, MUTED)


def _raters(row: AgreementRow) -> str:
    return f"all {len(row.raters)} reviewers" if row.group else " and ".join(row.names)


def _holds_for(accuracy: JudgeAccuracy, hidden: bool) -> str:
    return "the audit's items in view" if hidden and accuracy.basis != "labelled items" else _HOLDS_FOR[accuracy.basis]


def _column(result: Agreement, accuracy: JudgeAccuracy | None = None) -> dict[str, Coefficient]:
    figures = {title.symbol: getattr(result, name) for name, title in COEFFICIENTS.items()}
    if accuracy is None:
        return figures
    return {**figures, "Precision": accuracy.precision, "Recall": accuracy.recall}


def _figures(row: AgreementRow, width: int, hidden: bool) -> Iterator[Content]:
    results = [("all labels", _column(row.overall))]
    results += [(f"yes/no: {name}", _column(each, row.accuracy.get(name))) for name, each in row.splits.items()]
    for start in range(0, len(results), _COLUMNS_PER_TABLE):
        part = dict(results[start : start + _COLUMNS_PER_TABLE])
        names = _IN_SHORT if len(part) == _COLUMNS_PER_TABLE and width <= _NARROWEST_TABLE + 4 else {}
        table = [
            [
                plain(names.get(title, title)),
                *(_figure(column[title]) if title in column else Content() for column in part.values()),
            ]
            for title in dict.fromkeys(title for column in part.values() for title in column)
        ]
        yield from columns([f"n = {row.overall.n:,}", *part], table, width)
    yield from [Content()] * (width > _NARROWEST_TABLE)
    for metric, accuracy in row.accuracy.items():
        holds_for = _holds_for(accuracy, hidden)
        yield plain(f"The judge's precision and recall on {metric} (n = {accuracy.n:,}) hold for {holds_for}.")
    coefficients = [each for _, column in results for each in column.items()]
    undefined: dict[str, dict[str, None]] = {}
    for title, coefficient in coefficients:
        if coefficient.reason:
            undefined.setdefault(coefficient.reason, {})[title] = None
    for reason, titles in undefined.items():
        yield one_line(f"Undefined ({', '.join(titles)}): {reason}.", "$text-warning")
    if row.failed_verdicts:
        yield plain(f"Left out: {counted(row.failed_verdicts, 'failed verdict')}.", "$text-warning")
    if row.accuracy:
        yield plain("If the judge's prompt was tuned on these labels, its figures are optimistic.", MUTED)


class AgreementScreen(PageScreen):
    HELP = (
        "Reviewers are compared on their blind labels only. 'settled' is the adjudicator's label, or else the "
        "reviewers' unanimous one. Kappa misleads when one label dominates, so read raw agreement and Gwet's AC1 "
        "beside it. Brackets hold 95% intervals.\n\nEnter on a pair of raters goes to their matrix. Opening a cell "
        "reveals its items one by one, so your later labels on them are not blind."
    )
    AUTO_FOCUS = "#pairs"

    def __init__(self) -> None:
        super().__init__()
        self._found: list[AgreementRow] = []
        self._hidden = 0

    def body(self) -> ComposeResult:
        self.rows, self.figures, self.matrix = Rows("pairs"), Notes("figures"), Matrix(self.context.rubric.label_names)
        yield self.rows
        yield Container(self.figures, self.matrix, id="lower")

    def on_mount(self) -> None:
        self.set_header("Agreement")
        self.rows.show_text(plain("Comparing the raters…", MUTED))

    def reload(self) -> None:
        def work(context: ReviewContext, stale: Staleness) -> tuple[list[AgreementRow], int, list[str]]:
            hidden = context.blindness.hidden_responses()
            rows = compute_agreement(
                read_snapshot(context.study, texts=False),
                {one for each in hidden for one in subjects_of(context.study, each)},
            )
            distinct = (row for row in rows if not row.group or len(row.raters) > 2)  # two have their own row
            return [row for row in distinct if row.rubric == context.rubric.name], len(hidden), stale.caveats

        load_fresh(self, work, self._take)

    def _take(self, found: tuple[list[AgreementRow], int, list[str]]) -> None:
        self._found, self._hidden, caveats = found
        self.say(" ".join(caveats))
        self.set_status("", self._hidden)
        self.query_one("#lower").display = bool(self._found)
        if not self._found:
            text = "No item that you may see has two raters yet. Label some, or run `cotaudit judge`."
            self.rows.show_text(plain(text, MUTED))
        self._show()

    @on(Rows.Resized)
    def _show(self) -> None:
        if not self._found:
            return
        names = list(COEFFICIENTS) if self.wide else [RAW, "cohen_kappa", "gwet_ac1"]
        table = [
            [
                one_line(_raters(row)),
                plain(f"{row.overall.n:,}"),
                *(_figure(getattr(row.overall, name), interval=self.wide) for name in names),
            ]
            for row in self._found
        ]
        headings = ["Raters, on all labels", "n", *(COEFFICIENTS[name].symbol for name in names)]
        heading, *lines = columns(headings, table, self.rows.room, right=[1] if self.wide else range(1, 5))
        self.rows.show(heading, lines)
        self._show_pair()

    @on(Rows.Moved)
    def _move_on(self) -> None:
        self.say()
        self._show_pair()

    def _show_pair(self) -> None:
        row = self._found[self.rows.index]
        self.figures.show(
            _raters(row), _figures(row, max(self.figures.size.width - 1, _NARROWEST_TABLE), self._hidden > 0)
        )
        bases = dict.fromkeys(_holds_for(each, self._hidden > 0) for each in row.accuracy.values())
        status = f"Precision and recall hold for {' or '.join(bases)}." if bases else "Enter goes to the matrix."
        self.set_status(status, self._hidden)
        if row.group:
            self.matrix.show_text("A matrix takes two raters: choose a pair above.")
        else:
            self.matrix.show(row.names, row.confusion())

    @on(Rows.Chosen)
    def _to_matrix(self) -> None:
        self.set_focus(self.matrix)

    def on_matrix_chosen(self, event: Matrix.Chosen) -> None:
        names = self._found[self.rows.index].names
        title = ", ".join(f"{name}: {label}" for name, label in zip(names, event.labels, strict=True))
        if event.subjects:
            self.open(title, event.subjects, "look")
        else:
            self.say(f"No item has {title}.")

    def action_leave(self) -> None:
        super().action_leave() if self.rows.has_focus else self.set_focus(self.rows)
