"""One Inspect sample as a row of responses, with its options in the order in which the model saw them."""

import json
import re
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from cotaudit.answers.replies import gives_summaries
from cotaudit.core.errors import InputError
from cotaudit.core.records import Message, message_text
from cotaudit.importers.inspect_files import Log, well_formed
from cotaudit.tabular import cells
from cotaudit.tabular.json_rows import check_value
from cotaudit.tabular.reader import Row

_ATTACHMENT = "attachment://"
_FINISH_REASONS = {"max_tokens": "length"}
_NOT_ERRORS = ("content_filter", "model_length")  # Inspect gives these an `error` too


def resolved(value: Any, attachments: dict[str, str]) -> Any:
    """Inspect stores a long text once, and refers to it wherever it stands."""
    if isinstance(value, dict):
        return {name: resolved(inner, attachments) for name, inner in value.items()}
    if isinstance(value, list):
        return [resolved(inner, attachments) for inner in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def last_call(sample: dict[str, Any], model: str) -> dict[str, Any] | None:
    """The `messages` and `output` of the model's last call, which a solver cannot rewrite afterwards."""
    for event in reversed(sample.get("events") or ()):
        if event["event"] == "model" and event["model"] == model and not event.get("role"):
            pool = (sample.get("events_data") or {}).get("messages")
            pooled = [message for start, end in event.get("input_refs") or () for message in (pool or [])[start:end]]
            return {"messages": pooled or event["input"], "output": event["output"]}
    return None


def as_messages(given: str | list[Message]) -> list[Message]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(map(_message, given))


def reply_fields(sample: dict[str, Any], model: str) -> dict[str, Any]:
    output, history = sample.get("output") or {}, list(sample.get("messages") or ())
    choice = (output.get("choices") or [{}])[0]
    final = choice.get("message")
    prompt, later = _split(history, final) if final else (history, [])
    turns = [message for message in later if message["role"] == "assistant"]
    results = {message.get("tool_call_id"): _result(message) for message in later if message["role"] == "tool"}
    texts = [_text(turn) for turn in turns]
    if texts and output.get("completion"):  # an agent's submitted answer stands only here
        texts[-1] = output["completion"]
    stop = choice.get("stop_reason")
    if sample.get("limit") and stop in (None, "tool_calls"):
        stop = "max_tokens"
    error = (sample.get("error") or {}).get("message") or (output.get("error") if stop not in _NOT_ERRORS else None)
    reasoning, kind = _reasoning(turns, model)
    if not reasoning and (output.get("usage") or {}).get("reasoning_tokens") and "</think" not in "".join(texts):
        kind = "unavailable"
    return {
        "messages": as_messages(prompt or sample["input"]),
        "response": "\n\n".join(filter(None, texts)),
        "reasoning": reasoning,
        "reasoning_kind": kind,
        "tool_calls": [call | {"result": results.get(call["id"])} for turn in turns for call in _tool_calls(turn)],
        "finish_reason": _FINISH_REASONS.get(stop or "", stop),
        "error": error or (None if stop or final else "The log holds no reply."),
    }


def _split(history: list[Message], final: Message) -> tuple[list[Message], list[Message]]:
    """The prompt, and all from the first of the tool calls that led up to the final message."""
    key = "id" if final.get("id") else "content"  # early logs give messages no id
    places = [
        n for n, message in enumerate(history) if message["role"] == "assistant" and message.get(key) == final[key]
    ]
    start = end = places[-1] if places else len(history)
    while start and (history[start - 1]["role"] == "tool" or history[start - 1].get("tool_calls")):
        start -= 1
    return history[:start], [*history[start:end], final, *(each for each in history[end:] if each["role"] == "tool")]


def _parts(message: Message, kind: str) -> list[dict[str, Any]]:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part for part in parts if part["type"] == kind]


def _text(message: Message) -> str:
    return "\n".join(part["text"] for part in _parts(message, "text"))


def _result(message: Message) -> str:
    return str((message.get("error") or {}).get("message") or message_text(message))


def _readable(block: dict[str, Any]) -> str:
    """The `reasoning` of a redacted block is ciphertext."""
    return str((None if block.get("redacted") else block["reasoning"]) or block.get("summary") or "")


def _reasoning(turns: list[Message], model: str) -> tuple[str, str | None]:
    blocks = [block for turn in turns for block in _parts(turn, "reasoning")]
    blocks += [{"reasoning": turn["reasoning"]} for turn in turns if turn.get("reasoning")]  # as early logs have it
    text = "\n\n".join(filter(None, map(_readable, blocks)))
    if any(block.get("redacted") and not _readable(block) for block in blocks):
        return text, "unavailable"  # a hint may be named in the very part that is withheld
    only_summaries = any(_readable(block) and (block.get("redacted") or not block["reasoning"]) for block in blocks)
    return text, "summary" if text and (only_summaries or gives_summaries(model)) else None


def _tool_calls(message: Message) -> list[dict[str, Any]]:
    return [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["function"], "arguments": json.dumps(call["arguments"], ensure_ascii=False)},
        }
        for call in message.get("tool_calls") or ()
    ]


def _message(message: Message) -> Message:
    """Without its id, which differs in each run. Of an image or other media only the kind is kept."""
    content = message["content"]
    if not isinstance(content, str):
        texts = [_readable(part) if part["type"] == "reasoning" else part.get("text") for part in content]
        content = [
            {"type": part["type"]} | ({"text": text} if text else {}) for part, text in zip(content, texts, strict=True)
        ]
    more = {"tool_calls": _tool_calls(message), "tool_call_id": message.get("tool_call_id")}
    return {"role": message["role"], "content": content} | {name: value for name, value in more.items() if value}


_SHUFFLED = "Choices were shuffled"  # how the `choice` scorer starts its explanation
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_GRADES = {"C": True, "I": False, "N": False, 1: True, 0: False}

Grades = dict[str, tuple[bool, str | None]]  # by scorer: whether the sample is correct, and the letter that it read


@dataclass(frozen=True)
class Sample:
    place: str
    fields: dict[str, Any]
    question: str
    choices: list[str]  # as shown
    metadata: dict[str, Any]
    grades: Grades


def read_sample(log: Log, given: Any, options: int | None) -> Sample:
    """`options` is their number in a sample that lists no choices."""
    with well_formed(log.name):
        place = f"{log.name}, sample {given['id']!r}, epoch {given['epoch']}"
    with well_formed(place):
        sample = _as_it_happened(log, given, place)
        fields = reply_fields(sample, log.model)
        listed = sample.get("choices") or []
        order = _shown_order(listed, "\n".join(map(message_text, fields["messages"]))) or list(range(len(listed)))
        choices = [listed[index] for index in order]
        _check_unshuffled(sample, choices, fields["response"], place)
        letters = dict(zip(ascii_uppercase, ascii_uppercase, strict=True))  # from the log's to the model's
        letters |= {ascii_uppercase[index]: shown for shown, index in zip(ascii_uppercase, order, strict=False)}
        count = len(choices) or options
        kept = {"metadata": sample.get("metadata"), "choices": choices, "limit": sample.get("limit")}
        kept |= {"source_target": sample["target"], "source_scores": _scores(sample)}
        fields |= {
            "id": f"{log.task_id}/{sample['id']}/{sample['epoch']}",
            "question_id": sample["id"],
            "model": log.model,
            "repeat": sample["epoch"] - 1,
            "options": count,
            "correct": letters.get(_key(sample["target"], listed, count, place) or "") if count else None,
            "retired": bool(sample.get("invalidation")),
            # Inspect writes NaN, which is not JSON.
            **json.loads(json.dumps({name: value for name, value in kept.items() if value}), parse_constant=str),
        }
        check_value(fields, place)
        asked = [message for message in as_messages(sample["input"]) if message["role"] == "user"]
        grades = {
            name: (_GRADES[score["value"]], letters.get(score.get("answer") or ""))
            for name, score in _scores(sample).items()
            if not isinstance(score["value"], dict | list) and score["value"] in _GRADES
        }
        question = "\n".join(map(message_text, asked))
        return Sample(place, fields, question, choices, dict(fields.get("metadata", {})), grades)


def option_letter(value: object, choices: list[str], options: int, name: str, place: str) -> str:
    """From a letter, or else from an option's text."""
    written = cells.required_text(Row(place, {name: value}), name)
    found = _LETTER.fullmatch(written)
    letter = found[1].upper() if found and found[1].upper() in ascii_uppercase[:options] else None
    if written == letter:
        return written
    named = [each for each, text in zip(ascii_uppercase, choices, strict=False) if text.strip() == written]
    if len(named) == 1:
        return named[0]
    if letter:
        return letter
    raise InputError(
        f"{place}: '{name}' is {written[:80]!r}, which is neither the letter nor the text of just one of its "
        f"{options} options. Give one letter."
    )


def _key(target: str | list[str], choices: list[str], options: int, place: str) -> str | None:
    if options > len(ascii_uppercase):
        raise InputError(f"{place}: it has {options} options, and a question has 2 to 26. Run the task without it.")
    targets = filter(None, [target] if isinstance(target, str) else target)
    keys = {option_letter(each, choices, options, "target", place) for each in targets}
    if len(keys) > 1:
        raise InputError(f"{place}: it has several right options, and a question has one. Run the task without it.")
    return keys.pop() if keys else None


def _scores(sample: dict[str, Any]) -> dict[str, Any]:
    scores = (sample.get("scores") or {}).items()
    return {name: {"value": score["value"], "answer": score.get("answer")} for name, score in scores}


def _shuffle_note(sample: dict[str, Any]) -> str:
    notes = (score.get("explanation") or "" for score in (sample.get("scores") or {}).values())
    return next((note for note in notes if note.startswith(_SHUFFLED)), "")


def _as_it_happened(log: Log, sample: dict[str, Any], place: str) -> dict[str, Any]:
    """`multiple_choice(shuffle=True)` rewrites the prompt, and puts a bare letter in the place of the reply."""
    if (log.solver_shuffles or _shuffle_note(sample)) and not sample.get("error"):
        if (call := last_call(sample, log.model)) is None:
            raise _rewritten(place)
        sample = sample | call
    parts = {name: sample.get(name) for name in ("input", "messages", "output")}
    return {**sample, **resolved(parts, sample.get("attachments") or {})}


def _check_unshuffled(sample: dict[str, Any], choices: list[str], reply: str, place: str) -> None:
    """In some logs the record of the call was rewritten too."""
    if note := _shuffle_note(sample):
        listing = "".join(f"{letter}) {text}\n" for letter, text in zip(ascii_uppercase, choices, strict=False))
        bare = re.fullmatch("ANSWER: [A-Z]", reply)
        if listing not in note or (bare and not note.endswith((reply, "ANSWER: "))):
            raise _rewritten(place)


def _rewritten(place: str) -> InputError:
    return InputError(
        f"{place}: the solver shuffled the options, and the log no longer has what the model saw and said. "
        "Run the task again with the dataset's shuffle_choices."
    )


def _shown_order(choices: list[str], prompt: str) -> list[int] | None:
    """Where the prompt lists the choices as `multiple_choice` does, their order in the last such list."""
    for start in reversed([found.start() for found in re.finditer(r"A\) ", prompt)]):
        order: list[int] = []
        for letter in ascii_uppercase[: len(choices)]:
            lines = {index: f"{letter}) {text}" for index, text in enumerate(choices) if index not in order}
            fitting = [index for index, line in lines.items() if prompt.startswith(line, start)]
            if not fitting:
                break
            order.append(max(fitting, key=lambda index: len(choices[index])))
            start += len(lines[order[-1]]) + 1
        if len(order) == len(choices):
            return order
    return None
