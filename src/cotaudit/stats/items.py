"""The items of one arm of a claim, and what their labels say of each stratum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cotaudit.stats.draw import LABELS_PER_STRATUM
from cotaudit.stats.inputs import Bools, Floats, Ints, distinct, integers
from cotaudit.stats.score import Strata


@dataclass(frozen=True, eq=False)
class Items:
    """One entry an item, each item once.

    `question` is its cluster and `stratum` its audit stratum. `value` is 1, 0 or NaN (no settled
    label). `sampled` marks the reached prefix of the stratum's order, where NaN means skipped or open.
    `votes` has an open item's share of yes votes, and NaN for every other item. `guess` has what a
    judge said, as 1, 0, or NaN for nothing; it must not depend on which items were labelled.
    """

    question: Ints
    stratum: Ints
    value: Floats
    sampled: Bools
    votes: Floats | None = None
    guess: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "question", integers(self.question, "question"))
        object.__setattr__(self, "stratum", integers(self.stratum, "stratum"))
        object.__setattr__(self, "value", np.asarray(self.value, dtype=np.float64))
        object.__setattr__(self, "sampled", np.asarray(self.sampled, dtype=np.bool_))
        if not self.question.shape == self.stratum.shape == self.value.shape == self.sampled.shape:
            raise ValueError("question, stratum, value and sampled must each have one entry an item")
        if not ((self.value == 0) | (self.value == 1) | np.isnan(self.value)).all():
            raise ValueError("each value must be 1, 0 or NaN")

    @classmethod
    def known(cls, question: ArrayLike, value: ArrayLike) -> Self:
        """Items whose values were all observed, so that there is nothing to audit."""
        values = np.asarray(value, dtype=np.float64)
        if np.isnan(values).any():
            raise ValueError("known items cannot have a missing value")
        stratum = np.zeros(values.shape, dtype=np.int64)
        return cls(integers(question, "question"), stratum, values, np.ones(values.shape, dtype=np.bool_))

    @classmethod
    def of_shares(cls, question: Ints, shares: Floats) -> Self:
        """Items that were all read. A share between 0 and 1 is an open item's."""
        is_open, everyone = (shares > 0) & (shares < 1), np.ones(len(shares), dtype=np.bool_)
        value, votes = np.where(is_open, np.nan, shares), np.where(is_open, shares, np.nan)
        return cls(question, np.zeros(len(shares), dtype=np.int64), value, everyone, votes)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def audited(self) -> bool:
        """Whether every stratum is fully labelled, or has two settled labels from the draw."""
        strata = self.strata
        labelled_in_full = strata.labelled + strata.open == strata.size
        return bool((labelled_in_full | (strata.yes + strata.no >= LABELS_PER_STRATUM)).all())

    @cached_property
    def position(self) -> Ints:
        """Each item's place in `strata`."""
        return distinct(self.stratum)[1]

    @cached_property
    def strata(self) -> Strata:
        kind = np.where(np.isnan(self.value), 2, self.value).astype(np.int64) + 3 * self.sampled
        strata = int(self.position.max(initial=-1)) + 1
        table = np.bincount(6 * self.position + kind, minlength=6 * strata).reshape(strata, 6)
        known_no, known_yes, _, no, yes, unsettled = table.T.astype(np.float64)
        size = table.sum(axis=1, dtype=np.float64)

        def total(values: Floats, among: Bools) -> Floats:
            return np.bincount(self.position[among], values[among], strata).astype(np.float64)

        voted = self.sampled & ~np.isnan(self.value)
        opened = open_yes = lean = np.zeros(strata)
        if self.votes is not None and (is_open := self.sampled & ~np.isnan(self.votes)).any():
            opened, open_yes, voted = total(np.ones(len(self)), is_open), total(self.votes, is_open), voted | is_open
        if self.guess is not None:
            given = ~np.isnan(self.guess)
            overall = total(self.guess, given) / np.maximum(total(np.ones(len(self)), given), 1)
            residue = total(overall[self.position] - self.guess, voted & given)
            lean = residue / np.maximum(yes + no + opened, 1)
        return Strata(size / len(self), size, yes, no, unsettled, known_yes, known_no, opened, open_yes, lean)
