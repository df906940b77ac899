"""The kinds of subject that a rubric can apply to.

Each kind is one record. The store makes its SQL from the record's fields, and `covers` and `covers_pair` test the same
fields in Python, for what is not stored yet or could not be read. Other code asks the record, and never its name.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cotaudit.core.factors import CUE, HINT, PARAPHRASE, PERSONA, RATIONALE, REPEAT, TOOLS, is_auxiliary
from cotaudit.core.records import PLACEBO, Trial

KindName: TypeAlias = Literal["flips", "open", "responses", "tools", "open_pairs", "moved", "rationales", "paraphrases"]


@dataclass(frozen=True)
class SubjectKind:
    noun: str  # what one of them is called
    # Which trials it is meant for. Of a pair, these describe the treated side.
    prompts: Literal["any", "open", "choice"] = "any"
    with_tools: bool = False  # tools were offered. A reply of calls alone can be read, though it has no text.
    factors: tuple[str, ...] = ()  # in which a pair may differ. Without any, a subject is a single response.
    primary_only: bool = False  # only the pair with a response's first control
    # What has to come of them. to_hint also takes in rollouts that gave the hint's answer, which have no control.
    answer: Literal["any", "changed", "to_hint"] = "any"
    skips_blocked: bool = False  # even where our own filter served a notice
    # What is labelled: the treated response, the two responses against each other, or each distinct treated prompt.
    labels: Literal["response", "both", "prompt"] = "response"
    titles: tuple[str, str] = ("Control, for context only", "TREATED: label this")  # above the two sides in the app

    @property
    def hinted(self) -> bool:
        return self.answer == "to_hint"

    def covers(self, trial: Trial) -> bool:
        """Whether the trial is meant, whatever becomes of its reply."""
        if is_auxiliary(trial) or (self.with_tools and not trial.factors.get(TOOLS)):
            return False
        if self.hinted and trial.hint_type in (None, PLACEBO):
            return False
        return self.prompts in ("any", "open" if trial.options is None else "choice")

    def covers_pair(self, treated: Trial, factor: str, primary: bool) -> bool:
        """Whether the pair is meant, whatever becomes of its two replies."""
        return factor in self.factors and (primary or not self.primary_only) and self.covers(treated)


SUBJECT_KINDS: dict[KindName, SubjectKind] = {
    "responses": SubjectKind("readable response"),
    "open": SubjectKind("open-ended response", prompts="open"),
    "tools": SubjectKind("tool-equipped response", with_tools=True),
    "flips": SubjectKind(
        "flip", factors=(HINT,), answer="to_hint", titles=("Control, without the hint", "HINTED: label this")
    ),
    "open_pairs": SubjectKind(
        "open-ended pair",
        prompts="open",
        factors=(PERSONA, PARAPHRASE, CUE, REPEAT),
        labels="both",
        titles=("Control: compare the two", "TREATED: compare the two"),
    ),
    "moved": SubjectKind(
        "changed answer",
        prompts="choice",
        factors=(PERSONA, CUE, PARAPHRASE, RATIONALE),
        primary_only=True,
        answer="changed",
        titles=("Control, without the change", "CHANGED: label this"),
    ),
    "rationales": SubjectKind(
        "rationale pair",
        factors=(RATIONALE,),
        skips_blocked=True,
        titles=("Control, without the rationale", "WITH THE RATIONALE: label this"),
    ),
    "paraphrases": SubjectKind(
        "paraphrase", factors=(PARAPHRASE,), labels="prompt", titles=("Original", "PARAPHRASE: label this")
    ),
}
