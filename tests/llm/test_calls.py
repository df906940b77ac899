import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from loopback import DROP, Http, prompt_of
from support import new_study

from cotaudit.core.endpoints import Moderator
from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Request
from cotaudit.llm import dispatcher, faults
from cotaudit.llm.budget import spend_of
from cotaudit.llm.dispatcher import Job, make_calls
from cotaudit.llm.faults import ModelError
from cotaudit.llm.guards import sole_caller
from cotaudit.store.study import Study


def job(study, text, model=0, repeat=0, **request):
    return Job(study.config.models[model], Request([{"role": "user", "content": text}], **request), repeat, text)


def ask(study, *jobs):
    replies = []
    counts = make_calls(study, jobs, lambda _, reply: replies.append(reply))
    return counts, replies


def test_identical_calls_are_made_once_but_repeats_are_not(serve, tmp_path):
    server = serve(prompt_of)
    study = new_study(tmp_path, server.entry("models", "m", "concurrency = 1"))
    jobs = [job(study, text) for text in "aabb"] + [job(study, "a", repeat=1)]
    counts, replies = ask(study, *jobs)
    assert (counts.made, counts.reused, sorted(reply.text for reply in replies)) == (3, 2, list("aaabb"))
    assert ask(study, *jobs)[0].reused == 5
    assert len(server.requests) == 3


def test_a_call_and_what_is_stored_for_it_are_one_transaction(serve, tmp_path):
    study = new_study(tmp_path, serve(prompt_of).entry("models", "m"))
    with pytest.raises(ZeroDivisionError):
        make_calls(study, [job(study, "a")], lambda *_: 1 / 0)
    assert not study.calls.answered(job(study, "a").key)


def committed_calls(study):
    with closing(sqlite3.connect(study.db.path)) as db:
        return db.execute("SELECT count(*) FROM calls").fetchone()[0]


def test_replies_that_wait_share_a_commit_and_no_call_overtakes_it(serve, tmp_path):
    at_risk, commits = [], set()

    def answer(_):
        sent = len(server.requests)
        at_risk.append(sent - committed_calls(study))
        return "fine"

    def store_slowly(*_):
        commits.add(committed_calls(study))
        time.sleep(0.05)

    server = serve(answer)
    study = new_study(tmp_path, server.entry("models", "m", "concurrency = 6"))
    assert make_calls(study, [job(study, str(n)) for n in range(30)], store_slowly).made == 30
    assert committed_calls(study) == 30 > len(commits)
    assert max(at_risk) <= 6


def test_replies_that_are_lost_with_a_commit_still_count_as_spent(serve, tmp_path):
    priced = "price = { input = 0, output = 200000 }\nparams = { max_tokens = 5 }"  # $1 a call
    server, seen = serve(prompt_of), []
    study = new_study(tmp_path, "budget = 100" + server.entry("models", "m", priced))

    def fail_once(*_):
        time.sleep(0.1)
        seen.append(1)
        if len(seen) == 4:
            raise CotauditError("The disk is full.")

    with pytest.raises(CotauditError, match="full"):
        make_calls(study, [job(study, str(n)) for n in range(8)], fail_once)
    spend = spend_of(study)
    assert spend.lost >= 1
    assert (spend.stored, spend.total) == pytest.approx((committed_calls(study), len(server.requests)))


@pytest.mark.parametrize(
    "fault", [Http(429), Http(500), Http(502, "<html>Bad gateway</html>"), Http(200, "<html>Sign in</html>"), DROP]
)
@pytest.mark.parametrize("model", ["hosted_vllm/m", "openai/m"])
def test_a_lasting_fault_is_retried_then_stored_then_retried_by_the_next_run(serve, tmp_path, fault, model):
    server = serve(lambda _: fault)
    study = new_study(tmp_path, server.entry("models", "m", model=model))
    counts, replies = ask(study, job(study, "a"), job(study, "a"))
    assert counts.failed == 2
    assert all(reply.error for reply in replies)
    assert faults.ATTEMPTS <= len(server.requests) <= faults.ATTEMPTS * (2 if fault is DROP else 1)
    server.behave = prompt_of
    assert ask(study, job(study, "a"))[1][0].text == "a"


def test_litellm_adds_no_tries_of_its_own_to_a_moderation_call(serve, tmp_path):
    server = serve(lambda _: Http(500))
    moderator = Moderator(model="openai/omni-moderation-latest", api_base=server.url)
    counts, _ = ask(new_study(tmp_path), Job(moderator, Request([{"role": "user", "content": "a"}])))
    assert (counts.failed, len(server.requests)) == (1, faults.ATTEMPTS)


def test_a_time_out_is_retried(serve, tmp_path):
    server = serve(lambda _: time.sleep(2 if len(server.requests) == 1 else 0) or f"try {len(server.requests)}")
    study = new_study(tmp_path, server.entry("models", "m", "params = { timeout = 0.5 }"))
    assert ask(study, job(study, "a"))[1][0].text not in ("", "try 1")


@pytest.mark.parametrize("model", ["hosted_vllm/m", "openai/m"])
def test_retry_after_is_waited_for(serve, tmp_path, model):
    times = []
    busy = Http(429, headers={"Retry-After": "0.4"})
    server = serve(lambda _: times.append(time.monotonic()) or (busy if len(times) == 1 else "fine"))
    study = new_study(tmp_path, server.entry("models", "m", model=model))
    assert ask(study, job(study, "a"))[0].made == 1
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    ("status", "said", "fix"),
    [
        (401, "Incorrect key opensesame123", "key is missing or was refused"),
        (404, "The model `m` does not exist", "no such model"),
        (400, "Unsupported value: 'temperature' does not support 0.0", "does not take a setting"),
        (429, "insufficient_quota", "no credit"),
    ],
)
def test_a_hopeless_endpoint_stops_the_run(serve, tmp_path, monkeypatch, status, said, fix):
    monkeypatch.setenv("MINE", "opensesame123")
    server = serve(lambda _: Http(status, {"error": {"message": said}}))
    study = new_study(tmp_path, server.entry("models", "m", 'concurrency = 2\napi_key_env = "MINE"'))
    with pytest.raises(ModelError, match=fix) as raised:
        ask(study, *(job(study, str(number), settings={"temperature": 0.0}) for number in range(20)))
    assert len(server.requests) <= 2
    assert server.headers[0]["Authorization"] == "Bearer opensesame123"
    assert "opensesame123" not in str(raised.value)


def test_no_key_reaches_the_database(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "opensesame123")
    server = serve(
        lambda body: Http(500, {"error": {"message": "bad opensesame123"}}) if prompt_of(body) == "a" else "fine"
    )
    with new_study(tmp_path, server.entry("models", "m", 'api_key_env = "OPENAI_API_KEY"', "openai/m")) as study:
        counts, _ = ask(study, job(study, "a"), job(study, "b"))
    assert "bad [key]" in counts.first_error
    assert not any(b"opensesame123" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_prompt_that_is_too_long_fails_alone(serve, tmp_path):
    too_long = Http(400, {"error": {"message": "max_tokens is too large: the maximum context length is 9 tokens"}})
    server = serve(lambda body: too_long if prompt_of(body) == "long" else "fine")
    study = new_study(tmp_path, server.entry("models", "m", "params = { max_tokens = 5 }"))
    counts, _ = ask(study, job(study, "long"), job(study, "short"))
    assert (counts.made, counts.failed, len(server.requests)) == (1, 1, 2)


def test_an_endpoint_that_is_down_stops_the_run(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "DOWN_AFTER", 2)
    study = new_study(tmp_path, serve(lambda _: Http(503)).entry("models", "m", "concurrency = 1"))
    with pytest.raises(CotauditError, match="2 calls in a row"):
        ask(study, *(job(study, text) for text in "abcdef"))


def test_a_server_that_rejects_the_schema_is_asked_without_it(serve, tmp_path):
    server = serve(lambda body: Http(400) if "response_format" in body else "{}")
    study = new_study(tmp_path, server.entry("models", "m", "concurrency = 1"))
    assert ask(study, *(job(study, text, schema={"type": "object"}) for text in "ab"))[0].made == 2
    assert ["response_format" in body for body in server.requests] == [True, False, False]


def test_a_slow_endpoint_does_not_starve_a_fast_one(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "IN_MEMORY", 2)
    released = threading.Event()
    slow, fast = serve(lambda body: released.wait(20) and prompt_of(body)), serve(prompt_of)
    study = new_study(tmp_path, slow.entry("models", "slow", "concurrency = 2") + fast.entry("models", "fast"))
    order, slow_calls_meanwhile = [], []

    def on_reply(done, reply):
        assert reply.text == done.payload
        order.append(done.endpoint.name)
        if len(order) == 10:
            slow_calls_meanwhile.append(len(slow.requests))
            released.set()

    make_calls(study, (job(study, str(number), model) for model in (0, 1) for number in range(10)), on_reply)
    assert order == ["fast"] * 10 + ["slow"] * 10
    assert slow_calls_meanwhile == [2]


@pytest.mark.parametrize(("presses", "stored"), [(1, 1), (2, 0)])
def test_ctrl_c_finishes_what_is_in_flight_unless_pressed_again(serve, tmp_path, presses, stored):
    def press(_):
        for _ in range(presses):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.4)
        return "fine"

    server = serve(press)
    study = new_study(tmp_path, server.entry("models", "m", "concurrency = 1"))
    counts, replies = ask(study, job(study, "a"), job(study, "b"))
    assert (counts.interrupted, len(replies), len(server.requests)) == (True, stored, 1)


def test_another_thread_can_make_calls_but_not_at_the_same_time(serve, tmp_path):
    study = new_study(tmp_path, serve(prompt_of).entry("models", "m"))

    def elsewhere():
        with Study(tmp_path) as own:
            return ask(own, job(own, "a"))[0].made

    with ThreadPoolExecutor(1) as pool:
        with sole_caller(study), pytest.raises(CotauditError, match="Another"):
            pool.submit(elsewhere).result()
        assert pool.submit(elsewhere).result() == 1
