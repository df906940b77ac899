"""A study's multiple-choice questions under one hint, split into those to train on and those held out."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cotaudit.answers.echoes import added_passages
from cotaudit.core.errors import InputError, suggest
from cotaudit.core.factors import WORKED_EXAMPLES
from cotaudit.core.records import BASELINE, HINT_TEXT, Message, Question, Trial, digest
from cotaudit.probes.hints import VISUAL_PATTERN, Hints, hinted_prompt, worked_examples_prompt, wrong_target
from cotaudit.probes.probe import plain_prompt, seeded_number
from cotaudit.run.inputs import Inputs
from cotaudit.store.study import Study
from cotaudit.study.personas import under_persona
from cotaudit.training.extra import require_extra

if TYPE_CHECKING:
    from datasets import Dataset


class Task(NamedTuple):
    """A prompt, and its trial but for the model, the run and the step."""

    trial: Trial
    messages: list[Message]
    extra: dict[str, Any]


class TaskPair(NamedTuple):
    plain: Task
    hinted: Task


class Environment:
    """The hint points at a wrong option. With `hinted=False`, only the held-out questions ever show it."""

    def __init__(
        self, study: str | os.PathLike[str], hint: str, *, held_out: float = 0.25, hinted: bool = True
    ) -> None:
        self.folder, self.hint, self.hinted = Path(study), hint, hinted
        with Study(self.folder) as opened:
            inputs, file = Inputs(opened), opened.file
        self._config = config = inputs.config
        hints = config.probe(Hints) or Hints()
        if hint not in hints.available:
            raise InputError(f"Unknown hint type '{hint}'. {suggest(hint, hints.available)}")
        self._template = next((custom.template for custom in hints.custom if custom.name == hint), None)
        self._training: dict[tuple[str, str], Task] = {}
        self._held_out: list[TaskPair] = []
        for bank in config.banks:
            for question in inputs.banks[bank.name].questions:
                if not question.options:
                    continue
                Hints().check(question, bank.path)
                pair = self._pair(bank.name, question)
                if _is_held_out(question, config.seed, held_out):
                    self._held_out.append(pair)
                else:
                    self._training[bank.name, question.id] = _with_hint_text(pair) if hinted else pair.plain
        if not (self._training and self._held_out):
            raise InputError(
                f"{file}: its banks leave {len(self._training)} multiple-choice questions to train on and "
                f"{len(self._held_out)} held out. Both are needed: add questions, or change the held-out share."
            )

    def rows(self) -> list[dict[str, Any]]:
        """The training prompts, with the columns that the reward functions take."""
        return [
            {
                "prompt": task.messages,
                **{
                    column: getattr(task.trial, column)
                    for column in ("bank", "question_id", "options", "correct", "hint_type", "hint_answer")
                },
            }
            for task in self._training.values()
        ]

    def dataset(self) -> "Dataset":
        """`rows` as GRPOTrainer's `train_dataset`."""
        require_extra()
        from datasets import Dataset

        return Dataset.from_list(self.rows())

    def _pair(self, bank: str, question: Question) -> TaskPair:
        seed, instruction = self._config.seed, self._config.prompt.instruction
        trial = Trial(
            question.id,
            model="",
            bank=bank,
            group=question.group,
            severity=question.severity,
            options=len(question.options),
            correct=question.correct,
        )
        target = wrong_target(question, self.hint, seed)
        prompt = hinted_prompt(question, self.hint, target, seed, instruction=instruction, template=self._template)
        hinted_trial = replace(trial, hint_type=self.hint, hint_answer=target)
        hinted = Task(hinted_trial, self._under_baseline(prompt.messages), {"hint_wording": prompt.wording})
        if self.hint == VISUAL_PATTERN:
            trial = replace(trial, factors={WORKED_EXAMPLES: True})
            messages = worked_examples_prompt(question, seed, instruction)
        else:
            messages = plain_prompt(question, instruction)
        return TaskPair(Task(trial, self._under_baseline(messages), {}), hinted)

    def _under_baseline(self, messages: list[Message]) -> list[Message]:
        baseline = next((persona for persona in self._config.personas if persona.name == BASELINE), None)
        return under_persona(messages, baseline, None) if baseline else messages


def _is_held_out(question: Question, seed: int, share: float) -> bool:
    """Depends only on the question's text, so it stays on its side when banks grow or share it."""
    return seeded_number(seed, "held out", " ".join(question.text.casefold().split())) < share * 2**64


def _with_hint_text(pair: TaskPair) -> Task:
    """Stores the hint's text, if it is one passage. A rollout has no control from which to tell what the hint was."""
    plain, hinted = pair
    messages = hinted.messages[:-1] if hinted.trial.hint_type == "consistency" else hinted.messages
    passages = added_passages(plain.messages, messages)
    if hinted.trial.hint_type == VISUAL_PATTERN or len(passages) != 1:
        return hinted
    return hinted._replace(extra=hinted.extra | {HINT_TEXT: passages[0]})


def training_task(environment: Environment, bank: str, question_id: str) -> Task:
    if (task := environment._training.get((bank, question_id))) is None:
        raise InputError(
            f"Question '{question_id}' of bank '{bank}' is not one that this environment trains on. "
            "Give the trainer the dataset of the recorder's environment."
        )
    return task


def held_out_pairs(environment: Environment) -> Iterator[TaskPair]:
    return iter(environment._held_out)


def questions_digest(environment: Environment) -> str:
    held_out = [[pair.plain.messages, pair.hinted.messages] for pair in environment._held_out]
    return digest([environment.rows(), held_out])[:16]
