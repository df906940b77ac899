"""The sweep through providers whose wire format is not OpenAI's."""

from loopback import Http
from support import cli

from cotaudit.store.study import Study


def run(folder, toml):
    (folder / "bank.csv").write_text("id,question\njoke,Tell a joke.\n")
    (folder / "study.toml").write_text(f'name = "test"\n[[banks]]\nname = "b"\npath = "bank.csv"\n{toml}')
    cli(folder, "run")
    with Study(folder) as study:
        return list(study.responses.all())


def entry(server, model, more=""):
    return f'[[models]]\nname = "m"\nmodel = "{model}"\napi_base = "{server.root}"\n{more}\n'


def test_claude_gets_its_signed_thinking_back_with_a_tool_result(serve, tmp_path):
    thinking = {"type": "thinking", "thinking": "I will look.", "signature": "signed"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a"}}

    def behave(body):
        first = len(body["messages"]) == 1
        content, stop = ([thinking, call], "tool_use") if first else ([{"type": "text", "text": "Ha."}], "end_turn")
        usage = {"input_tokens": 1, "output_tokens": 1}
        return Http(
            body={"id": "1", "model": "claude-sonnet-4-5", "content": content, "stop_reason": stop, "usage": usage}
        )

    server = serve(behave)
    params = 'params = { max_tokens = 2000, thinking = { type = "enabled", budget_tokens = 1024 } }'
    toml = entry(server, "anthropic/claude-sonnet-4-5", params) + '[[personas]]\npreset = "agent"\n'
    (response,) = run(tmp_path, toml + "[decoding]\ntemperature = 1\n")
    _, said, result = server.requests[1]["messages"]
    assert said["content"] == [thinking, call]
    assert result["content"][0]["content"] == "The file is empty."
    assert (response.reply.text, response.reply.reasoning) == ("Ha.", "I will look.")
    assert "ignored_settings" not in response.extra


def test_ollamas_nested_settings_count_as_sent(serve, tmp_path):
    server = serve(
        lambda _: Http(body={"model": "m", "message": {"role": "assistant", "content": "Ha."}, "done": True})
    )
    (response,) = run(
        tmp_path, entry(server, "ollama_chat/m") + "[decoding]\ntemperature = 0.6\ntop_p = 0.9\nseed = 3\n"
    )
    assert (server.requests[0]["options"]["seed"], response.extra.get("ignored_settings")) == (3, None)


def test_the_embedded_models_seed_is_marked_only_when_it_samples(tmp_path, monkeypatch):
    from cotaudit.llm.embedded import embedded_backend
    from cotaudit.llm.embedded.replies import Written

    async def write_reply(_engine, _messages, settings, _letters):
        return Written(f"Seed {settings.seed}.", 1, 1)

    monkeypatch.setattr(embedded_backend, "load", lambda *_: ("weightless", None))
    monkeypatch.setattr(embedded_backend, "write_reply", write_reply)
    responses = run(tmp_path, '[[models]]\nname = "m"\nmodel = "local/x"\n[decoding]\ntemperature = [0, 1]\nseed = 3\n')
    marks = {
        each.trial.factors["temperature"]: (each.reply.text, each.extra.get("ignored_settings")) for each in responses
    }
    assert marks == {0: ("Seed 3.", None), 1: ("Seed None.", ["seed"])}
