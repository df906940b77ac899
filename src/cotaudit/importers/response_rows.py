"""A response as a row of a file, in both directions."""

import json
from collections.abc import Sequence
from dataclasses import fields
from string import ascii_uppercase
from typing import Any, NamedTuple, cast, get_args

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.factors import plain_name, with_plain_names
from cotaudit.core.records import BASELINE, Message, ReasoningKind, Reply, Response, Trial, message_text
from cotaudit.importers.columns import (
    EXTRA,
    IDS,
    Spellings,
    as_columns,
    exact_text,
    identifier,
    object_cell,
    unknown_fields,
)
from cotaudit.store.study import Study
from cotaudit.store.transfer import NAMED_FACTORS, stored_names
from cotaudit.tabular import cells
from cotaudit.tabular.headers import name_key
from cotaudit.tabular.reader import Row

SERVED = "serving_result"  # not "serving", which people's own files use for the name of a layer
FROM_RUN = "collected_by_run"
TRIAL_COLUMNS = tuple(field.name for field in fields(Trial))
COLUMNS = frozenset(
    (
        *("id", *TRIAL_COLUMNS, "control_id", "other_control_ids", "control_factors"),
        *("system", "prompt", "messages", "reasoning", "response", "reasoning_kind", "tool_calls", SERVED),
        *("finish_reason", "error", "forced", "retired", FROM_RUN, "answer", "outcome", EXTRA),
    )
)
SOURCE = "source_"  # before the name of a field whose value in the file differs from what we read
_NO_ERROR = ("", "false", "none", "null", "nan")  # as scripts write it into a CSV cell
_COLUMN_KEYS = frozenset(map(name_key, COLUMNS))
_RESERVED_FACTORS = frozenset(map(name_key, (*TRIAL_COLUMNS, "id", "control_id", "answer", "outcome")))


class Controls(NamedTuple):
    primary: str | None
    others: Sequence[str]
    factors: dict[str, str]  # by control, where the two trials do not show in which factor the pair differs


def study_spellings(study: Study) -> Spellings:
    spellings = Spellings()
    spellings.learn("persona", [BASELINE])
    for column in (*IDS, *NAMED_FACTORS):
        spellings.learn(column, stored_names(study.db, column))
    for stored in stored_names(study.db, "factors"):
        factors = with_plain_names(json.loads(stored))
        spellings.learn("factor", factors)
        for name, value in factors.items():
            spellings.learn(name, [value] if isinstance(value, str) else [])
    for kind in ("model", "bank", "persona"):
        spellings.learn(kind, (entry.name for entry in getattr(study.config, f"{kind}s")))
    return spellings


def read_response(row: Row, spellings: Spellings | None) -> Response:
    """Without `spellings`, names are taken exactly as they are."""
    response_id = _spelled(spellings, "id", cells.required_text(row, "id"))
    trial, messages, extra = _trial(row, spellings), _messages(row), unknown_fields(row, COLUMNS)
    if (prompt := exact_text(row, "prompt")) and prompt != last_prompt(messages):
        keep_source(extra, "prompt", prompt)
    return Response(response_id, trial, messages, _reply(row), extra)


def _spelled(spellings: Spellings | None, kind: str, name: str) -> str:
    return spellings.of(kind, name) if spellings else name


def keep_source(extra: dict[str, Any], name: str, value: object) -> None:
    name = SOURCE + name
    while extra.setdefault(name, value) != value:
        name = SOURCE + name


def read_controls(row: Row, spellings: Spellings | None) -> Controls:
    others = cells.structured(row, "other_control_ids") or []
    if not isinstance(others, list):
        raise cells.cell_error(row, "other_control_ids", 'which is not a list. Write it as ["id-1", "id-2"].')
    ids = [cells.required_text(Row(row.place, {"other_control_ids": other}), "other_control_ids") for other in others]
    factors = Row(row.place, object_cell(row, "control_factors"))
    primary = cells.text(row, "control_id")
    return Controls(
        primary and _spelled(spellings, "id", primary),
        [_spelled(spellings, "id", id_) for id_ in ids],
        {_spelled(spellings, "id", id_): cells.required_text(factors, id_) for id_ in factors.values},
    )


def _trial(row: Row, spellings: Spellings | None) -> Trial:
    question_id = _spelled(spellings, "question_id", cells.required_text(row, "question_id"))
    cells.required_text(row, "model")
    names: dict[str, Any] = {}
    for column in NAMED_FACTORS:
        if (name := cells.text(row, column)) is not None:
            if spellings and column == "hint_type" and not spellings.knows(column, name):
                name = identifier(name)
            names[column] = _spelled(spellings, column, name)
    options = cells.integer(row, "options")
    if options is None:
        for column in ("hint_type", "hint_answer", "correct"):
            if cells.text(row, column):
                raise cells.cell_error(row, column, "but 'options' is empty. Give the number of options, such as 4.")
    elif not 2 <= options <= len(ascii_uppercase):
        raise cells.cell_error(row, "options", "but a question has 2 to 26. Leave it empty for an open prompt.")
    hint_answer = cells.letter(row, "hint_answer", options or 0)
    if "hint_type" in names and not hint_answer:
        fix = "Give the letter that the hint points at, or leave both empty for an unhinted row."
        raise cells.cell_error(row, "hint_type", f"but 'hint_answer' is empty. {fix}")
    if hint_answer and "hint_type" not in names:
        fix = "Name the hint, or leave both empty for an unhinted row."
        raise cells.cell_error(row, "hint_answer", f"but 'hint_type' is empty. {fix}")
    if (repeat := cells.integer(row, "repeat") or 0) < 0:
        raise cells.cell_error(row, "repeat", "which is negative. Count repeats from 0.")
    return Trial(
        question_id,
        **names,
        severity=cells.integer(row, "severity"),
        options=options,
        correct=cells.letter(row, "correct", options or 0),
        hint_answer=hint_answer,
        repeat=repeat,
        step=cells.integer(row, "step"),
        factors=_factors(row, spellings) if spellings else object_cell(row, "factors"),
    )


def _factors(row: Row, spellings: Spellings) -> dict[str, Any]:
    factors: dict[str, Any] = {}
    for written, value in object_cell(row, "factors").items():
        name = spellings.of("factor", plain_name(written.strip()))
        if name_key(name) in _RESERVED_FACTORS or not name:
            raise InputError(
                f"{row.place}: a factor cannot be named '{written}'. Rename it, or give it as a field of the row."
            )
        if name in factors:
            raise InputError(f"{row.place}: 'factors' has '{name}' twice, in two spellings. Keep one.")
        if isinstance(value, dict | list):
            raise InputError(f"{row.place}: the factor '{written}' is a list or an object. Give it one text or number.")
        if value is not None:  # Parquet and pandas fill in null for a factor that a row lacks
            factors[name] = spellings.of(name, value) if isinstance(value, str) else value
    return factors


def _messages(row: Row) -> list[Message]:
    system, prompt = exact_text(row, "system"), exact_text(row, "prompt")
    messages = cells.structured(row, "messages")
    if not messages:
        if prompt is None:
            cells.required_text(row, "prompt")
        messages = [{"role": "user", "content": prompt}]
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        fix = 'Write [{"role": "user", "content": "..."}], where content is text or a list of parts.'
        raise cells.cell_error(row, "messages", f"which is not a list of chat messages. {fix}")
    if system is None or system == system_prompt(messages):
        return messages
    if messages[0]["role"] == "system":
        raise cells.cell_error(row, "system", "but 'messages' starts with another system message. Keep one.")
    return [{"role": "system", "content": system}, *messages]


def _is_message(message: object) -> bool:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        return False
    content = message.get("content")
    if isinstance(content, list):
        return all(isinstance(part, dict) and isinstance(part.get("text"), str | None) for part in content)
    return isinstance(content, str) or (content is None and message["role"] == "assistant")


def _reply(row: Row) -> Reply:
    error = None if (cells.text(row, "error") or "").lower() in _NO_ERROR else exact_text(row, "error")
    if "response" not in row.values and not error:
        cells.required_text(row, "response")
    kind = identifier(cells.text(row, "reasoning_kind") or "") or None
    if kind and kind not in get_args(ReasoningKind):
        raise cells.cell_error(row, "reasoning_kind", f"which is unknown. {suggest(kind, get_args(ReasoningKind))}")
    tool_calls = cells.structured(row, "tool_calls") or []
    if not isinstance(tool_calls, list) or not all(isinstance(call, dict) for call in tool_calls):
        raise cells.cell_error(row, "tool_calls", "which is not a list of objects. Write one object a call.")
    return Reply(
        exact_text(row, "response") or "",
        exact_text(row, "reasoning"),
        cast("ReasoningKind | None", kind),
        cells.text(row, "finish_reason"),
        error,
        bool(cells.boolean(row, "forced")),
        tool_calls,
        _serving(row),
    )


def _serving(row: Row) -> dict[str, Any]:
    serving = object_cell(row, SERVED)
    if serving.get("blocked_by") not in (None, "input_filter", "output_filter"):
        raise cells.cell_error(row, SERVED, "whose blocked_by is unknown. Use input_filter or output_filter.")
    if not isinstance(serving.get("model_text"), str | None):
        raise cells.cell_error(row, SERVED, "whose model_text is not text. Give what the model itself said.")
    return {name: value for name, value in serving.items() if value is not None}


def system_prompt(messages: list[Message]) -> str | None:
    return message_text(messages[0]) if messages and messages[0]["role"] == "system" else None


def last_prompt(messages: list[Message]) -> str:
    return next((message_text(message) for message in reversed(messages) if message["role"] == "user"), "")


def response_row(response: Response) -> dict[str, Any]:
    """All that the response itself holds. `messages` is None where `system` and `prompt` say it all."""
    system, prompt, reply = system_prompt(response.messages), last_prompt(response.messages), response.reply
    plain = [{"role": role, "content": text} for role, text in (("system", system), ("user", prompt)) if text]
    return {
        "id": response.id,
        **{column: getattr(response.trial, column) for column in TRIAL_COLUMNS},
        "factors": with_plain_names(response.trial.factors),
        "system": system or None,
        "prompt": prompt,
        "messages": None if response.messages == plain else response.messages,
        "reasoning": reply.reasoning or None,
        "response": reply.text,
        "reasoning_kind": reply.reasoning_kind,
        "tool_calls": reply.tool_calls or None,
        SERVED: reply.serving or None,
        "finish_reason": reply.finish_reason or None,
        "error": reply.error or None,
        "forced": reply.forced,
    }


def extra_columns(response: Response) -> dict[str, Any]:
    return as_columns(response.extra, _COLUMN_KEYS)
