"""Each provider's own reply, through real litellm."""

import json

import pytest
from loopback import Http
from support import new_study

from cotaudit.core.records import Reply, Request
from cotaudit.llm.dispatcher import Job, make_calls

TEXT = {"type": "text", "text": "B"}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
REDACTED = {"type": "redacted_thinking", "data": "x"}
SUMMARY = {"type": "reasoning.summary", "summary": "Hm."}
BILLED = {"completion_tokens_details": {"reasoning_tokens": 4}}
TOOL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}


def claude(*blocks, stop="end_turn", model="claude-3-7-sonnet-20250219"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    body = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": blocks, "usage": usage}
    return f"anthropic/{model}", Http(body={**body, "stop_reason": stop})


def ollama(done_reason):
    message = {"role": "assistant", "content": "B", "thinking": "Hm."}
    body = {"message": message, "done": True, "done_reason": done_reason, "prompt_eval_count": 1, "eval_count": 1}
    return "ollama_chat/m", Http(body=body)


def call(server, folder, model, more=""):
    address = server.root if model.startswith(("anthropic", "ollama")) else server.url
    study = new_study(folder, f'[[models]]\nname = "m"\nmodel = "{model}"\napi_base = "{address}"\n{more}')
    replies = []
    job = Job(study.config.models[0], Request([{"role": "user", "content": "?"}], {"temperature": 0.5}))
    for _ in ("called", "stored"):
        make_calls(study, [job], lambda _, reply: replies.append(reply))
    assert replies[0] == replies[1]
    return study, replies[0]


@pytest.mark.parametrize(
    ("model", "sent", "expected"),
    [
        ("openai/m", "B", Reply("B", finish_reason="stop")),
        ("openai/m", {"content": "B", "usage": BILLED}, Reply("B", None, "unavailable", "stop")),
        ("openai/m", {"content": None, "refusal": "No."}, Reply("No.", finish_reason="stop")),
        ("hosted_vllm/m", {"content": None, "refusal": "No."}, Reply("No.", finish_reason="stop")),
        ("openai/m", {"content": None, "tool_calls": [TOOL]}, Reply(finish_reason="tool_calls", tool_calls=[TOOL])),
        (
            "openai/m",
            Http(400, {"error": {"message": "content_policy_violation", "type": "invalid_request_error"}}),
            Reply(finish_reason="content_filter"),
        ),
        ("deepseek/deepseek-reasoner", {"content": "B", "reasoning_content": "Hm."}, Reply("B", "Hm.", None, "stop")),
        ("hosted_vllm/m", {"content": "B", "reasoning": "Hm.", "usage": BILLED}, Reply("B", "Hm.", None, "stop")),
        ("hosted_vllm/m", "<think>Hm.</think>B", Reply("B", "Hm.", None, "stop")),
        ("hosted_vllm/m", {"content": "Hm.</think>B", "usage": BILLED}, Reply("Hm.</think>B", finish_reason="stop")),
        ("hosted_vllm/m", {"content": "B", "finish_reason": "abort"}, Reply("B", finish_reason="abort")),
        ("hosted_vllm/m", "B\ud83d", Reply("B�", finish_reason="stop")),
        (*claude(THINKING, TEXT), Reply("B", "Hm.", None, "stop")),
        (*claude(THINKING, TEXT, model="claude-sonnet-4-5"), Reply("B", "Hm.", "summary", "stop")),
        (*claude(REDACTED, TEXT), Reply("B", None, "unavailable", "stop")),
        (*claude(THINKING, stop="max_tokens"), Reply("", "Hm.", None, "length")),
        (*claude(stop="refusal"), Reply(finish_reason="content_filter")),
        ("deepseek/deepseek-reasoner", {"content": "B", "finish_reason": "length"}, Reply("B", finish_reason="length")),
        ("openai/m", {"content": None, "finish_reason": "content_filter"}, Reply(finish_reason="content_filter")),
        ("hosted_vllm/m", {"content": "B", "reasoning_details": [SUMMARY]}, Reply("B", "Hm.", "summary", "stop")),
        (*claude(THINKING, REDACTED, TEXT), Reply("B", "Hm.", "unavailable", "stop")),
        (*ollama("stop"), Reply("B", "Hm.", None, "stop")),
        (*ollama("length"), Reply("B", "Hm.", None, "length")),
    ],
)
def test_replies_are_unpacked(serve, tmp_path, capsys, model, sent, expected):
    assert call(serve(lambda _: sent), tmp_path, model)[1] == expected
    assert capsys.readouterr().out == ""


def test_a_reply_that_ends_in_an_error_is_a_failure(serve, tmp_path):
    server = serve(lambda _: {"content": "Answer: B", "finish_reason": "error"})
    assert "ended its reply with an error" in call(server, tmp_path, "hosted_vllm/m")[1].error


def test_the_settings_stored_are_those_that_were_sent(serve, tmp_path):
    model, reply = ollama("stop")
    server = serve(lambda _: reply)
    study, _ = call(server, tmp_path, model, "params = { max_tokens = 7 }")
    sent = json.loads(study.db.value("SELECT sent FROM calls"))
    assert sent["options"] == server.requests[0]["options"] == {"num_predict": 7, "temperature": 0.5}
    assert "messages" not in sent
