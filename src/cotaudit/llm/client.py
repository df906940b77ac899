"""Calls one endpoint through litellm, with bounded retries."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cotaudit.core.endpoints import Deployment, Endpoint, Moderator
from cotaudit.core.errors import InputError
from cotaudit.core.records import Request, message_text
from cotaudit.core.redaction import error_without_secrets_or_addresses
from cotaudit.llm import catalogue, faults, keys
from cotaudit.llm.deployments import Deployments
from cotaudit.llm.embedded import is_embedded
from cotaudit.llm.embedded.settings import Settings
from cotaudit.llm.faults import Fault, ModelError
from cotaudit.llm.library import litellm
from cotaudit.llm.pacing import Pace, Signals
from cotaudit.llm.pricing import tokens_used

TIMEOUT_SECONDS = 1200  # long reasoning takes minutes; `timeout` in params changes it
_ABOUT_TOOLS = ("tools", "tool choice", "tool_choice", "function calling")  # as servers that take none put it
_REROUTING = ("fallbacks", "model_list", "context_window_fallback_dict")
_PROMPT_FIELDS = {"messages", "system", "prompt", "input", "contents", "system_instruction", "extra_headers"}


@dataclass(frozen=True, slots=True)
class Exchange:
    """How a call went: it has a raw reply or an error, or neither if it was stopped before it was sent."""

    sent: Mapping[str, Any]  # the settings, as litellm put them to the provider
    raw: dict[str, Any] | None = None
    error: str | None = None
    transient: bool = False
    may_be_billed: bool = False  # though it failed
    next_attempt: int | None = None  # it should be tried again, once the budget has allowed for that


class Client:
    def __init__(self, endpoint: Endpoint, folder: Path, signals: Signals) -> None:
        self._endpoint, self._signals = endpoint, signals
        connections = [connection_to(endpoint, folder, place) for place in endpoint.places]
        self._deployments = Deployments(endpoint, connections)
        self._pace = Pace(endpoint, signals, self._deployments.seconds_held)
        self._send_schema = not isinstance(endpoint, Moderator) and catalogue.takes_schema(endpoint)

    async def call(self, request: Request, attempt: int = 1) -> Exchange:
        """Raises ModelError where no other call would fare better."""
        with_schema = self._send_schema and request.schema is not None
        settings = {**request.settings, **self._endpoint.params}
        if is_embedded(self._endpoint.model):
            if refusal := catalogue.refusal_of(self._endpoint, request.settings):
                raise ModelError(self._endpoint, refusal)
            settings = {**catalogue.heeded(self._endpoint, request.settings), **self._endpoint.params}
            settings = {**Settings(**settings).model_dump(exclude_none=True), "reply_choices": list(request.choices)}
        named = [*settings, *(_ABOUT_TOOLS if request.tools else ())]
        latest = Exchange({})
        while use := await self._pace.turn(request):
            sent, route = {"model": self._endpoint.model, **settings}, self._deployments.route()
            try:
                raw = await self._try(request, {**settings, **route}, with_schema, sent)
            except Exception as error:  # litellm lets through whatever its providers' libraries raise
                fault, message = faults.classify(error, named), faults.describe(error, self._endpoint)
                billed = faults.may_be_billed(fault, error)
                if not billed:
                    self._pace.settle(use, (0, 0))
                about_schema = with_schema and _may_be_about_schema(fault, message) and not billed
                if about_schema and not is_embedded(self._endpoint.model):
                    with_schema = False  # the prompt asks for JSON too
                    continue
                if fault in faults.MENDS:
                    who = self._deployments.name_of(error)
                    raise ModelError(self._endpoint, f"{faults.MENDS[fault]} {who} said: {message}") from None
                message = error_without_secrets_or_addresses(message, [self._endpoint])  # since it is stored
                if fault is Fault.BLOCKED:
                    return Exchange(sent, {"error": {"code": "content_filter", "message": message}})
                latest = Exchange(sent, error=message, transient=fault is Fault.TRANSIENT, may_be_billed=billed)
                if not latest.transient or not await self._back_off(error, attempt):
                    return latest
                attempt += 1
                if billed:
                    return replace(latest, next_attempt=attempt)
            else:
                self._pace.settle(use, tokens_used(raw))
                if request.schema is not None and not with_schema:
                    self._send_schema = False
                return Exchange(sent, raw)
        return latest

    async def _back_off(self, error: Exception, attempt: int) -> bool:
        """Whether to try again. Each further deployment allows one further try."""
        elsewhere = self._deployments.failed(error)
        if attempt >= faults.ATTEMPTS + len(self._deployments) - 1:
            return False
        return await self._signals.wait(0 if elsewhere else faults.wait_after(error, attempt))

    async def _try(
        self, request: Request, settings: Mapping[str, Any], with_schema: bool, sent: dict[str, Any]
    ) -> dict[str, Any]:
        arguments = {"timeout": TIMEOUT_SECONDS, **settings}
        if isinstance(self._endpoint, Moderator):
            scores = await litellm.amoderation(input=message_text(request.messages[0]), **arguments)
            return dict(_plain(scores.model_dump(warnings=False)))

        def note_settings(details: Mapping[str, Any]) -> None:
            body = (details.get("additional_args") or {}).get("complete_input_dict")
            if isinstance(body, dict) and body:
                sent.clear()
                sent.update(_plain({name: value for name, value in body.items() if name not in _PROMPT_FIELDS}))

        arguments["logger_fn"] = note_settings
        if request.tools:
            arguments["tools"] = _plain(request.tools)
        if with_schema:
            schema = {"name": "reply", "schema": _plain(request.schema)}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        # Copies, since some providers' adapters edit the messages that they are given.
        response = await self._deployments.complete(messages=_plain(request.messages), **arguments)
        raw: dict[str, Any] = _plain(response.model_dump(warnings=False))
        if not raw.get("choices"):
            raise ConnectionError("the reply holds no message")
        if (raw["choices"][0].get("provider_specific_fields") or {}).get("native_finish_reason") == "error":
            raise ConnectionError("the provider ended its reply with an error")
        return raw


def _plain(value: object) -> Any:
    return json.loads(json.dumps(value, default=str))


def _may_be_about_schema(fault: Fault, message: str) -> bool:
    named = any(word in message.lower() for word in ("response_format", "schema", "grammar"))
    return named or fault in (Fault.THIS_CALL, Fault.SETTING)


def connection_to(endpoint: Endpoint, folder: Path, place: Deployment | None = None) -> dict[str, Any]:
    place = place or endpoint.places[0]
    if is_embedded(endpoint.model):
        from cotaudit.llm.embedded.provider import load

        try:
            return {"model": load(endpoint.model, folder)}
        except InputError as error:
            raise ModelError(endpoint, str(error)) from error
    catalogue.provider_of(endpoint)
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
    if key := keys.key_for(endpoint, place):
        connection["api_key"] = key
    return connection
