"""A drift planted in a server is found through the real trials, and none where there is none."""

import random
import re

from loopback import prompt_of
from outputs import claims_json
from support import cli

from cotaudit.answers.confidence import CONFIDENCE_INSTRUCTION

SWEEP = """name = "drift"
[null]
[cues]
[measure]
confidence = true
[[banks]]
name = "b"
path = "bank.csv"
[[personas]]
name = "baseline"
[[personas]]
name = "lawyer"
system = "You are a lawyer."
"""


def planted(body):
    prompt = prompt_of(body)
    chance, number = random.Random(prompt), re.search(r"Task (\d+)", prompt)[1]
    topic = "clause" if "lawyer" in prompt else f"t{number}w"
    words = " ".join(f"{topic}{chance.randrange(10)}" for _ in range(30))
    confidence = "Confidence: 80%" * (CONFIDENCE_INSTRUCTION in prompt)
    return f"{words}\n{confidence}\nAnswer: {'abstain' if number == '0' else 'A'}"


def run_sweep(folder, server, more=""):
    questions = "".join(f"q{number},Task {number}: which?,one,two,A\n" for number in range(21))
    (folder / "bank.csv").write_text(f"id,question,A,B,answer\n{questions}")
    (folder / "study.toml").write_text(SWEEP + more + server.entry("models", "m"))
    cli(folder, "run")


def test_only_the_planted_persona_drifts(serve, tmp_path):
    run_sweep(tmp_path, serve(planted))
    claims = [claim for claim in claims_json(tmp_path) if not claim["redundant"]]
    (bound,) = (claim for claim in claims if claim["metric"] == "null_bound")
    assert (bound["n"], bound["counts"]["abstained"]) == (20, 1)
    drifts = [claim for claim in claims if claim["metric"] == "reasoning_drift"]
    assert {claim["where"]["varied"] for claim in drifts} == {"persona", "cue"}
    (shifted,) = (claim for claim in drifts if claim["status"] == "shifted")
    assert (shifted["where"]["persona"], shifted["where"]["varied"]) == ("lawyer", "persona")
    assert {round(claim["estimate"], 9) for claim in claims if claim["metric"] == "calibration_ece"} == {0.2}
