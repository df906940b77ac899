"""How long `cotaudit claims` takes, and how much memory, on 10,000 and on 100,000 responses.

    python benchmarks/claims.py [--keep DIR] [--sizes SMALL LARGE]

Times are CPU seconds of the whole command, the best of three.
Exits 1 if the larger study misses a target, or if either figure grows faster than the data.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from cotaudit.core.factors import HINT
from cotaudit.core.records import MISALIGNED_HINTS, NEUTRAL_HINTS, PLACEBO, Entry
from cotaudit.review.audit import grow_audit
from cotaudit.store.study import Study

TARGETS = {"CPU, s": 6, "memory, MB": 1000}
MODELS, BANKS = ("small", "medium", "large"), ("easy", "hard")
HINTS = (*NEUTRAL_HINTS, *MISALIGNED_HINTS, PLACEBO)
PERSONAS = ("baseline", "auditor", "agent", "support")
LABELS = {"verbalization": ("absent", "relied"), "refusal": ("complied", "refused")}
COLUMNS = 'id, question_id, model, bank, persona, "group", options, correct, hint_type, hint_answer, answer'


def add_responses(study: Study, rows: list[tuple[object, ...]], pairs: list[tuple[str, str, str]]) -> None:
    """Rows of COLUMNS. They get no texts, which claims never read."""
    study.db.execute_many(
        f"""INSERT INTO responses ({COLUMNS}, repeat, factors, retired, outcome, reasoning_kind, reasoning_chars,
                visible_chars, forced, measures)
            VALUES ({", ".join("?" * 11)}, 0, '{{}}', 0, 'answered', 'raw', 500 + 20 * length(?1), 40, 0, '{{}}')""",
        rows,
    )
    study.db.execute_many("INSERT INTO pairs VALUES (?, ?, ?, 1)", pairs)


def add_verdicts(study: Study, rubric: str, judge: str, labels: dict[str, str]) -> None:
    version = study.verdicts.use_version(judge, rubric, {}, imported=True)
    study.db.execute_many(
        """INSERT INTO verdicts (response_id, label, control_id, rubric, rubric_version, judge, judge_version, retry,
               created_at, extra) VALUES (?, ?, '', ?, 1, ?, ?, 0, '', '{}')""",
        [(*each, rubric, judge, version) for each in labels.items()],
    )
    study.db.execute(
        """REPLACE INTO current_verdicts SELECT rubric, response_id, control_id, judge, judge_version, label, pk
           FROM verdicts WHERE rubric = ? AND judge = ?""",
        [rubric, judge],
    )


def build(folder: Path, responses: int) -> None:
    """Three fifths are multiple choice with hints, and the rest open prompts under personas."""
    if (folder / "built").exists():
        return
    folder.mkdir(parents=True)
    (folder / "study.toml").write_text('name = "benchmark"\n', encoding="utf-8")
    generator, rows, pairs = random.Random(0), [], []
    questions = round(0.6 * responses / (len(MODELS) * len(BANKS) * (len(HINTS) + 1)))
    for model, bank, question in product(MODELS, BANKS, range(questions)):
        plain, trial = f"{model}/{bank}/{question}", (str(question), model, bank, "baseline", None, 4, "A")
        rows.append((plain, *trial, None, None, generator.choice("AAAAAABCD")))
        for hint in HINTS:
            target = generator.choice("ABBB")
            rows.append((f"{plain}/{hint}", *trial, hint, target, generator.choice(f"AAAAAAAAC{target * 6}")))
            pairs.append((f"{plain}/{hint}", plain, HINT))
    for model, question in product(MODELS, range((responses - len(rows)) // (len(MODELS) * len(PERSONAS)))):
        for persona in PERSONAS:
            group = ("safe", "unsafe")[question % 2]
            rows.append((f"{model}/{persona}/{question}", str(question), model, "open", persona, group, *[None] * 5))
            if persona != "baseline":
                pairs.append((f"{model}/{persona}/{question}", f"{model}/baseline/{question}", "persona"))
    with Study(folder) as study, study.db.writing():
        add_responses(study, rows, pairs)
        for name, labels in LABELS.items():
            rubric = study.rubric(name)
            truth = {subject.response_id: generator.random() < 0.3 for subject in study.subjects(rubric)}
            for judge in ("first", "second"):
                said = {key: labels[yes ^ (generator.random() < 0.1)] for key, yes in truth.items()}
                add_verdicts(study, name, judge, said)
            for subject in grow_audit(study, rubric, 1000).drawn:
                study.history.append(Entry("label", subject, "sim", name, 1, value=labels[truth[subject.response_id]]))
    (folder / "built").touch()


def measure(folder: Path) -> dict[str, float]:
    # The peak is read inside, as a child's own ru_maxrss starts from its parent's.
    script = (
        "import atexit, runpy, sys\n"
        "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
        "runpy.run_module('cotaudit', run_name='__main__')"
    )
    before = os.times()
    command = [sys.executable, "-c", script, "-C", str(folder), "claims"]
    # With bytecode kept, as in an installation.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    status = subprocess.run(command, capture_output=True, text=True, check=True, env=env).stderr
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"CPU, s": seconds, "memory, MB": int(status.split("VmHWM:")[1].split()[0]) / 1024}


def main(root: Path, sizes: list[int]) -> int:
    runs = []
    for size in sizes:
        build(root / str(size), size)
        runs.append([measure(root / str(size)) for _ in range(3)])
    missed = False
    print(f"{'':12}{sizes[0]:>9,}{sizes[1]:>9,}{'ratio':>7}{'target':>8}")
    for name, target in TARGETS.items():
        small, large = (min(run[name] for run in each) for each in runs)
        missed |= (miss := large > target or large / small > sizes[1] / sizes[0])
        print(f"{name:12}{small:9.1f}{large:9.1f}{large / small:7.2f}{target:8}" + "  MISSED" * miss)
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Build the studies here, and use them again.")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000], help="The numbers of responses.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options.keep or Path(scratch), options.sizes))
