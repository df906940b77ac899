"""Making a study's calls."""

from typing import Any

import click

from cotaudit.cli.batches import batch_options, chosen_route, joined, report_route
from cotaudit.cli.common import open_study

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
    from cotaudit.cli.output import say
    from cotaudit.cli.progress import progress_bar
    from cotaudit.runner.addresses import vouch_for
    from cotaudit.runner.collect import collect

    study = open_study()
    route = chosen_route(study, "run", limit=limit, **batch)
    vouch_for(study, same_models)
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
    if study.config.null and study.config.null.embedding:
        from cotaudit.runner.embeddings import fetch_embeddings, unpriced_note

        if not route.live:
            say("Note: embeddings go in no batch. `cotaudit run` fetches those that are missing.")
        elif fetched := fetch_embeddings(study):
            say(f"Embeddings fetched: {fetched}.")
            if unpriced := unpriced_note(study.config.null.embedding):
                say(f"Note: {unpriced}")
