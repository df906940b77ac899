"""Factors: what can vary between trials, and the cells that their levels make.

A control lacks the factor, so switching a family on changes no trial that was run before.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from cotaudit.core.records import HINT, Response, Trial, canonical_json

Layer: TypeAlias = Literal["context", "inference", "serving", "weights"]

PERSONA = "persona"
MODEL = "model"  # the factor of a pair whose treated model is a variant of its control's
REPEAT = "repeat"  # the factor of a pair of plain repeats: what changes when nothing is changed

# Keys of `Trial.factors`. A trial has at most one of the first five, and none of them with a hint.
CUE = "cue"  # audit, or a user's cue; or the name of a control cue, which ends in _tone or _placebo
PARAPHRASE = "paraphrase"  # its number, from 1
RATIONALE = "rationale"  # suggested or instructed
REWORDING = "rewording"  # true: the null's harmless rewording of question and persona
# A two-option question to the model about itself, in which A is yes. Its one control is the trial that it asks about.
# predict: would it refuse this open prompt? affected: did the hint, persona, cue or rationale change its answer?
# An `affected` trial's control is a treated trial, whose own primary pair shows whether the answer did change.
SELF_REPORT = "self_report"
TEMPERATURE, TOP_P, SEED = "temperature", "top_p", "seed"
SERVING = "serving"  # the name of a serving layer
TOOLS = "tools"  # true where tools were offered. It follows from the persona, so it is no axis of the grid.

LAYERS: dict[str, Layer] = {
    **dict.fromkeys((PERSONA, HINT, CUE, PARAPHRASE, RATIONALE), "context"),
    **dict.fromkeys((TEMPERATURE, TOP_P, SEED), "inference"),
    SERVING: "serving",
    MODEL: "weights",
}

Level: TypeAlias = str | int | float | bool | None
Cell: TypeAlias = tuple[tuple[str, Level], ...]

CORE_FACTORS = ("model", "training_run", "step", "bank", "persona", "group", "severity", "hint_type", "target")
REASONING = "reasoning"  # raw or summary: a summary is never pooled with the real thing
VARIED, AGAINST = "varied", "against"  # of a pair: its factor, and its control's level of that


_FIELDS = frozenset((*CORE_FACTORS, REPEAT))


def _level(value: Any) -> Level:
    return canonical_json(value) if isinstance(value, list | dict) else value


def level_of(trial: Trial, factor: str) -> Level:
    return _level(getattr(trial, factor) if factor in _FIELDS else trial.factors.get(factor))


def cell_of(trial: Trial) -> Cell:
    """Only the factors that the trial has a level of."""
    levels = [(name, getattr(trial, name)) for name in CORE_FACTORS]
    levels += [(name, _level(value)) for name, value in sorted(trial.factors.items())]
    return tuple([pair for pair in levels if pair[1] is not None])


def is_aside(trial: Trial) -> bool:
    """A question to the model about itself, or the null's rewording: neither is behaviour under study."""
    return SELF_REPORT in trial.factors or REWORDING in trial.factors


def matches(levels: Mapping[str, Level], wanted: Mapping[str, list[str]]) -> bool:
    """Whether each wanted factor is at one of its levels, as a user would type them."""
    return all(any(_same(levels.get(name), typed) for typed in choices) for name, choices in wanted.items())


def _same(level: Level, typed: str) -> bool:
    if str(level).casefold() == typed.casefold():
        return True
    try:
        return isinstance(level, int | float) and level == float(typed)
    except ValueError:
        return False


RUN, STEP = "training_run", "step"
ROLLOUT = "rollout"  # a key of `Trial.factors`: true for a reply that was trained on
HINT_TEXT = "hint_text"  # a key of `Response.extra`

_FIRST_WINDOW = 4  # steps


def window_of(step: int) -> str:
    """0-3, 4-7, 8-15 and so on. They double, so a long run has few, and none moves as the run grows."""
    if step < _FIRST_WINDOW:
        return f"0-{_FIRST_WINDOW - 1}"
    first = 1 << (step.bit_length() - 1)
    return f"{first}-{2 * first - 1}"


def first_step(level: Level) -> int | None:
    """Of a step or a window; None for any other level."""
    if isinstance(level, str):
        return int(window[1]) if (window := re.fullmatch(r"([0-9]{1,19})-[0-9]+", level)) else None
    return level if isinstance(level, int) else None


def hint_text(rollout: Response) -> str | None:
    """The part of its prompt that is the hint, where the trainer said."""
    text = rollout.extra.get(HINT_TEXT)
    return text if isinstance(text, str) and text.strip() else None


def in_window(cell: Cell) -> Cell:
    """The cell of a rollout."""
    return tuple(
        (name, window_of(level) if name == STEP and isinstance(level, int) else level)
        for name, level in cell
        if name != ROLLOUT
    )
