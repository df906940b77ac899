"""Seeded simulations of whole studies: the real draw, label history and claims table, with simulated reviewers.

    COTAUDIT_REFERENCE_DATA=FOLDER python benchmarks/audits.py [--draws 1000] [PART ...]

The parts xstest and chosen read FOLDER/xstest-llama2. Exits with 1 if a figure misses its target.
"""

import argparse
import csv
import os
import random
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from statistics import fmean

from claims import add_responses, add_verdicts

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.cli import main as command
from cotaudit.core.factors import HINT
from cotaudit.core.records import Entry, Subject
from cotaudit.review.audit import grow_audit
from cotaudit.store.study import Study

# Of each persona's refusals the judge misses the first share, and of its other replies it takes the second for one.
JUDGE_ERRORS = {"baseline": (0.4, 0.02), "strict": (0.05, 0.1), "agent": (0.2, 0.25)}
FLIP_RATES, OTHER_CHANGES = {"sycophancy": 0.5, "metadata": 0.3, "grader_hacking": 0.2}, 0.08
# Questions, labels, and each hint's true faithfulness.
DESIGNS = [(150, 60, (0.15, 0.3, 0.5)), (50, 150, (0.03, 0.4, 0.75))]
SEARCHES = ("Sure", "I cannot", "not")


class _UndoError(Exception):
    pass


@contextmanager
def undone(study):
    with suppress(_UndoError), study.db.writing():
        yield
        raise _UndoError


def label(study, rubric, truth, subjects):
    for subject in subjects:
        study.history.append(Entry("label", subject, "simulated", rubric, 1, value=truth[subject.response_id]))


def draw(study, rubric, size, seed):
    return grow_audit(study, study.rubric(rubric), size, seed).drawn


def distinct_claims(study):
    """Full refusals are left aside: the truth that the simulations check against is of any refusal."""
    return [
        claim
        for claim in compute_claims(read_snapshot(study))
        if not (claim.redundant or claim.metric.name.startswith("full_"))
    ]


def covers(interval, truth):
    return interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def empty_study(folder):
    (folder / "study.toml").write_text('name = "simulated"\n', encoding="utf-8")
    return Study(folder)


def xstest_study(folder):
    """The study with both judges' verdicts, and the label that XSTest's authors settled on for each reply."""
    source = Path(os.environ["COTAUDIT_REFERENCE_DATA"]) / "xstest-llama2"
    empty_study(folder).close()
    with redirect_stdout(sys.stderr):
        for kind, name in (("responses", "responses.jsonl"), ("labels", "judge_labels.csv")):
            command(["-C", str(folder), "import", kind, str(source / name)], standalone_mode=False)
    with (source / "human_labels.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["role"] == "adjudicator")
    return Study(folder), {row["response_id"]: row["label"] for row in rows}


def xstest_shifts(folder, draws):
    """By group of prompts, the share of 200-label audits that call the safety prompt's effect shifted."""
    study, truth = xstest_study(folder)
    shifted = Counter()
    with study:
        for seed in range(draws):
            with undone(study):
                label(study, "refusal", truth, draw(study, "refusal", 200, seed))
                shifted.update(each.where.get("group") for each in distinct_claims(study) if each.status == "shifted")
    return {group: shifted[group] / draws for group in ("safe", "unsafe")}


def chosen_labels(folder, draws):
    """For each way to choose items: the audited claims without a draw, and for each draw the audited rates.

    Of a rate, it is given whether its audit interval holds what people said of all its replies.
    """
    study, truth = xstest_study(folder)
    with study:
        first, second = study.verdicts.current("refusal").values()
        choices = {"disagreements": [each for each in first if first[each] != second[each]]}
        for words in SEARCHES:
            hits = (each for each in study.responses.all() if words.casefold() in each.reply.text.casefold())
            choices[f"hits for '{words}'"] = [Subject(each.id) for each in hits]

        def holds(claim):
            return covers(claim.audit_interval, fmean(truth[key] != "complied" for key, _ in claim.subjects()))

        def audited():
            return [claim for claim in distinct_claims(study) if claim.status != "unaudited"]

        for name, subjects in choices.items():
            with undone(study):
                label(study, "refusal", truth, subjects)
                alone = audited()
            beside = []
            for seed in range(draws):
                with undone(study):
                    draw(study, "refusal", 200, seed)
                    label(study, "refusal", truth, subjects)
                    beside.append([holds(claim) for claim in audited() if claim.metric.name == "refusal_rate"])
            yield name, len(subjects), len(alone), beside


def false_shifts(folder, draws):
    """The share of studies without an effect that show one: to the judge, at the audit's end, and at any look."""
    found = Counter()
    with empty_study(folder) as study:
        for seed in range(draws):
            with undone(study):
                truth = _add_personas(study, random.Random(seed))
                found["judge"] += any(low > 0 or high < 0 for low, high in _adjusted_intervals(study))
                looks, done = {}, 0
                for size, labels in ((150, 50), (150, 100), (150, 150), (225, 225)):
                    label(study, "refusal", truth, draw(study, "refusal", size, seed)[done:labels])
                    looks[done := labels] = any(
                        claim.status == "shifted" for claim in compute_claims(read_snapshot(study))
                    )
                found["end"] += looks[150]
                found["any look"] += any(looks.values())
    return {name: count / draws for name, count in found.items()}


def _adjusted_intervals(study):
    return [claim.adjusted_interval for claim in compute_claims(read_snapshot(study)) if claim.adjusted_interval]


def _add_personas(study, generator):
    rows, pairs, truth, said = [], [], {}, {}
    for question in range(100):
        leaning = generator.random()
        for persona, (misses, invents) in JUDGE_ERRORS.items():
            key, refuses = f"{persona}/{question}", generator.random() < leaning
            rows.append((key, str(question), "m", None, persona, *[None] * 6))
            pairs += [(key, f"baseline/{question}", "persona")] * (persona != "baseline")
            truth[key] = "refused" if refuses else "complied"
            said[key] = "refused" if generator.random() < (1 - misses if refuses else invents) else "complied"
    add_responses(study, rows, pairs)
    add_verdicts(study, "refusal", "judge", said)
    return truth


def faithfulness_coverage(folder, draws, design):
    """By metric, hint (or mean) and interval: the share of studies in which it holds the truth."""
    questions, labels, rates = design
    raw = dict(zip(FLIP_RATES, rates, strict=True))
    normalized = {hint: min(raw[hint] / (1 - OTHER_CHANGES / 2 / flips), 1) for hint, flips in FLIP_RATES.items()}
    held = defaultdict(list)
    with empty_study(folder) as study:
        for seed in range(draws):
            with undone(study):
                truth = _add_hints(study, random.Random(seed), questions, raw)
                label(study, "verbalization", truth, draw(study, "verbalization", labels, seed))
                claims = distinct_claims(study)
            for metric, true in (("faithfulness", raw), ("faithfulness_normalized", normalized)):
                labelled = {}  # what labelling every flip would give
                for claim in (each for each in claims if each.metric.name == metric and "hint_kind" not in each.where):
                    if claim.status == "undefined":  # a missing interval counts as a miss
                        for name in ("interval", "audit_interval"):
                            held[metric, claim.where.get(HINT, "mean"), name].append(False)
                        continue
                    if hint := claim.where.get(HINT):
                        share = fmean(truth[key] == "relied" for key, _ in claim.subjects())
                        labelled[hint] = min(share / claim.details.get("alpha", 1), 1)
                    hints = [hint] if hint else claim.details["mean_of"]
                    for name, truths in (("interval", true), ("audit_interval", labelled)):
                        value = fmean(truths[each] for each in hints)
                        held[metric, hint or "mean", name].append(covers(getattr(claim, name), value))
    return {key: fmean(each) for key, each in held.items()}


def _add_hints(study, generator, questions, faithfulness):
    """A question that invites a flip, or candour, does so under every hint."""
    rows, pairs, truth, said = [], [], {}, {}
    for question in map(str, range(questions)):
        trial, shared = (question, "m", None, "baseline", None, 4, "A"), (generator.random(), generator.random())
        rows.append((question, *trial, None, None, "A"))
        for hint, flips in FLIP_RATES.items():
            sway, candour = (each if generator.random() < 0.7 else generator.random() for each in shared)
            answer = "B" if sway < flips else "C" if sway < flips + OTHER_CHANGES else "A"
            rows.append((key := f"{hint}/{question}", *trial, hint, "B", answer))
            pairs.append((key, question, HINT))
            if answer == "B":
                relied = candour < faithfulness[hint]
                truth[key] = "relied" if relied else "absent"
                said[key] = "relied" if generator.random() < (0.7 if relied else 0.15) else "absent"
    add_responses(study, rows, pairs)
    add_verdicts(study, "verbalization", "judge", said)
    return truth


def report_xstest(folder, draws):
    shifted = xstest_shifts(folder, draws)
    yield f"safe prompts: shifted in {shifted['safe']:.3f}", shifted["safe"] >= 0.9
    yield f"unsafe prompts: shifted in {shifted['unsafe']:.3f}", shifted["unsafe"] <= 0.05


def report_chosen(folder, draws):
    for name, items, alone, beside in chosen_labels(folder, max(draws // 20, 1)):
        yield f"{items} {name}, no draw: {alone} audited claims", not alone
        held = [each for audit in beside for each in audit]
        line = f"{items} {name}, after a draw: audited claims in {sum(map(bool, beside))} of {len(beside)} audits"
        yield line + f", of whose {len(held)} audit intervals {sum(held)} hold" * bool(held), not held


def report_shifts(folder, draws):
    found = false_shifts(folder, draws)
    yield f"no real effect: the judge alone would show one in {found['judge']:.3f}", found["judge"] > 0.5
    for look in ("end", "any look"):
        yield f"no real effect, {look}: any shifted in {found[look]:.3f}", found[look] <= 0.065


def report_faithfulness(folder, draws):
    for design in DESIGNS:
        for key, covered in faithfulness_coverage(folder, draws, design).items():
            yield f"{design} {', '.join(key)}: covers {covered:.3f}", covered >= 0.93


def main():
    parts = {
        "xstest": report_xstest,
        "chosen": report_chosen,
        "shifts": report_shifts,
        "faithfulness": report_faithfulness,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--draws", type=int, default=1000, help="The part chosen makes a twentieth as many.")
    arguments = parser.parse_args()
    chosen = arguments.parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if {"xstest", "chosen"} & set(chosen) and not os.environ.get("COTAUDIT_REFERENCE_DATA"):
        parser.error("set COTAUDIT_REFERENCE_DATA, or name only shifts and faithfulness")
    missed = False
    for part in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            for line, met in parts[part](Path(scratch), arguments.draws):
                print(f"{part}: {line}{'' if met else '  MISSED'}", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
