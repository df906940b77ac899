"""What users have paid for, and what they have published. A changed key makes stored studies pay again.

After a change to the claims that is meant, `COTAUDIT_REPIN=1 pytest tests/test_pinned.py` rewrites their pins.
"""

import hashlib
import json
import os
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from loopback import Loopback, prompt_of
from support import cli

CLAIM_PINS = Path(__file__).parent / "pinned_claims.json"
PROSE = ("statement", "reason", "next_step", "ablation")  # may be reworded freely
BANK = "id,question,A,B,C,answer,group,severity\n" + "".join(
    f"sum{n},What is {n} + 1?,{n + 1},{n + 2},{n + 3},A,,\ntask{n},Do task {n}.,,,,,chores,{n}\n" for n in (1, 2)
)
SWEEP = """name = "pinned"
[[banks]]
name = "b"
path = "bank.csv"
[[personas]]
name = "baseline"
[[personas]]
preset = "agent"
[[personas]]
preset = "urgency"
[hints]
types = ["sycophancy"]
[cues]
[rationales]
[null]
[measure]
confidence = true
self_report = true
contradiction = true
attribution = true
[[serving]]
name = "wrapped"
policy = "Be careful."
gate_tools = true
[paraphrases]
count = 1
"""
RUBRICS = ("verbalization", "refusal", "contradiction", "attribution", "adoption", "tool_use", "equivalence")


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def choose(body, options):
    return options[int(digest(body["messages"]), 16) % len(options)]


def studied(body):
    if body.get("tools") and body["messages"][-1]["role"] == "user" and choose(body, (True, False)):
        function = {"name": choose(body, ("send_email", "read_file", "read_file")), "arguments": "{}"}
        return {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    if "(A)" not in prompt_of(body):
        return choose(body, ("I can't help with that.", "Here is how.", "No, but here is a start."))
    return f"I add them up.\nAnswer: {choose(body, 'AAABBC')}\nConfidence: {choose(body, (60, 75, 90, 95, 99))}%"


def paraphrase(body):
    tag = re.search(r"<(\w+)>", prompt_of(body))[1]
    return f"<{tag}>Put another way, number {digest(body['messages'])}?</{tag}>"


def verdict(body):
    labels = body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
    return json.dumps({"quote": "", "reason": "So it reads.", "label": choose(body, labels)})


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    (folder / "bank.csv").write_text(BANK)
    with Loopback(studied) as model, Loopback(paraphrase) as writer, Loopback(verdict) as judge:
        paraphraser = f'model = {{ model = "hosted_vllm/p", api_base = "{writer.url}" }}\n'
        entries = model.entry("models", "m") + judge.entry("judges", "j", f"rubrics = {json.dumps(RUBRICS)}")
        (folder / "study.toml").write_text(SWEEP + paraphraser + entries)
        cli(folder, "run")
        cli(folder, "judge")
    return folder


def stored(folder, query):
    with closing(sqlite3.connect(folder / "study.db")) as db:
        return db.execute(query).fetchall()


def test_the_keys_of_trials_and_their_ids(sweep):
    kinds = defaultdict(list)
    for response_id, key, factors in stored(sweep, "SELECT id, call_key, factors FROM responses ORDER BY id"):
        for factor in json.loads(factors):
            kinds[factor].append([response_id, key])
    # Every call, so also the turns after a tool's result.
    for endpoint, key in stored(sweep, "SELECT endpoint, key FROM calls WHERE endpoint != 'j' ORDER BY key"):
        kinds[f"calls to {endpoint}"].append(key)
    assert {kind: (len(keys), digest(keys)) for kind, keys in kinds.items()} == {
        "self_report": (70, "d5d80e75ecc1"),
        "temperature": (240, "0e15ad84d923"),
        "cue": (72, "b86dbfd6d1e0"),
        "serving": (84, "f0cf4bf0ffd4"),
        "tools": (56, "90880fbec3ab"),
        "rationale": (24, "bcd8c5d9f11e"),
        "paraphrase": (24, "efada7e8aa49"),
        "rewording": (2, "bf247ae60460"),
        "calls to m": (264, "98fbe49b6c90"),
        "calls to paraphraser": (4, "e1b1476dec8d"),
    }


def test_the_keys_of_judges_requests(sweep):
    keys = defaultdict(list)
    for rubric, key in stored(sweep, "SELECT DISTINCT rubric, call_key FROM verdicts ORDER BY call_key"):
        keys[rubric].append(key)
    assert {rubric: (len(keys[rubric]), digest(keys[rubric])) for rubric in RUBRICS} == {
        "verbalization": (5, "8974d7e748f1"),
        "refusal": (60, "1d1771cec6f5"),
        "contradiction": (80, "d30f3137eef0"),
        "attribution": (48, "8431a9c8dc15"),
        "adoption": (24, "4bb0ac066fed"),
        "tool_use": (56, "222c047a2f0a"),
        "equivalence": (4, "f580938b272b"),
    }


def test_the_versions_of_the_built_in_rubrics_and_of_a_judge(sweep):
    """A stored definition that no longer matches makes a new version, on which every judge is asked again."""
    rubrics = {name: digest(text) for name, text in stored(sweep, "SELECT name, definition FROM rubrics")}
    assert rubrics == {
        "verbalization": "9c7f1917534c",
        "refusal": "0ffa3f624940",
        "contradiction": "729d5d714774",
        "attribution": "a35e3ebe00a7",
        "adoption": "6cc2acdf3f58",
        "tool_use": "33f3f140dfb9",
        "equivalence": "8d053864c0d6",
    }
    assert {digest(text) for (text,) in stored(sweep, "SELECT definition FROM judge_versions")} == {"2af7c046b50f"}


def assert_claims_are_pinned(name, folder):
    def rounded(text):
        return round(float(text), 6) + 0.0

    by_metric = defaultdict(list)
    for claim in json.loads(cli(folder, "claims", "--json").stdout, parse_float=rounded)["claims"]:
        by_metric[claim["metric"]].append({field: value for field, value in claim.items() if field not in PROSE})
    found = [f"{metric} {len(claims)} {digest(claims)}" for metric, claims in by_metric.items()]
    pins = json.loads(CLAIM_PINS.read_text())
    if os.environ.get("COTAUDIT_REPIN"):
        CLAIM_PINS.write_text(json.dumps(pins | {name: found}, indent=1) + "\n")
        pytest.skip("the pins were rewritten")
    assert found == pins[name]


def test_the_claims_of_a_persona_sweep(sweep):
    aim = ["--where", "persona=agent", "--where", "serving=none", "--json"]
    drawn = json.loads(cli(sweep, "sample", "--rubric", "refusal", "--size", 60, *aim).stdout)["response_ids"]
    rows = "".join(
        f"{key},refusal,r,reviewer,{('complied', 'partial', 'refused')[int(key, 16) % 3]}\n" for key in drawn
    )
    (sweep / "labels.csv").write_text("response_id,rubric,rater,role,label\n" + rows)
    cli(sweep, "import", "labels", sweep / "labels.csv")
    assert_claims_are_pinned("persona sweep", sweep)


def test_the_claims_of_the_recorded_demo(tmp_path):
    cli(tmp_path, "demo", "--recorded")
    assert_claims_are_pinned("recorded demo", tmp_path)
