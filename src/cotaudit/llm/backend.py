"""What a back end is: how one request is sent and its reply read, and what is known of a model before any call.

Retries, rate limits, the budget and storing are the same for every back end, and are no part of one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cotaudit.answers.replies import unpack
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.model_kinds import EMBEDDED
from cotaudit.core.records import Reply, Request


@dataclass(slots=True)
class Attempt:
    """One try of a request."""

    request: Request
    settings: Mapping[str, Any]  # as `Backend.settings_for` gave them
    deployment: int | None  # counted from 1. None: any of the entry's
    with_schema: bool
    sent: dict[str, Any]  # stored with the call. A back end that translates the settings puts what it sent here.


class Backend(ABC):
    """Serves one entry of study.toml. It is cheap to make, and does nothing until `connect`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @abstractmethod
    def connect(self, study_folder: Path) -> None:
        """Gets ready to send, or raises ModelError."""

    def settings_for(self, request: Request) -> dict[str, Any]:
        return {**request.settings, **self.endpoint.params}

    @abstractmethod
    async def send(self, attempt: Attempt) -> dict[str, Any]:
        """The raw reply, as JSON. Never tries again: `faults.classify` decides what an exception means."""

    def read(self, raw: dict[str, Any]) -> Reply:
        return unpack(raw)

    def failed_deployment(self, error: Exception) -> int | None:
        """The number of the deployment that gave this error, where the entry has several."""
        return None

    # What is known before any call

    @property
    def concurrency(self) -> int:
        return self.endpoint.concurrency

    @abstractmethod
    def schema_support(self) -> Literal["sure", "likely", "none"]:
        """Whether it takes a reply's JSON Schema. Where that is only likely, a refused request is sent without."""

    @abstractmethod
    def refusal_of(self, settings: Mapping[str, Any]) -> str | None:
        """Why the model will not take these settings along with its params."""

    @abstractmethod
    def tools_refusal_of(self, tools: list[Any]) -> str | None:
        """Why the model can't call these tools."""

    def will_ignore(self, settings: Mapping[str, Any]) -> list[str]:
        """The settings that would have no effect."""
        return ignored_settings(self.endpoint, settings, settings)

    def check_access(self) -> list[str]:
        """Raises ModelError for a wrong address or key. Gives the variables in which a key was expected in vain."""
        return []

    @abstractmethod
    def listed_price(self) -> tuple[float, float] | None:
        """US dollars for an input token and for an output token, or None if that is unknown."""

    def listed_cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        """What a call costs, where the listed price times its tokens would not tell."""
        return None


def backend_of(endpoint: Endpoint) -> Backend:
    """Loads that back end's libraries, which may take seconds."""
    if endpoint.kind is EMBEDDED:
        from cotaudit.llm.embedded.embedded_backend import EmbeddedBackend

        return EmbeddedBackend(endpoint)
    from cotaudit.llm.litellm_backend import LiteLLMBackend

    return LiteLLMBackend(endpoint)


# What providers call each, in lower case and without underscores.
_SPELLINGS = {"temperature": ("temperature",), "top_p": ("topp", "p"), "seed": ("seed", "randomseed")}


def ignored_settings(endpoint: Endpoint, asked: Mapping[str, Any], sent: Mapping[str, Any]) -> list[str]:
    """The settings that were left out or altered on the way, or that the provider takes and does not act on."""
    found, known = list(_leaves(sent)), known_to_ignore(endpoint, asked)
    return [
        name
        for name, value in asked.items()
        if name in _SPELLINGS and (name in known or not any((each, value) in found for each in _SPELLINGS[name]))
    ]


def known_to_ignore(endpoint: Endpoint, asked: Mapping[str, Any]) -> tuple[str, ...]:
    if endpoint.model.startswith("deepseek/"):  # its API has no seed, and samples in its own way while it thinks
        return ("temperature", "top_p", "seed") if _deepseek_thinks(endpoint) else ("seed",)
    return endpoint.kind.ignored_when_sampling if asked.get("temperature") else ()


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
