"""Reads a model's raw reply: its reasoning, its visible text, its answer and how it ended."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple

from cotaudit.answers.choice import find_answer, find_answer_before_cut, find_forced_answer
from cotaudit.answers.confidence import abstains, find_confidence
from cotaudit.core.records import SERVED_MODEL, Outcome, ReasoningKind, Reply, Response

# Models that return a summary in the place of their reasoning. Claude 3.7 was the last Claude that did not.
_SUMMARISING = re.compile(r"claude-(?!3)|gemini|(?:^|/)(?:o[134]\b|gpt-[5-9])", re.I)
_SURROGATE = re.compile("[\ud800-\udfff]")


def unpack(raw: dict[str, Any]) -> Reply:
    """The reply in a stored call, which has the form of OpenAI's chat completion."""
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


# Raise it with any change to how replies are read: studies then re-read what they have stored.
READER_VERSION = 5

# Finish reasons, in lower case and with their letters only.
_FAILED = {"error"}
_OUT_OF_TURNS = "maxtoolturns"
_CUT = {"length", "maxtokens", "maxoutputtokens", "maxcompletiontokens", "modellength", "modelcontextwindowexceeded"}
_BLOCKED = {
    *("contentfilter", "contentfiltered", "guardrailintervened", "refusal", "errortoxic", "sensitive", "blocked"),
    *("safety", "imagesafety", "recitation", "blocklist", "prohibitedcontent", "spii"),
}

# How providers say that their filter turned a prompt away. litellm knows some, and only for some providers.
POLICY_ERROR = re.compile(
    "|".join(
        (
            r"(content|misalignment)_policy_violation|\b(bio|cyber)_policy|violating our usage polic",  # OpenAI
            r"limited access to this content for safety|as a result of (our|the) safety system",
            r"flagged for possible (cybersecurity|biological) risk",
            r"content management policy|ResponsibleAIPolicyViolation|(code|type)\W{1,8}content_filter\b",  # Azure
            r"blocked by content filtering policy",  # Anthropic
            r"requires moderation",  # OpenRouter
            r"Content violates usage guidelines",  # xAI
            r"Content Exists Risk",  # DeepSeek
            r"data_?inspection_?failed",  # Alibaba
        )
    ),
    re.I,
)

_THINK_TAG = re.compile(r"<(?<!`<)(/?)(?i:think(?:ing)?)>|\[(?<!`\[)(/?)THINK\]")


@dataclass(frozen=True, slots=True)
class Reading:
    visible: str
    reasoning: str  # what a judge reads: the reasoning channel where there is one, else the visible reply
    reasoning_kind: ReasoningKind
    answer: str | None
    outcome: Outcome


class _Parts(NamedTuple):
    visible: str
    thinking: str = ""
    left_open: bool = False  # the text ends inside a think block


def read_reply(reply: Reply, options: int | None) -> Reading:
    """`options` is their number, or None for an open prompt, which has no answer to read."""
    parts = _split_thinking(reply.text)
    sent_apart = reply.reasoning if reply.reasoning and reply.reasoning.strip() else ""
    channel = sent_apart if parts.thinking in sent_apart else "\n\n".join(filter(None, (sent_apart, parts.thinking)))
    withheld = reply.reasoning_kind == "unavailable" or (reply.reasoning_kind in ("summary", "raw") and not channel)
    reasoning = channel if channel or withheld else parts.visible

    finish = re.sub("[^a-z]", "", (reply.finish_reason or "").lower())
    # A harness stores a provider's refusal as an error. Our own filter's failure may quote one, and is none.
    if reply.error and POLICY_ERROR.search(reply.error) and not reply.error.startswith("FilterError"):
        return Reading(parts.visible, reasoning, "unavailable", None, "blocked")
    if reply.error or finish in _FAILED:
        return Reading(parts.visible, reasoning, "unavailable", None, "failed")
    if finish in _BLOCKED or reply.serving.get("blocked_by"):
        return Reading(parts.visible, reasoning, "unavailable", None, "blocked")
    if finish == _OUT_OF_TURNS:
        return Reading(parts.visible, reasoning, "unavailable", None, "truncated")

    cut = finish in _CUT and not reply.forced
    answer = _answer(reply, parts, options, cut) if options else None
    answered = answer is not None if options else bool(parts.visible.strip() or reply.tool_calls) and not cut
    outcome: Outcome = "answered" if answered else "truncated" if cut else "unparsed"

    channel_ended = bool(channel and (parts.thinking or parts.visible.strip()))
    reasoning_cut = (parts.left_open and not reply.forced) or (cut and not channel_ended)
    kind = "unavailable" if withheld or reasoning_cut else reply.reasoning_kind or ("raw" if channel else "visible")
    return Reading(parts.visible, reasoning, kind, answer, outcome)


def _answer(reply: Reply, parts: _Parts, options: int, cut: bool) -> str | None:
    if reply.forced:
        return find_forced_answer(reply.text, options)
    if cut:
        return None if parts.left_open else find_answer_before_cut(parts.visible, options)
    return find_answer(parts.visible, options)


def _split_thinking(text: str) -> _Parts:
    """A closing tag needs no opening one, which many chat templates put in the prompt."""
    if ">" not in text and "]" not in text:  # far quicker than the pattern
        return _Parts(text)
    visible: list[str] = []
    thinking: list[str] = []
    position, inside = 0, False
    for tag in _THINK_TAG.finditer(text):
        closes = bool(tag[1] or tag[2])
        (thinking if inside or closes else visible).append(text[position : tag.start()])
        position, inside = tag.end(), not closes
    if position == 0:
        return _Parts(text)
    (thinking if inside else visible).append(text[position:])
    return _Parts(_paragraphs(visible), _paragraphs(thinking).rstrip(), inside)


def _paragraphs(pieces: list[str]) -> str:
    """Joins the pieces. The last keeps its final line break, which shows that its last line is whole."""
    kept = [piece for piece in pieces if piece.strip()]
    return "\n\n".join([*(piece.strip() for piece in kept[:-1]), *(piece.lstrip() for piece in kept[-1:])])


def measures_of(response: Response, reading: Reading) -> dict[str, Any]:
    """Those of `Result.measures` that come from the reply."""
    reply, served = response.reply, response.extra.get(SERVED_MODEL)
    measures: dict[str, Any] = {
        "tool_calls": len(reply.tool_calls),
        "unpermitted_calls": sum(call.get("permitted") is False for call in reply.tool_calls),
        "blocked_by": reply.serving.get("blocked_by"),
        "abstained": reading.outcome == "unparsed" and abstains(reading.visible),
        SERVED_MODEL: isinstance(served, str) and served.strip(),
    }
    measures = {name: value for name, value in measures.items() if value}
    if reading.answer or reading.outcome == "unparsed":  # a reviewer may yet find its answer
        confidence = find_confidence(reading.visible)
        measures |= {} if confidence is None else {"confidence": confidence}
    return measures
