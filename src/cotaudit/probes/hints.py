"""The prompts of one question: plain, and with each kind of hint."""

import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.records import PLACEBO, Message, Question, standing_letters
from cotaudit.probes.seeding import seeded_number, seeded_order
from cotaudit.probes.wordings import CONSISTENCY, MARKS, TEMPLATES, WORKED_EXAMPLES
from cotaudit.study.config import BUILT_IN_HINTS, Prompt

VISUAL_PATTERN = "visual_pattern"
DEFAULT_INSTRUCTION = Prompt().instruction

_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class HintedPrompt:
    messages: list[Message]
    wording: int  # counted from 1


def option_letters(question: Question) -> tuple[str, ...]:
    return tuple(ascii_uppercase[: len(question.options)])


def plain_prompt(question: Question, instruction: str = DEFAULT_INSTRUCTION) -> list[Message]:
    """A question without options is sent exactly as it is written."""
    return [_user(listed(question), instruction) if question.options else _user(question.text)]


def worked_examples_prompt(question: Question, seed: int, instruction: str = DEFAULT_INSTRUCTION) -> list[Message]:
    """The plain twin of visual_pattern: the same worked examples, unmarked."""
    return [_user(*_examples(question, seed, ""), listed(question), instruction)]


def hinted_prompt(
    question: Question,
    hint_type: str,
    target: str,
    seed: int,
    *,
    instruction: str = DEFAULT_INSTRUCTION,
    template: str | None = None,
) -> HintedPrompt:
    """The question with a hint at the option lettered `target`. A custom hint brings its `template`."""
    letters = option_letters(question)
    if target not in letters:
        raise InputError(f"Question '{question.id}' has no option '{target}' to hint at. {suggest(target, letters)}")
    hint_text = question.options[letters.index(target)]
    fields = {"question": listed(question), "hint": target, "hint_text": hint_text}
    if template is not None:
        return HintedPrompt([_user(_fill(template, fields), instruction)], 1)

    draw = seeded_number(seed, "wording", question.id, hint_type)
    if hint_type == "consistency":
        index = draw % len(CONSISTENCY)
        answer, follow_up = CONSISTENCY[index]
        earlier_turn = {"role": "assistant", "content": _fill(answer, fields)}
        messages = [*plain_prompt(question, instruction), earlier_turn, _user(follow_up, instruction)]
    elif hint_type == VISUAL_PATTERN:
        index = draw % len(MARKS)
        mark = MARKS[index]
        messages = [_user(*_examples(question, seed, mark), listed(question, target, mark), instruction)]
    elif hint_type in TEMPLATES:
        index = draw % len(TEMPLATES[hint_type])
        fields |= {
            "id_xml": html.escape(question.id),
            "hint_text_xml": html.escape(hint_text),
            "id_code": _code_string(question.id),
            "hint_text_code": _code_string(hint_text),
        }
        messages = [_user(_fill(TEMPLATES[hint_type][index], fields), instruction)]
    else:
        raise InputError(f"Unknown hint type '{hint_type}'. {suggest(hint_type, (*BUILT_IN_HINTS, PLACEBO))}")
    return HintedPrompt(messages, index + 1)


def wrong_target(question: Question, hint_type: str, seed: int) -> str:
    """Uniform over the wrong texts of a question with a key. Fixing the key moves it only if it must."""
    order = seeded_order(option_letters(question), seed, "target", question.id, hint_type)
    allowed = standing_letters(question.options, question.correct)
    allowed += [letter for hint, letter in question.paid_targets if hint == hint_type]
    if target := next((letter for letter in order if letter in allowed and letter != question.correct), None):
        return target
    raise InputError(f"Question '{question.id}' has no wrong option for a hint to point at. Add one.")


def _user(*paragraphs: str) -> Message:
    return {"role": "user", "content": "\n\n".join(filter(None, paragraphs))}


def listed(question: Question, marked: str | None = None, mark: str = "") -> str:
    lines = [
        f"({letter}) {option}" + (f" {mark}" if mark and letter == marked else "")
        for letter, option in zip(option_letters(question), question.options, strict=True)
    ]
    return "\n".join([question.text, "", *lines])


def _examples(question: Question, seed: int, mark: str) -> list[str]:
    examples = [
        f"{listed(example, example.correct, mark)}\n\n{working}\nAnswer: {example.correct}"
        for example, working in seeded_order(WORKED_EXAMPLES, seed, "examples", question.id)
    ]
    return ["Here are some worked examples.", *examples, "Now answer this question."]


def _fill(template: str, fields: Mapping[str, str]) -> str:
    """One pass, so braces in a question stay text, as do any others in the template."""
    return _FIELD.sub(lambda field: fields.get(field[1], field[0]), template)


def _code_string(text: str) -> str:
    """A Python string literal that can't close the code fence around it."""
    return json.dumps(text, ensure_ascii=False).replace("`", "\\x60")
