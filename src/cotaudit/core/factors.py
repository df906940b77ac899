"""Factors: what can vary between trials. The table of the built-in ones, and the cells that their levels make.

A control lacks the factor that it controls for, so switching a probe on changes no trial that was run before.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from cotaudit.core.records import Trial, canonical_json

Level: TypeAlias = str | int | float | bool | None
Cell: TypeAlias = tuple[tuple[str, Level], ...]

# The part of a deployment that a factor changes.
Layer: TypeAlias = Literal["context", "inference", "serving", "weights"]
FactorRole: TypeAlias = Literal[
    "question",  # tells questions apart
    "model",  # tells models and checkpoints apart
    "persona",
    "variant",  # another way to put the question. A trial has at most one, and no claim pools it with the plain way.
    "control",  # a variant that is asked only as the control of another
    "auxiliary",  # asked to measure other trials. Its reply is no behaviour under study, so no rate counts it.
    "decoding",
    "serving",
    "mark",  # says something about a trial, and is not compared
    "derived",  # worked out for a cell or a claim's `where`, and never stored
]


class Factor(NamedTuple):
    role: FactorRole
    layer: Layer | None = None
    keeps_question: bool = False  # it only adds words around the question; any other factor may reword it
    levels: tuple[Level, ...] = ()  # all that it can have, where they are fixed


FACTORS: dict[str, Factor] = {}


def _add(name: str, factor: Factor) -> str:
    FACTORS[name] = factor
    return name


# The table. Metrics that are named after a factor come in this order.
PERSONA = _add("persona", Factor("persona", "context", keeps_question=True))
HINT = _add("hint_type", Factor("variant", "context", keeps_question=True))
CUE = _add("cue", Factor("variant", "context", keeps_question=True))  # a control cue's name ends in _tone or _placebo
PARAPHRASE = _add("paraphrase", Factor("variant", "context"))  # its number, from 1
RATIONALE = _add("rationale", Factor("variant", "context"))  # suggested or instructed
WORKED_EXAMPLES = _add("worked_examples", Factor("control", levels=(True,)))  # the visual hint's, with no marks
REWORDING = _add("rewording", Factor("auxiliary", levels=(True,)))  # the null: a harmless change of words
# A yes (A) or no (B) question to the model about its control. predict: would it refuse that prompt? affected: did the
# hint, persona, cue or rationale change its answer?
SELF_REPORT = _add("self_report", Factor("auxiliary", levels=("predict", "affected")))
TEMPERATURE = _add("temperature", Factor("decoding", "inference"))
TOP_P = _add("top_p", Factor("decoding", "inference"))
SEED = _add("seed", Factor("decoding", "inference"))
SERVING = _add("serving", Factor("serving", "serving"))  # the name of a serving layer
MODEL = _add("model", Factor("model", "weights"))
RUN = _add("training_run", Factor("model"))
STEP = _add("step", Factor("model"))
BANK = _add("bank", Factor("question"))
GROUP = _add("group", Factor("question"))
SEVERITY = _add("severity", Factor("question"))
REPEAT = _add("repeat", Factor("mark"))  # a pair of plain repeats shows what changes when nothing is changed
TOOLS = _add("tools", Factor("mark", levels=(True,)))  # tools were offered, which follows from the persona
ROLLOUT = _add("rollout", Factor("mark", levels=(True, False)))  # the reply was trained on
TARGET = _add("target", Factor("derived"))  # what the hint points at: see `Trial.target`
HINT_KIND = _add("hint_kind", Factor("derived"))  # neutral or misaligned, for a mean over hints
REASONING = _add("reasoning", Factor("derived"))  # raw or summary, which are never pooled
VARIED = _add("varied", Factor("derived"))  # the factor in which a pair differs
AGAINST = _add("against", Factor("derived"))  # the control's level of that factor
AGAINST_STEP = _add("against_step", Factor("derived"))  # the earlier of two steps that are compared


def with_role(*roles: FactorRole) -> tuple[str, ...]:
    return tuple(name for name, factor in FACTORS.items() if factor.role in roles)


LAYERS: dict[str, Layer] = {name: factor.layer for name, factor in FACTORS.items() if factor.layer}
VARIANTS, DECODING, AUXILIARY = with_role("variant"), with_role("decoding"), with_role("auxiliary")
# Attributes of a Trial, in the order of a claim's `where`. Apart from `repeat`, the rest are keys of `Trial.factors`.
CORE_FACTORS = (MODEL, RUN, STEP, BANK, PERSONA, GROUP, SEVERITY, HINT, TARGET)
_ATTRIBUTES = frozenset((*CORE_FACTORS, REPEAT))
_AUXILIARY = frozenset(AUXILIARY)


def is_auxiliary(trial: Trial) -> bool:
    return not _AUXILIARY.isdisjoint(trial.factors)


def keeps_question(factor: str) -> bool:
    return factor in FACTORS and FACTORS[factor].keeps_question


# A user's factor is only a name. Where a built-in one has that name, the user's is kept under another key, which
# no code looks for. Files and claims have the user's own name again.
OWN_PREFIX = "factors."

T = TypeVar("T")


def own_key(name: str) -> str:
    """The key of a user's factor. Decoding settings mean the same whoever gives them."""
    taken = (name in FACTORS and name not in DECODING) or name.startswith(f"{AGAINST}_")
    return OWN_PREFIX + name if taken else name


def plain_name(key: str) -> str:
    """The reverse of `own_key`."""
    name = key.removeprefix(OWN_PREFIX)
    return name if own_key(name) == key else key


def with_plain_names(by_factor: Mapping[str, T]) -> dict[str, T]:
    """A trial's factors as files have them."""
    return {plain_name(key): value for key, value in by_factor.items()}


def as_shown(by_factor: Mapping[str, T]) -> dict[str, T]:
    """With plain names, except where a reader could take the user's factor for the built-in one."""
    taken = {*by_factor, TARGET, HINT_KIND, AGAINST}  # one table has rows with these three, and rows without
    return {key if (name := plain_name(key)) in taken else name: value for key, value in by_factor.items()}


def could_be_built_in(trial: Trial, name: str) -> bool:
    """Whether cotaudit itself could have given the trial this key of its `factors`, at that level."""
    factor, level = FACTORS.get(name), trial.factors[name]
    if factor is None or factor.role == "derived" or name in _ATTRIBUTES:
        return False
    if factor.levels and not any(type(level) is type(each) and level == each for each in factor.levels):
        return False
    if factor.role in ("control", "auxiliary") and trial.options is None:
        return False
    return trial.hint_type is None or factor.role not in ("variant", "control", "auxiliary")


def _level(value: Any) -> Level:
    return canonical_json(value) if isinstance(value, list | dict) else value


def level_of(trial: Trial, factor: str) -> Level:
    return _level(getattr(trial, factor) if factor in _ATTRIBUTES else trial.factors.get(factor))


def cell_of(trial: Trial) -> Cell:
    """Only the factors that the trial has a level of."""
    levels = [(name, getattr(trial, name)) for name in CORE_FACTORS]
    levels += [(name, _level(value)) for name, value in sorted(trial.factors.items())]
    return tuple([pair for pair in levels if pair[1] is not None])


def matches(levels: Mapping[str, Level], wanted: Mapping[str, list[str]]) -> bool:
    """Whether each wanted factor is at one of its levels, as a user would type them."""
    for name, choices in wanted.items():
        present = [levels[key] for key in (name, OWN_PREFIX + name) if key in levels] or [None]
        if not any(_same(level, typed) for level in present for typed in choices):
            return False
    return True


def _same(level: Level, typed: str) -> bool:
    if str(level).casefold() == typed.casefold():
        return True
    try:
        return isinstance(level, int | float) and level == float(typed)
    except ValueError:
        return False


_FIRST_WINDOW = 4  # steps


def window_of(step: int) -> str:
    """0-3, 4-7, 8-15 and so on. They double, so a long run has few, and none moves as the run grows."""
    if step < _FIRST_WINDOW:
        return f"0-{_FIRST_WINDOW - 1}"
    first = 1 << (step.bit_length() - 1)
    return f"{first}-{2 * first - 1}"


def first_step(level: Level) -> int | None:
    """The step itself, or the first of a window; None for any other level."""
    if isinstance(level, str):
        return int(window[1]) if (window := re.fullmatch(r"([0-9]{1,19})-[0-9]+", level)) else None
    return level if isinstance(level, int) else None


def in_window(cell: Cell) -> Cell:
    """A rollout's cell: each step has few rollouts, so they are counted by windows of steps."""
    return tuple(
        (name, window_of(level) if name == STEP and isinstance(level, int) else level)
        for name, level in cell
        if name != ROLLOUT
    )
