"""Writes the missing calls as OpenAI batch files, one model to a file. vLLM's batch runner takes them too."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from cotaudit.core.endpoints import Endpoint, Moderator
from cotaudit.core.errors import InputError
from cotaudit.core.records import Request, canonical_json, message_text
from cotaudit.core.redaction import secrets_in, without_secrets
from cotaudit.llm.backend import backend_of
from cotaudit.llm.budget import spend_of, unpriced_refusal
from cotaudit.llm.dispatcher import Backlog, Job
from cotaudit.llm.faults import ModelError
from cotaudit.llm.pricing import Pricing, most_prompt_tokens, most_reply_tokens, price_of
from cotaudit.llm.routes import OfflineRoute
from cotaudit.store.batches import BatchedCall, Batches
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study

# OpenAI's limits for one file, which the others allow too.
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000

_VLLM = "hosted_vllm"
_PROVIDERS = ("openai", "azure", _VLLM)
# litellm hands these to vLLM as they are, so a study that sets no other need not wait for it to load.
_PASSED_ON = {
    *("temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "stop", "logprobs", "top_logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "top_k", "min_p", "chat_template_kwargs"),
    "extra_body",
}
_ABOUT_THE_CONNECTION = {
    "timeout",
    "api_version",
    "organization",
    "max_retries",
    "num_retries",
    "base_url",
    "extra_query",
}
_PROMPT_FIELDS = ("messages", "input")


def needs_no_translation(endpoint: Endpoint, settings: Mapping[str, Any]) -> bool:
    names = {*settings, *endpoint.params} - _ABOUT_THE_CONNECTION
    return endpoint.model.startswith(f"{_VLLM}/") and names <= _PASSED_ON


class BatchModel:
    """How one model's calls are written and priced. Raises ModelError for a model that takes no batch file."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._params = endpoint, without_secrets(endpoint.params)
        self._provider, self._model = _provider_of(endpoint)
        if self._provider not in _PROVIDERS:
            raise ModelError(
                endpoint, "batch files are for openai/, azure/ and hosted_vllm/ models only. Run this one live."
            )
        self.url = "/v1/moderations" if isinstance(endpoint, Moderator) else "/v1/chat/completions"
        self.price = self._price()
        self._translations: dict[str, dict[str, Any]] = {}

    def body(self, request: Request) -> dict[str, Any]:
        if isinstance(self._endpoint, Moderator):
            return {"model": self._model, "input": message_text(request.messages[0])}
        asked = {**request.settings, **self._params}
        if request.tools:
            asked["tools"] = list(request.tools)
        if (cell := canonical_json(asked)) not in self._translations:
            self._translations[cell] = self._translated(asked)
        body = {"model": self._model, **self._translations[cell], "messages": request.messages}
        if request.schema is not None:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _translated(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        settings = {name: value for name, value in asked.items() if name not in _ABOUT_THE_CONNECTION}
        if not needs_no_translation(self._endpoint, settings):
            from cotaudit.llm.litellm_backend import translated

            if reason := backend_of(self._endpoint).refusal_of(settings):
                raise ModelError(self._endpoint, reason)
            settings = translated(self._endpoint, settings)
        extra = settings.pop("extra_body", None) or {}
        return {name: value for name, value in (settings | extra).items() if name not in ("stream", "max_retries")}

    def worst_case(self, request: Request) -> float | None:
        cap = most_reply_tokens(self._endpoint)
        if self.price is None or (cap is None and self.price[1]):
            return None
        return self.price[0] * most_prompt_tokens(request) + self.price[1] * (cap or 0)

    def _price(self) -> tuple[float, float] | None:
        """US dollars for an input token and for an output token: as stated, or else the listed batch price."""
        if self._endpoint.price:
            return price_of(self._endpoint)
        if self._provider == _VLLM:
            return None
        from cotaudit.llm.litellm_backend import listing_of

        if (live := price_of(self._endpoint)) is None:
            return None
        listed = listing_of(self._endpoint)
        return listed.get("input_cost_per_token_batches", live[0]), listed.get("output_cost_per_token_batches", live[1])


def _provider_of(endpoint: Endpoint) -> tuple[str, str]:
    prefix, slash, model = endpoint.model.partition("/")
    if slash:
        return prefix, model
    from cotaudit.llm.keys import provider_of

    return provider_of(endpoint)


class _File:
    """A batch file gets its name only once it is whole, and its calls count as out from that moment."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.worst_case = path, 0, 0.0
        self.calls: Backlog[BatchedCall] = Backlog(path.parent)
        self._file = _unfinished(path).open("xb")

    def has_room(self, line: bytes) -> bool:
        return len(self.calls) < MOST_REQUESTS and self.size + len(line) <= MOST_BYTES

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
        if len(line) > MOST_BYTES:
            raise ModelError(endpoint, "a single request is larger than a batch file may be. Shorten the prompt.")
        if not self._reserve(endpoint, worst := model.worst_case(job.request)):
            self.over_budget += 1
            return
        if entry in self._open and not self._open[entry].has_room(line):
            self._publish(entry)
        if entry not in self._open:
            self._open[entry] = _File(self._new_path(endpoint))
        sent = {name: value for name, value in body.items() if name not in _PROMPT_FIELDS}
        self._open[entry].add(
            BatchedCall(job.key, self._command, endpoint, job.request, job.repeat, sent, model.price, worst), line
        )

    def _reserve(self, endpoint: Endpoint, worst: float | None) -> bool:
        """A batch can't be stopped at the budget, so its worst case must fit."""
        if (budget := self._study.config.budget) is None or worst == 0:
            return True
        if worst is None:
            raise ModelError(endpoint, Pricing(endpoint).why_unbounded or "its price is unknown. State one.")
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
