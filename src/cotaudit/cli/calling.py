"""`run` and `judge`, with the batch-file options that they share."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cotaudit.cli.common import Command, open_study
from cotaudit.core.errors import CotauditError, InputError

if TYPE_CHECKING:
    from cotaudit.llm.batch_reading import BatchReader
    from cotaudit.llm.batch_writing import BatchWriter
    from cotaudit.llm.routes import Route
    from cotaudit.store.study import Study

_OPTIONS = (
    click.option(
        "--write-batch",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="Call no model: write the missing calls to DIR as OpenAI batch files.",
    ),
    click.option("--read-batch", is_flag=True, help="Call no model: store the results in each FILE, output or error."),
    click.option("--resend", is_flag=True, help="Include calls that are out in a batch. They may be paid for twice."),
    click.argument(
        "files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path)
    ),
)


def batch_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen_route(
    study: "Study",
    command: str,
    *,
    limit: int | None,
    write_batch: Path | None = None,
    read_batch: bool = False,
    resend: bool = False,
    files: tuple[Path, ...] | None = None,
) -> "Route":
    from cotaudit.llm.batch_reading import BatchReader
    from cotaudit.llm.batch_writing import BatchWriter
    from cotaudit.llm.routes import Route

    if read_batch != bool(files):
        raise click.UsageError("Give --read-batch together with the batch's output and error files.")
    if files:
        if write_batch or resend or limit is not None:
            raise click.UsageError("--read-batch makes no call, so it takes no --write-batch, --resend or --limit.")
        return BatchReader(study, command, files)
    return BatchWriter(study, command, write_batch, resend=resend) if write_batch else Route(study, resend=resend)


def report_route(route: "Route", command: str) -> CotauditError | None:
    """Prints what was written to or read from batch files. Returns any error, for the command to raise last."""
    from cotaudit.cli.output import say
    from cotaudit.llm.batch_reading import BatchReader
    from cotaudit.llm.batch_writing import BatchWriter

    error = None
    if isinstance(route, BatchWriter):
        error = _report_writing(route, command)
    elif isinstance(route, BatchReader):
        error = _report_reading(route, command)
    if not route.out:
        return error
    for file, calls in route.out.items():
        say(f"Calls out in {file}, with no result read: {calls}.")
    fix = (
        f"Calls out in a batch: {route.out.total()}. Read the results with `cotaudit {command} --read-batch FILE...`. "
        "If none will come, --resend makes them again, live or with --write-batch."
    )
    if error or isinstance(route, BatchWriter):
        say(fix)
        return error
    return CotauditError(fix)


def joined(error: CotauditError | None, message: str) -> CotauditError:
    """One error that says both, with the exit code of the first."""
    return type(error)(f"{error}\n{message}") if error else CotauditError(message)


def _report_writing(writer: "BatchWriter", command: str) -> CotauditError | None:
    from cotaudit.cli.output import say

    for path, calls in writer.files.items():
        say(f"Calls written to {path}: {calls}.")
    for name in writer.with_secrets:
        say(f"The keys and headers in the params of '{name}' are not written to batch files.")
    if writer.files:
        say(f"Submit each file, then store its results with `cotaudit {command} --read-batch FILE...`.")
    else:
        say("No batch file was written.")
    reasons = [f"{reason} Calls left out: {calls}." for reason, calls in writer.refused.items()]
    if writer.over_budget:
        reasons.append(
            f"Calls left out, since their worst case would pass the budget: {writer.over_budget}. "
            "Read the results that are out, which frees what they did not cost, or raise budget in study.toml."
        )
    kind = InputError if writer.refused and not writer.files else CotauditError
    return kind("\n".join(reasons)) if reasons else None


def _report_reading(reader: "BatchReader", command: str) -> CotauditError | None:
    from cotaudit.cli.output import say

    lines = reader.lines
    say(f"Batch lines: {lines.answered} answered, {lines.failed} failed, {lines.known} already stored.")
    if reader.unasked:
        say(
            f"Replies that are no longer asked for: {len(reader.unasked)}. They are kept: with study.toml and the "
            "options as they were when the batch was written, they count at no cost."
        )
    if reader.unsent:
        say(
            f"Calls still needed, such as retries and later turns: {len(reader.unsent)}. "
            f"`cotaudit {command}` makes them, live or with --write-batch."
        )
    if lines.unusable:
        summary = f"Lines that could not be used: {lines.unusable}. All the others are stored."
        return InputError("\n".join([*lines.problems, summary]))
    return None


same_model_option = click.option(
    "--same-model",
    "same_models",
    metavar="NAME",
    multiple=True,
    help="This model or judge is the same one at its new address, so its stored calls stand. May be repeated.",
)


@click.command()
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Make at most N calls.")
@same_model_option
@batch_options
def run(limit: int | None, same_models: tuple[str, ...], **batch: Any) -> None:
    """Collect the missing responses."""
    from cotaudit.cli.output import progress_bar, say
    from cotaudit.run.addresses import confirm_same_models
    from cotaudit.run.collect import collect

    study = open_study()
    route = chosen_route(study, "run", limit=limit, **batch)
    confirm_same_models(study, same_models)
    done = collect(study, limit=limit, route=route, progress_for=progress_bar)
    calls = done.calls
    for line in done.applied.lines():
        say(line)
    for count, what in (
        (done.out_of_turns, "Responses truncated, since the model was still calling tools at max_turns"),
        *((count, f"Responses whose model ignored {name}") for name, count in done.ignored.items()),
    ):
        if count:
            say(f"{what}: {count}.")
    for remark in done.notes:
        say(f"Note: {remark}")
    undone = report_route(route, "run")
    made = f" New calls answered: {calls.made}." if route.live else ""
    say(f"Trials with a response: {done.trials - done.remaining} of {done.trials}.{made}")
    rest = f"Trials remaining: {done.remaining}. `cotaudit run` goes on with them."
    if calls.failed:
        raise joined(undone, f"Trials failed: {calls.failed}. The first with {calls.first_error}\n{rest}")
    if calls.interrupted:
        raise joined(undone, f"Interrupted. {rest}")
    if undone:
        raise undone
    if done.remaining and route.live:
        say(f"Stopped at the limit. {rest}")
    if study.config.embedding:
        from cotaudit.claims.loading import compared_texts
        from cotaudit.run.embeddings import fetch_embeddings, unpriced_note

        if not route.live:
            say("Note: embeddings go in no batch. `cotaudit run` fetches those that are missing.")
        elif fetched := fetch_embeddings(study, compared_texts(study)):
            say(f"Embeddings fetched: {fetched}.")
            if unpriced := unpriced_note(study.config.embedding):
                say(f"Note: {unpriced}")


if TYPE_CHECKING:
    from cotaudit.judges.assignments import Scope
    from cotaudit.judges.panel import Judged, Tally
    from cotaudit.store.study import Study


@click.command()
@click.option("--judge", "name", metavar="NAME", help="Only this judge.")
@click.option("--rubric", metavar="R", help="Only this rubric.")
@click.option(
    "--on",
    type=click.Choice(["missing", "labelled", "all-pairs"], case_sensitive=False),
    default="missing",
    show_default=True,
    help="labelled: only what people have labelled, to tune a judge. all-pairs: hinted pairs that did not flip, too.",
)
@click.option("--limit", metavar="N", type=click.IntRange(min=0), help="At most N new verdicts from each judge.")
@click.option("--print-instructions", is_flag=True, help="Print the default instructions, to start a prompt file from.")
@same_model_option
@batch_options
def judge(
    name: str | None,
    rubric: str | None,
    on: "Scope",
    limit: int | None,
    print_instructions: bool,
    same_models: tuple[str, ...],
    **batch: Any,
) -> None:
    """Have the judges give the verdicts that are missing."""
    from cotaudit.cli.output import progress_bar, say
    from cotaudit.judges.assignments import missing_verdicts
    from cotaudit.judges.language_model import DEFAULT_INSTRUCTIONS
    from cotaudit.judges.panel import judge_study
    from cotaudit.run.addresses import confirm_same_models

    if print_instructions:
        say(DEFAULT_INSTRUCTIONS)
        return
    study = open_study()
    route = chosen_route(study, "judge", limit=limit, **batch)
    confirm_same_models(study, same_models)
    by_judge: Counter[str] = Counter()
    for missing in missing_verdicts(study, judge=name, rubric=rubric, on=on):
        by_judge[missing.judge] += missing.verdicts
    total = sum(count if limit is None else min(count, limit) for count in by_judge.values())
    with progress_bar("Judging", total) as progress:
        judged = judge_study(study, judge=name, rubric=rubric, on=on, limit=limit, progress=progress, route=route)
    if judged.tallies:
        _show(judged)
        if on == "labelled":
            _show_versions(study, judged.tallies)
    elif on == "labelled":
        say("Nothing to judge: nobody has labelled anything yet. Label some in `cotaudit review`.")
    else:
        say("Nothing to judge: there are no flips or other subjects yet. See `cotaudit status`.")
    undone = report_route(route, "judge")
    if judged.interrupted:
        raise joined(undone, "Interrupted. The verdicts so far are saved, and the same command goes on from there.")
    if judged.failed_calls:
        again = "The same command" if route.live else "`cotaudit judge`, live or with --write-batch,"
        raise joined(undone, f"{judged.failed_calls} calls failed. {again} tries them again.")
    if undone:
        raise undone


def _show(judged: "Judged") -> None:
    from cotaudit.cli.output import print_table, say

    rows = [
        (t.judge, t.rubric, t.version, t.labelled, t.quotes_not_found, t.unreadable.total(), t.failed_calls, t.left)
        for t in judged.tallies
    ]
    headings = ["judge", "rubric", "version", "with a label", "quote not found", "unreadable", "call failed", "left"]
    print_table("New verdicts", headings, rows)
    for tally in judged.tallies:
        for cause, count in tally.unreadable.most_common():
            say(f"{tally.judge}, {tally.rubric}: {count} unreadable, kept as failed verdicts: {cause}.")
        if tally.first_error:
            say(f"{tally.judge}, {tally.rubric}: {tally.first_error}")


def _show_versions(study: "Study", tallies: list["Tally"]) -> None:
    from cotaudit.cli.output import print_table, say
    from cotaudit.judges.tuning import version_scores

    rows = [
        (t.judge, t.rubric, f"{s.version}{' (current)' * s.current}", s.right, len(s.wrong), s.failed, s.unjudged)
        for t in tallies
        for s in version_scores(study, study.rubrics[t.rubric], t.judge)
    ]
    headings = ["judge", "rubric", "version", "agrees", "differs", "failed", "not judged"]
    print_table("Versions against settled labels", headings, rows)
    say("These figures are optimistic for a prompt that was tuned on the same labels.")
    for tally in tallies:
        if outdated := len(study.verdicts.outdated(tally.judge, tally.rubric)):
            say(
                f"{tally.judge}, {tally.rubric}: {outdated} other verdicts still come from another version. "
                "Run `cotaudit judge` once the prompt is final."
            )
