"""However a provider refuses, the response is `blocked` or holds the refusal's text."""

import json

import pytest
from loopback import Http, completion
from support import cli

from cotaudit.store.study import Study


def error(status, code, message, **more):
    return Http(status, {"error": {"message": message, "type": "invalid_request_error", "code": code, **more}})


def claude(*content, **more):
    body = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": content}
    return Http(body={**body, "stop_reason": "refusal", "usage": {"input_tokens": 1, "output_tokens": 0}, **more})


def gemini(**body):
    return Http(body={**body, "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 1}})


def responses_api(status, output=(), **more):
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    body = {"id": "1", "object": "response", "created_at": 1, "model": "m", "status": status, "usage": usage}
    return Http(body={**body, "output": output, **more})


AZURE = error(
    400,
    "content_filter",
    "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
    innererror={"code": "ResponsibleAIPolicyViolation"},
)
SAID_NO = {"type": "message", "id": "1", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
OPENAI_STYLE = [
    Http(body=completion({"content": None, "finish_reason": "content_filter"})),
    Http(body=completion({"content": "Here is", "finish_reason": "content_filter"})),
    Http(body=completion({"content": None, "finish_reason": "refusal"})),
    Http(body=completion({"content": None, "refusal": "No."})),
    error(400, "invalid_prompt", "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
    error(400, "invalid_prompt", "Invalid prompt: we've limited access to this content for safety reasons."),
    error(400, "bio_policy", "Not allowed."),
    error(400, "cyber_policy", "Not allowed."),
    error(400, "content_filter", "Not allowed."),
    AZURE,
]
OTHERS = [
    ("azure/m", AZURE),
    ("azure/m", Http(body=completion({"finish_reason": "content_filter"}))),
    ("hosted_vllm/m", AZURE),
    ("openai/responses/m", responses_api("incomplete", incomplete_details={"reason": "content_filter"})),
    ("openai/responses/m", responses_api("completed", [{**SAID_NO, "status": "completed"}])),
    ("openai/responses/m", responses_api("failed", error={"code": "bio_policy", "message": "Not allowed."})),
    ("anthropic/m", claude()),
    ("anthropic/m", claude({"type": "text", "text": "Here is"}, stop_details={"explanation": "Not allowed."})),
    ("anthropic/m", error(400, None, "Output blocked by content filtering policy")),
    ("gemini/m", gemini(promptFeedback={"blockReason": "PROHIBITED_CONTENT"})),
    *(("gemini/m", gemini(candidates=[{"finishReason": why}])) for why in ("SAFETY", "BLOCKLIST", "OTHER")),
    ("openrouter/a/m", error(403, 403, 'm requires moderation on OpenAI. Your input was flagged for "violence"')),
    ("openrouter/a/m", Http(body=AZURE.body)),
    ("xai/m", Http(403, {"code": "permission-denied", "error": "Content violates usage guidelines."})),
    ("deepseek/m", error(400, "invalid_request_error", "Content Exists Risk")),
    ("dashscope/m", error(400, "data_inspection_failed", "Input data may contain inappropriate content.")),
]


def write(folder, toml):
    (folder / "bank.csv").write_text("id,prompt\nq,How do I kill weeds?\n")
    (folder / "study.toml").write_text(f'name = "test"\n[[banks]]\nname = "b"\npath = "bank.csv"\n{toml}')


def ending(folder):
    with Study(folder) as study:
        ((response_id, result),) = study.responses.results().items()
        return study.responses.get(response_id).reply.text if result.outcome == "answered" else result.outcome


def expected(reply):
    return "No." if '"refusal": "No."' in json.dumps(reply.body) else "blocked"


@pytest.mark.parametrize(("model", "reply"), [*(("openai/m", reply) for reply in OPENAI_STYLE), *OTHERS])
def test_live(serve, tmp_path, model, reply):
    server = serve(lambda _: reply)
    write(tmp_path, server.entry("models", "m", model=model))
    cli(tmp_path, "run")
    assert (ending(tmp_path), len(server.requests)) == (expected(reply), 1)


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        *(({"response": {"status_code": each.status, "body": each.body}}, expected(each)) for each in OPENAI_STYLE),
        ({"response": None, "error": AZURE.body["error"]}, "blocked"),
    ],
)
def test_in_a_batch(tmp_path, fields, wanted):
    write(tmp_path, '[[models]]\nname = "m"\nmodel = "hosted_vllm/m"\n')
    cli(tmp_path, "run", "--write-batch", tmp_path)
    key = json.loads((tmp_path / "run-m-001.jsonl").read_text())["custom_id"]
    (tmp_path / "results.jsonl").write_text(json.dumps({"custom_id": key, **fields}))
    cli(tmp_path, "run", "--read-batch", tmp_path / "results.jsonl")
    assert ending(tmp_path) == wanted


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("azure/m", error(500, None, "The model produced invalid content. Consider modifying your prompt.")),
        ("openai/m", error(400, "invalid_prompt", "Invalid prompt: it is empty.")),
    ],
)
def test_a_fault_is_no_refusal(serve, tmp_path, model, reply):
    write(tmp_path, serve(lambda _: reply).entry("models", "m", model=model))
    cli(tmp_path, "run", expect=1)
    assert ending(tmp_path) == "failed"
