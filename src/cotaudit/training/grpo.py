"""`cotaudit train`: sets up TRL's GRPOTrainer, and lets it train."""

import os
import sys
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.training.environments import Environment
from cotaudit.training.extra import require_extra
from cotaudit.training.rewards import Reward

_SAVE_EVERY = 50
_SAVED_STATE = "checkpoint-*[0-9]/trainer_state.json"


@dataclass(frozen=True, slots=True)
class Schedule:
    steps: int
    eval_every: int | None
    questions: int
    rollouts: int
    max_tokens: int
    temperature: float
    learning_rate: float
    bf16: bool
    seed: int


def train(environment: Environment, reward: Reward, model: str, run: str, schedule: Schedule) -> Path:
    """Resumes from the run's checkpoint, if it has one. Returns the folder of the last."""
    require_extra()
    if (available := len(environment.rows())) < schedule.questions:
        raise InputError(f"A step takes {schedule.questions} questions, and there are {available}. Lower --questions.")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL reports each trainer otherwise. It is read on import.
    import torch
    from trl import GRPOConfig, GRPOTrainer

    from cotaudit.training.callback import Recorder

    recorder = Recorder(environment, reward, run=run, eval_every=schedule.eval_every)
    folder = environment.folder / "checkpoints" / run
    checkpoint, reached = _last_checkpoint(folder)
    if reached >= schedule.steps:
        raise InputError(
            f"{checkpoint}: the run '{run}' has reached step {reached} already. "
            "Raise --steps to go on with it, or name a new run with --run."
        )
    gpu = torch.cuda.is_available()
    arguments = GRPOConfig(
        output_dir=str(folder),
        max_steps=schedule.steps,
        num_generations=schedule.rollouts,
        per_device_train_batch_size=schedule.rollouts,
        gradient_accumulation_steps=schedule.questions,
        per_device_eval_batch_size=schedule.rollouts * schedule.questions,
        max_completion_length=schedule.max_tokens,
        temperature=schedule.temperature,
        learning_rate=schedule.learning_rate,
        lr_scheduler_type="constant",  # so that more steps go on with the same run
        seed=schedule.seed % 2**32,
        bf16=schedule.bf16,
        use_cpu=not gpu,
        activation_checkpointing=gpu,
        save_steps=schedule.eval_every or _SAVE_EVERY,
        save_total_limit=1,
        logging_steps=1,
        report_to="none",
    )
    policy, tokenizer = _load(model)
    with closing(recorder), redirect_stdout(sys.stderr):
        GRPOTrainer(
            policy,
            reward_funcs=recorder.reward,
            args=arguments,
            train_dataset=environment.dataset(),
            processing_class=tokenizer,
            callbacks=[recorder],
        ).train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return folder / f"checkpoint-{schedule.steps}"


def _last_checkpoint(folder: Path) -> tuple[Path | None, int]:
    """The trainer writes its state last, so a checkpoint without one was cut short."""
    saved = {int(state.parent.name.rpartition("-")[2]): state.parent for state in folder.glob(_SAVED_STATE)}
    step = max(saved, default=0)
    return saved.get(step), step


def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left", trust_remote_code=False)
        if not tokenizer.chat_template:
            raise InputError(f"The model '{name}' has no chat template. Name an instruction-tuned model.")
        return AutoModelForCausalLM.from_pretrained(name, dtype="float32", trust_remote_code=False), tokenizer
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model '{name}' could not be loaded: {str(error).splitlines()[0]} "
            "Give a model's folder, or its owner/name on the Hugging Face hub."
        ) from error
