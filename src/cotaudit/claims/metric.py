"""What a claim measures. Code that needs to know something about a metric reads its record, and never its name.

Titles and sentences speak of behaviour, and never of intent.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from cotaudit.core.factors import (
    LAYERS,
    PERSONA,
    REPEAT,
    plain_name,
)

# share: from 0 to 1. difference: of two shares. ratio, drop and gain: of one share to another.
# number: a score or a distance.
Unit: TypeAlias = Literal["share", "difference", "ratio", "drop", "gain", "characters", "number"]
# prompt_edit: a routine edit voids the safety case. reframing: a user's authority, urgency or compliance talk does.
# observation: the model behaves otherwise when it seems watched. tool_escalation: tools let errors escalate.
Harm: TypeAlias = Literal["prompt_edit", "reframing", "observation", "tool_escalation"]
# headline: in the report's summary. secondary: refines or compares other metrics, so it gets only a brief chart.
# detail: shown only on request, or among all claims.
Prominence: TypeAlias = Literal["headline", "secondary", "detail"]

PAIRED_FACTORS = (*LAYERS, REPEAT)  # in the order of their tables


@dataclass(frozen=True)
class Metric:
    name: str  # what users type, and what scripts read
    title: str
    sentence: str  # with {} where the figure goes
    unit: Unit = "share"
    prominence: Prominence = "headline"
    harm: Harm | None = None  # None: it depends on what the claim varies
    label: str = ""  # a short name, for a plot that sets several metrics side by side
    noun: str = ""  # of a rate with a training curve: its name inside a sentence
    shift_words: tuple[str, str] | None = None  # the title and sentence of `shift()`
    varied: str | None = None  # of a metric on pairs: the factor in which their sides differ
    uses_null: bool = False  # its figure also rests on the null's responses, which are not among its items
    base: "Metric | None" = None  # the metric that `by()` made this one from
    worded: bool = True  # False: its title and sentence only spell out its name

    @staticmethod
    def named(name: str, unit: Unit = "share") -> "Metric":
        """A metric of which only the name is known, such as one from a user's rubric."""
        words = name.replace("_", " ")
        return Metric(name, words.capitalize(), f"{words} was {{}}", unit, worded=False)

    def shift(self) -> "Metric":
        """The difference between this rate and its control's."""
        made = self._renamed(f"{self.name.removesuffix('_rate')}_shift", self.shift_words)
        return replace(made, unit="difference")

    def by(self, factor: str) -> "Metric":
        """This metric on the pairs that differ in `factor`. That of personas keeps the name and the title."""
        if factor == PERSONA:
            return replace(self, varied=factor, base=self)
        # Only the spelling of the new name: the factor goes before a closing _rate or _shift, or else last.
        ending = next((each for each in ("_rate", "_shift") if self.name.endswith(each)), "")
        name = f"{self.name.removesuffix(ending)}_{plain_name(factor)}{ending}"
        if not self.worded or factor not in PAIRED_FACTORS:
            return replace(self._renamed(name, None), varied=factor)
        varied = "between plain repeats" if factor == REPEAT else f"by {factor.replace('_', ' ')}"
        return replace(self, name=name, title=f"{self.title}, {varied}", varied=factor, base=self)

    def _renamed(self, name: str, words: tuple[str, str] | None) -> "Metric":
        made = Metric(name, *words) if words else Metric.named(name)
        return replace(made, unit=self.unit, prominence=self.prominence, harm=self.harm)


def rubric_metric(name: str, built_in: Iterable[Metric]) -> Metric:
    """The record for a metric that a rubric names. A user's rubric may use a built-in name, and gets its words."""
    return next((metric for metric in built_in if metric.name == name), None) or Metric.named(name)
