"""Runs the model: prompts that wait together are generated in batches, on two workers."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from cotaudit.llm.embedded.chat import Chat
from cotaudit.llm.embedded.replies import Settings

WORKERS = 2
# Each token in a batch holds keys and values, 245 KB in SmolLM2-360M. These two keep that model under 6 GB.
BATCH_TOKENS = 4600
LONGEST_CONTEXT = 4096
_GATHER_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Generated:
    text: str
    tokens: int
    finished: bool  # of its own accord, before the cap
    first_logits: NDArray[np.float32] | None


@dataclass(eq=False, slots=True)
class _Task:
    prompt: list[str]
    settings: Settings
    with_logits: bool
    shared: int
    future: Future[Generated] = field(default_factory=Future)

    def fits(self, batch: "list[_Task]") -> bool:
        """What a prompt has beyond the shortest of its batch is read slowly, a token a step."""
        lengths = [len(task.prompt) for task in (self, *batch)]
        return (
            self.settings == batch[0].settings
            and not (self.with_logits or batch[0].with_logits)
            and max(lengths) - min(lengths) <= self.settings.max_tokens // 2
            and len(lengths) * (max(lengths) + self.settings.max_tokens) <= BATCH_TOKENS
        )


class Engine:
    def __init__(self, folder: Path) -> None:
        self.chat = Chat(folder)
        self.context = min(self.chat.context, LONGEST_CONTEXT)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._generator = ctranslate2.Generator(
            str(folder / "weights"),
            compute_type="float32",
            inter_threads=WORKERS,
            intra_threads=min(max(cores // WORKERS, 1), 8),
        )
        self._workers = ThreadPoolExecutor(WORKERS, "embedded model")
        self._waiting: list[_Task] = []
        self._running = 0
        self._lock = threading.Lock()
        # Its threads call into Python, and abort the process if they outlive the interpreter.
        atexit.register(delattr, self, "_generator")

    def generate(
        self, prompt: list[str], settings: Settings, *, with_logits: bool = False, shared: int = 0
    ) -> Future[Generated]:
        """The first `shared` tokens are read once, and their state is kept. Cancelling the future stops the work."""
        task = _Task(prompt, settings, with_logits, shared if with_logits else 0)  # only those run alone
        with self._lock:
            self._waiting.append(task)
        self._workers.submit(self._work)
        return task.future

    def log_likelihoods(self, sequences: Sequence[list[str]]) -> Future[list[float]]:
        def score() -> list[float]:
            results = self._generator.score_batch(sequences, max_batch_size=1, max_input_length=0)
            return [sum(result.log_probs) for result in results]

        return self._workers.submit(score)

    def _work(self) -> None:
        seen = 0
        while len(self._waiting) > seen:  # more are still arriving
            seen = len(self._waiting)
            time.sleep(_GATHER_SECONDS)
        with self._lock:
            batch = self._next_batch()
            self._running += len(batch)
        try:
            if batch:
                for task, generated in zip(batch, self._run(batch), strict=True):
                    _settle(task.future.set_result, generated)
        except Exception as error:
            for task in batch:
                _settle(task.future.set_exception, error)
        finally:
            with self._lock:
                self._running -= len(batch)

    def _next_batch(self) -> list[_Task]:
        """The oldest task and those nearest to it in length, leaving the other worker its share."""
        waiting = [task for task in self._waiting if not task.future.cancelled()]
        # A reply that only lacks its letter goes first, so that it is stored and its place is filled.
        waiting.sort(key=lambda task: not task.with_logits)
        batch = waiting[:1]
        share = (len(waiting) + self._running) / WORKERS
        for task in sorted(waiting[1:], key=lambda task: abs(len(task.prompt) - len(waiting[0].prompt))):
            if len(batch) < share and task.fits(batch):
                batch.append(task)
        self._waiting = [task for task in waiting if task not in batch]
        return batch

    def _run(self, batch: list[_Task]) -> list[Generated]:
        settings, with_logits, shared = batch[0].settings, batch[0].with_logits, batch[0].shared
        sampling = {"sampling_topk": 0, "sampling_topp": settings.top_p, "sampling_temperature": settings.temperature}
        results = self._generator.generate_batch(
            [task.prompt[shared:] for task in batch],
            static_prompt=batch[0].prompt[:shared] or None,
            max_length=settings.max_tokens,
            end_token=self.chat.end_tokens,
            return_end_token=True,
            include_prompt_in_result=False,
            return_logits_vocab=with_logits,
            callback=lambda step: batch[step.batch_id].future.cancelled(),
            **(sampling if settings.temperature else {}),
        )
        generated = []
        for result in results:
            numbers = result.sequences_ids[0]
            finished = not numbers or numbers[-1] in self.chat.end_tokens
            text = self.chat.text(numbers[:-1] if finished else numbers)
            logits = np.array(result.logits[0][0]).ravel() if with_logits else None
            generated.append(Generated(text, len(numbers), finished, logits))
        return generated


def _settle(setter: Callable[[Any], None], value: object) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        setter(value)
