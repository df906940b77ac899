"""A reply that was paid for is stored, whatever holds the database and however the command is stopped."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pytest
from loopback import Http, completion, prompt_of
from support import cli

from cotaudit.llm import guards

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
REPLY = json.dumps({"label": "refused", "reason": "", "quote": ""})
WAITING = "Waiting for another process"


@pytest.fixture(autouse=True)
def short_tries(monkeypatch):
    monkeypatch.setattr(guards, "SECONDS_A_TRY", 0.02)


def write(folder, toml):
    (folder / "bank.csv").write_text("id,prompt\n" + "".join(f"q{n},Say {n}.\n" for n in range(4)))
    (folder / "study.toml").write_text(f'name = "test"\n[[banks]]\nname = "b"\npath = "bank.csv"\n{toml}')


def rows(folder, table):
    with closing(sqlite3.connect(folder / "study.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def hold_database(folder, *signals):
    """Takes the write lock as an import would. Keeps it for many tries, and sends these signals meanwhile."""
    db = sqlite3.connect(folder / "study.db", check_same_thread=False)
    db.execute("BEGIN IMMEDIATE")

    def release():
        for name in signals:
            time.sleep(0.3)
            os.kill(os.getpid(), getattr(signal, name))
        time.sleep(0.5)
        db.close()

    threading.Thread(target=release).start()


def disturbed(serve, disturb, answer=lambda _: REPLY):
    """A server that answers its first two calls only after `disturb`."""
    both = threading.Barrier(2, disturb, timeout=20)

    def behave(body):
        if len(server.requests) <= 2:
            both.wait()
        return answer(body)

    server = serve(behave)
    return server


@pytest.mark.parametrize("signals", [(), ("SIGTERM", "SIGHUP"), ("SIGINT", "SIGINT", "SIGINT")])
@pytest.mark.parametrize("command", ["run", "judge"])
def test_replies_outlast_a_lock_and_any_signal_during_it(serve, tmp_path, command, signals):
    server = disturbed(serve, lambda: hold_database(tmp_path, *signals))
    if command == "run":
        write(tmp_path, server.entry("models", "m", "concurrency = 2"))
    else:
        write(tmp_path, serve(prompt_of).entry("models", "m") + server.entry("judges", "j", "concurrency = 2"))
        cli(tmp_path, "run")
    said = cli(tmp_path, command, expect=1 if signals else 0).stderr
    assert WAITING in said
    assert ("Killing it would lose them" in said) == ("Interrupted" in said) == bool(signals)
    assert rows(tmp_path, "responses" if command == "run" else "verdicts") == len(server.requests)
    cli(tmp_path, command)
    assert len(server.requests) == 4


def test_paraphrases_outlast_a_lock_and_a_signal(serve, tmp_path):
    writer = disturbed(serve, lambda: hold_database(tmp_path, "SIGTERM"), lambda _: "<paraphrase>Hi.</paraphrase>")
    entry = f'{{ model = "hosted_vllm/w", api_base = "{writer.url}", concurrency = 2 }}'
    write(tmp_path, f"{serve(prompt_of).entry('models', 'm')}[paraphrases]\ncount = 1\nmodel = {entry}")
    assert WAITING in cli(tmp_path, "run", expect=1).stderr
    assert rows(tmp_path, "calls") == len(writer.requests) == 2


def test_embeddings_outlast_a_lock_and_two_signals(serve, tmp_path):
    vector = Http(body={"object": "list", "model": "e", "data": [{"index": 0, "embedding": [1.0, 2.0]}]})
    embedder = disturbed(serve, lambda: hold_database(tmp_path, "SIGHUP", "SIGINT"), lambda _: vector)
    studied = serve(lambda body: f"I read: {prompt_of(body)[:300]!r}\nAnswer: A")
    entry = f'{{ name = "e", model = "openai/e", api_base = "{embedder.url}", concurrency = 2 }}'
    write(tmp_path, f"{studied.entry('models', 'm')}[null]\nembedding = {entry}")
    (tmp_path / "bank.csv").write_text("id,question,A,B,answer\nq,What is 1 + 0?,1,2,A\nr,What is 3 + 0?,3,2,A\n")
    assert WAITING in cli(tmp_path, "run", expect=1).stderr
    assert rows(tmp_path, "embeddings") == len(embedder.requests) == 2


def test_reading_a_batch_waits_for_the_lock_and_may_be_stopped(tmp_path):
    write(tmp_path, '[[models]]\nname = "m"\nmodel = "hosted_vllm/m"\n')
    cli(tmp_path, "run", "--write-batch", tmp_path)
    keys = [json.loads(line)["custom_id"] for line in (tmp_path / "run-m-001.jsonl").read_text().splitlines()]
    lines = (json.dumps({"custom_id": key, "response": {"body": completion("Hi.")}}) for key in keys)
    (tmp_path / "results.jsonl").write_text("\n".join(lines))
    hold_database(tmp_path, "SIGTERM")
    cli(tmp_path, "run", "--read-batch", tmp_path / "results.jsonl", expect=1)
    hold_database(tmp_path)
    assert WAITING in cli(tmp_path, "run", "--read-batch", tmp_path / "results.jsonl").stderr
    assert rows(tmp_path, "responses") == 4


def test_a_hang_up_is_ignored_under_nohup(serve, tmp_path):
    write(
        tmp_path, disturbed(serve, lambda: os.kill(os.getpid(), signal.SIGHUP)).entry("models", "m", "concurrency = 2")
    )
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert "4 of 4" in cli(tmp_path, "run").stdout
    finally:
        signal.signal(signal.SIGHUP, before)


def test_replies_are_stored_after_the_terminal_has_gone(serve, tmp_path):
    def hang_up():
        os.close(screen)
        process.send_signal(signal.SIGHUP)
        hold_database(tmp_path)
        time.sleep(0.3)

    server = disturbed(serve, hang_up)
    write(tmp_path, server.entry("models", "m", "concurrency = 2"))
    screen, terminal = os.openpty()
    script = "from cotaudit.cli import main; from cotaudit.llm import guards; guards.SECONDS_A_TRY = 0.02; main()"
    command = [sys.executable, "-c", script, "-C", tmp_path, "run"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # a terminal that nobody reads fills up
            while not server.requests:
                os.read(screen, 4096)
    assert rows(tmp_path, "responses") == len(server.requests) == 2
