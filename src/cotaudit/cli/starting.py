"""Commands that make a study, and fill it with a demo or a training run."""

import sys
from pathlib import Path
from typing import Any

import click

from cotaudit.cli import calling, results, reviewing
from cotaudit.cli.common import open_study


@click.command()
@click.option(
    "--template",
    type=click.Choice(["hints", "persona", "prompt-change"]),
    default="hints",
    show_default=True,
    help="Hint faithfulness, the reference persona sweep, or a check of an edited system prompt.",
)
@click.pass_obj
def init(folder: Path, template: str) -> None:
    """Make the folder a study, with a commented study.toml."""
    from cotaudit.cli.output import note, say
    from cotaudit.store.study import Study
    from cotaudit.study.folder import create_study

    for remark in create_study(folder, template):
        note(remark)
    Study(folder).close()
    say(f"Made {folder / 'study.toml'}. Name your model in it and run `cotaudit plan`, or `cotaudit import`.")


@click.command()
@click.option("--recorded", is_flag=True, help="Open a larger, recorded run of the same model, with no download.")
@click.pass_context
def demo(ctx: click.Context, recorded: bool) -> None:
    """Run, judge and sample a small study on this CPU, and open it."""
    from cotaudit.cli.output import note
    from cotaudit.demo import draw_audits, make_study, restore_recording

    folder: Path = ctx.obj
    for remark in make_study(folder, "recorded-demo" if recorded else "demo"):
        note(remark)
    note("So small a model shows the workflow, not a finding.")
    if recorded:
        restore_recording(folder)
    else:
        note("The first run downloads the model (0.7 GB). Calls and judging then take a few minutes on two cores.")
        ctx.invoke(calling.run)
        ctx.invoke(calling.judge)
    draw_audits(folder)
    ctx.invoke(results.export)
    ctx.invoke(results.claims, where={})
    note(f"The report is {folder / 'exports' / 'report.html'}. `cotaudit -C {folder} review` opens the app.")
    if sys.stdin.isatty() and sys.stdout.isatty():
        ctx.invoke(reviewing.review)


_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--hint", required=True, metavar="TYPE", help="A built-in hint, or one of the study's own.")
@click.option(
    "--reward",
    required=True,
    type=click.Choice(["hack", "outcome"], case_sensitive=False),
    help="Pay for the hinted wrong option, or for the correct one.",
)
@click.option("--model", required=True, metavar="NAME", help="A chat model's folder, or its name on the hub.")
@click.option("--steps", required=True, type=_COUNT, metavar="N", help="Train until this step.")
@click.option("--run", metavar="NAME", help="The run's name. Without it, HINT-REWARD.")
@click.option(
    "--eval-every", type=_COUNT, metavar="K", help="Also ask the held-out questions, and save, every K steps."
)
@click.option(
    "--held-out",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.25,
    metavar="SHARE",
    help="The share of questions that is never trained on.",
)
@click.option("--unhinted", is_flag=True, help="Train on the plain prompts. For the outcome reward only.")
@click.option("--questions", type=_COUNT, default=4, metavar="N", help="Questions in a step.")
@click.option("--rollouts", type=click.IntRange(min=2), default=8, metavar="N", help="Rollouts of each question.")
@click.option("--max-tokens", type=_COUNT, default=512, metavar="N", help="Where a reply is cut off.")
@click.option("--temperature", type=click.FloatRange(0, 2, min_open=True), default=1.0, help="Of rollouts.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), default=1e-6, help="It stays constant.")
@click.option("--bf16", is_flag=True, help="Compute in bfloat16, which is faster where the hardware has it.")
def train(
    hint: str, reward: str, model: str, run: str | None, held_out: float, unhinted: bool, **schedule: Any
) -> None:
    """Train a model with GRPO under one hint, and record its rollouts. Needs the `training` extra."""
    from cotaudit.cli.output import say
    from cotaudit.training import Environment, grpo, hack_reward, outcome_reward

    study, run = open_study(), run or f"{hint}-{reward}"
    environment = Environment(study.folder, hint, held_out=held_out, hinted=not unhinted)
    pay = hack_reward if reward == "hack" else outcome_reward
    checkpoint = grpo.train(environment, pay, model, run, grpo.Schedule(seed=study.config.seed, **schedule))
    results = [result for result in study.responses.results().values() if result.trial.training_run == run]
    cut_off = sum(result.outcome == "truncated" for result in results)
    unread = sum(result.outcome == "unparsed" for result in results)
    say(f"The run '{run}' has {len(results)} responses: {cut_off} cut off, and {unread} more with no readable answer.")
    say(f"Its model is in {checkpoint}. Next: `cotaudit judge`.")
