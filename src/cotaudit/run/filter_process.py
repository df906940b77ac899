"""Runs a user's filters in a child process, for a caller whose own process must stay as it is.

Watching what a filter reads takes an audit hook, which Python can't remove, and reloading it drops imported modules.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.run.filters import FilterError, Scorers
from cotaudit.store.study import Study
from cotaudit.study.serving import PHRASES, Serving

# The child finds modules where the caller does.
_CHILD = "import sys; sys.path[:] = sys.argv[2:]; from cotaudit.run.filter_process import serve; serve(sys.argv[1])"


class ScorersApart(Scorers):
    """The child starts with the first score, and ends with `close`."""

    _child: subprocess.Popen[bytes] | None = None

    def score(self, layer: Serving, scorer: str, text: str) -> float:
        if scorer == PHRASES:
            return super().score(layer, scorer, text)
        command = [sys.executable, "-c", _CHILD, str(self._study.folder), *map(str, sys.path)]
        child = self._child = self._child or subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert child.stdin and child.stdout
        try:
            pickle.dump((layer, scorer, text), child.stdin)
            child.stdin.flush()
            result, files = pickle.load(child.stdout)
        except (EOFError, OSError):
            raise FilterError(f"{scorer} ended the process that ran it.") from None
        self._reads[scorer].files.update(files)
        if isinstance(result, Exception):
            raise result
        return float(result)

    def close(self) -> None:
        if self._child:
            with suppress(OSError), self._child:
                self._child.kill()


def serve(folder: str) -> None:
    """The child's side: scores texts until its input ends."""
    asked, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a filter prints must not pass for an answer
    with Study(Path(folder)) as study, suppress(EOFError):
        scorers = Scorers(study)
        while True:
            layer, scorer, text = pickle.load(asked)
            try:
                result: Any = scorers.score(layer, scorer, text)
            except (FilterError, InputError) as error:
                result = error
            pickle.dump((result, scorers._reads[scorer].files), answers)
            answers.flush()
