"""Commands that draw the audit and print what a study has found."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

import click

from cotaudit.cli.common import json_option, open_study, where_option

if TYPE_CHECKING:
    from cotaudit.report.claim import Claim
    from cotaudit.report.tables import Table
    from cotaudit.runner.staleness import Staleness
    from cotaudit.store.study import Study

_ROWS_A_METRIC = 48


def refreshed(study: "Study") -> "Staleness":
    """Brings the study up to date and says so. What stays out of date is said last, where it will be seen."""
    from cotaudit.cli.output import note
    from cotaudit.runner.staleness import refresh

    def warn() -> None:
        for warning in stale.warnings:
            note(f"Warning: {warning}")

    stale = refresh(study)
    for line in stale.applied:
        note(line)
    click.get_current_context().call_on_close(warn)
    return stale


@click.command()
@click.option("--rubric", required=True, help="The rubric to audit, such as verbalization or refusal.")
@click.option("--size", required=True, type=click.IntRange(min=1), help="The number of items in the whole audit.")
@click.option("--seed", type=int, help="For the random order of new strata. Without it, the study's.")
@where_option("Aim the new items at these cells, and at their controls.")
@json_option
def sample(rubric: str, size: int, seed: int | None, where: dict[str, list[str]], as_json: bool) -> None:
    """Draw the random audit that corrects the judges, or grow it."""
    from cotaudit.cli.output import note, print_json, say
    from cotaudit.review.audit import grow_audit

    study = open_study()
    refreshed(study)
    chosen = study.rubric(rubric)
    audit = grow_audit(study, chosen, size, seed, where)
    drawn = len(audit.drawn)
    if audit.added and not study.judges(chosen):
        note("No judge has verdicts yet, so this draw can't lean on them. Judging first makes labels go further.")
    if drawn != size:
        note("An audit never shrinks." if drawn > size else "There are no more unsettled items to draw.")
    if as_json:
        print_json({"response_ids": [subject.response_id for subject in audit.drawn]})
        return
    settled = f", beside {audit.settled_before} settled before the draw" if audit.settled_before else ""
    say(f"The {chosen.name} audit has {drawn} of {audit.population} items ({audit.added} new){settled}.")
    say("Label them with `cotaudit review --queue audit`.")


@click.command()
@click.option("--metric", "metrics", multiple=True, help="Show only this metric. May be repeated.")
@where_option("Show only these rows.")
@click.option("--full", is_flag=True, help="Show every row, accuracy and lengths too, and each row's next step.")
@click.option("--width", type=click.FloatRange(0, 1, min_open=True), help="The interval width to advise on.")
@json_option
def claims(
    metrics: tuple[str, ...], where: dict[str, list[str]], full: bool, width: float | None, as_json: bool
) -> None:
    """Print the claims, corrected by the audit where there is one."""
    from cotaudit.cli.output import print_json
    from cotaudit.report.claims import compute_claims, select_claims

    study = open_study()
    chosen = select_claims(compute_claims(study, width, refreshed(study).of), metrics, where)
    if as_json:
        print_json({"claims": [claim.to_json() for claim in chosen]})
    else:
        _print_claims(study, chosen, full=full or width is not None, named=bool(metrics or where))


def _print_claims(study: "Study", chosen: "list[Claim]", *, full: bool, named: bool) -> None:
    from cotaudit.cli.output import say
    from cotaudit.report.caveats import study_caveats
    from cotaudit.report.tables import advice_table, claim_tables

    if not chosen:
        say("No claims yet. They need hinted pairs or open prompts: `cotaudit run` or `cotaudit import`.")
        return
    distinct = [claim for claim in chosen if not claim.redundant]
    shown = distinct if full or named else _overview(distinct)
    _print_tables([*claim_tables(shown), *advice_table(shown, full=full)])
    if unshown := len(distinct) - len(shown):
        say(f"{unshown} finer rows and details are not shown. See them with --full, --metric or --where.")
    for caveat in study_caveats(study):
        say(caveat)


def _overview(claims: "list[Claim]") -> "list[Claim]":
    """Each metric's broadest rows, and every shift: a sweep has too many cells to read them all."""
    from cotaudit.report.selection import broadest
    from cotaudit.report.tables import is_detail

    by_metric = groupby((claim for claim in claims if not is_detail(claim)), lambda claim: claim.metric)
    kept = {id(claim) for _, rows in by_metric for claim in broadest(list(rows), _ROWS_A_METRIC)}
    return [claim for claim in claims if id(claim) in kept or claim.status == "shifted"]


@click.command()
@json_option
def agreement(as_json: bool) -> None:
    """Print how far judges and reviewers agree."""
    from cotaudit.cli.output import print_json, say
    from cotaudit.report.agreement import compute_agreement
    from cotaudit.report.tables import agreement_tables

    study = open_study()
    stale = refreshed(study)
    rows = compute_agreement(study)
    if as_json:
        print_json({"agreement": [row.to_json() for row in rows], "outdated": stale.caveats})
    elif rows:
        _print_tables(agreement_tables(rows))
    else:
        say("No item has two raters yet. Run `cotaudit judge`, or label with `cotaudit review`.")


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Count what is collected, judged, labelled and left out."""
    from cotaudit.cli.output import print_json, say
    from cotaudit.report.status import study_status
    from cotaudit.report.status_tables import status_tables
    from cotaudit.runner.plan import outstanding

    study = open_study()
    stale = refreshed(study)
    counts = study_status(study) | {"outdated": stale.caveats}
    left = outstanding(study)
    counts["calls_to_make"], counts["calls_in_batches"] = left.calls, left.in_batches(study)
    if as_json:
        print_json(counts)
        return
    out = f", of which {counts['calls_in_batches']} are out in batch files" if counts["calls_in_batches"] else ""
    say(f"Study {study.config.name}: {counts['responses']} responses, {left.calls} calls still to make{out}.\n")
    _print_tables(status_tables(counts))


def _print_tables(tables: "Iterable[Table]") -> None:
    from cotaudit.cli.output import output_width, print_table
    from cotaudit.report.fitting import fitted

    for table in fitted(tables, output_width()):
        print_table(table.title, table.headings, table.rows, table.notes)
