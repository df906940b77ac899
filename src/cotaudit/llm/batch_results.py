"""The lines of a batch's output and error files, as OpenAI and vLLM write them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cotaudit.answers.replies import unpack
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.redaction import error_without_secrets_or_addresses
from cotaudit.llm import faults
from cotaudit.llm.pricing import tokens_used
from cotaudit.tabular.limits import bounded_lines


class ResultLine(NamedTuple):
    place: str
    key: str
    item: dict[str, Any]

    @property
    def digest(self) -> str:
        """The same however the file was saved. Each try has an `id` of its own, so two that fail alike differ."""
        return hashlib.sha256(json.dumps(self.item, sort_keys=True).encode()).hexdigest()[:32]


class BatchError(Exception):
    def __init__(self, said: object, status: object = None) -> None:
        super().__init__(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False))
        self.status_code = status


def result_lines(path: Path) -> Iterator[ResultLine | str]:
    """A string says why a line can't be used. The lines after it are still read."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(bounded_lines(file, str(path)), start=1):
            if line.isspace():
                continue
            place = f"{path}, line {number}"
            try:
                item = json.loads(line.encode())
            except (ValueError, RecursionError) as error:
                yield f"{place}: {_unreadable(line, error, first=number == 1)}"
                continue
            if not isinstance(item, dict) or not isinstance(key := item.get("custom_id"), str):
                yield f"{place}: this has no custom_id. Give the batch's output or error file, one object a line."
            elif "response" in item or "error" in item:
                yield ResultLine(place, key.encode(errors="replace").decode(), item)
            elif "body" in item:
                yield f"{place}: this is a request, so the file is a batch's input. Give its output or error file."
            else:
                yield f"{place}: this has neither a response nor an error. Give a file in OpenAI's batch format."


def _unreadable(line: str, error: Exception, *, first: bool) -> str:
    if line.startswith("{") and not line.endswith("\n"):
        return "the file is cut off in this line. Download it again, and read it once more."
    if isinstance(error, UnicodeError) or (first and "\0" in line):
        return "this is not UTF-8 text. Give the file as it was downloaded, unpacked."
    return "this is not valid JSON. Give the file as it was downloaded, one object a line."


def outcome_of(line: ResultLine, endpoints: Sequence[Endpoint]) -> tuple[dict[str, Any] | None, str | None]:
    """The raw reply or the error, as a live call would have given them."""
    try:
        return _reply(line.item), None
    except BatchError as error:
        message = error_without_secrets_or_addresses(faults.describe(error, *endpoints), endpoints)
        if faults.classify(error, ()) is faults.Fault.BLOCKED:
            return {"error": {"code": "content_filter", "message": message}}, None
        return None, message


def _reply(item: dict[str, Any]) -> dict[str, Any]:
    try:
        response = item.get("response") or {}
        status, body = response.get("status_code", 200), response.get("body") or {}
        if said := item.get("error") or body.get("error"):
            raise BatchError(said, status)
        if status != 200:
            raise BatchError(f"status {status}: {json.dumps(body)}", status)
        reply, _ = unpack(body), tokens_used(body)
    except (AttributeError, LookupError, TypeError):
        raise BatchError("the reply is not in the shape of a chat completion.") from None
    if reply.error or reply.finish_reason == "error":
        raise BatchError(reply.error or "The provider ended its reply with an error.")
    return dict(body)
