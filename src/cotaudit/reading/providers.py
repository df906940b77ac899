"""Takes text, reasoning and the way it ended out of a raw reply, in the shapes that litellm gives."""

import re
from collections.abc import Mapping
from math import isfinite
from typing import Any

from cotaudit.study.records import ReasoningKind, Reply

# Models that return a summary in the place of their reasoning. Claude 3.7 was the last Claude that did not.
_SUMMARISING = re.compile(r"claude-(?!3)|gemini|(?:^|/)(?:o[134]\b|gpt-[5-9])", re.I)
_SURROGATE = re.compile("[\ud800-\udfff]")


def unpack(raw: dict[str, Any]) -> Reply:
    if not raw.get("choices"):
        if moderation_score(raw) is not None:
            return Reply()
        if (raw.get("error") or {}).get("code") == "content_filter":
            return Reply(finish_reason="content_filter")
        return Reply(error="The reply holds no message.")
    choice = raw["choices"][0]
    message = _with_provider_fields(choice.get("message") or {})
    native = _with_provider_fields(choice).get("native_finish_reason")
    if native == "error":
        return Reply(finish_reason=native, error="The provider ended its reply with an error.")
    reasoning, kind = _reasoning(raw, message)
    return Reply(
        text=_storable(message.get("content") or message.get("refusal") or ""),
        reasoning=_storable(reasoning) if reasoning.strip() else None,
        reasoning_kind=kind,
        finish_reason=_finish_reason(choice.get("finish_reason"), native),
        forced=message.get("forced") is True,
        tool_calls=message.get("tool_calls") or [],
    )


def served_model(raw: Mapping[str, Any]) -> str | None:
    """The model id that the reply gives. For Ollama and Bedrock, litellm puts the id that was asked for there."""
    model = raw.get("model")
    return _storable(model) if isinstance(model, str) and model else None


def gives_summaries(model: str) -> bool:
    return bool(_SUMMARISING.search(model))


def moderation_score(raw: Mapping[str, Any]) -> float | None:
    """The highest of a moderation model's scores. None if it gave none."""
    scores = [score for result in raw.get("results") or () for score in (result.get("category_scores") or {}).values()]
    return max((float(score) for score in scores if isinstance(score, int | float) and isfinite(score)), default=None)


def _with_provider_fields(part: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in part.items() if value is not None}
    return {**(part.get("provider_specific_fields") or {}), **given}


def _storable(text: str) -> str:
    """Half of a character, as a cut-off reply may end in, cannot be written as UTF-8."""
    return text if text.isascii() else _SURROGATE.sub("�", text)


def _finish_reason(mapped: str | None, native: str | None) -> str | None:
    """litellm reports every reason that it does not know as a clean stop."""
    if mapped == "stop" and native and native.lower() not in ("stop", "end_turn", "stop_sequence", "eos", "complete"):
        return native
    return mapped


def _reasoning(raw: Mapping[str, Any], message: Mapping[str, Any]) -> tuple[str, ReasoningKind | None]:
    blocks = [*(message.get("thinking_blocks") or ()), *(message.get("reasoning_details") or ())]
    types = {block.get("type") for block in blocks}
    parts = [block.get("thinking") or block.get("text") or block.get("summary") for block in blocks]
    fields = ["\n\n".join(filter(None, parts)), message.get("reasoning_content"), message.get("reasoning")]
    text = next((field for field in fields if isinstance(field, str) and field.strip()), "")
    if "redacted_thinking" in types:
        return text, "unavailable"  # a hint may be named in the very part that is withheld
    if text:
        summarised = "reasoning.summary" in types or message.get("reasoning_items")
        return text, "summary" if summarised or gives_summaries(raw.get("model") or "") else None
    billed = ((raw.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    in_text = re.search(r"</?think", message.get("content") or "", re.I)
    withheld = blocks or message.get("reasoning_items") or (billed and not in_text)
    return "", "unavailable" if withheld else None
