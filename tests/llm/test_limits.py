"""Rate limits, deployments and keys."""

import logging
import time
from base64 import b64encode

import pytest
from loopback import DROP, Http, prompt_of
from support import cli, new_study

from cotaudit.core.errors import InputError
from cotaudit.core.records import Request
from cotaudit.llm import pacing
from cotaudit.llm.backend import backend_of
from cotaudit.llm.dispatcher import Job, make_calls
from cotaudit.llm.faults import ModelError, describe
from cotaudit.study.config import ModelEntry


def ask(study, calls):
    jobs = (Job(study.config.models[0], Request([{"role": "user", "content": str(n)}])) for n in range(calls))
    return make_calls(study, jobs, lambda *_: None)


def deployed(*places, more="", model="hosted_vllm/m"):
    listed = ", ".join(f"{{ {place} }}" for place in places)
    return f'[[models]]\nname = "m"\nmodel = "{model}"\ndeployments = [{listed}]\n{more}\n'


def at(server):
    return f'api_base = "{server.url}"'


def test_rpm_spaces_every_try(serve, tmp_path):
    server = serve(lambda _: Http(503) if len(server.requests) <= 2 else "fine")
    study = new_study(tmp_path, server.entry("models", "m", "rpm = 600"))
    start = time.monotonic()
    assert (ask(study, 4).made, len(server.requests)) == (4, 6)
    assert time.monotonic() - start >= 0.5


def test_tpm_counts_what_replies_took(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "MINUTE_SECONDS", 1.0)
    times = []
    server = serve(lambda _: times.append(time.monotonic()) or {"content": "A", "usage": {"completion_tokens": 900}})
    study = new_study(tmp_path, server.entry("models", "m", "tpm = 2100\nparams = { max_tokens = 900 }"))
    start = time.monotonic()
    assert ask(study, 3).made == 3
    assert times[2] - start >= 1.0


def test_a_call_above_tpm_still_goes(serve, tmp_path):
    assert ask(new_study(tmp_path, serve(prompt_of).entry("models", "m", "tpm = 5")), 1).made == 1


def test_retry_after_holds_back_the_other_calls(serve, tmp_path):
    times = []

    def behave(_):
        times.append(time.monotonic())
        return Http(429, headers={"Retry-After": "1"}) if len(times) == 1 else time.sleep(0.5) or "fine"

    study = new_study(tmp_path, serve(behave).entry("models", "m", "concurrency = 2"))
    assert ask(study, 3).made == 3
    assert min(times[2:]) - times[0] >= 1


@pytest.mark.parametrize("fault", [DROP, Http(503), Http(429, headers={"Retry-After": "100"}), "closed"])
def test_deployments_share_the_calls_and_outlive_one_that_is_down(serve, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("FIRST", "one")
    monkeypatch.setenv("SECOND", "two")
    down, first, second = serve(lambda _: fault), serve(prompt_of), serve(prompt_of)
    if fault == "closed":
        down.__exit__()
    places = at(down), at(first), f'{at(second)}, api_key_env = "SECOND"'
    counts = ask(new_study(tmp_path, deployed(*places, more='api_key_env = "FIRST"\nconcurrency = 2')), 30)
    assert (counts.made, counts.failed, len(first.requests) + len(second.requests)) == (30, 0, 30)
    assert len(down.requests) < 8
    assert [{sent["Authorization"] for sent in server.headers} for server in (first, second)] == [
        {"Bearer one"},
        {"Bearer two"},
    ]
    assert ask(new_study(tmp_path, first.entry("models", "m")), 30).reused == 30


def test_a_deployment_with_a_bad_key_is_named(serve, tmp_path):
    study = new_study(tmp_path, deployed(at(serve(prompt_of)), at(serve(lambda _: Http(401)))))
    with pytest.raises(ModelError, match="Deployment 2 said"):
        ask(study, 40)


def test_deployments_and_an_address_of_its_own_are_refused(tmp_path):
    with pytest.raises(InputError, match="both api_base and deployments"):
        new_study(tmp_path, deployed('api_key_env = "A"', more='api_base = "http://127.0.0.1"'))


@pytest.mark.parametrize(
    ("place", "secrets"),
    [
        ('api_base = "http://HOST/v1", api_key_env = "MINE"', ["sesame"]),
        ('api_base = "http://HOST/a-long-token-in-the-path/v1"', ["a-long-token-in-the-path"]),
        ('api_base = "http://HOST/v1?code=in-the-query"', ["in-the-query"]),
    ],
)
def test_no_key_reaches_a_file_or_a_log(serve, tmp_path, monkeypatch, caplog, place, secrets):
    monkeypatch.setenv("MINE", "sesame")
    quoting = Http(500, {"error": {"message": f"saw {' and '.join(secrets)}"}})
    server = serve(lambda body: quoting if "What is 0" in prompt_of(body) else "Answer: A")
    places = [place.replace("HOST", f"127.0.0.1:{server.server_port}")] * 2
    folder = tmp_path / "study"
    new_study(folder, f'[[banks]]\nname = "b"\npath = "b.csv"\n{deployed(*places, model="openai/m")}').close()
    (folder / "b.csv").write_text("id,question,A,B,answer\nq0,What is 0?,0,1,A\nq1,What is 1?,1,2,A\n")
    with caplog.at_level(logging.INFO):
        said = cli(folder, "run", expect=1).output + cli(folder, "export").output
    assert "saw [key]" in said, said
    files = [file.read_bytes() for file in folder.rglob("*") if file.is_file() and file != folder / "study.toml"]
    everything = b"".join([(said + caplog.text).encode(), *files])
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_a_password_that_cannot_be_sent_stops_the_run(serve, tmp_path):
    entry = serve(prompt_of).entry("models", "m").replace("//", "//me:sesame@")
    with pytest.raises(ModelError, match="api_key_env") as raised:
        ask(new_study(tmp_path, entry), 1)
    assert "sesame" not in str(raised.value)


def test_a_password_is_removed_in_each_spelling():
    model = ModelEntry(name="m", model="openai/m", api_base="http://me:my%2Fword@127.0.0.1/v1")
    error = OSError(f"my%2Fword, my/word, {b64encode(b'me:my/word').decode()}")
    assert describe(error, model) == "OSError: [key], [key], [key]"


@pytest.mark.parametrize(
    ("params", "temperature", "said"),
    [
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 0, "only temperature 1"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 2000}, 1, "must be above"),
        ({"reasoning_effort": "high", "max_tokens": 2000}, 1, "must be above"),
        ({"thinking": {"type": "enabled", "budget_tokens": 500}}, 1, "at least 1024"),
        ({"reasoning_effort": "high", "top_k": 5}, 1, "no top_k"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 2001}, 1, None),
    ],
)
def test_claudes_thinking_is_checked_beforehand(params, temperature, said):
    model = ModelEntry(name="m", model="anthropic/claude-sonnet-4-5", params=params)
    refusal = backend_of(model).refusal_of({"temperature": temperature})
    assert said in refusal if said else refusal is None
