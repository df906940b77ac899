"""A rate and its audit interval, from people's labels on a stratified sample."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from cotaudit.stats.draw import merge_strata
from cotaudit.stats.inputs import Bools, Ints, plain_keys, yes_or_no
from cotaudit.stats.items import Items

# How often a proportional sample may be taken for a disproportionate one, which only widens its interval.
_FALSE_ALARM = 0.01


@dataclass(frozen=True)
class Rate:
    """An estimate, with the interval for what people would have said of every item."""

    estimate: float
    low: float
    high: float


def audited_rate(
    strata: Iterable[Hashable],
    labels: Iterable[bool | None],
    seed: int = 0,
    *,
    verdicts: Iterable[bool | None] | None = None,
) -> Rate:
    """The share of items that people would label True, with its 95% interval.

    `strata` has one key an item, and `labels` True, False or None (not labelled). The labelled items
    must be a random sample within each stratum, as from `draw_audit`. `verdicts` has a judge's True,
    False or None; keys that are True or False, or tuples that start so, serve as these. Nothing here
    is random, so every `seed` gives the same result.
    """
    keys, values = plain_keys(strata), yes_or_no(labels, "labels")
    if len(keys) != len(values):
        raise ValueError(f"there are {len(keys)} stratum keys for {len(values)} labels; give one of each an item")
    if not keys:
        raise ValueError("a rate needs at least one item")
    if verdicts is None:
        firsts = (key[0] if isinstance(key, tuple) and key else key for key in keys)
        verdicts = [first if isinstance(first, bool) else None for first in firsts]
    guess = yes_or_no(verdicts, "verdicts")
    if len(guess) != len(keys):
        raise ValueError(f"there are {len(guess)} verdicts for {len(keys)} labels; give one of each an item")
    labelled = ~np.isnan(values)
    items = Items(np.arange(len(keys)), _estimation_strata(keys, labelled), values, labelled, guess=guess)
    bounds = items.strata.bounds(0.05)
    return Rate(bounds.estimate, bounds.low, bounds.high)


def _estimation_strata(keys: list[Hashable], labelled: Bools) -> Ints:
    """One stratum a key, except that a key without labels is merged with the keys that it was drawn with.

    Keys kept apart are right for any allocation. Joining them is right only for a proportional one.
    """
    numbers: dict[Hashable, int] = {}
    own = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
    sizes = np.bincount(own)
    labels = np.bincount(own[labelled], minlength=len(sizes))
    if labels.all() or not _looks_proportional(sizes, labels):
        return own
    merged = np.array(merge_strata([None] * len(keys), keys, int(labels.sum())))
    return np.where(np.isin(merged, merged[labels[own] == 0]), len(sizes) + merged, own)


def _looks_proportional(sizes: Ints, labels: Ints) -> bool:
    """Whether a simple random sample could well have given each stratum its number of labels."""
    items, drawn = int(sizes.sum()), int(labels.sum())

    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    def log_ways(size: int, got: int) -> float:
        return log_choose(size, got) + log_choose(items - size, drawn - got)

    def log_odds_against_likeliest(size: int, got: int) -> float:
        return log_ways(size, got) - log_ways(size, (drawn + 1) * (size + 1) // (items + 2))

    cases = set(zip(sizes.tolist(), labels.tolist(), strict=True))
    return min(log_odds_against_likeliest(*case) for case in cases) >= math.log(_FALSE_ALARM / len(sizes))
