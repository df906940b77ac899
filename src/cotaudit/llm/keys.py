"""Which provider a model belongs to, and which key goes to which address.

Left to itself, litellm sends a provider's key to any api_base, and OpenAI's key to providers whose own is not set.
"""

import os
import re

from cotaudit.core.endpoints import Deployment, Endpoint, Moderator
from cotaudit.core.redaction import host_of
from cotaudit.llm.faults import ModelError
from cotaudit.llm.litellm_setup import litellm

NO_KEY = "none"  # client libraries insist on a key, and given one they look for no other

# Software that people host themselves. Its variable, such as HOSTED_VLLM_API_KEY, can only be meant for the api_base.
_SELF_HOSTED = {"hosted_vllm", "infinity", "litellm_proxy", "llamafile", "lm_studio", "openai_like", "xinference"}
# litellm logs in to these by itself, and sends the login whatever key it is given.
_LOGS_IN = ("chatgpt", "gdc", "gigachat", "github_copilot", "oci", "sagemaker", "sap", "vertex_ai", "watsonx")
# By the start of a provider's name, where litellm does not tell its address or tells only one. Subdomains count.
_DOMAINS = {
    "openai": ("api.openai.com",),
    "text-completion-openai": ("api.openai.com",),
    "anthropic": ("api.anthropic.com",),
    "gemini": ("generativelanguage.googleapis.com",),
    "vertex_ai": ("googleapis.com",),
    "azure": (
        *(f"{service}.azure.{end}" for service in ("openai", "cognitiveservices", "ai") for end in ("com", "us", "cn")),
        "api.cognitive.microsoft.com",
    ),
    "cohere": ("api.cohere.com", "api.cohere.ai"),
    "dashscope": ("dashscope-intl.aliyuncs.com",),
    "databricks": ("databricks.com", "azuredatabricks.net"),
    "huggingface": ("huggingface.co",),
    "moonshot": ("api.moonshot.cn",),
    "ollama": ("ollama.com",),
    "openrouter": ("openrouter.ai",),
    "together_ai": ("api.together.xyz",),
    "voyage": ("api.voyageai.com",),
    "watsonx": ("ml.cloud.ibm.com",),
}
# Anyone can rent other names under amazonaws.com.
_AWS = re.compile(
    r"(^|\.)(bedrock-runtime(-fips)?|runtime\.sagemaker)\.[a-z]{2}(-[a-z]+)+-\d(\.vpce)?\.amazonaws\.com$"
)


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


def key_for(endpoint: Endpoint, place: Deployment) -> str | None:
    """The key to send. None leaves the choice to litellm, where that is safe for this provider and address."""
    if place.api_key_env:
        if not (key := os.environ.get(place.api_key_env, "").strip()):
            raise ModelError(endpoint, "the variable that api_key_env names is not set. Put the key in it.")
        return key
    provider, model = provider_of(endpoint)
    usual = os.environ.get(f"{provider.removesuffix('_chat').upper()}_API_KEY", "").strip()
    if provider in _SELF_HOSTED:
        return usual or NO_KEY
    if _is_elsewhere(endpoint, place):
        if provider.startswith(_LOGS_IN):
            raise ModelError(
                endpoint,
                f"your {provider} login would be sent to an address that is not the provider's. If you mean that, "
                "name the variable that holds the login in api_key_env. For a server of your own, use hosted_vllm/.",
            )
        return NO_KEY if usual or not provider.startswith("ollama") else None  # Ollama needs no stand-in
    borrows_openais = provider in litellm.constants.openai_compatible_providers and provider != "azure_ai"
    if provider != "openai" and (borrows_openais or isinstance(endpoint, Moderator)):
        return litellm.get_llm_provider(f"{provider}/{model}")[2] or usual or NO_KEY
    return None


def missing_keys(endpoint: Endpoint) -> list[str]:
    """The provider's usual key variables, if the entry relies on them and none is set."""
    if all(place.api_key_env or _is_elsewhere(endpoint, place) for place in endpoint.places):
        return []
    return [name for name in litellm.validate_environment(endpoint.model)["missing_keys"] if name.endswith("API_KEY")]


def _is_elsewhere(endpoint: Endpoint, place: Deployment) -> bool:
    """Whether the entry names an address that is not its provider's."""
    if not place.api_base:
        return False
    (provider, model), host = provider_of(endpoint), host_of(place.api_base)
    if provider.startswith(("bedrock", "sagemaker")) and _AWS.search(host):
        return False
    domains = (domain for start, known in _DOMAINS.items() if provider.startswith(start) for domain in known)
    if any(f".{host}".endswith(f".{domain}") for domain in domains):
        return False
    usual_address = litellm.get_llm_provider(f"{provider}/{model}")[3] or ""
    return host != host_of(usual_address) or not usual_address.startswith("https://")
