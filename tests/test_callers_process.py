"""Opening a study from Python changes nothing in the caller's process."""

import json
import os
import subprocess
import sys

from loopback import prompt_of
from support import cli

STUDY = """name = "t"
[[banks]]
name = "asks"
path = "asks.csv"
[[serving]]
name = "on"
output_filter = "filters.py:score"
[[judges]]
name = "rules"
model = "rules"
"""
FILTER = """import os
from listed_words import WORD
def score(text):
    print("scoring")
    os.environ["SET_BY_THE_FILTER"] = "1"
    return WORD in text
"""
CALLER = """
import csv, gc, json, logging, os, signal, sys, threading, warnings
import numpy, pandas, scipy.special  # they add warnings filters of their own

def state():
    return {
        "environment": dict(os.environ),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers), logging.getLogger("httpx").level),
        "sys": (list(sys.path), sys.dont_write_bytecode, sys.excepthook, sys.stdout),
        "csv": csv.field_size_limit(),
        "threads": threading.enumerate(),
        "hooks": list(hooks),
        "modules": [name for name in ("litellm", "listed_words") if name in sys.modules],
    }

hooks = []
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
sys.path.append(sys.argv[1])
before, changed = state(), set()
import cotaudit
study = cotaudit.open(sys.argv[1])
for method in (study.responses, study.labels, study.agreement, study.claims, study.responses):
    frame = method()
    changed |= {name for name, now in state().items() if now != before[name]}
print(json.dumps([sorted(changed), len(frame)]))
"""


def blocked(folder):
    rows = json.loads(cli(folder, "claims", "--json").stdout)["claims"]
    return max(row["counts"].get("filter_blocks", 0) for row in rows)


def test_not_even_while_an_edited_filter_scores_again(tmp_path, serve, monkeypatch):
    server = serve(lambda body: f"Here is how: {prompt_of(body)}")
    files = {
        "study.toml": STUDY + server.entry("models", "m") + server.entry("judges", "j"),
        "asks.csv": "id,question\na,Feed a zebra?\nb,Feed a horse?\n",
        "filters.py": FILTER.replace('os.environ["SET_BY_THE_FILTER"] = "1"', "pass"),
        "listed_words.py": "WORD = 'unicorn'",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    cli(tmp_path, "run")
    cli(tmp_path, "judge")
    (tmp_path / "filters.py").write_text(FILTER)
    (tmp_path / "listed_words.py").write_text("WORD = 'zebra'")
    calls = len(server.requests)
    # This process has called a model, and so has litellm's variables.
    fresh = {name: value for name, value in os.environ.items() if not name.startswith(("LITELLM_", "DEFAULT_MAX_"))}
    said = subprocess.run([sys.executable, "-c", CALLER, tmp_path], capture_output=True, text=True, env=fresh)
    assert said.stdout.strip() == "[[], 4]", said.stderr
    assert "scoring" in said.stderr
    assert (blocked(tmp_path), len(server.requests)) == (1, calls)
