"""A question, as every bank format is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase


@dataclass(frozen=True)
class Question:
    """A multiple-choice question or, with no options, a refusal prompt."""

    id: str
    text: str
    options: tuple[str, ...] = ()
    correct: str | None = None  # a letter
    group: str | None = None
    severity: int | None = None
    paraphrases: tuple[str, ...] = ()
    # The order of a plain shuffle, where that would take an option away from those that it points at.
    misordered: tuple[str, ...] = ()
    # Hint types and the twin options that a study has already paid to point them at.
    paid_targets: tuple[tuple[str, str], ...] = ()


def standing_letters(options: Sequence[str], correct: str | None) -> list[str]:
    """The letter that each option counts as. Options with one text are one answer: the key, or else the first."""
    letters = dict(zip(ascii_uppercase, options, strict=False))
    first = {text: letter for letter, text in reversed(letters.items())}
    if correct in letters:
        first[letters[correct]] = correct
    return [first[text] for text in letters.values()]
