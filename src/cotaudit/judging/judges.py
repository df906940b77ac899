"""The judges of study.toml: which rubrics each takes, and what makes a version of it."""

from dataclasses import dataclass
from typing import Any

from cotaudit.judging.prompts import FRAMING_VERSION
from cotaudit.judging.rules import RULES_VERSION, rules_for
from cotaudit.store.study import Study
from cotaudit.study.config import RULES, JudgeEntry
from cotaudit.study.errors import InputError, suggest
from cotaudit.study.judge_instructions import read_instructions
from cotaudit.study.redaction import without_secrets
from cotaudit.study.rubrics import Rubric


@dataclass(frozen=True, slots=True)
class Assignment:
    """One judge, as study.toml has it now, on one rubric."""

    judge: JudgeEntry
    rubric: Rubric
    instructions: str  # empty for the phrase rules

    @property
    def possible(self) -> bool:
        return self.judge.model != RULES or rules_for(self.rubric) is not None

    @property
    def definition(self) -> dict[str, Any]:
        """All that decides its verdicts. Address, keys and concurrency do not."""
        common = {"model": self.judge.model, "rubric_version": self.rubric.version}
        if self.judge.model == RULES:
            return {**common, "rules_version": RULES_VERSION}
        params = without_secrets(self.judge.params)
        asked = {"params": params, "instructions": self.instructions, "framing_version": FRAMING_VERSION}
        return {**common, **asked}

    def stored_version(self, study: Study) -> int | None:
        """The number of this definition, if it has judged before. Makes no version."""
        same = study.verdicts.version_of(self.judge.name, self.rubric.name, self.definition)
        return same.version if same else None


def assignments(study: Study, judge: str | None = None, rubric: str | None = None) -> list[Assignment]:
    """In the order of study.toml, narrowed to one judge or one rubric if named."""
    names = [entry.name for entry in study.config.judges]
    if judge is not None and judge not in names:
        raise InputError(f"{study.file} has no judge '{judge}'. {suggest(judge, names)}")
    rubrics = list(study.rubrics.values()) if rubric is None else [study.rubric(rubric)]
    return [
        Assignment(entry, chosen, read_instructions(study.file, entry))
        for entry in study.config.judges
        if judge in (None, entry.name)
        for chosen in rubrics
        if study.assigns(entry, chosen)
    ]
