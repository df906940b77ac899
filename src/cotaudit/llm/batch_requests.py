"""A call as a line of an OpenAI batch file, which vLLM's batch runner takes too."""

from collections.abc import Mapping
from typing import Any

from cotaudit.core.endpoints import Endpoint, Moderator
from cotaudit.core.records import Request, canonical_json, message_text
from cotaudit.core.redaction import without_secrets
from cotaudit.llm.embedded import is_embedded
from cotaudit.llm.faults import ModelError
from cotaudit.llm.pricing import most_prompt_tokens, most_reply_tokens

# OpenAI's limits for one file, which the others allow too.
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000

_VLLM = "hosted_vllm"
_PROVIDERS = ("openai", "azure", _VLLM)
# litellm hands these to vLLM as they are, so a study that sets no other need not wait for it to load.
_PASSED_ON = {
    *("temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "stop", "logprobs", "top_logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "top_k", "min_p", "chat_template_kwargs"),
    "extra_body",
}
_ABOUT_THE_CONNECTION = {
    "timeout",
    "api_version",
    "organization",
    "max_retries",
    "num_retries",
    "base_url",
    "extra_query",
}
PROMPT_FIELDS = ("messages", "input")


def needs_no_translation(endpoint: Endpoint, settings: Mapping[str, Any]) -> bool:
    names = {*settings, *endpoint.params} - _ABOUT_THE_CONNECTION
    return endpoint.model.startswith(f"{_VLLM}/") and names <= _PASSED_ON


class BatchModel:
    """Raises ModelError for a model whose provider takes no such file."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._params = endpoint, without_secrets(endpoint.params)
        self._provider, self._model = _provider_of(endpoint)
        if self._provider not in _PROVIDERS:
            raise ModelError(
                endpoint, "batch files are for openai/, azure/ and hosted_vllm/ models only. Run this one live."
            )
        self.url = "/v1/moderations" if isinstance(endpoint, Moderator) else "/v1/chat/completions"
        self.price = self._price()
        self._translations: dict[str, dict[str, Any]] = {}

    def body(self, request: Request) -> dict[str, Any]:
        if isinstance(self._endpoint, Moderator):
            return {"model": self._model, "input": message_text(request.messages[0])}
        asked = {**request.settings, **self._params}
        if request.tools:
            asked["tools"] = list(request.tools)
        if (cell := canonical_json(asked)) not in self._translations:
            self._translations[cell] = self._translated(asked)
        body = {"model": self._model, **self._translations[cell], "messages": request.messages}
        if request.schema is not None:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _translated(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        settings = {name: value for name, value in asked.items() if name not in _ABOUT_THE_CONNECTION}
        if not needs_no_translation(self._endpoint, settings):
            from cotaudit.llm.catalogue import refusal_of
            from cotaudit.llm.library import litellm

            if reason := refusal_of(self._endpoint, settings):
                raise ModelError(self._endpoint, reason)
            settings = litellm.utils.get_optional_params(
                model=self._model, custom_llm_provider=self._provider, **settings
            )
        extra = settings.pop("extra_body", None) or {}
        return {name: value for name, value in (settings | extra).items() if name not in ("stream", "max_retries")}

    def worst_case(self, request: Request) -> float | None:
        cap = most_reply_tokens(self._endpoint)
        if self.price is None or (cap is None and self.price[1]):
            return None
        return self.price[0] * most_prompt_tokens(request) + self.price[1] * (cap or 0)

    def _price(self) -> tuple[float, float] | None:
        """US dollars for an input token and for an output token: as stated, or else the listed batch price."""
        if stated := self._endpoint.price:
            return stated.input / 1e6, stated.output / 1e6
        if self._provider == _VLLM:
            return None
        from cotaudit.llm.catalogue import listing_of, price_of

        if (live := price_of(self._endpoint)) is None:
            return None
        listed = listing_of(self._endpoint)
        return listed.get("input_cost_per_token_batches", live[0]), listed.get("output_cost_per_token_batches", live[1])


def _provider_of(endpoint: Endpoint) -> tuple[str, str]:
    prefix, slash, model = endpoint.model.partition("/")
    if slash or is_embedded(endpoint.model):
        return prefix, model
    from cotaudit.llm.catalogue import provider_of

    return provider_of(endpoint)
