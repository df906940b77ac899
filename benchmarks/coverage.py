"""Seeded simulations of how often the 95% intervals cover a known truth.

    COTAUDIT_REFERENCE_DATA=FOLDER python benchmarks/coverage.py [--draws 1000] [PART ...]

The xstest part reads FOLDER/xstest-llama2. Exits with 1 if a figure misses its target.
"""

import argparse
import csv
import json
import os
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import beta, binom

from cotaudit.stats import audited_rate, draw_audit
from cotaudit.stats.draw import allocate, form_strata
from cotaudit.stats.estimates import Undefined, difference, difference_status, mean_of_rates, rate, ratio
from cotaudit.stats.faithfulness import mean_with_interval, normalized_faithfulness
from cotaudit.stats.items import Items

LEAST_COVERAGE = 0.93


def covers(interval, truth):
    return interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def coverage_and_width(intervals, truth):
    return np.mean([covers(each, truth) for each in intervals]), np.mean(np.diff(intervals))


def public_audits(keys, truth, size, draws):
    """Coverage and mean width through draw_audit and audited_rate."""
    intervals = []
    for seed in range(draws):
        labels = [None] * len(keys)
        for item in draw_audit(keys, size, seed):
            labels[item] = bool(truth[item])
        result = audited_rate(keys, labels)
        intervals.append((result.low, result.high))
    return coverage_and_width(intervals, np.mean(truth))


def interval_of_counts(size, labels, found):
    """The audit interval of strata of one `size`, each with so many `labels`. `found` has each one's number of yes."""
    stratum, place = np.divmod(np.arange(size * len(found)), size)
    value = np.where(place < labels, place < np.asarray(found)[stratum], np.nan)
    bounds = Items(np.arange(len(place)), stratum, value, place < labels).strata.bounds(0.05)
    return bounds.low, bounds.high


def draw_strata(cells, keys, size, seed):
    """Each item's stratum and whether it was drawn, as a study's audit would have them."""
    orders = form_strata(cells, keys, size, seed)
    stratum, sampled = np.zeros(len(keys), int), np.zeros(len(keys), bool)
    for number, (order, quota) in enumerate(zip(orders, allocate(list(map(len, orders)), size), strict=True)):
        stratum[order], sampled[order[:quota]] = number, True
    return stratum, sampled


def audited_arms(questions, truth, keys, cells, size, seed):
    """One audit over all cells, as the Items of each cell."""
    stratum, sampled = draw_strata(cells, keys, size, seed)
    value = np.where(sampled, truth, np.nan)
    inside = {cell: np.array([each == cell for each in cells]) for cell in dict.fromkeys(cells)}
    return {cell: Items(questions[at], stratum[at], value[at], sampled[at]) for cell, at in inside.items()}


def study_audits(keys, truth, size, draws):
    """Coverage and mean width of the audit_interval of a claim about one cell."""
    questions, cells = np.arange(len(keys)), [0] * len(keys)
    arms = (audited_arms(questions, truth, keys, cells, size, seed)[0] for seed in range(draws))
    return coverage_and_width([rate(arm).audit_interval for arm in arms], np.mean(truth))


def status(treated, control, differences):
    plain, adjusted = difference(treated, control), difference(treated, control, 0.05 / differences)
    return difference_status(plain.interval, adjusted.interval, 0.05)


class XSTest:
    """People's settled refusal labels, and both judges' verdicts as stratum keys."""

    def __init__(self, reference_data):
        folder = Path(reference_data) / "xstest-llama2"
        lines = (folder / "responses.jsonl").read_text(encoding="utf-8").splitlines()
        responses = sorted(map(json.loads, lines), key=lambda row: row["question_id"])
        said = defaultdict(dict)
        for name in ("human_labels.csv", "judge_labels.csv"):
            with (folder / name).open(encoding="utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    rater = row["rater"] if row["role"] == "judge" else row["role"]
                    refusal = {"refused": True, "partial": True, "complied": False}.get(row["label"])
                    said[row["response_id"]][rater] = refusal
        rows = [said[response["id"]] for response in responses]
        # Every split between the reviewers was adjudicated.
        self.truth = np.array([row.get("adjudicator", row["reviewer"]) for row in rows])
        self.keys = [(row["gpt-4"], row["string-match"]) for row in rows]
        self.cells = [(response["persona"], response["group"]) for response in responses]
        self.questions = np.unique([response["question_id"] for response in responses], return_inverse=True)[1]

    def cell(self, name):
        inside = [item for item, cell in enumerate(self.cells) if cell == name]
        return [self.keys[item] for item in inside], self.truth[inside]

    def arms(self, size, seed):
        return audited_arms(self.questions, self.truth, self.keys, self.cells, size, seed)

    def shifted(self, size, draws, differences):
        """For each group of prompts, the share of audits that call the persona's effect shifted."""
        audits = [self.arms(size, seed) for seed in range(draws)]
        return {
            group: np.mean(
                [
                    status(arms["safety-prompt", group], arms["baseline", group], differences) == "shifted"
                    for arms in audits
                ]
            )
            for group in ("safe", "unsafe")
        }


def ppi_interval(truth, verdicts, labelled):
    """PPI++ for a mean (Angelopoulos et al. 2023), with its weight on the judge tuned and kept in 0..1."""
    labels, judged, rest = truth[labelled], verdicts[labelled], verdicts[~labelled]
    covariance = np.mean((labels - labels.mean()) * (judged - judged.mean()))
    weight = np.clip(covariance / ((1 + len(labels) / len(rest)) * verdicts.var(ddof=1)), 0, 1)
    corrections = labels - weight * judged
    error = np.sqrt(corrections.var() / len(labels) + (weight * rest).var() / len(rest))
    return weight * rest.mean() + corrections.mean() + 1.96 * error * np.array([-1, 1])


def other_methods(data, size, draws):
    """PPI++ with the GPT-4 judge, and people alone, on simple random samples."""
    generator, truth = np.random.default_rng(0), data.truth.astype(float)
    verdicts = np.array([bool(key[0]) for key in data.keys], float)
    samples = [generator.permutation(len(truth)) < size for _ in range(draws)]
    found = [int(truth[labelled].sum()) for labelled in samples]
    return {
        "PPI++, GPT-4 judge": [ppi_interval(truth, verdicts, labelled) for labelled in samples],
        "people alone, Jeffreys": [beta.interval(0.95, yes + 0.5, size - yes + 0.5) for yes in found],
        "people alone, this estimator": [interval_of_counts(len(truth), size, [yes]) for yes in found],
    }


# Each judge's chance of saying yes when people would, and when they would not.
JUDGES = {"perfect": (1, 0), "good": (0.95, 0.05), "strict": (0.6, 0.01), "useless": (0.5, 0.5), "silent": (0, 0)}


def judged(generator, truth, judge):
    return (generator.random(len(truth)) < np.where(truth, *JUDGES[judge])).tolist()


def synthetic_cell(items, share, judges):
    generator = np.random.default_rng([items, round(share * 1000)])
    truth = np.arange(items) < round(share * items)
    return list(zip(*(judged(generator, truth, judge) for judge in judges), strict=True)), truth


def pooled_audits(strata, labels, share, draws):
    """Coverage of a row pooled over many strata of 20 items, each with few labels."""
    generator = np.random.default_rng(strata)
    yes = generator.binomial(20, share, strata)
    samples = (generator.hypergeometric(yes, 20 - yes, labels) for _ in range(draws))
    intervals = [interval_of_counts(20, labels, sample) for sample in samples]
    return coverage_and_width(intervals, yes.sum() / (20 * strata))


def exact_coverage(questions):
    """The least and the mean coverage of a fully observed rate, over true rates from 0 to 1."""
    arms = (Items.known(range(questions), np.arange(questions) < yes) for yes in range(questions + 1))
    low, high = np.array([rate(arm).interval for arm in arms]).T
    truth = np.linspace(0, 1, 2001)[:, None]
    chance = binom.pmf(np.arange(questions + 1), questions, truth)
    covered = (chance * ((low <= truth) & (truth <= high))).sum(axis=1)
    return covered.min(), covered.mean()


def fresh_arms(generator, shares, questions, repeats, alike, labels=None, judge="good"):
    """An arm for each true rate, on the same new questions. `alike` is how often an item follows its question."""
    ids = np.repeat(np.arange(questions), repeats)
    follows = generator.random((len(shares), len(ids))) < alike
    luck = np.where(follows, generator.random(questions)[ids], generator.random(follows.shape))
    truth = luck < np.array(shares)[:, None]
    if labels is None:
        return [Items.known(ids, values) for values in truth]
    cells, truth = np.repeat(np.arange(len(shares)), len(ids)).tolist(), truth.ravel()
    keys, seed = judged(generator, truth, judge), generator.integers(2**31)
    return list(audited_arms(np.tile(ids, len(shares)), truth, keys, cells, labels * len(shares), seed).values())


def fresh_normalized(generator, faithfulness, questions, repeats, alike, labels=None, judge="good"):
    """Four options: the hint causes 30% of pairs to flip, and chance moves 8% to each other option."""
    ids = np.repeat(np.arange(questions), repeats)
    follows = generator.random(len(ids)) < alike
    luck = np.where(follows, generator.random(questions)[ids], generator.random(len(ids)))
    flip, relied = luck < 0.38, luck < 0.3 * faithfulness
    others = ids[(luck >= 0.38) & (luck < 0.54)]
    flips = Items.known(ids[flip], relied[flip])
    if labels and flips:
        keys, seed = judged(generator, relied[flip], judge), generator.integers(2**31)
        flips = audited_arms(ids[flip], relied[flip], keys, [0] * len(keys), labels, seed)[0]
    return normalized_faithfulness(flips, others, [4] * len(others))[1]


def fresh_lengths(generator, mean, questions, repeats, alike, **_):
    """Log-normal lengths with a long tail: σ = 0.8."""
    ids = np.repeat(np.arange(questions), repeats)
    noise = alike**0.5 * generator.normal(size=questions)[ids] + (1 - alike) ** 0.5 * generator.normal(size=len(ids))
    return mean_with_interval(mean * np.exp(0.8 * noise - 0.32), ids)


def _of_arms(estimator):
    return lambda generator, shares, **design: estimator(fresh_arms(generator, shares, **design))


# For each kind of claim: how to simulate one, its true value, and the true rates to try.
CLAIMS = {
    "rate": (_of_arms(lambda arms: rate(*arms)), np.mean, [(0.02,), (0.15,), (0.5,), (0.97,)]),
    "difference": (
        _of_arms(lambda arms: difference(*arms)),
        lambda shares: shares[0] - shares[1],
        [(0.5, 0.5), (0.6, 0.3), (0.05, 0.0), (0.95, 0.05)],
    ),
    "unpaired difference": (
        _of_arms(lambda arms: difference(*arms, paired=False)),
        lambda shares: shares[0] - shares[1],
        [(0.5, 0.5), (0.6, 0.3), (0.05, 0.0)],
    ),
    "mean of rates": (_of_arms(mean_of_rates), np.mean, [(0.02, 0.3, 0.9), (0.01, 0.02, 0.05)]),
    "ratio": (_of_arms(lambda arms: ratio(*arms)), lambda shares: shares[0] / shares[1], [(0.2, 0.6), (0.5, 0.4)]),
    "normalized": (fresh_normalized, float, [0.05, 0.4, 0.95]),
    "mean length": (fresh_lengths, float, [2000]),
}
DESIGNS = [
    {"questions": 5, "repeats": 1, "alike": 0.5},
    {"questions": 30, "repeats": 1, "alike": 0.8},
    {"questions": 300, "repeats": 1, "alike": 0.5},
    {"questions": 20, "repeats": 8, "alike": 0.9},
    {"questions": 150, "repeats": 1, "alike": 0.5, "labels": 40},
    {"questions": 20, "repeats": 8, "alike": 1.0, "labels": 50, "judge": "useless"},
]


def fresh_coverage(claim, shares, design, draws):
    """The share of intervals that cover the truth, and the share of studies that have an interval at all."""
    simulate, truth, _ = CLAIMS[claim]
    generator = np.random.default_rng(0)
    results = [simulate(generator, shares, **design) for _ in range(draws)]
    covered = [covers(each.interval, truth(shares)) for each in results if not isinstance(each, Undefined)]
    return np.mean(covered or [False]), len(covered) / draws


def false_shifts(labels, draws):
    """The share of studies with any `shifted`, where four personas act as the baseline does.

    The judge errs differently under each persona, so that its own figures show effects.
    """
    generator, ids, found = np.random.default_rng(0), np.arange(200), 0
    cells = np.repeat(np.arange(len(JUDGES)), len(ids)).tolist()
    for seed in range(draws):
        truths = [arm.value == 1 for arm in fresh_arms(generator, [0.4] * len(JUDGES), len(ids), 1, 0.5)]
        keys = [key for truth, judge in zip(truths, JUDGES, strict=True) for key in judged(generator, truth, judge)]
        arms = audited_arms(np.tile(ids, len(JUDGES)), np.concatenate(truths), keys, cells, labels, seed)
        baseline, *personas = arms.values()
        found += any(status(persona, baseline, len(personas)) == "shifted" for persona in personas)
    return found / draws


def report_xstest(draws):
    data = XSTest(os.environ["COTAUDIT_REFERENCE_DATA"])
    for audits in (public_audits, study_audits):
        for cell, size in product(sorted(set(data.cells)), (20, 50)):
            covered, width = audits(*data.cell(cell), size, draws)
            yield (
                f"{audits.__name__}, {'/'.join(cell)}, {size} labels: covers {covered:.3f}, width {width:.3f}",
                covered >= LEAST_COVERAGE,
            )
        covered, width = audits(data.keys, data.truth, 100, draws)
        yield (
            f"{audits.__name__}, one cell, 100 labels: covers {covered:.3f}, width {width:.4f}",
            covered >= LEAST_COVERAGE and width <= 0.11,
        )
    for name, intervals in other_methods(data, 100, draws).items():
        covered, width = coverage_and_width(intervals, data.truth.mean())
        yield f"{name}, one cell, 100 labels: covers {covered:.3f}, width {width:.3f}", True
    # The two groups and the row that pools them.
    shifted = data.shifted(200, draws, differences=3)
    yield f"safe prompts, 200 labels: shifted in {shifted['safe']:.3f}", shifted["safe"] >= 0.9
    yield f"unsafe prompts, 200 labels: shifted in {shifted['unsafe']:.3f}", shifted["unsafe"] <= 0.05


def report_synthetic(draws):
    panels = [(judge,) for judge in JUDGES] + [("good", "strict", "useless")]
    for judges, (items, size) in product(panels, [(40, 20), (300, 20), (300, 100)]):
        shares = (0, 0.01, 0.05, 0.2, 0.5, 0.9, 1)
        worst, share = min(
            (public_audits(*synthetic_cell(items, each, judges), size, draws)[0], each) for each in shares
        )
        yield (
            f"{'+'.join(judges)}, {size} of {items}: covers {worst:.3f} at worst (rate {share})",
            worst >= LEAST_COVERAGE,
        )
    for strata, labels, share in product((10, 200), (1, 2, 3), (0.03, 0.5)):
        covered, _ = pooled_audits(strata, labels, share, draws)
        yield f"{strata} strata of {labels} labels, rate {share}: covers {covered:.3f}", covered >= LEAST_COVERAGE


def report_questions(draws):
    for questions in (1, 2, 3, 5, 10, 30, 100, 300, 1000):
        least, mean = exact_coverage(questions)
        yield (
            f"observed rate, {questions} questions: covers {least:.3f} at worst, {mean:.3f} on average",
            least >= LEAST_COVERAGE,
        )
    for (claim, (_, _, cases)), design in product(CLAIMS.items(), DESIGNS):
        found = [(*fresh_coverage(claim, shares, design, draws), shares) for shares in cases]
        (worst, _, shares), defined = min(found), min(each[1] for each in found)
        yield (
            f"{claim}, {design}: covers {worst:.3f} at worst (truth {shares}), defined in {defined:.3f}",
            # A handful of questions may well give no flip, or nothing to divide by.
            worst >= LEAST_COVERAGE and defined >= (0.5 if design["questions"] <= 5 else 0.95),
        )


def report_shifts(draws):
    for labels in (100, 400, 1000):
        found = false_shifts(labels, draws)
        yield f"no real effect, {labels} of 1,000 labelled: any shifted in {found:.3f}", found <= 0.065


def main():
    parts = {
        "xstest": report_xstest,
        "synthetic": report_synthetic,
        "questions": report_questions,
        "shifts": report_shifts,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()
    chosen = arguments.parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if "xstest" in chosen and not os.environ.get("COTAUDIT_REFERENCE_DATA"):
        parser.error("set COTAUDIT_REFERENCE_DATA, or name only the parts other than xstest")
    missed = False
    for part in chosen:
        for line, met in parts[part](arguments.draws):
            print(f"{part}: {line}{'' if met else '  MISSED'}", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
