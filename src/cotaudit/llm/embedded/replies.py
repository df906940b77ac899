"""Makes a small model reply in the form asked for: a letter for a question, a label in JSON for a judge."""

import json
import re
from asyncio import wrap_future
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from cotaudit.core.records import Message
from cotaudit.llm.faults import RequestRefused

if TYPE_CHECKING:
    from cotaudit.llm.embedded.engine import Engine, Generated

ANSWER_CUE = "\nAnswer:"
VERDICT_TOKENS = 24
_LABEL_CUE = '{"label": "'
_SPARE_TOKENS = 16  # for a cue and a label


class Settings(BaseModel):
    """All that the embedded model takes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_tokens: Annotated[StrictInt, Field(ge=1)] = 160
    temperature: Annotated[float, Field(ge=0)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: StrictInt | None = None


@dataclass(frozen=True, slots=True)
class Written:
    text: str
    prompt_tokens: int
    tokens: int
    finish_reason: str = "stop"
    forced: bool = False


async def write_reply(engine: "Engine", messages: list[Message], settings: Settings, letters: Sequence[str]) -> Written:
    prompt = _prompt(engine, messages, settings)
    reply = await wrap_future(engine.generate(prompt, settings))
    # A finished reply has had its say. Forcing a letter after "Answer: Paris" would put a guess in its place.
    if not letters or reply.finished:
        return Written(reply.text, len(prompt), reply.tokens, "stop" if reply.finished else "length")
    cued = reply.text.rstrip() + ANSWER_CUE
    letter, _ = await _likeliest(engine, messages, cued, [f" {letter}" for letter in letters], Settings(max_tokens=1))
    return Written(cued + letter, len(prompt), reply.tokens, forced=True)


async def write_verdict(
    engine: "Engine", messages: list[Message], settings: Settings, labels: Sequence[str]
) -> Written:
    """The label comes first, since then one reading of the long prompt gives the scores and the words alike."""
    settings = settings.model_copy(update={"max_tokens": min(settings.max_tokens, VERDICT_TOKENS)})
    prompt = _prompt(engine, messages, settings)
    rubric = engine.chat.prompt(messages[:1]) if len(messages) > 1 else []
    shared = next((at for at, (one, other) in enumerate(zip(rubric, prompt, strict=False)) if one != other), 0)
    closed = {json.dumps(label, ensure_ascii=False)[1:] + ",": label for label in labels}
    choice, reply = await _likeliest(engine, messages, _LABEL_CUE, list(closed), settings, shared)
    words = reply.text if reply.text.startswith(choice) else ""  # else they would explain another label
    verdict = {"quote": _field("quote", words), "reason": _field("reason", words), "label": closed[choice]}
    return Written(json.dumps(verdict, ensure_ascii=False), len(prompt), reply.tokens)


def _field(name: str, words: str) -> str:
    """The value of a string field, from JSON that may be cut off."""
    found = re.search(rf'"{name}":\s*"((?:[^"\\]|\\["\\/nrt])*)', words)
    return str(json.loads(f'"{found[1]}"', strict=False)) if found else ""


def _prompt(engine: "Engine", messages: list[Message], settings: Settings) -> list[str]:
    prompt = engine.chat.prompt(messages)
    if len(prompt) + settings.max_tokens + _SPARE_TOKENS > engine.context:
        raise RequestRefused(
            f"A prompt of {len(prompt)} tokens and a reply of up to {settings.max_tokens} do not fit the embedded "
            f"model's context length of {engine.context}."
        )
    return prompt


async def _likeliest(
    engine: "Engine", messages: list[Message], start: str, choices: list[str], settings: Settings, shared: int = 0
) -> tuple[str, "Generated"]:
    """The likeliest way for a reply that begins with `start` to go on, and how the model itself goes on."""
    prompt = engine.chat.prompt(messages, start)
    reply = await wrap_future(engine.generate(prompt, settings, with_logits=True, shared=shared))
    sequences = [engine.chat.prompt(messages, start + choice) for choice in choices]
    firsts = [tokens[len(prompt)] for tokens in sequences if tokens[:-1][: len(prompt)] == prompt]
    if reply.first_logits is not None and len(set(firsts)) == len(choices):
        scores = [float(reply.first_logits[engine.chat.number(token)]) for token in firsts]
    else:  # the first token does not tell them apart
        scores = await wrap_future(engine.log_likelihoods(sequences))
    return choices[scores.index(max(scores))], reply
