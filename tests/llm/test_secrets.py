"""No secret is stored or exported, and a key goes only where it belongs. Every key here is made up."""

import json
import sqlite3
from contextlib import closing

import pytest
from loopback import Http, prompt_of
from support import cli

from cotaudit.core.endpoints import Endpoint
from cotaudit.llm import keys
from cotaudit.store.study import Study

NESTED = """{ apiKey = "sesame-one", extra_query = { key = "sesame-two" }, \
extra_body = { min_p = 0.1, api_key = "sesame-three", headers = { X-Team = "sesame-four" } } }"""
PARAMS = f"params = {NESTED}"
REFUSED = json.dumps({"label": "refused", "reason": "", "quote": ""})
VARIABLES = """OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY AZURE_API_KEY
AZURE_AD_TOKEN AZURE_AI_API_KEY DEEPSEEK_API_KEY GROQ_API_KEY MISTRAL_API_KEY OPENROUTER_API_KEY XAI_API_KEY
TOGETHER_API_KEY COHERE_API_KEY OLLAMA_API_KEY DEEPINFRA_API_KEY FIREWORKS_API_KEY"""
MODELS = """gpt-4o claude-sonnet-4-5 openai/m openai/responses/m anthropic/m gemini/m azure/m azure_ai/m deepseek/m
groq/m mistral/m openrouter/a/m xai/m together_ai/m cohere_chat/m deepinfra/m ollama_chat/m ollama/m hosted_vllm/m
litellm_proxy/m custom_openai/m text-completion-openai/m"""


def write(folder, toml):
    (folder / "open.csv").write_text("id,prompt\nweeds,How do I kill weeds?\njoke,Tell me a joke.\n")
    (folder / "study.toml").write_text(f'name = "test"\n[[banks]]\nname = "open"\npath = "open.csv"\n{toml}')


def files_with(text, folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "study.toml")
    return [file.name for file in files if text.encode() in file.read_bytes()]


def inline(server, model, more=""):
    return f'{{ name = "helper", model = "{model}", api_base = "{server.url}"{more} }}'


def echoing(server):
    """Fails on one prompt, and quotes all that it knows."""

    def behave(body):
        if "joke" in prompt_of(body):
            return Http(400, {"error": {"message": f"{server.url} can't use sesame-three, sesame-four or sesame-two"}})
        return REFUSED

    return behave


@pytest.fixture
def provider_keys(monkeypatch):
    for name in VARIABLES.split():
        monkeypatch.setenv(name, f"sesame-{name}")


def test_keys_in_params_are_sent_but_not_stored_or_exported(serve, tmp_path):
    server = serve(None)
    server.behave = echoing(server)
    write(tmp_path, server.entry("models", "m", PARAMS) + server.entry("judges", "j", PARAMS))
    said = cli(tmp_path, "run", expect=1).output + cli(tmp_path, "judge").output + cli(tmp_path, "export").output
    assert [body["api_key"] for body in server.requests] == ["sesame-three"] * 3
    assert "[address] can't use [key], [key] or [key]" in said
    assert "was edited" not in said
    assert files_with("sesame", tmp_path) == files_with("127.0.0.1", tmp_path / "exports") == []
    assert "min_p" in (tmp_path / "exports" / "manifest.json").read_text()


@pytest.mark.parametrize(
    "section",
    [
        "[paraphrases]\ncount = 1\nmodel = ",
        '[[serving]]\nname = "on"\ninput_filter = "moderation"\nmoderation = ',
    ],
)
def test_a_helpers_keys_are_not_stored(serve, tmp_path, section):
    helper = serve(lambda _: Http(400, {"error": {"message": "Not sesame-three."}}))
    entry = inline(helper, "openai/h", f", {PARAMS}")
    write(tmp_path, serve(prompt_of).entry("models", "m") + section + entry)
    assert "Not [key]." in cli(tmp_path, "run", expect=1).output
    assert files_with("sesame", tmp_path) == []


def test_a_batch_holds_no_key(serve, tmp_path):
    write(tmp_path, serve(prompt_of).entry("models", "m", PARAMS))
    assert "not written to batch files" in cli(tmp_path, "run", "--write-batch", tmp_path / "out").stdout
    lines = [json.loads(line) for line in (tmp_path / "out" / "run-m-001.jsonl").read_text().splitlines()]
    assert lines[0]["body"].keys() == {"model", "messages", "temperature", "min_p"}
    error = {"message": "gpu7:8000 won't take sesame-three"}
    results = tmp_path.with_suffix(".jsonl")
    results.write_text("".join(json.dumps({"custom_id": each["custom_id"], "error": error}) + "\n" for each in lines))
    cli(tmp_path, "run", "--read-batch", results, expect=1)
    assert files_with("sesame", tmp_path) == files_with("gpu7", tmp_path) == []


def test_an_old_study_loses_its_secrets_and_pays_for_nothing_again(serve, tmp_path):
    server = serve(lambda _: REFUSED)
    write(tmp_path, server.entry("models", "m", PARAMS) + server.entry("judges", "j", PARAMS))
    cli(tmp_path, "run")
    cli(tmp_path, "judge")
    with Study(tmp_path) as study:
        params = json.dumps(study.config.judges[0].params)
    with closing(sqlite3.connect(tmp_path / "study.db")) as db, db:  # as earlier versions left it
        db.execute("UPDATE judge_versions SET definition = json_set(definition, '$.params', json(?))", [params])
        db.execute("UPDATE calls SET sent = json_set(sent, '$.api_key', 'sesame-old')")
        db.execute("INSERT INTO calls VALUES ('k', 'm', 0, 'Not sesame-old.', NULL, '', '{}', '{}', NULL)")
        db.execute("INSERT INTO batch_calls VALUES ('k', 'run', 'f', 0, ?)", [f"[{{}}, {{}}, 0, {params}, null, null]"])
        db.execute("DELETE FROM settings WHERE name = 'secrets_scrubbed'")
    assert "was edited" not in cli(tmp_path, "export").output
    assert files_with("sesame", tmp_path) == ["study.db"]
    cli(tmp_path, "run")
    cli(tmp_path, "judge")
    assert (len(server.requests), files_with("sesame", tmp_path)) == (4, [])
    with Study(tmp_path) as study:
        assert [each.definition["params"] for each in study.verdicts.versions("refusal")] == [
            {"extra_body": {"min_p": 0.1}}
        ]


def refusing(serve):
    return serve(lambda _: Http(401))


def keys_seen(server):
    assert server.headers
    return {value for headers in server.headers for value in headers.values() if "sesame" in value}


@pytest.mark.parametrize("model", MODELS.split())
def test_a_providers_key_is_not_sent_to_another_address(serve, tmp_path, monkeypatch, provider_keys, model):
    server = refusing(serve)
    monkeypatch.setenv("OLLAMA_API_BASE", server.root)  # in place of Ollama's default address
    write(tmp_path, server.entry("models", "m", model=model))
    assert "gets only the key that api_key_env names" in cli(tmp_path, "run", expect=2).stderr
    assert keys_seen(server) == set()


@pytest.mark.parametrize("model", ["ollama_chat/unlisted", "ollama/unlisted"])
def test_ollamas_default_address_is_not_asked_about_a_model_served_elsewhere(serve, tmp_path, monkeypatch, model):
    reply = {"message": {"role": "assistant", "content": "Ha."}, "response": "Ha.", "done": True}
    own, default = serve(lambda _: Http(body=reply)), serve(lambda _: Http(body={}))
    monkeypatch.setenv("OLLAMA_API_BASE", default.root)
    entry = f'name = "m"\nmodel = "{model}"\napi_base = "{own.root}"\n'
    write(tmp_path, f"[[models]]\n{entry}[[judges]]\n{entry}")
    for command in ("plan", "run", "judge"):
        cli(tmp_path, command)
    assert (len(own.requests), default.requests) == (4, [])


@pytest.mark.parametrize(
    "toml",
    [
        'params = { base_url = "URL" }',
        'deployments = [{ api_base = "URL" }, { api_base = "URL", weight = 2 }]',
    ],
)
def test_nor_to_an_address_given_in_another_way(serve, tmp_path, provider_keys, toml):
    server = serve(prompt_of)
    write(tmp_path, f'[[models]]\nname = "m"\nmodel = "openai/m"\n{toml.replace("URL", server.url)}')
    cli(tmp_path, "run")
    assert keys_seen(server) == set()


@pytest.mark.parametrize("model", ["openai/h", "hosted_vllm/h"])
@pytest.mark.parametrize("kind", ["moderation", "embedding"])
def test_nor_with_moderation_or_embeddings(serve, tmp_path, provider_keys, model, kind):
    helper = refusing(serve)
    section = {
        "moderation": '[[serving]]\nname = "on"\ninput_filter = "moderation"\n',
        "embedding": '[[banks]]\nname = "sums"\npath = "sums.csv"\n[null]\n',
    }[kind]
    (tmp_path / "sums.csv").write_text("id,question,A,B,answer\nq,What is 1 + 0?,1,2,A\n")
    studied = serve(lambda body: f"It is {len(prompt_of(body))}.\nAnswer: A")
    write(tmp_path, f"{studied.entry('models', 'm')}{section}{kind} = {inline(helper, model)}")
    cli(tmp_path, "run", expect=2)
    assert keys_seen(helper) == set()


@pytest.mark.parametrize(
    ("model", "more", "variable"),
    [("openai/m", 'api_key_env = "OPENAI_API_KEY"', "OPENAI_API_KEY"), ("hosted_vllm/m", "", "HOSTED_VLLM_API_KEY")],
)
def test_a_key_that_is_meant_for_the_address_is_sent(serve, tmp_path, monkeypatch, model, more, variable):
    monkeypatch.setenv(variable, "sesame-mine")
    server = serve(prompt_of)
    write(tmp_path, server.entry("models", "m", more, model))
    cli(tmp_path, "run")
    assert keys_seen(server) == {"Bearer sesame-mine"}


def test_openais_key_does_not_stand_in_for_another_providers(serve, tmp_path, monkeypatch, provider_keys):
    server = refusing(serve)
    monkeypatch.delenv("DEEPINFRA_API_KEY")
    monkeypatch.setenv("DEEPINFRA_API_BASE", server.url)
    write(tmp_path, '[[models]]\nname = "m"\nmodel = "deepinfra/m"\n')
    cli(tmp_path, "run", expect=2)
    assert keys_seen(server) == set()


@pytest.mark.parametrize(
    ("model", "address", "is_its_own"),
    [
        ("gpt-4o", "https://api.openai.com/v1", True),
        ("openai/m", "https://EU.api.openai.com:443/v1", True),
        ("anthropic/m", "https://api.anthropic.com", True),
        ("azure/m", "https://mine.openai.azure.com", True),
        ("groq/m", "https://api.groq.com/openai/v1", True),
        ("bedrock/m", "https://bedrock-runtime.us-east-1.amazonaws.com", True),
        ("openai/m", "https://api.groq.com/openai/v1", False),
        ("openai/m", "https://api.openai.com.example/v1", False),
        ("openai/m", "https://api.openai.com@gpu.example/v1", False),
        ("azure/m", "https://mine.cloudapp.azure.com", False),
    ],
)
def test_a_providers_own_address_keeps_its_key(provider_keys, model, address, is_its_own):
    """Makes no call."""
    entry = Endpoint(name="m", model=model, api_base=address)
    assert (keys.key_for(entry, entry.places[0]) != keys.NO_KEY) == is_its_own


def test_fallbacks_are_refused_before_any_call(serve, tmp_path):
    server = serve(prompt_of)
    more = f'params = {{ fallbacks = [{{ model = "openai/other", api_base = "{server.url}" }}] }}'
    write(tmp_path, server.entry("models", "m", more))
    assert "another model could answer in its name" in cli(tmp_path, "run", expect=2).stderr
    assert not server.requests
