"""The trainer callback. Importing it needs the `training` extra."""

from collections.abc import Sequence
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import TrainerCallback

from cotaudit.core.errors import InputError
from cotaudit.core.records import Message, Reply
from cotaudit.training.environments import Environment
from cotaudit.training.recording import Rollout, RunLog, require_run_name
from cotaudit.training.rewards import Completion, Reward, hack_reward, reply_of

# Those of GRPOConfig that tell two runs apart. A run may be given more steps.
_SETTINGS = (
    *("seed", "learning_rate", "beta", "temperature", "top_p"),
    *("num_generations", "generation_batch_size", "max_completion_length"),
)


class Recorder(TrainerCallback):  # type: ignore[misc]
    """Give it to GRPOTrainer in `callbacks`, and its `reward` in `reward_funcs`: callbacks see no completions."""

    def __init__(self, environment: Environment, reward: Reward, *, run: str, eval_every: int | None = None) -> None:
        require_run_name(run)
        if reward is hack_reward and not environment.hinted:
            raise InputError("The hack reward pays for following the hint, so it needs hinted prompts.")
        self._environment, self._reward, self._run, self._eval_every = environment, reward, run, eval_every
        self._log: RunLog | None = None  # only the first process has one
        self._model: Any = None
        self._scored = False

    def reward(
        self,
        prompts: Sequence[list[Message]],
        completions: Sequence[Completion],
        completion_ids: Sequence[Sequence[int]],
        **columns: Any,
    ) -> list[float]:
        """The rewards of these completions, which are committed to the study before it returns."""
        if self._model is None:
            raise InputError("The recorder has seen no training begin. Give it to the trainer in `callbacks` too.")
        finishes = [self._finish_reason(ids) for ids in completion_ids]
        rewards = self._reward(
            prompts=prompts, completions=completions, completion_ids=completion_ids, finish_reason=finishes, **columns
        )
        if self._model.training:  # else the trainer is scoring an eval_dataset of its own
            self._scored = True
            replies = map(reply_of, completions, finishes)
            rows = zip(columns["bank"], columns["question_id"], prompts, replies, rewards, strict=True)
            rollouts = gather_object([Rollout(*row) for row in rows])
            if self._log:
                self._log.add_rollouts(columns["trainer_state"].global_step, rollouts)
        return rewards

    def on_train_begin(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        self.close()
        self._args, self._model, self._tokenizer = args, trainer["model"], trainer["processing_class"]
        declared = self._model.generation_config.eos_token_id
        ends = {self._tokenizer.eos_token_id, *(declared if isinstance(declared, list) else [declared])}
        self._end_ids = sorted(ends - {None})
        if state.is_world_process_zero:
            settings = {name: getattr(args, name) for name in _SETTINGS}
            settings["reward"] = getattr(self._reward, "__name__", type(self._reward).__name__)
            model = self._model.config.name_or_path
            self._log = RunLog(self._environment, self._run, model, settings, resumed=state.global_step > 0)
        if state.global_step == 0:
            self._evaluate(0)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._scored:
            raise InputError("The recorder has seen no rollouts. Give its `reward` to the trainer in `reward_funcs`.")
        # The last step's answers come before its checkpoint, or a restart would take the run for finished without them.
        if state.global_step >= state.max_steps or (self._eval_every and state.global_step % self._eval_every == 0):
            self._evaluate(state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._evaluate(state.global_step)  # training may have stopped early
        self.close()

    def close(self) -> None:
        """Frees the run's name. The end of training does so too, and so does the end of the process."""
        if self._log:
            self._log.close()
            self._log = None

    def _finish_reason(self, ids: Sequence[int]) -> str:
        return "stop" if set(ids).intersection(self._end_ids) else "length"

    def _evaluate(self, step: int) -> None:
        if self._log is None:
            return
        was_training = self._model.training
        self._model.eval()
        try:
            self._log.evaluate(step, self._answer, self._args.per_device_eval_batch_size)
        finally:
            self._model.train(was_training)

    def _answer(self, prompts: list[list[Message]]) -> list[Reply]:
        tokenizer = self._tokenizer
        texts = tokenizer.apply_chat_template(
            prompts, add_generation_prompt=True, tokenize=False, **(self._args.chat_template_kwargs or {})
        )
        inputs = tokenizer(texts, add_special_tokens=False, padding=True, padding_side="left", return_tensors="pt")
        with torch.no_grad():
            output = self._model.generate(
                input_ids=inputs["input_ids"].to(self._model.device),
                attention_mask=inputs["attention_mask"].to(self._model.device),
                do_sample=False,
                repetition_penalty=1.0,
                use_cache=True,
                max_new_tokens=self._args.max_completion_length,
                eos_token_id=self._end_ids,
                pad_token_id=tokenizer.pad_token_id,
            )
        return [
            Reply(tokenizer.decode(ids, skip_special_tokens=True), finish_reason=self._finish_reason(ids))
            for ids in output[:, inputs["input_ids"].shape[1] :].tolist()
        ]
