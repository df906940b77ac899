"""Figures come from the database alone, which the files around it may have overtaken."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from cotaudit.review.chains import read_chains
from cotaudit.runner.plan import is_collected, out_of_date
from cotaudit.store.study import Study
from cotaudit.study.config import JudgeEntry
from cotaudit.study.errors import CotauditError, InputError
from cotaudit.study.judge_instructions import read_instructions
from cotaudit.study.redaction import without_secrets
from cotaudit.study.rubrics import Rubric


class Arrear(NamedTuple):
    caveat: str  # fit to publish: it names no file and no person
    mend: str

    def __str__(self) -> str:
        return f"{self.caveat} {self.mend}"


def arrears(study: Study) -> list[Arrear]:
    return [*_uncollected(study), *edited_judges(study).values(), *unmerged(study)]


def _uncollected(study: Study) -> Iterator[Arrear]:
    try:
        if not is_collected(study) and (trials := out_of_date(study)):
            yield Arrear(
                f"{trials:,} trials are not collected as study.toml and its files now ask for them, so these figures "
                "are of an unfinished or an earlier study.",
                "Run `cotaudit run`.",
            )
    except InputError as error:
        yield Arrear("cotaudit can't tell whether the responses are those that study.toml asks for.", str(error))


def edited_judges(study: Study) -> dict[tuple[str, str], Arrear]:
    """By judge and rubric, where either has been edited since its last verdict."""
    declared = {judge.name: judge for judge in study.config.judges}
    return {
        (judge.name, name): Arrear(
            f"The verdicts of '{judge.name}' on {name} were given before that judge or that rubric was edited.",
            "Run `cotaudit judge`.",
        )
        for name, rubric in study.rubrics.items()
        for version in study.verdicts.versions(name)
        if version.current and (judge := declared.get(version.judge)) and study.assigns(judge, rubric)
        if _is_edited(study, judge, rubric, version.definition) and study.subjects(rubric)
    }


def _is_edited(study: Study, judge: JudgeEntry, rubric: Rubric, definition: dict[str, Any]) -> bool:
    params = without_secrets(judge.params)
    now: dict[str, Any] = {"model": judge.model, "params": params, "rubric_version": rubric.version}
    with suppress(InputError):  # figures can be read without the prompt file, and `judge` reports its loss
        now["instructions"] = read_instructions(study.file, judge)
    return any(definition.get(name, value) != value for name, value in now.items())


def unmerged(study: Study) -> Iterator[Arrear]:
    for path in sorted((study.folder / "annotations").glob("[!.]*.jsonl")):
        try:
            if any(len(lines) > study.history.head(chain)[0] for chain, lines in read_chains(path).items()):
                caveat = "A reviewer's file has entries that these figures leave out."
                yield Arrear(caveat, f"Merge {path} with `cotaudit sync`.")
        except (CotauditError, OSError) as error:
            yield Arrear("A reviewer's file could not be read.", str(error))
