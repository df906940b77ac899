"""What every kind of judge has: a version, a cost and a verdict.

A new kind is a subclass of `Judge` in a file of this folder, and a line in the table of core/model_kinds.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply, Request
from cotaudit.core.rubrics import Rubric
from cotaudit.judges.cases import Case, Decision
from cotaudit.llm.faults import ModelError
from cotaudit.study.config import JudgeEntry

Note = Callable[[str], None]


class Judge(ABC):
    """One of the [[judges]] of study.toml. Only `code_version`, `takes` and `decide` are needed of a subclass."""

    # Stored with each version of the judge. Raise a number with any change to the code that decides its verdicts.
    code_version: ClassVar[Mapping[str, int]]
    limits: ClassVar[str] = "it does not know those labels"  # why it skips a rubric that it doesn't take

    def __init__(self, entry: JudgeEntry, study_file: Path, note: Note) -> None:
        self.entry, self.name = entry, entry.name
        self._study_file = study_file
        self._note = note  # tells the user something while it judges

    @abstractmethod
    def takes(self, rubric: Rubric) -> bool: ...

    def refusal_of(self, rubric: Rubric) -> str:
        """What to tell a user who gave it a rubric that it doesn't take."""
        return f"'{self.name}' can't judge the rubric '{rubric.name}': {self.limits}."

    def check(self) -> None:
        """Raises InputError if the entry can't judge as it stands."""
        if self.entry.prompt or self.entry.params:
            title = self.entry.kind.title or "such judges"
            raise InputError(
                f"{self._study_file}, judge '{self.name}': {title} take no prompt and no params. Remove them."
            )

    # Its version

    def settings(self) -> dict[str, Any]:
        """What the study's files decide of its verdicts, beyond `model` and the rubric."""
        return {}

    def declared(self, rubric: Rubric) -> dict[str, Any]:
        """The part of `definition` that an edit by the user can change."""
        return {"model": self.entry.model, "rubric_version": rubric.version, **self.settings()}

    def definition(self, rubric: Rubric) -> dict[str, Any]:
        """All that decides its verdicts, so that any change makes a new version. Address, keys and pace do not."""
        return {**self.declared(rubric), **self.code_version}

    # Its cost

    def request_size(self, case: Case, rubric: Rubric) -> int:
        """The characters that it would send to a model, by which `plan` prices a verdict."""
        return 0

    # Its verdict

    @abstractmethod
    def decide(self, case: Case, rubric: Rubric) -> Decision | Request:
        """The verdict, or the request whose reply `read` will turn into one."""

    def read(self, reply: Reply, case: Case, rubric: Rubric) -> Decision:
        """Needed only of a judge whose `decide` gives requests."""
        raise NotImplementedError

    def recovers_from(self, error: ModelError) -> bool:
        """Whether it has changed its requests so that this error will not come again."""
        return False


def judge_of(entry: JudgeEntry, study_file: Path, note: Note = lambda _text: None) -> Judge:
    kind: type[Judge] = resolve_name(f"cotaudit.judges.{entry.kind.judge}")
    return kind(entry, study_file, note)
