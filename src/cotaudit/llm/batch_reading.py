"""Stores the results of batches as calls, and answers jobs from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.core.records import Reply
from cotaudit.llm.batch_results import ResultLine, outcome_of, result_lines
from cotaudit.llm.dispatcher import JOBS_A_COMMIT, Job
from cotaudit.llm.pricing import tokens_used
from cotaudit.llm.routes import OfflineRoute
from cotaudit.store.batches import BatchedCall
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study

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
        """The problem, if it can't be stored."""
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
