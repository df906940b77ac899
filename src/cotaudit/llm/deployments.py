"""The places that serve one model. litellm's Router spreads calls over several.

Its own retries and cool-downs are off: the budget and the rate limits must see every try, and when all of the
deployments have failed lately, a call should wait and not fail.
"""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.llm import faults
from cotaudit.llm.library import litellm

REST_SECONDS = 10.0
_ALL = "all-deployments"


@dataclass(slots=True)
class _Place:
    number: int
    weight: int
    held_until: float = 0.0  # by its Retry-After: nothing is sent to it
    rests_until: float = 0.0  # after a fault: others come first

    @property
    def id(self) -> str:
        return f"deployment-{self.number}"


class Deployments:
    def __init__(self, endpoint: Endpoint, connections: Sequence[Mapping[str, Any]]) -> None:
        self._places = [_Place(number, each.weight) for number, each in enumerate(endpoint.places, 1)]
        self._only = connections[0] if len(connections) == 1 else None
        self.complete: Any = litellm.acompletion
        if self._only is None:
            listed = [
                {"model_name": _ALL, "litellm_params": {**to, "weight": place.weight}, "model_info": {"id": place.id}}
                for place, to in zip(self._places, connections, strict=True)
            ]
            self.complete = litellm.Router(model_list=listed, num_retries=0, disable_cooldowns=True).acompletion

    def __len__(self) -> int:
        return len(self._places)

    def seconds_held(self) -> float:
        """Until any of them may be sent a call."""
        return min(place.held_until for place in self._places) - time.monotonic()

    def route(self) -> Mapping[str, Any]:
        """The arguments that send the next try on its way."""
        if self._only is not None:
            return self._only
        if len(well := self._well()) == len(self):
            return {"model": _ALL}
        if well:
            return {"model": random.choices(well, [place.weight for place in well])[0].id}
        now = time.monotonic()
        return {"model": min(self._places, key=lambda place: (place.held_until > now, place.rests_until)).id}

    def failed(self, error: Exception) -> bool:
        """Notes a transient fault. True: another deployment can take the call at once."""
        if (place := self._place_of(error)) is None:
            return False
        now = time.monotonic()
        place.held_until = max(place.held_until, now + faults.retry_after(error))
        place.rests_until = max(place.held_until, now + REST_SECONDS)
        return bool(self._well())

    def name_of(self, error: Exception) -> str:
        place = self._place_of(error)
        return f"Deployment {place.number}" if place and self._only is None else "It"

    def _well(self) -> list[_Place]:
        now = time.monotonic()
        return [place for place in self._places if place.rests_until <= now]

    def _place_of(self, error: Exception) -> _Place | None:
        failed = getattr(error, "failed_deployment_id", None)
        return next((place for place in self._places if self._only is not None or place.id == failed), None)
