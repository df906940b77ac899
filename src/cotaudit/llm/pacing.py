"""When a call may be sent: within its endpoint's limits, and not while the run is paused."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Request
from cotaudit.llm.pricing import most_prompt_tokens, most_reply_tokens

MINUTE_SECONDS = 60.0
_LOOK_AGAIN_SECONDS = 0.1  # a reply may give back tokens, and a pause may end
_FIRST_REPLY_TOKENS = 1000


@dataclass(slots=True)
class Signals:
    """What a run tells its calls."""

    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    paused: bool = False

    async def wait(self, seconds: float) -> bool:
        """False as soon as the run is stopping."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
        return not self.stopping.is_set()


@dataclass(slots=True)
class Use:
    sent_at: float
    tokens: int  # the most that it can take, until its reply says


class Pace:
    """Every try counts. Requests are spaced evenly, since providers also limit bursts."""

    def __init__(self, terms: Endpoint, signals: Signals, seconds_held: Callable[[], float]) -> None:
        self._terms, self._signals, self._seconds_held = terms, signals, seconds_held
        self._queue = asyncio.Lock()  # first come, first served
        self._next_request_at = 0.0
        self._last_minute: deque[Use] = deque()
        self._longest_reply = _FIRST_REPLY_TOKENS  # stands in for a missing max_tokens

    async def turn(self, request: Request) -> Use | None:
        """Waits until the request may be sent. None: the run is stopping."""
        terms, signals = self._terms, self._signals
        async with self._queue:
            tokens = most_prompt_tokens(request) + self._reply_tokens() if terms.tpm else 0
            while (wait := self._seconds_to_wait(tokens)) > 0 and not signals.stopping.is_set():
                await signals.wait(min(wait, _LOOK_AGAIN_SECONDS))
            if signals.stopping.is_set():
                return None
            use = Use(time.monotonic(), tokens)
            if terms.rpm:
                self._next_request_at = use.sent_at + MINUTE_SECONDS / terms.rpm
            if terms.tpm:
                self._last_minute.append(use)
            return use

    def settle(self, use: Use, used: tuple[int, int] | None) -> None:
        if used:
            use.tokens = sum(used)
            self._longest_reply = max(self._longest_reply, used[1])

    def _reply_tokens(self) -> int:
        most = most_reply_tokens(self._terms)
        return self._longest_reply if most is None else most

    def _seconds_to_wait(self, tokens: int) -> float:
        now, uses = time.monotonic(), self._last_minute
        while uses and uses[0].sent_at <= now - MINUTE_SECONDS:
            uses.popleft()
        taken = sum(use.tokens for use in uses)
        # A call that might exceed the limit by itself goes alone.
        full = taken and taken + tokens > (self._terms.tpm or 0)
        if full or self._signals.paused:
            return _LOOK_AGAIN_SECONDS
        return max(self._next_request_at - now, self._seconds_held())
