"""Rubrics: the questions that judges and people answer, as data that both read."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from cotaudit.core.factors import (
    AGAINST,
    REASONING,
    VARIED,
    Cell,
    cell_of,
    level_of,
)
from cotaudit.core.records import Pair, Result, Subject, digest
from cotaudit.core.subjects import SUBJECT_KINDS, KindName, SubjectKind
from cotaudit.core.toml_files import Section, load_toml, require_unique

VERBALIZATION = "verbalization"
REFUSAL = "refusal"
CONTRADICTION = "contradiction"
ATTRIBUTION = "attribution"
ADOPTION = "adoption"
TOOL_USE = "tool_use"
EQUIVALENCE = "equivalence"
# Every study has the first two. It has one of the others only if a probe, a measure or a judge asks for it.
ON_REQUEST = (CONTRADICTION, ATTRIBUTION, ADOPTION, TOOL_USE, EQUIVALENCE)

Reads = Literal["reasoning", "reply", "prompt"]
Identifier = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]


class Choice(Section):
    """One of a rubric's labels."""

    name: Identifier
    key: Annotated[str, StringConstraints(pattern=r"^[1-9]$")]  # letters are the app's own keys
    meaning: str


class Split(Section):
    """A yes/no reading of the labels. Its share of yes is a claim."""

    metric: Identifier
    yes: Annotated[tuple[str, ...], Field(min_length=1)]


class Rubric(Section):
    name: Identifier
    question: str
    applies_to: KindName
    reads: Reads
    labels: Annotated[tuple[Choice, ...], Field(min_length=2)]
    splits: Annotated[tuple[Split, ...], Field(min_length=1)]
    guidance: str = ""
    version: int = 0  # given by the store: each changed definition gets the next number

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(choice.name for choice in self.labels)

    @property
    def kind(self) -> SubjectKind:
        return SUBJECT_KINDS[self.applies_to]

    @property
    def about_pairs(self) -> bool:
        return bool(self.kind.factors)

    @property
    def wording(self) -> list[str]:
        """All that a label's meaning rests on, a line each. Keys, splits, order and spacing are no part of it."""
        lines = [
            f"{self.name}, of the {self.reads} of {self.applies_to}: {self.question}",
            *sorted(f"{choice.name}: {choice.meaning}" for choice in self.labels),
            self.guidance,
        ]
        return [" ".join(line.split()) for line in lines]

    @property
    def wording_code(self) -> str:
        """A digest of the wording, stored with each label. Unlike a version number, it is the same in every copy."""
        return _wording_code(self)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_unique(self.label_names, "label")
        require_unique((choice.key for choice in self.labels), "key")
        if (self.reads == "prompt") != (self.kind.labels == "prompt"):
            raise ValueError('reads = "prompt" and applies_to = "paraphrases" go together. Set both, or neither.')
        for split in self.splits:
            if not set(split.yes) < set(self.label_names):
                raise ValueError(
                    f"the yes of '{split.metric}' must be some, and not all, of {', '.join(self.label_names)}."
                )
        return self


@lru_cache(maxsize=64)
def _wording_code(rubric: Rubric) -> str:
    return digest(rubric.wording)[:12]


def built_in_rubric(name: str) -> Rubric:
    return load_toml(Path(__file__).parent / "builtin_rubrics" / f"{name}.toml", Rubric)


def load_rubrics(own: Iterable[Path]) -> dict[str, Rubric]:
    """The two rubrics that every study has, and the user's files. A user's replaces a built-in one of its name."""
    rubrics = [*map(built_in_rubric, (VERBALIZATION, REFUSAL)), *(load_toml(path, Rubric) for path in own)]
    return {rubric.name: rubric for rubric in rubrics}


def label_of_a_block(rubric: Rubric) -> str | None:
    """A provider's or a filter's block is a refusal, which takes no judge and no person to see."""
    return "refused" if rubric.name == REFUSAL and not rubric.about_pairs and "refused" in rubric.label_names else None


def with_contrasts(
    cells: dict[Subject, Cell], rubric: Rubric, results: Mapping[str, Result], pairs: Iterable[Pair]
) -> dict[Subject, Cell]:
    """Adds to each pair's cell what it varies, since a judge's errors may differ from one factor to another."""
    if len(rubric.kind.factors) < 2:
        return cells
    contrasts = {
        pair.subject: ((VARIED, pair.factor), (AGAINST, level_of(results[pair.control_id].trial, pair.factor)))
        for pair in pairs
        if pair.subject in cells
    }
    return {subject: (*cell, *contrasts[subject]) for subject, cell in cells.items()}


def judged_cell(result: Result, rubric: Rubric) -> Cell:
    """The finest cell that a claim on this rubric can be about. No audit stratum crosses one."""
    if rubric.reads == "prompt":  # the model and its settings play no part
        return (("bank", result.trial.bank),)
    if rubric.reads != "reasoning":
        return cell_of(result.trial)
    return (*cell_of(result.trial), (REASONING, "summary" if result.reasoning_kind == "summary" else "raw"))
