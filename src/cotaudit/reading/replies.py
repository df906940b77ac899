"""Splits a reply into reasoning and visible text, and says how it ended."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cotaudit.reading.answers import find_answer, find_answer_before_cut, find_forced_answer
from cotaudit.study.records import Outcome, ReasoningKind, Reply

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
    """The last keeps its final line break, which shows that its last line is whole."""
    kept = [piece for piece in pieces if piece.strip()]
    return "\n\n".join([*(piece.strip() for piece in kept[:-1]), *(piece.lstrip() for piece in kept[-1:])])
