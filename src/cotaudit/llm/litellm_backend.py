"""The back end for providers and servers: chat, moderation and embeddings, all through litellm."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cotaudit.core.endpoints import Deployment, Embedder, Endpoint, Moderator
from cotaudit.core.records import Reply, message_text
from cotaudit.llm.backend import Attempt, Backend, ignored_settings
from cotaudit.llm.faults import ModelError, describe
from cotaudit.llm.keys import key_for, missing_keys, provider_of
from cotaudit.llm.litellm_setup import litellm

# `timeout` in params changes these.
_TIMEOUT_SECONDS = 1200  # long reasoning takes minutes
_EMBEDDING_TIMEOUT_SECONDS = 120
_REROUTING = ("fallbacks", "model_list", "context_window_fallback_dict")
_PROMPT_FIELDS = {"messages", "system", "prompt", "input", "contents", "system_instruction", "extra_headers"}
_ANY_DEPLOYMENT = "all-deployments"
_LEAST_THINKING = 1024  # tokens


class LiteLLMBackend(Backend):
    def connect(self, study_folder: Path) -> None:
        """With several deployments, litellm's Router spreads the calls.

        Its own retries and cool-downs are off: the budget and the rate limits must see every try, and when all of the
        deployments have failed lately, a call should wait and not fail.
        """
        places = self.endpoint.places
        connections = [self._connection_to(place) for place in places]
        self._complete: Any = litellm.acompletion
        self._routes: dict[int | None, Mapping[str, Any]] = dict.fromkeys((None, 1), connections[0])
        if len(places) > 1:
            ids = {number: f"deployment-{number}" for number, _ in enumerate(places, 1)}
            listed = [
                {
                    "model_name": _ANY_DEPLOYMENT,
                    "litellm_params": {**to, "weight": place.weight},
                    "model_info": {"id": id_},
                }
                for id_, place, to in zip(ids.values(), places, connections, strict=True)
            ]
            self._complete = litellm.Router(model_list=listed, num_retries=0, disable_cooldowns=True).acompletion
            self._routes = {None: {"model": _ANY_DEPLOYMENT}, **{number: {"model": id_} for number, id_ in ids.items()}}

    def _connection_to(self, place: Deployment) -> dict[str, Any]:
        endpoint = self.endpoint
        provider_of(endpoint)
        if rerouting := next((name for name in _REROUTING if endpoint.params.get(name)), None):
            raise ModelError(
                endpoint,
                f"with '{rerouting}' in params, another model could answer in its name and be sent its key. Remove it. "
                "For several servers of one model, use deployments.",
            )
        connection: dict[str, Any] = {"model": endpoint.model, "max_retries": 0, "num_retries": 0}
        if place.api_base:
            if not place.api_base.strip().lower().startswith(("http://", "https://")):
                raise ModelError(endpoint, "api_base must start with http:// or https://.")
            connection["api_base"] = place.api_base
        if key := key_for(endpoint, place):
            connection["api_key"] = key
        return connection

    async def send(self, attempt: Attempt) -> dict[str, Any]:
        messages, arguments = attempt.request.messages, {**attempt.settings, **self._routes[attempt.deployment]}
        if isinstance(self.endpoint, Embedder):
            arguments.setdefault("timeout", _EMBEDDING_TIMEOUT_SECONDS)
            return await _embed([message_text(message) for message in messages], arguments)
        arguments.setdefault("timeout", _TIMEOUT_SECONDS)
        if isinstance(self.endpoint, Moderator):
            scores = await litellm.amoderation(input=message_text(messages[0]), **arguments)
            return dict(_plain(scores.model_dump(warnings=False)))
        return await self._chat(attempt, arguments)

    async def _chat(self, attempt: Attempt, arguments: dict[str, Any]) -> dict[str, Any]:
        request, sent = attempt.request, attempt.sent

        def note_settings(details: Mapping[str, Any]) -> None:
            body = (details.get("additional_args") or {}).get("complete_input_dict")
            if isinstance(body, dict) and body:
                sent.clear()
                sent.update(_plain({name: value for name, value in body.items() if name not in _PROMPT_FIELDS}))

        arguments["logger_fn"] = note_settings
        if request.tools:
            arguments["tools"] = _plain(request.tools)
        if attempt.with_schema:
            schema = {"name": "reply", "schema": _plain(request.schema)}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        # Copies, since some providers' adapters edit the messages that they are given.
        response = await self._complete(messages=_plain(request.messages), **arguments)
        raw: dict[str, Any] = _plain(response.model_dump(warnings=False))
        if not raw.get("choices"):
            raise ConnectionError("the reply holds no message")
        if (raw["choices"][0].get("provider_specific_fields") or {}).get("native_finish_reason") == "error":
            raise ConnectionError("the provider ended its reply with an error")
        return raw

    def read(self, raw: dict[str, Any]) -> Reply:
        if isinstance(self.endpoint, Embedder):
            return Reply() if "vector" in raw else Reply(error=raw["error"]["message"])
        return super().read(raw)

    def failed_deployment(self, error: Exception) -> int | None:
        failed = getattr(error, "failed_deployment_id", None)
        return next((number for number, route in self._routes.items() if route["model"] == failed), None)

    def schema_support(self) -> Literal["likely", "none"]:
        if isinstance(self.endpoint, Moderator | Embedder):
            return "none"
        provider, model = provider_of(self.endpoint)
        return "likely" if "response_format" in (litellm.get_supported_openai_params(model, provider) or ()) else "none"

    def refusal_of(self, settings: Mapping[str, Any]) -> str | None:
        try:
            sent = translated(self.endpoint, {**settings, **self.endpoint.params})
        except litellm.exceptions.BadRequestError as error:
            # litellm goes on to advise dropping the setting, which would silently make cells the same.
            return describe(error, self.endpoint).partition("To drop")[0].strip()
        return _thinking_refusal(sent) if "claude" in provider_of(self.endpoint)[1] else None

    def tools_refusal_of(self, tools: list[Any]) -> str | None:
        if provider_of(self.endpoint)[0] == "ollama":
            return "With ollama/, litellm only pastes them into the prompt; ollama_chat/ sends them."
        if listing_of(self.endpoint).get("supports_function_calling") is False:
            return "litellm lists it as having no tool calling."
        return self.refusal_of({"tools": tools})

    def will_ignore(self, settings: Mapping[str, Any]) -> list[str]:
        try:
            sent = translated(self.endpoint, {**settings, **self.endpoint.params})
        except (ModelError, litellm.exceptions.BadRequestError):
            return []  # the settings are refused instead
        return ignored_settings(self.endpoint, settings, sent)

    def check_access(self) -> list[str]:
        for place in self.endpoint.places:
            self._connection_to(place)
        return missing_keys(self.endpoint)

    def listed_price(self) -> tuple[float, float] | None:
        try:
            (provider, _), listed = provider_of(self.endpoint), listing_of(self.endpoint)
        except ModelError:
            return None
        prices = listed.get("input_cost_per_token"), listed.get("output_cost_per_token")
        if prices[0] is None or prices[1] is None or not str(listed.get("litellm_provider")).startswith(provider):
            return None
        return float(prices[0]), float(prices[1])

    def listed_cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        """litellm's list has other prices for long prompts and for service tiers."""
        if isinstance(self.endpoint, Embedder):
            return None
        (provider, model), tier = provider_of(self.endpoint), self.endpoint.params.get("service_tier")
        tier = tier if isinstance(tier, str) else None
        parts = litellm.cost_per_token(
            model, prompt_tokens, reply_tokens, custom_llm_provider=provider, service_tier=tier
        )
        return float(sum(parts))


def translated(endpoint: Endpoint, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as litellm would put them to the provider."""
    provider, model = provider_of(endpoint)
    return dict(litellm.utils.get_optional_params(model=model, custom_llm_provider=provider, **settings))


def listing_of(endpoint: Endpoint) -> Mapping[str, Any]:
    """The model's entry in litellm's list of models. That says nothing of a model served at another address."""
    if any(place.api_base for place in endpoint.places):
        return {}
    provider, model = provider_of(endpoint)
    return litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}


def _thinking_refusal(sent: Mapping[str, Any]) -> str | None:
    """Anthropic's rules. litellm sends what breaks them, and turns reasoning_effort into a budget."""
    thinking = sent.get("thinking")
    if not isinstance(thinking, dict) or thinking.get("type") == "disabled":
        return None
    if sent.get("temperature", 1) != 1:
        return "While Claude thinks, it takes only temperature 1."
    if "top_k" in sent:
        return "While Claude thinks, it takes no top_k."
    budget, most = thinking.get("budget_tokens"), sent.get("max_tokens") or sent.get("maxTokens")
    if isinstance(budget, int) and budget < _LEAST_THINKING:
        return f"Claude's thinking budget must be at least {_LEAST_THINKING} tokens."
    if isinstance(budget, int) and isinstance(most, int) and most <= budget:
        return f"max_tokens ({most}) must be above Claude's thinking budget ({budget})."
    return None


async def _embed(pieces: list[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The raw reply has one `vector`: the mean direction of the pieces, each weighed by its length."""
    reply = await litellm.aembedding(input=pieces, **arguments)
    raw = {"usage": _plain(dict(reply.get("usage") or {}))}
    rows = sorted(reply["data"], key=lambda row: row["index"])
    vectors = np.array([row["embedding"] for row in rows], dtype=np.float64)
    if vectors.ndim != 2 or len(vectors) != len(pieces):
        return {**raw, "error": {"message": f"the reply does not hold one vector for each of the {len(pieces)} inputs"}}
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        return {**raw, "error": {"message": "the reply holds a vector that is zero or not a number"}}
    return {**raw, "vector": np.average(vectors / lengths, axis=0, weights=[len(piece) for piece in pieces]).tolist()}


def _plain(value: object) -> Any:
    return json.loads(json.dumps(value, default=str))
