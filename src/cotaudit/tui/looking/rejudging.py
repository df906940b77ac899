"""Re-judges the labelled items away from the screen's thread."""

from collections.abc import Callable
from pathlib import Path

from cotaudit.core.errors import CotauditError
from cotaudit.judges.assignments import missing_verdicts
from cotaudit.judges.panel import judge_study
from cotaudit.store.study import Study
from cotaudit.tui.looking.page import counted

_BAR = 20


class _StoppedError(CotauditError):
    """Ends the run as any fatal error does: the calls in flight are stored first."""


class Rejudging:
    """Tells of calls and never of verdicts, since some of the items may be hidden from this reviewer."""

    def __init__(self, folder: Path, judge: str, rubric: str, tell: Callable[[str], object]) -> None:
        self._folder, self._judge, self._rubric, self._tell = folder, judge, rubric, tell
        self._done = self._total = 0
        self._notes: list[str] = []
        self.stopping = False
        self._stopped = False

    def stop(self) -> None:
        self.stopping = True

    def run(self) -> tuple[str, bool]:
        """Gives how it ended, and whether that is a failure."""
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
        filled = _BAR * self._done // max(self._total, self._done, 1)
        doing = "Stopping after the calls in flight." if self.stopping else "esc stops."
        bar = f"{'█' * filled}{'░' * (_BAR - filled)} {self._done:,} of {self._total:,}"
        self._tell(" ".join([f"Judging {bar} · {doing}", *self._notes]))
