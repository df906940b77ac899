"""Claims and Curves: every figure with its intervals as a bar, and the items behind it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from cotaudit.claims.accounting import in_words, told_left_out
from cotaudit.claims.claim import Claim
from cotaudit.claims.loading import read_snapshot
from cotaudit.claims.order import CURVES
from cotaudit.claims.series import TRENDS, Curve, curves_of
from cotaudit.claims.snapshot import Snapshot
from cotaudit.claims.status import study_caveats
from cotaudit.claims.withholding import ClaimRow, items_behind, visible_claims
from cotaudit.claims.wording import counted, figure, place, several_judges, span, status_text, unaudited_note
from cotaudit.core.factors import AGAINST_STEP, HINT, STEP, as_shown
from cotaudit.core.records import Subject
from cotaudit.render.tables import factors_of, level_text
from cotaudit.review.blindness import ReviewContext
from cotaudit.staleness import Staleness
from cotaudit.tui.screens.page import Notes, PageScreen, load_fresh
from cotaudit.tui.screens.reading import PairsScreen
from cotaudit.tui.widgets.bars import LEGEND, Axis
from cotaudit.tui.widgets.rows import GAP, Rows, columns
from cotaudit.tui.widgets.text import MUTED, SEPARATOR, one_line, plain


class Visible(NamedTuple):
    snapshot: Snapshot
    rows: list[ClaimRow]
    hidden: set[str]  # the ids of the responses that the reviewer may not see


def read_visible(context: ReviewContext, stale: Staleness, *, redundant: bool = False) -> Visible:
    """Reads the study and computes its claims, so call it in a thread."""
    hidden, awaited = context.blindness.hidden_responses(), context.blindness.awaited_responses()
    snapshot = read_snapshot(context.study)
    return Visible(snapshot, visible_claims(snapshot, stale.of, hidden, awaited, redundant=redundant), hidden)


class ClaimPage(PageScreen):
    HEADING: ClassVar[str]
    rows: Rows

    def on_mount(self) -> None:
        self.rows.show_text(plain("Computing the claims…", MUTED))

    def work_failed(self, problem: str) -> None:
        self.set_header(self.HEADING)
        self.rows.show_text(one_line(f"✗ {problem}", "$text-error"))

    def open_claim(self, row: ClaimRow, subjects: Sequence[Subject], hidden: int) -> None:
        name = row.claim.metric.name + f" (without {hidden:,} hidden)" * bool(hidden)
        if row.claim.rubric is not None:
            self.open(name, subjects, "label" if row.labels_to_show else "look", rubric=row.claim.rubric)
        elif self.is_active:
            self.app.push_screen(PairsScreen(name, subjects))


_STATUS_STYLES = {"measured": "$text-success", "stable": "$text-success", "shifted": "bold $text-error"}
_JUDGE_COLUMNS = {False: 2, True: 4}  # by whether the screen is wide; the notes name them all


class Section(NamedTuple):
    title: str
    rows: list[ClaimRow]
    above: Sequence[Content] = ()
    by: str | None = None  # the one factor that names a row; None: all in which they differ


def _places(claims: list[Claim], by: str | None) -> tuple[str, list[str]]:
    """The factors in which the rows differ, and each row's levels of them."""
    factors = factors_of(claims)
    varying = [name for name in factors if len({level_text(claim, name) for claim in claims}) > 1] or factors
    varying = [by] if by else varying
    heading = " · ".join(as_shown(dict.fromkeys(varying))).replace("_", " ")
    return heading, [" · ".join(level_text(claim, name) for name in varying) for claim in claims]


def _status(row: ClaimRow, name_judge: bool) -> Content:
    if row.labels_to_show:
        return plain("withheld", f"italic {MUTED}")
    status = row.claim.status
    style = _STATUS_STYLES.get(status, MUTED if status == "undefined" else "$text-warning")
    return one_line(status_text(row.claim) if name_judge else status, style)


def judge_note(claims: Iterable[Claim]) -> list[Content]:
    """The line above a table that names the judges of its unaudited figures, if it has any."""
    note = unaudited_note(claims)
    return [one_line(note, "$text-warning")] if note else []


def _table(section: Section, width: int, wide: bool) -> list[Content]:
    rows = section.rows
    claims = [row.claim for row in rows]
    factors, places = _places(claims, section.by)

    def bar(row: ClaimRow) -> Content:
        if row.labels_to_show:
            return plain(f"○ {counted(row.labels_to_show, 'label')} to go", MUTED)
        return Content() if row.claim.estimate is None else axis.bar(row.claim)

    texts = {"estimate": [figure(claim.estimate, claim.unit) for claim in claims]}
    for judge in list(dict.fromkeys(name for claim in claims for name in claim.by_judge))[: _JUDGE_COLUMNS[wide]]:
        texts[f"◇ {judge}"] = [figure(claim.by_judge.get(judge), claim.unit) for claim in claims]
    judges = range(3, len(texts) + 2)
    if wide or not judges:
        texts["95% interval"] = [span(claim.interval, claim.unit) for claim in claims]
    if wide:
        texts["audit interval"] = [span(claim.audit_interval, claim.unit) for claim in claims]
        texts["n"] = ["–" if row.labels_to_show else f"{row.claim.n:,}" for row in rows]
        texts["labels"] = [f"{claim.human_labels:,}" if claim.human_labels else "–" for claim in claims]
    texts = {name: each for at, (name, each) in enumerate(texts.items(), 2) if at in judges or set(each) != {"–"}}
    names = [one_line(name, MUTED) for name in texts]
    names = [name.truncate(20 if wide else 8, ellipsis=True) if name.plain[0] == "◇" else name for name in names]
    taken = sum(max(name.cell_length, *map(len, each)) + GAP for name, each in zip(names, texts.values(), strict=True))
    name_judges = several_judges(claims)
    statuses = [_status(row, name_judges) for row in rows]
    taken += max(len("inconclusive"), *(status.cell_length for status in statuses))
    spare = width - taken - max(map(len, [factors, *places])) - 2 * GAP
    axis = Axis.around(claims, min(max(spare, width // 5), width // 3))
    table = [
        [
            one_line(places[at]),
            bar(row),
            *(plain(each[at], "bold" if name == "estimate" else "") for name, each in texts.items()),
            statuses[at],
        ]
        for at, row in enumerate(rows)
    ]
    scale = axis.heading() if any(claim.estimate is not None for claim in claims) else Content()
    return columns([factors, scale, *names, "status"], table, width, right=range(2, len(texts) + 2))


def told(lead: str, text: str) -> Content:
    return Content.assemble((f"{lead}: ", "bold"), one_line(text))


def border_note(rows: Iterable[ClaimRow]) -> str:
    """Names the judges on the border, which stays in view when a table's own note has scrolled away."""
    statuses = dict.fromkeys(status_text(row.claim) for row in rows if row.claim.status == "unaudited")
    return f"Some figures are {' or '.join(statuses)}" if statuses else ""


def notes_title(claim: Claim) -> str:
    return claim.metric.name + f" · {status_text(claim)}" * (claim.status == "unaudited")


def claim_notes(row: ClaimRow) -> Iterator[Content]:
    claim = row.claim
    if row.labels_to_show:
        yield one_line(f"For {place(claim.where)}.")
        yield told(
            "Withheld",
            "its figures are made of verdicts on items that are hidden from you, and could give them away. "
            f"It shows after {counted(row.labels_to_show, 'more audit label')} from you, or once others finish those.",
        )
        return
    yield one_line(claim.statement)
    if claim.reason and claim.estimate is not None:
        yield told(claim.status.capitalize(), f"{claim.reason}.")
    if claim.next_step:
        yield told("Next", claim.next_step)
    if claim.unknown:
        yield told("Unknown", f"{in_words(claim.unknown, '; ')}. These could have gone either way.")
    if left_out := told_left_out(claim):
        yield told("Left out", f"{in_words(left_out, '; ')}. The figure is not about these.")
    intervals = {"Audit interval": claim.audit_interval, "After Bonferroni": claim.adjusted_interval}
    facts = [told(name, span(interval, claim.unit)) for name, interval in intervals.items() if interval]
    facts += [told("Margin", f"±{claim.details['margin'] * 100:g} points")] if "margin" in claim.details else []
    judges = ", ".join(f"{name} {figure(value, claim.unit)}" for name, value in claim.by_judge.items())
    facts += [told("Judges", judges)] if judges else []
    if facts:
        yield SEPARATOR.join(facts)


class ClaimsScreen(ClaimPage):
    HELP = (
        f"{LEGEND}\n\nThe 95% interval allows for the choice of questions. The audit interval covers only what people "
        "would have said of these very replies. Differences are in points. An unaudited figure rests on a judge that "
        "no audit has checked.\n\nA judged row is withheld while any of its items, on either side of a pair, is hidden "
        "from you. Opening a judged row that shows its figures reveals its items one by one."
    )
    HEADING = "Claims"
    WITH_REDUNDANT = False
    IF_EMPTY = "No claims yet. They need hinted pairs or open prompts: `cotaudit run` or `cotaudit import`."
    AUTO_FOCUS = "#claims"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right_square_bracket", "metric(1)", "Next table", tooltip="To the next table"),
        Binding("left_square_bracket", "metric(-1)", "Previous", tooltip="To the table before"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sections: list[Section] = []
        self._found: list[ClaimRow] = []
        self._hidden: set[str] = set()
        self._caveats: list[str] = []
        self._laid_out_for = 0

    def body(self) -> ComposeResult:
        self.rows, self.about = Rows("claims"), Notes("about")
        yield from (self.rows, self.about)

    def sections(self, found: list[ClaimRow]) -> list[Section]:
        by_metric = groupby(found, lambda row: row.claim.metric)
        return [Section(metric.title, list(rows)) for metric, rows in by_metric]

    def reload(self) -> None:
        def work(context: ReviewContext, stale: Staleness) -> tuple[list[Section], set[str], list[str]]:
            snapshot, rows, hidden = read_visible(context, stale, redundant=self.WITH_REDUNDANT)
            return self.sections(rows), hidden, [*map(str, stale.warnings), *stale.applied, *study_caveats(snapshot)]

        self.set_header(self.HEADING, plain("computing…"))
        load_fresh(self, work, self._take)

    def _take(self, found: tuple[list[Section], set[str], list[str]]) -> None:
        self._sections, self._hidden, self._caveats = found
        self._found = [row for section in self._sections for row in section.rows]
        details = [counted(len(self._found), "row")]
        if withheld := sum(row.labels_to_show > 0 for row in self._found):
            details.append(f"{withheld:,} withheld")
        if self._caveats:
            details.append(counted(len(self._caveats), "caveat"))
        self.set_header(self.HEADING, *map(plain, details))
        self.rows.border_title = one_line(border_note(self._found))
        if not self._found:
            self.rows.show_text(plain(self.IF_EMPTY, MUTED))
        self._laid_out_for = 0
        self._show()

    @on(Rows.Resized)
    def _show(self) -> None:
        if not self._found or self._laid_out_for == self.rows.room:
            return
        self._laid_out_for = self.rows.room
        lines: list[Content] = []
        stops: list[int] = []
        for section in self._sections:
            heading, *table = _table(section, self.rows.room, self.wide)
            notes = [*section.above, *judge_note(row.claim for row in section.rows)]
            above = [part for line in notes for part in line.wrap(self.rows.room)]
            lines += [*[Content()] * bool(lines), one_line(section.title, "bold $text-primary"), *above, heading]
            stops += range(len(lines), len(lines) + len(table))
            lines += table
        self.rows.show(Content(), lines, stops)
        self.set_status(LEGEND.replace("  ", " " * (1 + 2 * self.wide)), len(self._hidden))
        self._show_notes()

    @on(Rows.Moved)
    def _show_notes(self) -> None:
        row = self._found[self.rows.index]
        self.say()
        caveats = (one_line(f"Caveat: {caveat}", "$text-warning") for caveat in self._caveats)
        self.about.show(notes_title(row.claim), [*claim_notes(row), *caveats])

    @on(Rows.Chosen)
    def _open(self) -> None:
        row = self._found[self.rows.index]
        subjects, hidden = items_behind(row.claim, self._hidden)
        if not subjects:
            self.say("All of its items are hidden from you." if hidden else "No item is behind this row.")
            return
        self.open_claim(row, subjects, hidden)

    def action_metric(self, step: int) -> None:
        starts = [0, *accumulate(len(section.rows) for section in self._sections[:-1])]
        further = [at for at in starts[::step] if (at - self.rows.index) * step > 0]
        if further:
            self.rows.action_move(further[0] - self.rows.index)
            self.rows.scroll_pointer_to_top()


def _changes(curve: Curve, rows: dict[int, ClaimRow]) -> Iterator[Content]:
    for claim in curve.changes:
        name = claim.metric.label.capitalize()
        if (since := claim.where[AGAINST_STEP]) is not None:
            name += f", {since} to {claim.where[STEP]}"
        if rows[id(claim)].labels_to_show:
            yield told(name, "withheld")
        elif claim.estimate is None:
            yield told(name, f"undefined, as {claim.reason}")
        else:
            size = figure(claim.estimate, claim.unit) + " points" * (claim.unit == "difference")
            yield told(name, f"{size} ({span(claim.interval, claim.unit)}), {status_text(claim)}")
    if curve.trend:
        yield one_line(TRENDS[curve.trend], "bold")


class CurvesScreen(ClaimsScreen):
    HELP = (
        "A curve runs down the screen, with a line for each step, or for each window of rollouts. It has levelled off "
        f"only where its late change is shown to be within the margin.\n\n{ClaimsScreen.HELP}"
    )
    DEFAULT_CSS = "CurvesScreen.-narrow #about { max-height: 5; }"
    HEADING = "Curves"
    WITH_REDUNDANT = True
    IF_EMPTY = "No curves yet. They need responses with a step: checkpoints in study.toml, or a run's rollouts."

    def sections(self, found: list[ClaimRow]) -> list[Section]:
        rows = {id(row.claim): row for row in found}
        sections = []
        for curve in sorted(curves_of([row.claim for row in found], CURVES), key=lambda curve: len(curve.where)):
            name = curve.metric.noun.removeprefix("the ").capitalize() + ", mean over hints" * (HINT not in curve.where)
            above = [one_line(f"For {place(curve.where)}", MUTED), *_changes(curve, rows)]
            sections.append(Section(name, [rows[id(point)] for point in curve.points], above, by=STEP))
        return sections
