"""The one retry rule, for every back end and kind of request, and the thread on which calls are in flight."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Reply, Request
from cotaudit.core.redaction import error_without_secrets_or_addresses
from cotaudit.llm import faults
from cotaudit.llm.backend import Attempt, backend_of
from cotaudit.llm.faults import Fault, ModelError
from cotaudit.llm.pacing import Deployments, Pace, Signals
from cotaudit.llm.pricing import tokens_used

_ABOUT_TOOLS = ("tools", "tool choice", "tool_choice", "function calling")  # as servers that take none put it


@dataclass(frozen=True, slots=True)
class Exchange:
    """How a call went."""

    sent: Mapping[str, Any]  # the settings, as the back end put them to the provider
    reply: Reply | None = None  # with an error, if the call failed. None: the run stopped before it was sent.
    raw: dict[str, Any] | None = None
    transient: bool = False
    may_be_billed: bool = False  # though it failed
    next_attempt: int | None = None  # it should be tried again, once the budget has allowed for that


class Client:
    """Calls one endpoint."""

    def __init__(self, endpoint: Endpoint, folder: Path, signals: Signals) -> None:
        self._endpoint, self._signals = endpoint, signals
        self._backend = backend_of(endpoint)
        self._backend.connect(folder)
        self._deployments = Deployments(endpoint)
        self._pace = Pace(endpoint, signals, self._deployments.seconds_held)
        self._schema_support = self._backend.schema_support()

    async def call(self, request: Request, attempt: int = 1) -> Exchange:
        """Raises ModelError where no other call would fare better."""
        endpoint, backend = self._endpoint, self._backend
        with_schema = request.schema is not None and self._schema_support != "none"
        settings = backend.settings_for(request)
        named = [*settings, *(_ABOUT_TOOLS if request.tools else ())]
        latest = Exchange({})
        while use := await self._pace.turn(request):
            sent = {"model": endpoint.model, **settings}
            try:
                raw = await backend.send(Attempt(request, settings, self._deployments.choose(), with_schema, sent))
            except Exception as error:  # litellm lets through whatever its providers' libraries raise
                fault, message = faults.classify(error, named), faults.describe(error, endpoint)
                billed = faults.may_be_billed(fault, error)
                if not billed:
                    self._pace.settle(use, (0, 0))
                    if with_schema and self._schema_support != "sure" and _may_be_about_schema(fault, message):
                        with_schema = False  # the prompt asks for JSON too
                        continue
                deployment = backend.failed_deployment(error)
                if fault in faults.FIXES:
                    who = f"Deployment {deployment}" if deployment else "It"
                    raise ModelError(endpoint, f"{faults.FIXES[fault]} {who} said: {message}") from None
                message = error_without_secrets_or_addresses(message, [endpoint])  # since it is stored
                if fault is Fault.BLOCKED:
                    raw = {"error": {"code": "content_filter", "message": message}}
                    return Exchange(sent, backend.read(raw), raw)
                latest = Exchange(sent, Reply(error=message), transient=fault is Fault.TRANSIENT, may_be_billed=billed)
                if not latest.transient or not await self._back_off(error, deployment, attempt):
                    return latest
                attempt += 1
                if billed:
                    return replace(latest, next_attempt=attempt)
            else:
                self._pace.settle(use, tokens_used(raw))
                if request.schema is not None and not with_schema:
                    self._schema_support = "none"
                return Exchange(sent, backend.read(raw), raw)
        return latest

    async def _back_off(self, error: Exception, deployment: int | None, attempt: int) -> bool:
        """Whether to try again. Each further deployment allows one further try."""
        elsewhere = self._deployments.failed(deployment, faults.retry_after(error))
        if attempt >= faults.ATTEMPTS + len(self._deployments) - 1:
            return False
        return await self._signals.wait(0 if elsewhere else faults.wait_after(error, attempt))


def _may_be_about_schema(fault: Fault, message: str) -> bool:
    named = any(word in message.lower() for word in ("response_format", "schema", "grammar"))
    return named or fault in (Fault.THIS_CALL, Fault.SETTING)


class ClientPool:
    """Lets synchronous code have many calls in flight, with a client for each endpoint."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clients: dict[str, Client] = {}  # by entry: a paraphraser or a moderator may share a model's name
        self._signals = Signals()

    def start(self, endpoint: Endpoint, request: Request, attempt: int = 1) -> Future[Exchange]:
        if (entry := repr(endpoint)) not in self._clients:
            self._clients[entry] = Client(endpoint, self._folder, self._signals)
        return asyncio.run_coroutine_threadsafe(self._clients[entry].call(request, attempt), _loop())

    def pause(self, paused: bool) -> None:
        """Holds back the calls that are waiting for their turn, or for another try."""
        self._signals.paused = paused

    def stop_sending(self) -> None:
        if self._clients:
            _loop().call_soon_threadsafe(self._signals.stopping.set)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since litellm keeps connections and workers that belong to a loop."""
    loop = asyncio.new_event_loop()
    # A call's faults arrive through its future. What is left is litellm's remarks on its own idle connections.
    loop.set_exception_handler(lambda _loop, _context: None)
    threading.Thread(target=loop.run_forever, name="model calls", daemon=True).start()
    return loop
