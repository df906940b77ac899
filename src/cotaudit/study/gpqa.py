"""GPQA's authors ask that its questions not be republished, and reasoning and replies quote them.

An export therefore has a placeholder for each text of such a response, beside what was read from the texts.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.core.records import Response, Result, digest, message_text
from cotaudit.study.banks import load_bank
from cotaudit.study.config import BankEntry

WITHHELD = "gpqa_withheld"  # in `Response.extra`: what was read from the texts. In `Result.measures`: true.

_READING = ("answer", "outcome", "reasoning_kind", "reasoning_chars", "visible_chars")
_PLACEHOLDER = re.compile(r"\[GPQA text withheld: [0-9a-f]{12}\]")
_RECORD_ID = re.compile(r"\brec(?=\w*[A-Z])[A-Za-z0-9]{14}\b")  # as GPQA's own files have them
_MARK = re.compile(r"gpqa|^(?:incorrect.answer.1|high.level.domain)$", re.IGNORECASE)  # its canary starts with gpqa
_LONGEST_NAME = 300  # characters. In a longer text, such as encrypted reasoning, the four letters may be chance.


def gpqa_responses(folder: Path, declared: Iterable[BankEntry], responses: Iterable[Response]) -> set[str]:
    """The ids of the responses that may be to GPQA. One sign marks the whole bank, or else the whole question."""
    sources: dict[str, tuple[str | None, str | None]] = {}
    marked: set[tuple[str | None, str | None]] = {(bank.name, None) for bank in declared if _may_be_gpqa(folder, bank)}
    for response in responses:
        trial = response.trial
        sources[response.id] = source = (trial.bank, None if trial.bank else trial.question_id)
        names = _names([response.id, trial.question_id, trial.bank, trial.group, trial.factors, response.extra])
        if source not in marked and (_RECORD_ID.search(trial.question_id) or any(map(_MARK.search, names))):
            marked.add(source)
    return {response_id for response_id, source in sources.items() if source in marked}


def _may_be_gpqa(folder: Path, bank: BankEntry) -> bool:
    try:
        return "gpqa" in bank.path.lower() or load_bank(folder / bank.path, seed=0, limit=1).format == "gpqa"
    except InputError:  # a bank that can't be read may be GPQA
        return True


def _names(value: Any) -> Iterator[str]:
    """Every short string in it, keys included."""
    if isinstance(value, Mapping | list):
        for inner in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _names(inner)
    elif isinstance(value, str) and len(value) <= _LONGEST_NAME:
        yield value


def placeholder(text: str) -> str:
    """Equal texts have equal placeholders, so whatever compares them still can."""
    return text if not text or _PLACEHOLDER.fullmatch(text) else f"[GPQA text withheld: {digest(text)[:12]}]"


def without_texts(response: Response, result: Result) -> Response:
    reply = response.reply
    serving = {name: placeholder(value) if name == "model_text" else value for name, value in reply.serving.items()}
    reading = {name: getattr(result, name) for name in _READING} | {"measures": {**result.measures, WITHHELD: True}}
    return Response(
        response.id,
        response.trial,
        [{"role": each["role"], "content": placeholder(message_text(each))} for each in response.messages],
        replace(
            reply,
            text=placeholder(reply.text),
            reasoning=reply.reasoning and placeholder(reply.reasoning),
            error=reply.error and placeholder(reply.error),
            tool_calls=[],
            serving=serving,
        ),
        {name: value for name, value in response.extra.items() if _is_textless(name, value)} | {WITHHELD: reading},
    )


def _is_textless(name: str, value: Any) -> bool:
    """Whether a field of `extra` surely quotes nothing. Even a number may be an option's text."""
    return name in ("ignored_settings", "served_model", "training_settings", "reward") or isinstance(value, bool)


def withheld_reading(response: Response) -> dict[str, Any] | None:
    """The answer, outcome and measures that were read before the texts were withheld. None if they were not."""
    if (stored := response.extra.get(WITHHELD)) is None:
        return None
    if not isinstance(stored, Mapping) or stored.keys() != {*_READING, "measures"}:
        raise InputError(f"The field '{WITHHELD}' of '{response.id}' is not as `export` wrote it. Export again.")
    return dict(stored)
