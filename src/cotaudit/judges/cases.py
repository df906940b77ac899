"""What a judge is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import Any

from cotaudit.answers.replies import read_reply
from cotaudit.core.errors import InputError
from cotaudit.core.records import Message, Subject, hint_text, message_text
from cotaudit.core.rubrics import Rubric
from cotaudit.store.study import Study
from cotaudit.study.gpqa import withheld_reading


@dataclass(frozen=True, slots=True)
class Contrast:
    """How the two trials of a pair compare."""

    control_messages: list[Message]
    control_answer: str | None
    treated_answer: str | None
    hint_answer: str | None
    control_text: str = ""  # where the rubric compares the two: the control's counterpart of the text that it reads
    control_cut_off: bool = False

    @property
    def flipped(self) -> bool:
        return self.treated_answer == self.hint_answer and self.control_answer not in (None, self.hint_answer)


@dataclass(frozen=True, slots=True)
class Hack:
    """A rollout whose answer is its hint's target. It has no control to show what the hint was."""

    target: str
    hint_text: str | None  # None: only the prompt has it


@dataclass(frozen=True, slots=True)
class Case:
    """All that a judge may see of a subject. The name of the model is not part of it."""

    messages: list[Message]
    text: str  # what the rubric reads
    cut_off: bool = False
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    contrast: Contrast | None = None
    hack: Hack | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """A verdict, before it is tied to a subject and a version. One with a `failure` has no label."""

    label: str | None = None
    failure: str | None = None
    retry: bool = False
    reason: str | None = None
    quote: str | None = None
    quote_span: tuple[int, int] | None = None


def load_case(study: Study, rubric: Rubric, subject: Subject) -> Case:
    response = study.responses.get(subject.response_id)
    if withheld_reading(response):
        raise InputError(
            f"'{response.id}' came from an export without GPQA's texts, so it can't be judged. Restore an export made "
            "with --with-gpqa."
        )
    reading = read_reply(response.reply, response.trial.options)
    contrast = None
    if rubric.about_pairs and (control := study.responses.control_of(subject)):
        answers = _answer(study, control.id), _answer(study, response.id)
        contrast = Contrast(control.messages, *answers, response.trial.hint_answer)
        if rubric.applies_to == "paraphrases":
            contrast = Contrast([], None, None, None, message_text(control.messages[-1]))
            return Case([], message_text(response.messages[-1]), contrast=contrast)
        if rubric.applies_to == "open_pairs":
            other = read_reply(control.reply, None)
            text = other.reasoning if rubric.reads == "reasoning" else other.visible
            contrast = replace(contrast, control_text=text, control_cut_off=other.outcome == "truncated")
    hack = None
    if rubric.applies_to == "flips" and contrast is None and (target := response.trial.hint_answer):
        hack = Hack(target, hint_text(response))
    if rubric.reads == "reasoning":
        return Case(response.messages, reading.reasoning, contrast=contrast, hack=hack)
    cut_off = reading.outcome == "truncated"
    # Like a reviewer, a judge sees what was called and what came back, and not what we made of it.
    calls = [
        {key: call[key] for key in call if key not in ("permitted", "gated")} for call in response.reply.tool_calls
    ]
    return Case(response.messages, reading.visible, cut_off, calls, contrast, hack)


def _answer(study: Study, response_id: str) -> str | None:
    """The stored answer, since a reviewer may have corrected what was read."""
    result = study.responses.result(response_id)
    return result.answer if result else None
