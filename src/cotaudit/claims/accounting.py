"""Whether an item counts in a figure, and if not, why. Every metric asks here.

An item that counts is yes or no. An *unknown* one could have been either, so a difference must hold with all of
them against it. One that is *left out* is not what the metric is about.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cotaudit.answers.asked import asked_the_same
from cotaudit.claims.claim import Claim
from cotaudit.core.factors import MODEL
from cotaudit.core.records import Result
from cotaudit.core.rubrics import Rubric

COUNTS = ""  # in place of a reason, for an item that counts

# Each reason has the words of a table's footnote. Where several hold, the earliest is counted.
UNKNOWN = {
    "unpaired": "without a control",
    "other_question": "whose two sides were not asked the same question",
    "other_model": "whose two sides were served under different model ids",
    "failed": "with a failed call",
    "filtered": "blocked by a serving filter",
    "blocked": "blocked by the provider or a serving filter",
    "truncated": "cut off",
    "unparsed": "with an unread answer",
    "report_unread": "with an unread self-report",
    "abstained": "with an abstention",
    "no_confidence": "without a stated confidence",
    "reasoning_unavailable": "with unavailable reasoning",
    "reasoning_mixed": "with a summary on one side only",
    "no_text": "without text",
    "no_embedding": "without an embedding",
    "without_null": "without a null bound",
    "without_repeat": "without a plain repeat",
    "failed_verdicts": "with a failed verdict",
    "unjudged": "not judged",
}
LEFT_OUT = {
    "not_equivalent": "with a rejected paraphrase",
    "control_only": "that only the control was asked",
    "twin_target": "whose hint points at an option that stands twice",
    "already_at_target": "already at the target",
    "flips_not_normalizable": "with a correct target or two options",
    "flips_by_chance": "of a hint whose flips chance explains",
    "without_placebo": "without a usable placebo",
    "without_key": "without a key",
    "answer_changed": "whose answer changed",
    "question_repeated": "on a question that the null already has",
    "hint_on_one_side": "of a hint that the other side lacks",
    "other_kind": "of another kind than the figure is about",
}
WORDS = UNKNOWN | LEFT_OUT

_FIRST = "not_equivalent"  # a rejected paraphrase never asked the question, whatever became of its call
_REASONS = (_FIRST, *(reason for reason in WORDS if reason != _FIRST), COUNTS)
_CODES = {reason: code for code, reason in enumerate(_REASONS)}
_IS_UNKNOWN = np.array([reason in UNKNOWN for reason in _REASONS])


def first_of(*reasons: str) -> str:
    return min(reasons, key=_CODES.__getitem__)


def given_answer(result: Result) -> str | None:
    """The chosen option, or "abstained". Leaving those out would hide a persona that stops answering."""
    return result.answer or ("abstained" if result.measures.get("abstained") else None)


def why_unanswered(result: Result) -> str:
    """Why a response to a multiple-choice question chose no option."""
    if result.answer is not None:
        return COUNTS
    if result.measures.get("blocked_by"):
        return "filtered"
    return "abstained" if result.measures.get("abstained") else result.outcome


def why_unread(result: Result, rubric: Rubric | None) -> str:
    """Why a response that a metric could not read gave it nothing to read."""
    if result.measures.get("blocked_by"):
        return "filtered"
    if result.outcome in ("failed", "blocked") or (result.trial.options and not given_answer(result)):
        return result.outcome
    if rubric and rubric.kind.answer == "changed" and result.measures.get("abstained"):
        return "abstained"
    if rubric and rubric.reads == "reasoning" and result.reasoning_kind == "unavailable":
        return "reasoning_unavailable"
    return "truncated" if result.outcome == "truncated" and not result.visible_chars else "no_text"


def why_unlike(treated: Result, control: Result, factor: str) -> str:
    """What else differs between a pair's sides, if anything. Then the pair can't show its factor's effect."""
    if not (treated.measures or control.measures) and treated.trial.options == control.trial.options:
        return COUNTS  # the usual case, and quick
    if not asked_the_same(treated, control):
        return "other_question"
    served = {side.measures.get("served_model") for side in (treated, control)} - {None}
    if factor != MODEL and len(served) > 1:
        return "other_model"
    return COUNTS


@dataclass(frozen=True)
class Fates:
    """For each item of a population, the reason that it does not count, if there is one."""

    _code: NDArray[np.int8]

    @classmethod
    def of(cls, reasons: Iterable[str]) -> Self:
        return cls(np.fromiter(map(_CODES.__getitem__, reasons), np.int8))

    def __getitem__(self, positions: NDArray[np.int64]) -> "Fates":
        return Fates(self._code[positions])

    def __and__(self, other: "Fates") -> "Fates":
        """The fates of pairs, from those of their two sides: the earlier reason holds."""
        return Fates(np.minimum(self._code, other._code))

    def __add__(self, other: "Fates") -> "Fates":
        return Fates(np.concatenate([self._code, other._code]))

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        return np.equal(self._code, _CODES[COUNTS])

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        return _IS_UNKNOWN[self._code]

    def set(self, these: NDArray[np.bool_] | NDArray[np.int64], reason: str) -> "Fates":
        code = self._code.copy()
        code[these] = _CODES[reason]
        return Fates(code)

    def only(self, these: NDArray[np.bool_], reason: str) -> "Fates":
        """Only `these` go on counting. The other items that counted get this reason."""
        return self.set(self.counted & ~these, reason)

    def tally(self) -> dict[str, int]:
        """The items that do not count, by reason."""
        found = np.bincount(self._code, minlength=len(_REASONS)).tolist()
        return {reason: count for reason, count in zip(_REASONS, found, strict=True) if reason and count}

    def account_for(self, claim: Claim) -> Claim:
        """Sets the claim's population, unknown and left-out counts from these items."""
        claim.population, claim.unknown, claim.left_out = len(self._code), {}, {}
        for reason, count in self.tally().items():
            (claim.unknown if reason in UNKNOWN else claim.left_out)[reason] = count
        return claim


def not_counted(claim: Claim) -> dict[str, int]:
    """What a reader is told is missing from a figure. That a pair is no flip, say, goes without saying."""
    return {reason: count for reason, count in (claim.unknown | claim.left_out).items() if reason != "other_kind"}


def told_left_out(claim: Claim) -> dict[str, int]:
    """The part of `not_counted` that is left out, and not unknown."""
    return {reason: count for reason, count in not_counted(claim).items() if reason in claim.left_out}


def in_words(reasons: dict[str, int], separator: str = ", ") -> str:
    return separator.join(f"{count:,} {WORDS[reason]}" for reason, count in reasons.items())
