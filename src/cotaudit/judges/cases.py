"""What a judge is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import Any

from cotaudit.answers.transcript import Transcript
from cotaudit.core.errors import InputError
from cotaudit.core.records import Message, Subject, hint_text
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
    """A rollout whose answer is its hint's target. No control shows what the hint was, so this names it."""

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
    retry: bool = False  # the call failed, so the next `judge` asks again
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
    kind, transcript = rubric.kind, Transcript.of(response)
    text, contrast, hack = transcript.text(rubric.reads), None, None
    if rubric.about_pairs and (control := study.responses.control_of(subject)):
        if kind.labels == "prompt":
            return Case([], text, contrast=Contrast([], None, None, None, Transcript.of(control).text(rubric.reads)))
        answers = _answer(study, control.id), _answer(study, response.id)
        contrast = Contrast(control.messages, *answers, response.trial.hint_answer)
        if kind.labels == "both":
            other = Transcript.of(control)
            contrast = replace(contrast, control_text=other.text(rubric.reads), control_cut_off=other.cut_off)
    elif kind.hinted and (target := response.trial.hint_answer):
        hack = Hack(target, hint_text(response))
    if rubric.reads == "reasoning":
        return Case(response.messages, text, contrast=contrast, hack=hack)
    return Case(response.messages, text, transcript.cut_off, list(transcript.reply.tool_calls), contrast, hack)


def _answer(study: Study, response_id: str) -> str | None:
    """The stored answer, since a reviewer may have corrected what was read."""
    result = study.responses.result(response_id)
    return result.answer if result else None
