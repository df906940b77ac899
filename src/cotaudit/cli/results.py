"""Commands that draw the audit and give what a study has found."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cotaudit.cli.common import json_option, open_study, where_option

if TYPE_CHECKING:
    from cotaudit.claims.claim import Claim
    from cotaudit.claims.snapshot import Snapshot
    from cotaudit.render.tables import Table
    from cotaudit.staleness import Staleness
    from cotaudit.store.study import Study


def refreshed(study: "Study") -> "Staleness":
    """Brings the study up to date and says so. What stays out of date is said last, where it will be seen."""
    from cotaudit.cli.output import note
    from cotaudit.staleness import refresh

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
    from cotaudit.claims.engine import compute_claims, select_claims
    from cotaudit.claims.loading import read_snapshot
    from cotaudit.cli.output import print_json

    study = open_study()
    stale = refreshed(study)
    snapshot = read_snapshot(study)
    chosen = select_claims(compute_claims(snapshot, width, stale.of), metrics, where)
    if as_json:
        print_json({"claims": [claim.to_json() for claim in chosen]})
    else:
        _print_claims(snapshot, chosen, full=full or width is not None, named=bool(metrics or where))


def _print_claims(snapshot: "Snapshot", chosen: "list[Claim]", *, full: bool, named: bool) -> None:
    from cotaudit.claims.status import study_caveats
    from cotaudit.cli.output import say
    from cotaudit.render.tables import advice_table, claim_tables, overview

    if not chosen:
        say("No claims yet. They need hinted pairs or open prompts: `cotaudit run` or `cotaudit import`.")
        return
    distinct = [claim for claim in chosen if not claim.redundant]
    shown = distinct if full or named else overview(distinct)
    _print_tables([*claim_tables(shown), *advice_table(shown, full=full)])
    if unshown := len(distinct) - len(shown):
        say(f"{unshown} finer rows and details are not shown. See them with --full, --metric or --where.")
    for caveat in study_caveats(snapshot):
        say(caveat)


@click.command()
@json_option
def agreement(as_json: bool) -> None:
    """Print how far judges and reviewers agree."""
    from cotaudit.claims.agreement import compute_agreement
    from cotaudit.claims.loading import read_snapshot
    from cotaudit.cli.output import print_json, say
    from cotaudit.render.tables import agreement_tables

    study = open_study()
    stale = refreshed(study)
    rows = compute_agreement(read_snapshot(study, texts=False))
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
    from cotaudit.claims.loading import read_snapshot
    from cotaudit.claims.status import study_status
    from cotaudit.cli.output import print_json, say
    from cotaudit.render.tables import status_tables

    study = open_study()
    stale = refreshed(study)
    if stale.input_error:
        raise stale.input_error
    counts = study_status(read_snapshot(study, texts=False)) | {"outdated": stale.caveats}
    counts["calls_to_make"], counts["calls_in_batches"] = stale.calls_to_make, stale.calls_in_batches
    if as_json:
        print_json(counts)
        return
    out = f", of which {counts['calls_in_batches']} are out in batch files" if counts["calls_in_batches"] else ""
    say(
        f"Study {study.config.name}: {counts['responses']} responses, {stale.calls_to_make} calls still to make{out}.\n"
    )
    _print_tables(status_tables(counts))


def _print_tables(tables: "Iterable[Table]") -> None:
    from cotaudit.cli.output import output_width, print_table
    from cotaudit.render.layout import fitted

    for table in fitted(tables, output_width()):
        print_table(table.title, table.headings, table.rows, table.notes)


if TYPE_CHECKING:
    from cotaudit.claims.gate import Gate


@click.command()
@click.option("--metric", "metrics", multiple=True, help="Check this difference and no other. May be repeated.")
@where_option("Check only these rows.")
@click.option("--accept-unaudited", is_flag=True, help="Let a judge's figure pass if it is within the margin.")
@json_option
def gate(metrics: tuple[str, ...], where: dict[str, list[str]], accept_unaudited: bool, as_json: bool) -> None:
    """For CI: exit 1 unless refusals are stable and no other harm shows."""
    from cotaudit.claims.engine import compute_claims
    from cotaudit.claims.gate import decide_gate
    from cotaudit.claims.hidden_harms import hidden_harms
    from cotaudit.claims.loading import read_snapshot
    from cotaudit.cli.output import note, print_json
    from cotaudit.staleness import refresh

    study = open_study()
    stale = refresh(study)
    for line in stale.applied:
        note(line)
    snapshot = read_snapshot(study)
    claims = compute_claims(snapshot, outdated=stale.of)
    decided = decide_gate(
        claims,
        metrics,
        where,
        accept_unaudited=accept_unaudited,
        behind=list(map(str, stale.notes)),
        hidden_harms=() if metrics else hidden_harms(snapshot, where),
    )
    if as_json:
        print_json(decided.to_json())
    else:
        _print(decided, study.margin)
    click.get_current_context().exit(0 if decided.passed else 1)


def _print(decided: "Gate", margin: float) -> None:
    from cotaudit.claims.wording import figure, older_notes, place, span, status_text
    from cotaudit.cli.output import print_table, say

    rows = [
        [
            "FAIL" if check.problems else "pass, UNAUDITED" if check.accepted_unaudited else "pass",
            f"{check.claim.metric.name}: {place(check.claim.where)}"
            + f"\n{status_text(check.claim)}" * (check.claim.status == "unaudited"),
            figure(check.claim.estimate, check.claim.unit),
            span(check.claim.interval, check.claim.unit),
            "\n".join(check.problems),
        ]
        for check in decided.checks
    ]
    if rows:
        headings = ["result", "difference", "points", "95% interval", "what would settle it"]
        print_table(f"Against a margin of ±{margin * 100:g} points", headings, rows)
    for problem in (*decided.problems, *older_notes(check.claim for check in decided.checks if check.problems)):
        say(problem)
    failed = sum(bool(check.problems) for check in decided.checks)
    if not decided.passed:
        say(f"Gate failed: {failed} of {len(rows)} differences did not pass." if failed else "Gate failed.")
    elif unaudited := sum(check.accepted_unaudited for check in decided.checks):
        say(f"Gate passed on UNAUDITED figures: {unaudited} of {len(rows)} rest on an unchecked judge.")
    else:
        say(f"Gate passed: {len(rows)} of {len(rows)} differences are stable.")


@click.command()
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Without it, the study's exports/.")
@click.option(
    "--pseudonyms/--real-names",
    default=True,
    show_default=True,
    help="To publish: reviewers are person-1, person-2 and so on, without their notes. Or the team's own copy.",
)
@click.option("--with-gpqa", is_flag=True, help="Include GPQA's texts, whose authors ask that they stay offline.")
def export(out: Path | None, pseudonyms: bool, with_gpqa: bool) -> None:
    """Write the data, the audited dataset, the claims and the report."""
    from cotaudit.claims.loading import read_report
    from cotaudit.cli.output import note, say
    from cotaudit.export.losses import check_before_syncing
    from cotaudit.export.writing import export_study
    from cotaudit.render.documents import write_documents

    study = open_study()
    out = out or study.folder / "exports"
    check_before_syncing(study, out)
    stale = refreshed(study)

    def documents(folder: Path, names: Mapping[str, str]) -> None:
        write_documents(read_report(study, names, stale.caveats, stale.of), folder)

    done = export_study(study, out, real_names=not pseudonyms, with_gpqa=with_gpqa, documents=documents)
    say(f"Exported {done.responses:,} responses to {out}: report.html, and {len(done.files) - 1} more files.")
    for remark in done.notes:
        note(remark)
    for warning in done.warnings:
        note(f"Warning: {warning}")
