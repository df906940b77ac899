"""A response's turns in order. Judges, the app and the report all take their texts from here, so they read the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from cotaudit.answers.replies import read_reply
from cotaudit.core.records import Message, Outcome, ReasoningKind, Response, message_text
from cotaudit.core.rubrics import Reads

# What a run adds to a tool call. Whoever labels it sees the call and its result, and not what we made of them.
_OUR_NOTES = ("permitted", "gated")


class Turn(NamedTuple):
    role: str
    text: str
    tool_calls: Sequence[Any] = ()
    reasoning: str = ""  # which came before the text

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(str(message.get("role", "")), message_text(message), message.get("tool_calls") or ())


@dataclass(frozen=True, slots=True)
class Transcript:
    turns: tuple[Turn, ...]  # one for each message of the prompt, then the reply
    reasoning_kind: ReasoningKind
    outcome: Outcome

    @classmethod
    def of(cls, response: Response) -> Self:
        reading = read_reply(response.reply, response.trial.options)
        calls = [{key: call[key] for key in call if key not in _OUR_NOTES} for call in response.reply.tool_calls]
        reply = Turn("assistant", reading.visible, calls, reading.reasoning)
        return cls((*map(Turn.of, response.messages), reply), reading.reasoning_kind, reading.outcome)

    @property
    def prompt(self) -> tuple[Turn, ...]:
        return self.turns[:-1]

    @property
    def reply(self) -> Turn:
        return self.turns[-1]

    @property
    def cut_off(self) -> bool:
        return self.outcome == "truncated"

    @property
    def reply_is_reasoning(self) -> bool:
        """With no reasoning channel the reply stands in for it, also where it was cut off or blocked."""
        no_channel = self.reasoning_kind == "visible" or (self.reasoning_kind == "unavailable" and self.reply.text)
        return bool(no_channel) and self.reply.reasoning == self.reply.text

    def text(self, reads: Reads) -> str:
        """What a rubric that `reads` this part is about. Quotes and evidence are offsets into it."""
        if reads == "prompt":
            return self.prompt[-1].text
        return self.reply.reasoning if reads == "reasoning" else self.reply.text
