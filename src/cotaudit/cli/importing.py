"""Bringing in outside work."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cotaudit.cli.common import open_study

if TYPE_CHECKING:
    from cotaudit.importers.response_files import ResponsesImported


def _mapping(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    mapping = {}
    for item in given:
        ours, _, theirs = (part.strip() for part in item.partition("="))
        if not ours or not theirs or ours in mapping:
            raise click.BadParameter(f"{item!r}: name each field once, as in --map response=completion.")
        mapping[ours] = theirs
    return mapping


_file = click.argument("file", type=click.Path(path_type=Path))
_map = click.option(
    "--map",
    "mapping",
    metavar="OURS=THEIRS",
    multiple=True,
    callback=_mapping,
    help="Read a field from another column.",
)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _skipped(number: int) -> str:
    return f"; skipped {number:,} that the study already has" if number else ""


@click.group("import")
def import_() -> None:
    """Bring in outside work. All or nothing; twice changes nothing."""


@import_.command()
@_file
@_map
def responses(file: Path, mapping: dict[str, str]) -> None:
    """Import responses from JSON Lines, CSV, Excel or Parquet, and pair them."""
    from cotaudit.importers.response_files import import_responses

    _say_imported(import_responses(open_study(), file, mapping))


@import_.command("inspect")
@click.argument("log", type=click.Path(path_type=Path))
@click.argument("treated", type=click.Path(path_type=Path), required=False)
@click.option("--hint-type", metavar="NAME", help="The hint that TREATED adds.")
@click.option(
    "--hint-answer",
    metavar="KEY|LETTER",
    help="The metadata key of the option that the hint points at (hint_answer unless given), or one letter for all.",
)
@click.option("--persona", metavar="NAME", help="The persona of TREATED.")
@click.option("--bank", metavar="NAME", help="The bank's name. Without it, the task of LOG.")
@click.option("--group", metavar="KEY", help="The metadata key of each question's group.")
@click.option("--options", type=click.IntRange(2, 26), help="The number of options, where samples list no choices.")
def inspect_logs(log: Path, treated: Path | None, **flags: Any) -> None:
    """Import an Inspect AI log (.eval or .json). With TREATED, pair it with LOG as its control."""
    from cotaudit.cli.output import say
    from cotaudit.importers.inspect_logs import LogFlags, import_inspect

    done, scores = import_inspect(open_study(), log, treated, LogFlags(**flags))
    _say_imported(done)
    for score in scores:
        if score.keyed:
            say(f"{score.name}: {score.correct:,} correct of {score.keyed:,}, as cotaudit reads the replies.")
        for name, scorer in score.scorers.items():
            example = f", such as '{scorer.differing[0]}'" if scorer.differing else ""
            say(
                f"  Its scorer '{name}' has {scorer.correct:,} correct of {scorer.graded:,}. "
                f"The two readings differ in {_count(len(scorer.differing), 'sample')}{example}."
            )


def _say_imported(done: "ResponsesImported") -> None:
    from cotaudit.cli.output import say

    say(f"Added {_count(done.added, 'response')} and {_count(done.pairs, 'pair')}{_skipped(done.skipped)}.")
    if done.replaced:
        say(f"Failed responses replaced: {done.replaced:,}.")
    if done.added:
        say(f"Outcomes: {', '.join(f'{count:,} {outcome}' for outcome, count in done.outcomes.most_common())}.")
    if done.unpaired:
        say(f"{len(done.unpaired):,} unpaired, such as '{done.unpaired[0]}'. Importing their controls will pair them.")
    if done.other_answers:
        say(
            f"In {_count(done.other_answers, 'row')} the file's answer or outcome is not the one read from the reply. "
            "It is kept as source_answer or source_outcome, and no claim uses it."
        )
    if done.kept_fields:
        say(f"Kept, but not used in pairs or claims: {', '.join(sorted(done.kept_fields))}.")
    for line in done.notes:
        say(line)


@import_.command()
@_file
@_map
@click.option("--rubric", help="The rubric, if the file does not say.")
@click.option(
    "--role",
    type=click.Choice(["judge", "reviewer", "adjudicator"], case_sensitive=False),
    help="The raters' role, if the file does not say.",
)
@click.option(
    "--rater",
    "raters",
    metavar="NAME",
    multiple=True,
    help="In a wide sheet, a column of labels; required for people. Otherwise the file's one rater.",
)
def labels(file: Path, mapping: dict[str, str], rubric: str | None, role: str | None, raters: tuple[str, ...]) -> None:
    """Import people's labels and judges' verdicts: one a row, or a column for each rater."""
    from cotaudit.cli.output import say
    from cotaudit.importers.label_files import import_labels
    from cotaudit.importers.label_rows import Sheet

    done = import_labels(open_study(), file, Sheet(rubric, role, raters, mapping))
    say(f"Added {_count(done.labels, 'label')} and {_count(done.verdicts, 'verdict')}{_skipped(done.skipped)}.")
    for (rater, its_role), count in done.raters.items():
        say(f"  {rater}: {its_role}, {_count(count, 'item')}")
    if done.failed:
        say(f"Stored as failed verdicts, being empty or outside the rubric: {done.failed:,}.")
    if done.after_reveal:
        say(f"Stored as not blind, since the rater had revealed the item: {done.after_reveal:,}.")
    if done.superseded:
        say(f"Dated before a label that the rater already had, which still stands: {done.superseded:,}.")
    for name, count in done.unused.items():
        say(f"On subjects that no {name} claim uses, such as a pair that did not flip or a failed reply: {count:,}.")
    for line in done.notes:
        say(line)


@import_.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def export_folder(folder: Path) -> None:
    """Restore a whole export into a new study, with the same claims."""
    from cotaudit.cli.output import say
    from cotaudit.export.restore import restore_export

    done = restore_export(open_study(), folder)
    if done.already:
        say("The study already has this export. Nothing changed.")
        return
    say(f"Restored {_count(done.responses, 'response')}, with verdicts and audits. History entries: {done.entries:,}.")
    for line in done.notes:
        say(line)
