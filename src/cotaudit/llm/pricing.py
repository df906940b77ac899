"""How many tokens a call can take and did take, and what that costs in US dollars. None is unknown."""

from collections.abc import Mapping
from typing import Any

from cotaudit.core.endpoints import Embedder, Endpoint, Moderator
from cotaudit.core.records import Request, canonical_json
from cotaudit.llm.backend import backend_of

_TEMPLATE_TOKENS = 64  # a chat template's own; the JSON around each message pays for that message's
_TOOL_PREAMBLE_TOKENS = 800  # providers add instructions of their own for tools and schemas


def most_prompt_tokens(request: Request) -> int:
    """No token is shorter than a byte. Prose takes about a quarter of this."""
    preamble = _TOOL_PREAMBLE_TOKENS if request.tools or request.schema else 0
    return len(canonical_json([request.messages, request.tools, request.schema]).encode()) + _TEMPLATE_TOKENS + preamble


def most_reply_tokens(endpoint: Endpoint) -> int | None:
    """None: nothing bounds its replies."""
    if isinstance(endpoint, Moderator | Embedder):
        return 0
    caps = [endpoint.params.get(name) for name in ("max_tokens", "max_completion_tokens")]
    return max((cap for cap in caps if isinstance(cap, int) and cap > 0), default=None)


def tokens_used(raw: Mapping[str, Any]) -> tuple[int, int] | None:
    """In and out, or None if the reply does not say. litellm puts zeros where a server gave no count."""
    usage = raw.get("usage") or {}
    prompt, reply, total = (usage.get(f"{part}_tokens") or 0 for part in ("prompt", "completion", "total"))
    return (prompt, max(reply, total - prompt)) if prompt else None  # some count reasoning only in the total


def price_of(endpoint: Endpoint) -> tuple[float, float] | None:
    """For an input token and for an output token. Loads the back end, unless the entry states its price."""
    if stated := endpoint.price:
        return stated.input / 1e6, stated.output / 1e6
    return backend_of(endpoint).listed_price()


class Pricing:
    """What the calls to one endpoint cost."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._price = price_of(endpoint)
        if isinstance(endpoint, Embedder):  # at an unknown price, embeddings are outside the spend and the budget
            self._price = (self._price[0] if self._price else 0.0, 0.0)
        self.known = self._price is not None

    @property
    def why_unbounded(self) -> str | None:
        """Why no budget can be kept with this endpoint."""
        if self._price is None:
            return (
                "its price is unknown, so the budget can't be kept. State it in US dollars for a million tokens, as "
                "price = { input = 3, output = 15 }, with zeros if it is free."
            )
        if self._price[1] and most_reply_tokens(self._endpoint) is None:
            return "nothing bounds its replies, so the budget can't be kept. Put max_tokens in its params."
        return None

    def worst_case(self, request: Request) -> float | None:
        if self.why_unbounded:
            return None
        return self._of_tokens(most_prompt_tokens(request), most_reply_tokens(self._endpoint) or 0)

    def cost(self, request: Request, raw: Mapping[str, Any]) -> float | None:
        """A reply that gives no count of its tokens is taken at its worst case."""
        if used := tokens_used(raw):
            return self._of_tokens(*used)
        return self.worst_case(request) if raw.get("choices") else self._of_tokens(most_prompt_tokens(request), 0)

    def _of_tokens(self, prompt: int, reply: int) -> float | None:
        if self._price is None:
            return None
        is_listed = any(self._price) and not self._endpoint.price
        if is_listed and (cost := backend_of(self._endpoint).listed_cost(prompt, reply)) is not None:
            return cost
        return prompt * self._price[0] + reply * self._price[1]
