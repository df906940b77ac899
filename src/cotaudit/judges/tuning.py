"""Tuning a judge: saving its prompt, and scoring its versions against the labels that people have settled."""

import re
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

import tomlkit

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Subject
from cotaudit.core.rubrics import Rubric
from cotaudit.review.settling import human_labels
from cotaudit.store.study import Study
from cotaudit.study.config import JudgeEntry
from cotaudit.study.folder import write_whole


class Score(NamedTuple):
    version: int
    current: bool
    right: int
    wrong: list[Subject]
    failed: int
    unjudged: int
    labels: dict[Subject, str | None]  # of the settled subjects that it judged; None is a failed verdict


def settled_labels(study: Study, rubric: Rubric, hidden: Collection[str] = ()) -> dict[Subject, str]:
    """Without the responses whose ids are `hidden`."""
    given = ((subject, labels.settled) for subject, labels in human_labels(study, rubric).items())
    return {subject: label for subject, label in given if label and subject.response_id not in hidden}


def version_scores(study: Study, rubric: Rubric, judge: str, hidden: Collection[str] = ()) -> list[Score]:
    """Optimistic for any version that was written with these same subjects in view."""
    settled = settled_labels(study, rubric, hidden)
    scores = []
    for version in study.verdicts.versions(rubric.name):
        if version.judge != judge:
            continue
        judged = study.verdicts.judged(judge, rubric.name, version.version)
        labels = {subject: judged[subject] for subject in settled if subject in judged}
        wrong = [subject for subject, label in labels.items() if label not in (None, settled[subject])]
        failed = sum(label is None for label in labels.values())
        right = len(labels) - len(wrong) - failed
        scores.append(Score(version.version, version.current, right, wrong, failed, len(settled) - len(labels), labels))
    return scores


def save_instructions(study: Study, judge: JudgeEntry, text: str) -> str:
    """Writes the judge's `prompt` file and gives its name. A judge without one gets one, and study.toml names it."""
    if not text.strip():
        raise InputError("A judge's prompt can't be empty.")
    name = judge.prompt or _free_name(study, judge)
    try:
        path = (study.folder / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, f"{text.strip()}\n".encode())
        if judge.prompt is None:
            _name_prompt(study, judge, name)
    except OSError as error:
        raise CotauditError(f"{error.filename or name}: {error.strerror}.") from None
    return name


def _free_name(study: Study, judge: JudgeEntry) -> str:
    stem = "-".join(["judge", *re.findall(r"[a-z0-9]+", judge.name.lower())])[:60]
    names = (f"{stem}{f'-{number}' * (number > 1)}.md" for number in count(1))
    return next(name for name in names if not (study.folder / name).exists())


def _name_prompt(study: Study, judge: JudgeEntry, name: str) -> None:
    document = tomlkit.parse(study.file.read_bytes().decode("utf-8-sig"))
    document["judges"][study.config.judges.index(judge)]["prompt"] = name
    write_whole(study.file.resolve(), tomlkit.dumps(document).encode())
