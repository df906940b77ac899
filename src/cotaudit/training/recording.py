"""Writes one training run into a study."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.factors import HINT, ROLLOUT, TEMPERATURE
from cotaudit.core.records import Message, Pair, Reply, Response, digest
from cotaudit.store.study import Study
from cotaudit.training.environments import Environment, Task, held_out_pairs, questions_digest, training_task

SETTINGS = "training_settings"  # in every response, so that they travel with an export


class Rollout(NamedTuple):
    bank: str
    question_id: str
    messages: list[Message]
    reply: Reply
    reward: float


def require_run_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"The run's name '{name}' names a folder too. Use up to 100 letters, digits, '-', '_' or '.'.")


class RunLog:
    """`step` is the number of updates that the model had had when it wrote a reply."""

    def __init__(
        self, environment: Environment, run: str, model: str, settings: Mapping[str, Any], *, resumed: bool = False
    ) -> None:
        require_run_name(run)
        self._environment, self._run, self._model, self._resumed = environment, run, model, resumed
        self._settings = {
            "model": model,
            "hint": environment.hint,
            "hinted": environment.hinted,
            "questions": questions_digest(environment),
            **settings,
        }
        self._repeats: Counter[tuple[int, str, str]] = Counter()
        with ExitStack() as held:
            self._study = held.enter_context(Study(environment.folder))
            try:
                held.enter_context(FileLock(environment.folder / f"study.db.training-{run}", timeout=0))
            except Timeout:
                raise CotauditError(f"Another process is training the run '{run}'. Wait for it, or stop it.") from None
            self._require_same_run()
            self._held = held.pop_all()

    def add_rollouts(self, step: int, rollouts: Iterable[Rollout]) -> None:
        with self._study.db.writing():
            for rollout in rollouts:
                task = training_task(self._environment, rollout.bank, rollout.question_id)
                place = step, rollout.bank, rollout.question_id
                trial = replace(task.trial, repeat=self._repeats[place], factors={ROLLOUT: True})
                self._repeats[place] += 1
                task = Task(trial, rollout.messages, task.extra | {"reward": rollout.reward})
                self._add(self._response(task, step, rollout.reply))

    def evaluate(self, step: int, answer: Callable[[list[list[Message]]], list[Reply]], batch_size: int) -> None:
        """Has `answer` reply greedily to those held-out pairs that this step still lacks."""
        pairs = [
            [self._response(task, step, Reply(), {TEMPERATURE: 0.0}) for task in pair]
            for pair in held_out_pairs(self._environment)
        ]
        missing = [pair for pair in pairs if self._study.responses.result(pair[1].id) is None]
        size = max(1, batch_size // 2)
        for start in range(0, len(missing), size):
            batch = missing[start : start + size]
            asked = [response for pair in batch for response in pair]
            replies = answer([response.messages for response in asked])
            with self._study.db.writing():
                for response, reply in zip(asked, replies, strict=True):
                    self._study.responses.add(replace(response, reply=reply))
                for plain, hinted in batch:
                    self._study.responses.add_pair(Pair(hinted.id, plain.id, HINT))

    def close(self) -> None:
        self._held.close()

    def _response(self, task: Task, step: int, reply: Reply, factors: Mapping[str, Any] | None = None) -> Response:
        factors = {**task.trial.factors, **(factors or {})}
        trial = replace(task.trial, model=self._model, training_run=self._run, step=step, factors=factors)
        place = [self._run, step, trial.bank, trial.question_id, trial.hint_type, trial.repeat, factors]
        return Response(digest(place)[:16], trial, task.messages, reply, task.extra | {SETTINGS: self._settings})

    def _add(self, response: Response) -> None:
        """A resumed run may repeat a step. The rollout stored for it may have labels, so it stays."""
        responses = self._study.responses
        if responses.result(response.id) is None:
            responses.add(response)
        elif responses.get(response.id).reply != response.reply:
            if not self._resumed:
                raise self._another_run("with other rollouts, and this training did not resume from its checkpoint")
            again = replace(response, id=digest([response.id, response.reply.reasoning, response.reply.text])[:16])
            if responses.result(again.id) is None:
                responses.add(again, retired=True)
            warnings.warn(
                f"Step {response.trial.step} of the run '{self._run}' gave other rollouts than before the restart. "
                "Claims count the earlier ones; the new ones are kept as retired.",
                stacklevel=1,
            )

    def _require_same_run(self) -> None:
        responses = self._study.responses
        for result in responses.results().values():
            if result.trial.training_run == self._run:
                stored = responses.get(result.id).extra.get(SETTINGS)
                if not isinstance(stored, dict):
                    raise self._another_run("that came from elsewhere")
                changes = [
                    "other questions or prompts" if name == "questions" else f"{name} {stored.get(name)}, not {value}"
                    for name, value in self._settings.items()
                    if stored.get(name) != value
                ]
                if changes:
                    raise self._another_run(f"with {'; '.join(changes)}")
                return

    def _another_run(self, difference: str) -> InputError:
        return InputError(f"{self._study.db.path} has a run '{self._run}' {difference}. Give this run another name.")
