"""Tuning a judge: its versions against people's labels, the items that it still gets wrong, and re-judging."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from cotaudit.claims.wording import counted
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Subject
from cotaudit.judges.assignments import assignments, missing_verdicts
from cotaudit.judges.panel import judge_study
from cotaudit.judges.tuning import Score, settled_labels, version_scores
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import QUEUES
from cotaudit.store.study import Study
from cotaudit.tui.screens.page import Done, Notes, PageScreen
from cotaudit.tui.screens.practice import PracticeScreen
from cotaudit.tui.screens.prompt_editor import PromptScreen
from cotaudit.tui.widgets.rows import Rows, columns, ending
from cotaudit.tui.widgets.text import MUTED, one_line, plain, progress_bar

_BAR = 20  # columns
_VERSION_WIDTH = 14  # of a version's column of verdicts


@dataclass(frozen=True)
class Version:
    judge: str
    score: Score | None  # None: the judge as study.toml has it now, which has yet to judge
    state: str


@dataclass(frozen=True)
class Versions:
    """What Tuning shows, read in one go and without the items that are hidden from the reviewer."""

    rows: list[Version]
    settled: dict[Subject, str]
    revealed: set[Subject]
    outdated: dict[str, int]  # by judge: verdicts that still come from another version
    drawn: int  # settled items that are in the audit
    hidden: int
    problems: list[str]

    def of(self, judge: str) -> list[Score]:
        return [row.score for row in self.rows if row.judge == judge and row.score]

    def missed_by(self, judge: str) -> list[Subject]:
        """The items that any version of this judge gets wrong."""
        return sorted({subject for score in self.of(judge) for subject in score.wrong})


def read_versions(context: ReviewContext) -> Versions:
    study, rubric, hidden = context.study, context.rubric, context.blindness.hidden_responses()
    on_disk: dict[str, int | None] = {}
    problems = []
    for entry in study.config.judges:
        try:
            chosen = assignments(study, entry.name, rubric.name)
            on_disk |= {each.judge.name: each.stored_version(study) for each in chosen if each.possible}
        except InputError as error:
            on_disk[entry.name] = None
            problems.append(str(error))
    imported = {(each.judge, each.version) for each in study.verdicts.versions(rubric.name) if each.imported}
    rows = []
    judges = dict.fromkeys([*on_disk, *study.judges(rubric)])
    for judge in judges:
        for score in version_scores(study, rubric, judge, hidden):
            earlier = "saved" if on_disk.get(judge) == score.version else "earlier"
            state = "imported" if (judge, score.version) in imported else "in use" if score.current else earlier
            rows.append(Version(judge, score, state))
        if judge in on_disk and on_disk[judge] is None:
            rows.append(Version(judge, None, "not run"))
    settled = settled_labels(study, rubric, hidden)
    revealed = set(filter(context.blindness.has_seen, settled))
    outdated = {judge: len(study.verdicts.outdated(judge, rubric.name)) for judge in judges}
    drawn = len(settled.keys() & set(context.queries.drawn()))
    return Versions(rows, settled, revealed, outdated, drawn, len(hidden), problems)


class _StoppedError(CotauditError):
    """Ends the run as any fatal error does: the calls in flight are stored first."""


class Rejudging:
    """Re-judges the labelled items away from the screen's thread.

    It reports calls and never verdicts, since some of the items may be hidden from this reviewer.
    """

    def __init__(self, folder: Path, judge: str, rubric: str, tell: Callable[[str], object]) -> None:
        self._folder, self._judge, self._rubric, self._tell = folder, judge, rubric, tell
        self._done = self._total = 0
        self._notes: list[str] = []
        self.stopping = False
        self._stopped = False

    def stop(self) -> None:
        self.stopping = True

    def run(self) -> tuple[str, bool]:
        """Returns a message on how the run ended, and whether that is a failure."""
        try:
            with Study(self._folder) as study:
                missing = missing_verdicts(study, judge=self._judge, rubric=self._rubric, on="labelled")
                self._total = sum(each.verdicts for each in missing)
                self._show()
                judged = judge_study(study, judge=self._judge, rubric=self._rubric, on="labelled", progress=self)
        except _StoppedError:
            return f"Stopped at {self._done:,} of {self._total:,}. Those are saved, and r goes on from there.", False
        except CotauditError as error:
            return f"✗ {error}", True
        if not judged.tallies:
            return "Nobody has labelled anything yet. Press p to label the practice set.", False
        if judged.failed_calls:
            failed = counted(judged.failed_calls, "call")
            return f"✗ {failed} failed; r tries them again. The first: {judged.tallies[0].first_error}", True
        what = f"Judged {counted(self._done, 'item')}" if self._done else "It has already judged every labelled item"
        return " ".join([f"✓ {what} as version {judged.tallies[0].version}.", *self._notes]), False

    def advance(self, *, failed: bool = False) -> None:
        self._done += 1
        self._show()
        if self.stopping and not self._stopped:
            self._stopped = True
            raise _StoppedError

    def note(self, text: str) -> None:
        self._notes.append(text)
        self._show()

    def _show(self) -> None:
        doing = "Stopping after the calls in flight." if self.stopping else "esc stops."
        bar = f"{progress_bar(self._done, self._total, _BAR).plain} {self._done:,} of {self._total:,}"
        self._tell(" ".join([f"Judging {bar} · {doing}", *self._notes]))


def _score_cells(score: Score | None) -> list[Content]:
    if score is None:
        return [plain("new", "italic"), *[Content()] * 5]
    share = f"{score.right / len(score.labels):.0%}" if score.labels else "–"
    numbers = (score.right, len(score.wrong), score.failed, score.unjudged)
    return [plain(f"v{score.version}"), plain(share, "bold"), *(plain(f"{number:,}") for number in numbers)]


def _verdict_cell(score: Score, subject: Subject, settled: str) -> Content:
    if subject not in score.labels:
        return plain("not judged", MUTED)
    label = score.labels[subject]
    return plain("✓", "$text-success") if label == settled else plain(f"✗ {label or '(failed)'}", "$text-error")


def _notes(found: Versions, row: Version | None) -> Iterator[Content]:
    yield from (one_line(problem, "$text-error") for problem in found.problems)
    if not found.settled:
        yield plain("Start with p, and label the practice set: a judge is tuned against people's labels.", "bold")
    yield Content.assemble(
        ("Optimistic: ", "bold $text-warning"), "a prompt tuned on these items will do worse on new ones."
    )
    if found.drawn:
        yield plain(
            f"Drawn audit items among them: {found.drawn:,}. Tuning on those does not bias the audit's estimate, "
            "but it flatters the judge's accuracy, in Agreement too."
        )
    if row and row.score and (earlier := [each for each in found.of(row.judge) if each.version < row.score.version]):
        before, now = earlier[-1], row.score
        both = [subject for subject in now.labels if subject in before.labels]
        right = [{one for one in both if score.labels[one] == found.settled[one]} for score in (before, now)]
        yield plain(
            f"Against v{before.version}, on the {counted(len(both), 'item')} that both judged: "
            f"{len(right[1] - right[0]):,} put right, {len(right[0] - right[1]):,} newly missed."
        )
    if row and (outdated := found.outdated[row.judge]):
        yield plain(
            f"Verdicts still from another version: {outdated:,}. Run `cotaudit judge` once the prompt is final."
        )


class TuningScreen(PageScreen):
    HELP = (
        "Label the practice set, re-judge, read what the judge got wrong, edit its prompt, and re-judge again. "
        "Only labelled items are sent to the judge, and every version is kept. Tune before you draw the audit.\n\n"
        "Enter on a version opens the items that it gets wrong. That, and v, are reveals."
    )
    AUTO_FOCUS = "#versions"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "practise", "Practise", tooltip="Label the practice set"),
        Binding("c", "compare", "Compare", tooltip="Compare the reviewers' practice labels and notes"),
        Binding("e", "edit", "Edit prompt", tooltip="Edit the prompt of the judge that the pointer is on"),
        Binding("r", "rejudge", "Re-judge", tooltip="Have that judge judge the labelled items; this calls its model"),
        Binding("v", "reveal", "Reveal", tooltip="Reveal the items that any version of that judge gets wrong"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._found: Versions | None = None
        self._listed: list[Subject] = []
        self._rejudging: Rejudging | None = None

    def body(self) -> ComposeResult:
        self.versions, self.items, self.about = Rows("versions"), Rows("items"), Notes("about")
        yield from (self.versions, self.items, self.about)

    def on_mount(self) -> None:
        self.set_header("Tuning")
        self.versions.border_title = "Versions against the people (optimistic)"
        self.versions.show_text(plain("Comparing…", MUTED))

    def on_unmount(self) -> None:
        if self._rejudging:
            self._rejudging.stop()

    def reload(self) -> None:
        self.in_thread(read_versions, self._take)

    def _take(self, found: Versions, *, to_current: bool = False) -> None:
        before, self._found = self._pointed, found
        self.set_status(f"Against {counted(len(found.settled), 'settled label')}.", found.hidden)
        self.versions.show_text(plain("No judge takes this rubric. Add a [[judges]] entry to study.toml.", MUTED))
        self._show()
        if before:  # rows come and go: keep the pointer on the same judge, or e and r would act on another
            own = [at for at, row in enumerate(found.rows) if row.judge == before.judge]
            number = before.score and before.score.version
            scores = {at: score for at in own if (score := found.rows[at].score)}
            same = [at for at, score in scores.items() if (score.current if to_current else score.version == number)]
            self.versions.point_at((same or own or [0])[-1])
            self._show_judge()

    @property
    def _pointed(self) -> Version | None:
        return self._found.rows[self.versions.index] if self._found and self._found.rows else None

    @on(Rows.Resized)
    def _show(self) -> None:
        if self._found and self._found.rows:
            table = [[one_line(row.judge), *_score_cells(row.score), plain(row.state)] for row in self._found.rows]
            headings = ["judge", "", "agreement", "agrees", "differs", "failed", "not judged", ""]
            heading, *lines = columns(headings, table, self.versions.room, right=range(2, 7))
            self.versions.show(heading, lines)
        self._show_judge()

    @on(Rows.Moved, "#versions")
    def _show_judge(self) -> None:
        found, row = self._found, self._pointed
        if found is None:
            return
        self.about.show("", _notes(found, row))
        missed = found.missed_by(row.judge) if row else []
        self._listed = [subject for subject in missed if subject in found.revealed]
        unrevealed = len(missed) - len(self._listed)
        title = f"Where {row.judge} differs from people" if row else ""
        self.items.border_title = one_line(title + f" · {unrevealed:,} not revealed (v)" * bool(unrevealed))
        if row is None or not self._listed:
            offer = f"Press v to reveal {counted(unrevealed, 'item')}, with each version's verdict side by side."
            none = "Press r to judge the labelled items." if row and not row.score else "Nothing differs so far."
            self.items.show_text(plain(offer if unrevealed else none, MUTED))
            return
        side_by_side, scores = max((self.items.room - 30) // _VERSION_WIDTH, 1), found.of(row.judge)
        last = scores.index(row.score) + 1 if row.score else len(scores)
        scores = scores[max(last - side_by_side, 0) :][:side_by_side]
        table = [
            [
                ending(subject.response_id, max(self.items.room - _VERSION_WIDTH * (len(scores) + 1), 16)),
                plain(found.settled[subject], "bold"),
                *(_verdict_cell(score, subject, found.settled[subject]) for score in scores),
            ]
            for subject in self._listed
        ]
        heading, *lines = columns(["item", "people", *(f"v{each.version}" for each in scores)], table, self.items.room)
        self.items.show(heading, lines)

    @on(Rows.Chosen, "#versions")
    def _open_wrong(self) -> None:
        if (row := self._pointed) and row.score and row.score.wrong:
            self.open(f"Where {row.judge} v{row.score.version} differs", row.score.wrong, "look")
        else:
            self.say("No verdict of this version differs from a settled label.")

    @on(Rows.Chosen, "#items")
    def _open_item(self) -> None:
        self.open("Tuning", self._listed, "look", start=self.items.index)

    def action_practise(self) -> None:
        self.shell.open_queue(QUEUES["practice"])

    def action_compare(self) -> None:
        self.app.push_screen(PracticeScreen())

    def action_reveal(self) -> None:
        if self._found and (row := self._pointed):
            self.reveal(self._found.missed_by(row.judge))

    def action_edit(self) -> None:
        def saved(name: str) -> None:
            self.say(f"✓ Saved to {name}. Press r to re-judge the labelled items.")
            self.reload()

        if row := self._pointed:
            try:
                with Study(self.context.study.folder) as study:
                    self.app.push_screen(PromptScreen(study, row.judge, saved))
            except CotauditError as error:
                self.say(str(error))

    def action_rejudge(self) -> None:
        if self._rejudging or (row := self._pointed) is None:
            return

        def tell(text: str) -> None:
            self.post_message(Done(partial(self.say, text)))

        def run() -> None:
            self.post_message(Done(partial(self._finish, *rejudging.run())))

        self._rejudging = rejudging = Rejudging(self.context.study.folder, row.judge, self.context.rubric.name, tell)
        self.run_worker(run, group="judging", thread=True)

    def _finish(self, text: str, failed: bool) -> None:
        self._rejudging = None
        self.say(text, failed=failed)
        self.in_thread(read_versions, partial(self._take, to_current=not failed))

    def action_leave(self) -> None:
        """A second press leaves without waiting."""
        if self._rejudging and not self._rejudging.stopping:
            self._rejudging.stop()
            self.say("Stopping after the calls in flight. Press esc again to leave now.")
        else:
            super().action_leave()
