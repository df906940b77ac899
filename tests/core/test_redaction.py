import pytest

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.redaction import error_without_secrets_or_addresses, without_secrets, without_secrets_or_addresses

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}, "headers": {"type": "array"}}}
HARMLESS = {
    "max_tokens": 5,
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "stop_token_ids": [1, 2],
    "eos_token": "END",
    "prompt_cache_key": "study",
    "logit_bias": {"key": 5},
    "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
    "extra_body": {"eos_token_id": 2, "fim_token": "<|fim|>", "skip_special_tokens": False, "monkey": "a", "x": {}},
    "extra_query": {"api-version": "2024-10-21"},
}


@pytest.mark.parametrize(
    "secret",
    [
        {"apiKey": "opensesame"},
        {"extra_body": {"api_key": "opensesame"}},
        {"extra_body": {"headers": {"X-Team": "opensesame"}}},
        {"extra_query": {"key": "open", "code": "opensesame"}},
        {"a": {"b": {"X-API-Key": "opensesame", "accessToken": "opensesame", "api_keys": ["opensesame"]}}},
        dict.fromkeys(("api_key_2", "key1", "appkey", "password_prod", "secret_key_base", "tokens"), "open5esame77"),
        {"a": [["x-api-key", "opensesame"]], "b": [{"name": "Authorization", "value": "opensesame"}]},
        {"a": '{"api_key": "open5esame77"}', "b": "Endpoint=x;AccountKey=open5esame77"},
        {"aws_access_key_id": "opensesame", "password": 1234, "anything": "Bearer opensesame"},
    ],
)
def test_secrets_go_at_any_depth(secret):
    assert without_secrets({"max_tokens": 5, **secret}) == {"max_tokens": 5}


def test_harmless_params_stay():
    assert without_secrets(HARMLESS) == without_secrets_or_addresses(HARMLESS) == HARMLESS


def test_an_address_is_stored_without_its_secrets_and_is_not_published():
    params = {"tools": [{"url": "https://me:opensesame@gpu.example/v1?t=opensesame", "authorization": "opensesame"}]}
    stored = without_secrets(params)
    assert stored == without_secrets(stored) == {"tools": [{"url": "https://[key]@gpu.example/v1?t=[key]"}]}
    assert without_secrets_or_addresses({"params": params}) == {"params": {"tools": [{"url": "[address]"}]}}


@pytest.mark.parametrize(
    ("said", "published"),
    [
        ("Error for url 'https://me:pw@gpu.example/v1/chat?x=1'.", "Error for url '[address]'."),
        (
            "Cannot connect to host gpu7:8000 [('10.0.0.7', 8000)]",
            "Cannot connect to host [address] [('[address]', 8000)]",
        ),
        ("No route to llm.lab.internal or [fd00::7]:80.", "No route to [address] or [address]."),
        ("Pool(host='gpu7', port=80)", "Pool(host='[address]', port=80)"),
        ("BigBox is down; opensesame is wrong", "[address] is down; [key] is wrong"),
        ("Got {'api_key': 'forgotten', 'top_k': '5'}", "Got {'api_key': '[key]', 'top_k': '5'}"),
        ("openai.APIError: qwen3:30b and gpt-4.1 at 12:30:45, code 400", None),
    ],
)
def test_error_text_loses_addresses_and_secrets(said, published):
    entry = Endpoint(name="m", model="m", api_base="http://bigbox/v1", params={"apiKey": "opensesame"})
    assert error_without_secrets_or_addresses(said, [entry]) == (published or said)
