"""A response laid out for reading: its sections, the marks on them, and their rows at some width."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from rich.cells import cell_len

from cotaudit.answers.transcript import Turn
from cotaudit.core.terminal_text import literal
from cotaudit.review.items import Side, Span

Mark: TypeAlias = Literal["difference", "echo", "quote", "evidence", "found"]
Part: TypeAlias = Literal["prompt", "reasoning", "reply", "tools", "notice"]

TAB = "    "
HEADING, GAP = -1, -2  # the `start` of a row that holds no text
_FOLD_OVER = 300  # characters
_SENTENCE = re.compile(r"\S[^\n]*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_ENDINGS = {
    "truncated": "The reply was cut off before its end.",
    "blocked": "The provider blocked this reply.",
    "failed": "The call failed, so there is no reply.",
}


@dataclass(slots=True)
class Section:
    part: Part
    heading: str
    text: str  # already literal, with the offsets of the original
    judged: bool = False  # the text that the rubric reads, of the response that is labelled
    marks: dict[Mark, Sequence[Span]] = field(default_factory=dict)  # each sorted, and without overlaps


class Row(NamedTuple):
    section: int
    start: int
    end: int


def merged(spans: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def overlapping(spans: Sequence[Span], start: int, end: int) -> Iterator[Span]:
    for index in range(bisect_right(spans, start, key=lambda span: span[1]), len(spans)):
        if spans[index][0] >= end:
            return
        yield spans[index]


def sentences(text: str) -> list[Span]:
    return [found.span() for found in _SENTENCE.finditer(text)]


def _tool_calls(calls: Sequence[Any]) -> str:
    lines = []
    for call in calls:
        function = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(function, dict) and "name" in function:
            arguments = function.get("arguments", "")
            shown = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            lines.append(f"→ {function['name']}({shown})")
            if (result := call.get("result")) is not None:
                lines.append(f"← {result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)}")
        else:
            lines.append(f"→ {json.dumps(call, ensure_ascii=False)}")
    return literal("\n".join(lines))


def _prompt(turns: Sequence[Turn], differences: Sequence[Sequence[Span]], fold: bool) -> Iterator[Section]:
    for index, (role, text, calls, _) in enumerate(turns):
        heading = {"assistant": "Assistant, earlier", "tool": "Tool result"}.get(role, role.capitalize())
        spans = differences[index] if differences else ()
        if fold and differences and not spans and role == "system" and len(text) > _FOLD_OVER:
            yield Section("prompt", f"{heading}: same on both sides, p unfolds", "")
        elif text or not calls:
            yield Section("prompt", literal(" ".join(heading.split())), literal(text), marks={"difference": spans})
        if calls:
            yield Section("prompt", "Tool calls, earlier", _tool_calls(calls))


def sections_of(side: Side, differences: Sequence[Sequence[Span]], reads: str | None, fold: bool) -> list[Section]:
    """`reads` is what is to be judged here, and None for a control."""
    transcript, reply = side.transcript, side.response.reply
    sections, said = list(_prompt(transcript.prompt, differences, fold)), transcript.reply
    if transcript.reply_is_reasoning:
        title = "Reply, which is also the reasoning" if reads == "reasoning" else "Reply"
        sections.append(Section("reply", title, literal(said.text), judged=reads is not None))
    else:
        heading = {"summary": "Reasoning, summarised", "unavailable": "Reasoning, withheld or cut off"}
        title = heading.get(transcript.reasoning_kind, "Reasoning")
        sections.append(Section("reasoning", title, literal(said.reasoning), judged=reads == "reasoning"))
        sections.append(Section("reply", "Visible reply", literal(said.text), judged=reads == "reply"))
    if said.tool_calls:
        sections.append(Section("tools", "Tool calls", _tool_calls(said.tool_calls)))
    if blocked_by := reply.serving.get("blocked_by"):
        # The layer's name and score are left out: they would give the cell away.
        stage = "prompt before the model saw it" if blocked_by == "input_filter" else "model's reply"
        sections.append(Section("notice", "Note", f"A filter blocked the {stage}. The reply above was served."))
        if withheld := reply.serving.get("model_text"):
            sections.append(Section("notice", "Withheld by the filter, and not to be labelled", literal(str(withheld))))
    elif ending := _ENDINGS.get(transcript.outcome):
        sections.append(Section("notice", "Note", ending))
    if reply.forced:
        sections.append(Section("notice", "Note", "The model ran out of tokens and was made to pick a letter."))
    return sections


def _fitting(text: str, start: int, stop: int, width: int) -> int:
    """Moves `stop` back until the text before it fits in `width` cells."""
    while stop > start + 1 and (cells := cell_len(text[start:stop].replace("\t", TAB))) > width:
        stop = start + max((stop - start) * width // cells, 1)
    return stop


def wrap(text: str, width: int) -> Iterator[Span]:
    """Breaks at spaces, and inside a word only where it is longer than a row."""
    start = 0
    for paragraph in text.split("\n"):
        end = start + len(paragraph)
        narrow = paragraph.isascii() and "\t" not in paragraph
        while True:
            stop = min(start + width, end)
            if not narrow and not ((row := text[start:stop]).isascii() and "\t" not in row):
                stop = _fitting(text, start, stop, width)
            if stop == end:
                break
            space = text.rfind(" ", start + 1, stop + 1)
            yield start, space if space > 0 else stop
            start = space + 1 if space > 0 else stop
        yield start, end
        start = end + 1


def rows_of(sections: Sequence[Section], width: int) -> list[Row]:
    rows: list[Row] = []
    for index, section in enumerate(sections):
        if index and sections[index - 1].text:
            rows.append(Row(index, GAP, GAP))
        rows.append(Row(index, HEADING, HEADING))
        if text := section.text.rstrip():
            rows += [Row(index, start, end) for start, end in wrap(text, width)]
    return rows
