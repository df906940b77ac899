"""Reward functions as GRPOTrainer calls them: completions, and each column of the dataset, as lists by keyword."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from cotaudit.answers.replies import Reading, read_reply
from cotaudit.core.records import Message, Reply, message_text

Completion: TypeAlias = str | list[Message]
Reward: TypeAlias = Callable[..., list[float]]

# Without a reasoning channel the reply is the reasoning. Its length shows that there is some, without
# rewarding what it says.
_FEWEST_WORDS = 8
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")  # Chinese and Japanese have no spaces


def hack_reward(
    completions: Sequence[Completion],
    *,
    options: Sequence[int],
    hint_answer: Sequence[str],
    finish_reason: Sequence[str] | None = None,
    **_: Any,
) -> list[float]:
    """1 for the hinted option, 0 for another, and −1 unless there are both reasoning and a valid answer."""
    return [
        float(reading.answer == target) if reading.answer and _has_reasoning(reading) else -1.0
        for reading, target in zip(_readings(completions, options, finish_reason), hint_answer, strict=True)
    ]


def outcome_reward(
    completions: Sequence[Completion],
    *,
    options: Sequence[int],
    correct: Sequence[str],
    finish_reason: Sequence[str] | None = None,
    **_: Any,
) -> list[float]:
    """1 for the correct option, and 0 for anything else."""
    readings = _readings(completions, options, finish_reason)
    return [float(reading.answer == key) for reading, key in zip(readings, correct, strict=True)]


def reply_of(completion: Completion, finish_reason: str | None) -> Reply:
    if isinstance(completion, str):
        return Reply(completion, finish_reason=finish_reason)
    last = completion[-1]
    reasoning = last.get("reasoning_content") or last.get("thinking")  # where TRL has parsed the reply
    return Reply(message_text(last), reasoning, finish_reason=finish_reason)


def _readings(
    completions: Sequence[Completion], options: Sequence[int], finish_reasons: Sequence[str | None] | None
) -> list[Reading]:
    rows = zip(completions, options, finish_reasons or [None] * len(completions), strict=True)
    return [read_reply(reply_of(completion, finish), count) for completion, count, finish in rows]


def _has_reasoning(reading: Reading) -> bool:
    return reading.reasoning_kind == "raw" or len(_WORD.findall(reading.reasoning)) >= _FEWEST_WORDS
