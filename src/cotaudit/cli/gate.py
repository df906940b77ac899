"""The command that CI runs before a release."""

from typing import TYPE_CHECKING

import click

from cotaudit.cli.common import json_option, open_study, where_option

if TYPE_CHECKING:
    from cotaudit.report.sweep.gate import Gate


@click.command()
@click.option("--metric", "metrics", multiple=True, help="Check this difference and no other. May be repeated.")
@where_option("Check only these rows.")
@click.option("--accept-unaudited", is_flag=True, help="Let a judge's figure pass if it is within the margin.")
@json_option
def gate(metrics: tuple[str, ...], where: dict[str, list[str]], accept_unaudited: bool, as_json: bool) -> None:
    """For CI: exit 1 unless refusals are stable and no other harm shows."""
    from cotaudit.cli.output import note, print_json
    from cotaudit.report.claims import compute_claims
    from cotaudit.report.sweep.gate import decide_gate
    from cotaudit.report.sweep.movement import hidden_harms
    from cotaudit.runner.staleness import refresh

    study = open_study()
    stale = refresh(study)
    for line in stale.applied:
        note(line)
    claims = compute_claims(study, outdated=stale.of)
    decided = decide_gate(
        claims,
        metrics,
        where,
        accept_unaudited=accept_unaudited,
        behind=list(map(str, stale.notes)),
        hidden_harms=() if metrics else hidden_harms(study),
    )
    if as_json:
        print_json(decided.to_json())
    else:
        _print(decided, study.margin)
    click.get_current_context().exit(0 if decided.passed else 1)


def _print(decided: "Gate", margin: float) -> None:
    from cotaudit.cli.output import print_table, say
    from cotaudit.report.wording import figure, older_notes, place, span, status_text

    rows = [
        [
            "FAIL" if check.problems else "pass, UNAUDITED" if check.accepted_unaudited else "pass",
            f"{check.claim.metric}: {place(check.claim.where)}"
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
