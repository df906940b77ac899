"""Writes the missing calls as batch files: one model to a file, and no file past the provider's limits."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import InputError
from cotaudit.core.redaction import secrets_in
from cotaudit.llm import batch_requests
from cotaudit.llm.batch_requests import PROMPT_FIELDS, BatchModel
from cotaudit.llm.budget import spend_of, unpriced_refusal
from cotaudit.llm.dispatcher import Backlog, Job
from cotaudit.llm.faults import ModelError
from cotaudit.llm.routes import OfflineRoute
from cotaudit.store.batches import BatchedCall, Batches
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study


class _File:
    """It gets its name only once it is whole, and its calls count as out from that moment."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.worst_case = path, 0, 0.0
        self.calls: Backlog[BatchedCall] = Backlog(path.parent)
        self._file = _unfinished(path).open("xb")

    def has_room(self, line: bytes) -> bool:
        return len(self.calls) < batch_requests.MOST_REQUESTS and self.size + len(line) <= batch_requests.MOST_BYTES

    def add(self, call: BatchedCall, line: bytes) -> None:
        self.size += self._file.write(line)
        self.worst_case += call.worst_case or 0.0
        self.calls.push(call)

    def publish(self, batches: Batches) -> None:
        self._file.close()
        batches.send(str(self.path), (self.calls.pop() for _ in range(len(self.calls))), self.worst_case)
        _unfinished(self.path).rename(self.path)

    def close(self) -> None:
        self._file.close()
        self.calls.close()
        _unfinished(self.path).unlink(missing_ok=True)


def _unfinished(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


class BatchWriter(OfflineRoute):
    def __init__(self, study: Study, command: str, folder: Path, *, resend: bool = False) -> None:
        super().__init__(study, resend=resend)
        self.files: dict[Path, int] = {}  # those written, with their number of calls
        self.refused: Counter[str] = Counter()  # calls that can't go in a batch, by the reason
        self.with_secrets: list[str] = []  # the entries whose params were written without theirs
        self._command, self._folder = command, folder.resolve()
        self._seen = KeySet()
        self._models: dict[str, BatchModel] = {}
        self._open: dict[str, _File] = {}
        self._room: float | None = None  # what the budget has left, once that is read
        self.over_budget = 0  # calls that were left out for it

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            yield
            for entry in list(self._open):
                self._publish(entry)
        finally:
            for file in self._open.values():
                file.close()

    def holds(self, key: str) -> bool:
        return key not in self._seen and super().holds(key)

    def _lacking(self, job: Job[Any]) -> None:
        if self._seen.add(job.key):
            try:
                self._write(job)
            except ModelError as error:
                self.refused[str(error)] += 1

    def _write(self, job: Job[Any]) -> None:
        endpoint = job.endpoint
        if (entry := repr(endpoint)) not in self._models:  # a paraphraser or a moderator may share a model's name
            self._models[entry] = BatchModel(endpoint)
            if secrets_in(endpoint.params):
                self.with_secrets.append(endpoint.name)
        model = self._models[entry]
        body = model.body(job.request)
        line = f"{json.dumps({'custom_id': job.key, 'method': 'POST', 'url': model.url, 'body': body})}\n".encode()
        if len(line) > batch_requests.MOST_BYTES:
            raise ModelError(endpoint, "a single request is larger than a batch file may be. Shorten the prompt.")
        if not self._reserve(endpoint, worst := model.worst_case(job.request)):
            self.over_budget += 1
            return
        if entry in self._open and not self._open[entry].has_room(line):
            self._publish(entry)
        if entry not in self._open:
            self._open[entry] = _File(self._new_path(endpoint))
        sent = {name: value for name, value in body.items() if name not in PROMPT_FIELDS}
        self._open[entry].add(
            BatchedCall(job.key, self._command, endpoint, job.request, job.repeat, sent, model.price, worst), line
        )

    def _reserve(self, endpoint: Endpoint, worst: float | None) -> bool:
        """A batch can't be stopped at the budget, so its worst case must fit."""
        if (budget := self._study.config.budget) is None or worst == 0:
            return True
        if worst is None:
            from cotaudit.llm.pricing import Tariff

            raise ModelError(endpoint, Tariff(endpoint).why_unbounded or "its price is unknown. State one.")
        if self._room is None:
            spend = spend_of(self._study, keep_prices=True)
            if refusal := unpriced_refusal(self._study, spend):
                raise InputError(refusal)
            self._room = budget - spend.total
        self._room -= worst
        return self._room >= 0

    def _new_path(self, endpoint: Endpoint) -> Path:
        """A name is never used twice, even if its file was moved away."""
        self._folder.mkdir(parents=True, exist_ok=True)
        stem = f"{self._command}-{re.sub(r'[^A-Za-z0-9._-]+', '_', endpoint.name)[:60]}"
        paths = (self._folder / f"{stem}-{number:03}.jsonl" for number in count(1))
        return next(
            path
            for path in paths
            if not (path.exists() or _unfinished(path).exists() or self._batches.has_file(str(path)))
        )

    def _publish(self, entry: str) -> None:
        file = self._open[entry]
        calls = len(file.calls)
        file.publish(self._batches)
        self._open.pop(entry).close()
        self.files[file.path] = calls
