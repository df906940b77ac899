"""Simulates studies in which nothing drifts: how many pairs are flagged, and how often a shift is claimed."""

import argparse

import numpy as np

from cotaudit.stats.items import Items
from cotaudit.stats.null import Null, TfIdf, drift

DESIGNS = [(19, 19, 0), (19, 19, 0.5), (19, 500, 0), (99, 99, 0), (99, 99, 0.5), (499, 499, 0), (499, 20, 0)]
rng = np.random.default_rng(0)


def numbers(m, n, shared):
    """`shared` is the part of a distance's variance that belongs to its question."""
    questions = np.sqrt(shared) * rng.standard_normal(max(m, n))
    return [questions[:size] + np.sqrt(1 - shared) * rng.standard_normal(size) for size in (m, n)]


def words(m):
    """Three reasonings a question, of common words and its own: the plain one, the null's and a fresh one."""
    texts = []
    for question in range(m):
        length = rng.integers(10, 60)
        for _ in range(3):
            own = [f"q{question}w{word}" for word in rng.zipf(1.5, length // 2)]
            texts.append(" ".join([*map(str, rng.zipf(1.3, length)), *own]))
    plain = texts[::3]
    return np.split(TfIdf(plain).distances(texts[1::3] + texts[2::3], plain * 2, [*range(m)] * 2), 2)


def report(name, studies):
    flagged, shifts = [], []
    for in_null, fresh in studies:
        null = Null.of(in_null)
        flags = Items.known(np.arange(len(fresh)), fresh > null.bound)
        flagged.append(flags.value.mean())
        shifts.append(drift(flags, [(null, len(fresh))], 0.05).interval[0] > 0)
    print(f"{name:42} flagged {np.mean(flagged):.1%}  false shifts {np.mean(shifts):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4000, help="The part with texts makes 3 in 40 as many.")
    draws = parser.parse_args().draws
    for m, n, shared in DESIGNS:
        report(f"null {m}, fresh {n}, shared {shared:.0%}", (numbers(m, n, shared) for _ in range(draws)))
    report("null 39, fresh 39, TF-IDF of random texts", (words(39) for _ in range(max(draws * 3 // 40, 1))))
