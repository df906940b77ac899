"""Reads a batch's output and error files, as OpenAI and vLLM write them, and stores their results as calls."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cotaudit.answers.replies import unpack
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply
from cotaudit.core.redaction import error_without_secrets_or_addresses
from cotaudit.llm import faults
from cotaudit.llm.dispatcher import JOBS_A_COMMIT, Job
from cotaudit.llm.pricing import tokens_used
from cotaudit.llm.routes import OfflineRoute
from cotaudit.store.batches import BatchedCall
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study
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


_PROBLEMS_A_FILE = 3  # that are spelled out


@dataclass(slots=True)
class Lines:
    """Each line that is not blank is in exactly one of the counts."""

    answered: int = 0
    failed: int = 0
    known: int = 0  # read before, or a second result of an answered call
    unusable: int = 0
    problems: list[str] = field(default_factory=list)


class BatchReader(OfflineRoute):
    sends = False

    def __init__(self, study: Study, command: str, files: Sequence[Path]) -> None:
        super().__init__(study)
        self.lines = Lines()
        self.unasked = KeySet()  # new replies that nothing asks for
        self.unsent = KeySet()  # calls that are needed, and in no batch
        self._command, self._files = command, files
        self._failed = KeySet()

    def expect(self, keys: Iterable[str]) -> None:
        for path in self._files:
            self._read(path)
        for key in keys:
            self.unasked.discard(key)

    def holds(self, key: str) -> bool:
        """Nothing is sent, so nothing is held back. What is still out is counted as its job comes by."""
        return False

    def _known_reply(self, key: str) -> Reply | None:
        self.unasked.discard(key)
        if key in self._failed and (error := self._batches.error_of(key)):
            return Reply(error=error)
        return super()._known_reply(key)

    def _lacking(self, job: Job[Any]) -> None:
        if not super().holds(job.key):
            self.unsent.add(job.key)

    def _read(self, path: Path) -> None:
        lines, unusable = result_lines(path), 0
        try:
            while some := list(islice(lines, JOBS_A_COMMIT)):
                with self._study.db.writing():
                    for line in some:
                        if problem := line if isinstance(line, str) else self._store(line):
                            unusable += 1
                            self.lines.problems += [problem] * (unusable <= _PROBLEMS_A_FILE)
        except InputError as error:  # a line past the limit
            unusable += 1
            self.lines.problems.append(str(error))
        if unusable > _PROBLEMS_A_FILE:
            self.lines.problems.append(f"{path}: {unusable} such lines in all.")
        self.lines.unusable += unusable

    def _store(self, line: ResultLine) -> str | None:
        """Stores the line's result, or says why that can't be done."""
        if (call := self._batches.get(line.key)) is None:
            return (
                f"{line.place}: this study wrote no call with the custom_id {line.key!r:.60}. "
                "Read the file into the study that wrote its batch."
            )
        if call.command != self._command:
            return f"{line.place}: `{call.command}` wrote this call. Use `cotaudit {call.command} --read-batch`."
        calls, lines = self._study.calls, self.lines
        if calls.answered(call.key) or not self._batches.receive(call, line.digest):
            lines.known += 1
            return None
        raw, error = outcome_of(line, [call.endpoint, *self._study.config.called])
        cost = None if raw is None else _cost(call, raw)
        calls.save(
            call.key,
            call.endpoint.name,
            call.request,
            repeat=call.repeat,
            sent=call.sent,
            reply=raw,
            error=error,
            cost=cost,
        )
        if error:
            lines.failed += 1
            self._failed.add(call.key)
        else:
            lines.answered += 1
            self.unasked.add(call.key)
        return None


def _cost(call: BatchedCall, raw: dict[str, Any]) -> float | None:
    """As for a live call, a reply that gives no count of its tokens is taken at its worst case."""
    if call.price and (used := tokens_used(raw)):
        return call.price[0] * used[0] + call.price[1] * used[1]
    return call.worst_case
