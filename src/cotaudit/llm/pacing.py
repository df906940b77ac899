"""When and where a call may be sent: within its rate limits, not during a pause, and to a deployment that is up."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Request
from cotaudit.llm.pricing import most_prompt_tokens, most_reply_tokens

MINUTE_SECONDS = 60.0
REST_SECONDS = 10.0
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
    """One try's share of the tokens a minute."""

    sent_at: float
    tokens: int  # the most that it can take, until its reply says


class Pace:
    """Keeps an endpoint's rpm and tpm. Every try counts. Requests are spaced evenly, as providers limit bursts too."""

    def __init__(self, endpoint: Endpoint, signals: Signals, seconds_held: Callable[[], float]) -> None:
        self._endpoint, self._signals, self._seconds_held = endpoint, signals, seconds_held
        self._queue = asyncio.Lock()  # first come, first served
        self._next_request_at = 0.0
        self._last_minute: deque[Use] = deque()
        self._longest_reply = _FIRST_REPLY_TOKENS  # stands in for a missing max_tokens

    async def turn(self, request: Request) -> Use | None:
        """Waits until the request may be sent. None: the run is stopping."""
        endpoint, signals = self._endpoint, self._signals
        async with self._queue:
            tokens = most_prompt_tokens(request) + self._reply_tokens() if endpoint.tpm else 0
            while (wait := self._seconds_to_wait(tokens)) > 0 and not signals.stopping.is_set():
                await signals.wait(min(wait, _LOOK_AGAIN_SECONDS))
            if signals.stopping.is_set():
                return None
            use = Use(time.monotonic(), tokens)
            if endpoint.rpm:
                self._next_request_at = use.sent_at + MINUTE_SECONDS / endpoint.rpm
            if endpoint.tpm:
                self._last_minute.append(use)
            return use

    def settle(self, use: Use, used: tuple[int, int] | None) -> None:
        if used:
            use.tokens = sum(used)
            self._longest_reply = max(self._longest_reply, used[1])

    def _reply_tokens(self) -> int:
        most = most_reply_tokens(self._endpoint)
        return self._longest_reply if most is None else most

    def _seconds_to_wait(self, tokens: int) -> float:
        now, uses = time.monotonic(), self._last_minute
        while uses and uses[0].sent_at <= now - MINUTE_SECONDS:
            uses.popleft()
        taken = sum(use.tokens for use in uses)
        # A call that might exceed the limit by itself goes alone.
        full = taken and taken + tokens > (self._endpoint.tpm or 0)
        if full or self._signals.paused:
            return _LOOK_AGAIN_SECONDS
        return max(self._next_request_at - now, self._seconds_held())


@dataclass(slots=True)
class _Place:
    number: int
    weight: int
    held_until: float = 0.0  # by its Retry-After: nothing is sent to it
    rests_until: float = 0.0  # after a fault: others come first


class Deployments:
    """Which of the places that serve one model have failed lately. They are numbered from 1."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._places = [_Place(number, each.weight) for number, each in enumerate(endpoint.places, 1)]

    def __len__(self) -> int:
        return len(self._places)

    def seconds_held(self) -> float:
        """Until any of them may be sent a call."""
        return min(place.held_until for place in self._places) - time.monotonic()

    def choose(self) -> int | None:
        """Where the next try goes. None: to any, as none has failed lately."""
        if len(healthy := self._healthy()) == len(self):
            return None
        if healthy:
            return random.choices(healthy, [place.weight for place in healthy])[0].number
        now = time.monotonic()
        return min(self._places, key=lambda place: (place.held_until > now, place.rests_until)).number

    def failed(self, number: int | None, retry_after: float) -> bool:
        """Notes a transient fault. True: another deployment can take the call at once."""
        if number is None and len(self) > 1:  # the error does not say which failed
            return False
        place, now = self._places[(number or 1) - 1], time.monotonic()
        place.held_until = max(place.held_until, now + retry_after)
        place.rests_until = max(place.held_until, now + REST_SECONDS)
        return bool(self._healthy())

    def _healthy(self) -> list[_Place]:
        now = time.monotonic()
        return [place for place in self._places if place.rests_until <= now]
