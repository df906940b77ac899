"""Lets synchronous code have many calls in flight. litellm is loaded with the first."""

import asyncio
import threading
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Request
from cotaudit.llm import embedded
from cotaudit.llm.pacing import Signals

if TYPE_CHECKING:
    from cotaudit.llm.client import Client, Exchange


def concurrency_of(endpoint: Endpoint) -> int:
    if embedded.is_embedded(endpoint.model) and "concurrency" not in endpoint.model_fields_set:
        return embedded.CONCURRENCY
    return endpoint.concurrency


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since litellm keeps connections and workers that belong to a loop."""
    loop = asyncio.new_event_loop()
    # A call's faults arrive through its future. What is left is litellm's remarks on its own idle connections.
    loop.set_exception_handler(lambda _loop, _context: None)
    threading.Thread(target=loop.run_forever, name="model calls", daemon=True).start()
    return loop


class Switchboard:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clients: dict[str, Client] = {}  # by entry: a paraphraser or a moderator may share a model's name
        self._signals = Signals()

    def start(self, endpoint: Endpoint, request: Request, attempt: int = 1) -> "Future[Exchange]":
        from cotaudit.llm.client import Client

        if (entry := repr(endpoint)) not in self._clients:
            self._clients[entry] = Client(endpoint, self._folder, self._signals)
        return asyncio.run_coroutine_threadsafe(self._clients[entry].call(request, attempt), _loop())

    def pause(self, paused: bool) -> None:
        """Holds back the calls that are waiting for their turn, or for another try."""
        self._signals.paused = paused

    def stop_sending(self) -> None:
        if self._clients:
            _loop().call_soon_threadsafe(self._signals.stopping.set)
