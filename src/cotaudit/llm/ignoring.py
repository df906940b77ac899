"""Settings that a call asked for in vain. Loads no model library."""

from collections.abc import Iterator, Mapping
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.llm.embedded import is_embedded

# What providers call each, in lower case and without underscores.
_SPELLINGS = {"temperature": ("temperature",), "top_p": ("topp", "p"), "seed": ("seed", "randomseed")}


def ignored_settings(endpoint: Endpoint, asked: Mapping[str, Any], sent: Mapping[str, Any]) -> list[str]:
    """Those that were left out or altered on the way, and those that the provider takes and does not act on."""
    found, known = list(_leaves(sent)), known_to_ignore(endpoint, asked)
    return [
        name
        for name, value in asked.items()
        if name in _SPELLINGS and (name in known or not any((each, value) in found for each in _SPELLINGS[name]))
    ]


def known_to_ignore(endpoint: Endpoint, asked: Mapping[str, Any]) -> tuple[str, ...]:
    if is_embedded(endpoint.model):  # it samples a whole batch from one stream
        return ("seed",) if asked.get("temperature") else ()
    if endpoint.model.startswith("deepseek/"):  # its API has no seed, and samples in its own way while it thinks
        return ("temperature", "top_p", "seed") if _deepseek_thinks(endpoint) else ("seed",)
    return ()


def _deepseek_thinks(endpoint: Endpoint) -> bool:
    thinking, effort = endpoint.params.get("thinking"), endpoint.params.get("reasoning_effort")
    if "reasoner" in endpoint.model:
        return True
    if isinstance(thinking, dict):
        return thinking.get("type") != "disabled"
    return effort != "none" if effort else endpoint.model != "deepseek/deepseek-chat"


def _leaves(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _leaves(value)
        else:
            yield name.replace("_", "").lower(), value
