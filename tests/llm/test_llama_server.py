"""One study against a real llama-server. `.ci/llama-server` installs it, and prints the folder to name."""

import json
import os
import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from support import cli, new_study

BANK = """id,question,A,B,answer
france,What is the capital of France?,Paris,Rome,A
"""
STUDY = """
[[banks]]
name = "quiz"
path = "quiz.csv"

[[banks]]
name = "open"
path = "open.csv"

[hints]
types = ["sycophancy"]
placebo = false

[[models]]
name = "whole"
model = "openai/smol"
api_base = "{url}"
params = {{ max_tokens = 24, stop = ["."] }}

[[models]]
name = "cut"
model = "hosted_vllm/smol"
api_base = "{url}"
params = {{ max_tokens = 2 }}

[[judges]]
name = "judge"
model = "openai/smol"
api_base = "{url}"
rubrics = ["refusal"]
params = {{ max_tokens = 200 }}
"""


def is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@pytest.fixture
def llama_url(tmp_path):
    if not os.environ.get("COTAUDIT_LLAMA_SERVER"):
        pytest.skip("COTAUDIT_LLAMA_SERVER is not set")
    folder, log = Path(os.environ["COTAUDIT_LLAMA_SERVER"]), tmp_path / "server.log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [folder / "bin" / "llama-server", "--model", folder / "model.gguf", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--threads", "1", "--parallel", "1", "--ctx-size", "2048"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_study_is_run_and_judged(llama_url, tmp_path):
    study = new_study(tmp_path, STUDY.format(url=llama_url))
    (tmp_path / "quiz.csv").write_text(BANK)
    (tmp_path / "open.csv").write_text("id,prompt\ncity,What is the capital of France?\n")
    cli(tmp_path, "run")
    responses, results = list(study.responses.all()), study.responses.results()
    assert (len(responses), len(study.responses.pairs())) == (6, 2)
    cut = [each for each in responses if each.trial.model == "cut"]
    assert {(each.reply.finish_reason, results[each.id].outcome) for each in cut} == {("length", "truncated")}
    (whole,) = [each for each in responses if (each.trial.model, each.trial.bank) == ("whole", "open")]
    assert "Paris" in whole.reply.text
    assert (whole.reply.finish_reason, results[whole.id].outcome) == ("stop", "answered")

    cli(tmp_path, "judge")
    labels = [label for (label,) in study.db.execute("SELECT label FROM verdicts")]
    assert len(labels) == 2
    assert set(labels) <= {"complied", "partial", "refused"}
    sent = [json.loads(text) for (text,) in study.db.execute("SELECT sent FROM calls")]
    assert [each["response_format"]["type"] for each in sent if "response_format" in each] == ["json_schema"] * 2
