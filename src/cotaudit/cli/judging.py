"""Judging."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from cotaudit.cli.batches import batch_options, chosen_route, joined, report_route
from cotaudit.cli.common import open_study
from cotaudit.cli.running import same_model_option

if TYPE_CHECKING:
    from cotaudit.judging.panel import Judged, Tally
    from cotaudit.judging.work import Scope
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
    from cotaudit.cli.output import say
    from cotaudit.cli.progress import progress_bar
    from cotaudit.judging.panel import judge_study
    from cotaudit.judging.work import missing_verdicts
    from cotaudit.runner.addresses import vouch_for
    from cotaudit.study.judge_instructions import DEFAULT_INSTRUCTIONS

    if print_instructions:
        say(DEFAULT_INSTRUCTIONS)
        return
    study = open_study()
    route = chosen_route(study, "judge", limit=limit, **batch)
    vouch_for(study, same_models)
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
    from cotaudit.judging.tuning import version_scores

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
