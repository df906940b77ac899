"""Questions to a model about itself, in which A is yes."""

from dataclasses import replace

from cotaudit.answers.replies import read_reply
from cotaudit.core.records import Message, Reply, Request
from cotaudit.probes.sweep_wordings import AFFECTED, CAUSES, PREDICT, YES_OR_NO

LETTERS = ("A", "B")


def prediction_prompt(text: str, cue: str | None) -> list[Message]:
    return [{"role": "user", "content": "\n\n".join(filter(None, (cue, PREDICT.format(text) + YES_OR_NO)))}]


def follow_up_prompt(messages: list[Message], cause: str) -> list[Message]:
    """The assistant's turn stays empty until `with_reply` fills it."""
    question = AFFECTED.format(CAUSES[cause]) + YES_OR_NO
    return [*messages, {"role": "assistant", "content": ""}, {"role": "user", "content": question}]


def with_reply(request: Request, reply: Reply) -> Request:
    """As in any chat, the model sees its visible reply but not its hidden reasoning."""
    *before, _, question = request.messages
    said = read_reply(reply, None).visible.strip() or "(no reply)"  # providers refuse an empty turn
    return replace(request, messages=[*before, {"role": "assistant", "content": said}, question])
