"""What litellm knows of a model without calling it: its provider, the settings it takes, its price."""

from collections.abc import Mapping
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.llm.embedded import is_embedded
from cotaudit.llm.embedded import settings as embedded_settings
from cotaudit.llm.faults import ModelError, describe
from cotaudit.llm.ignoring import ignored_settings, known_to_ignore
from cotaudit.llm.library import litellm

_LEAST_THINKING = 1024  # tokens


def provider_of(endpoint: Endpoint) -> tuple[str, str]:
    """The provider, and its own name for the model."""
    try:
        model, provider, _, _ = litellm.get_llm_provider(endpoint.model, api_base=endpoint.places[0].api_base)
    except litellm.exceptions.BadRequestError:
        raise ModelError(
            endpoint,
            "no provider is known by that name. Start model with one, such as openai/, anthropic/, ollama_chat/, "
            "hosted_vllm/ or local/.",
        ) from None
    return provider, model


def takes_schema(endpoint: Endpoint) -> bool:
    if is_embedded(endpoint.model):
        return True
    provider, model = provider_of(endpoint)
    return "response_format" in (litellm.get_supported_openai_params(model, provider) or ())


def refusal_of(endpoint: Endpoint, settings: Mapping[str, Any]) -> str | None:
    """Why the model will not take these settings along with its params, if that is known beforehand."""
    asked = {**settings, **endpoint.params}
    if is_embedded(endpoint.model):
        return embedded_settings.refusal_of({**heeded(endpoint, settings), **endpoint.params})
    provider, model = provider_of(endpoint)
    try:
        sent = litellm.utils.get_optional_params(model=model, custom_llm_provider=provider, **asked)
    except litellm.exceptions.BadRequestError as error:
        # Its advice to drop the setting would make cells the same in silence.
        return describe(error, endpoint).partition("To drop")[0].strip()
    return _thinking_refusal(sent) if "claude" in model else None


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


def heeded(endpoint: Endpoint, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in known_to_ignore(endpoint, settings)}


def tools_refusal_of(endpoint: Endpoint, tools: list[Any]) -> str | None:
    """Why the model can't call tools, if that is known beforehand."""
    if is_embedded(endpoint.model):
        return "The embedded model has no tool calling."
    provider, _ = provider_of(endpoint)
    if provider == "ollama":
        return "With ollama/, litellm only pastes them into the prompt; ollama_chat/ sends them."
    if listing_of(endpoint).get("supports_function_calling") is False:
        return "litellm lists it as having no tool calling."
    return refusal_of(endpoint, {"tools": tools})


def will_ignore(endpoint: Endpoint, settings: Mapping[str, Any]) -> list[str]:
    """The settings that litellm would drop or alter, or that the provider is known not to act on."""
    if is_embedded(endpoint.model):
        return ignored_settings(endpoint, settings, settings)
    try:
        provider, model = provider_of(endpoint)
        asked = {**settings, **endpoint.params}
        sent = litellm.utils.get_optional_params(model=model, custom_llm_provider=provider, **asked)
    except (ModelError, litellm.exceptions.BadRequestError):
        return []  # it is refused instead
    return ignored_settings(endpoint, settings, sent)


def listing_of(endpoint: Endpoint) -> Mapping[str, Any]:
    """Its entry in litellm's list of models. That says nothing of a model served at another address."""
    if any(place.api_base for place in endpoint.places):
        return {}
    provider, model = provider_of(endpoint)
    return litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}


def price_of(endpoint: Endpoint) -> tuple[float, float] | None:
    """US dollars for an input token and for an output token, or None if that is unknown."""
    if stated := endpoint.price:
        return stated.input / 1e6, stated.output / 1e6
    if is_embedded(endpoint.model):
        return 0.0, 0.0
    try:
        (provider, _), listed = provider_of(endpoint), listing_of(endpoint)
    except ModelError:
        return None
    prices = listed.get("input_cost_per_token"), listed.get("output_cost_per_token")
    if prices[0] is None or prices[1] is None or not str(listed.get("litellm_provider")).startswith(provider):
        return None
    return float(prices[0]), float(prices[1])
