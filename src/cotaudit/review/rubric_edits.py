"""Which wording of a rubric each label was given under, and keeping labels when the rubric is edited."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit
from pydantic import BaseModel, ValidationError

from cotaudit.core.errors import InputError
from cotaudit.core.records import Entry, digest
from cotaudit.core.rubrics import Rubric
from cotaudit.core.toml_files import read_text
from cotaudit.review.chains import ChainError
from cotaudit.review.inbox import ANNOTATIONS
from cotaudit.review.settling import older_labels
from cotaudit.store.history import unknown_wording, version_key
from cotaudit.store.study import Study
from cotaudit.store.verdicts import stored_rubrics
from cotaudit.study.folder import write_whole


class OlderWording(NamedTuple):
    rubric: Rubric  # as it is now
    code: str
    labels: int
    last_used: str  # a date

    def __str__(self) -> str:
        return f"--rubric {self.rubric.name} --from {self.code}  ({self.labels:,} labels, the last of {self.last_used})"


def keep_labels(study: Study, rubric: str | None, code: str | None) -> OlderWording | None:
    """Records in study.toml that one earlier wording means what the present one does. None if no label has one.

    The record names both wordings, so it does not cover the next edit.
    """
    older = []
    for each in [study.rubric(rubric)] if rubric else study.rubrics.values():
        dated = [(str(study.history.wording(entry)), entry.created_at[:10]) for entry in older_labels(study, each)]
        counts = Counter(wording for wording, _ in dated)
        older += [OlderWording(each, wording, counts[wording], last) for wording, last in dict(dated).items()]
    if not older:
        return None
    chosen = [each for each in older if code in (None, each.code)]
    if len(chosen) != 1:
        choices = (f"\ncotaudit keep-labels {each}\n  " + "\n  ".join(edit_of(study, each)) for each in older)
        raise InputError(f"Say which earlier wording means the same as the present one:{''.join(choices)}")
    (kept,) = chosen
    document: Any = tomlkit.parse(read_text(study.file))
    pairs = [*(study.config.audit.same_meaning or []), [kept.code, kept.rubric.wording_code]]
    document.setdefault("audit", {})["same_meaning"] = pairs
    write_whole(study.file.resolve(), tomlkit.dumps(document).encode())
    return kept


def edit_of(study: Study, older: OlderWording) -> list[str]:
    """The sentences that the edit removed (-) and added (+)."""
    before = next((each for each in stored_rubrics(study.db) if each.wording_code == older.code), None)
    if before is None:
        return ["That wording was used in another copy of the study, so the edit can't be shown here."]
    old, new = (re.split(r"(?<=[.?!]) |\n", "\n".join(each.wording)) for each in (before, older.rubric))
    return [line for line in difflib.ndiff(old, new) if line[0] in "+-" and line[2:]]


# Labels made before wordings had codes hold only a version number, and each clone numbers its versions afresh. So a
# copy with such labels records, in a file in annotations/, which wording each of its numbers stood for.

_CODE = re.compile(r"[0-9a-f]{12}")


class _VersionsFile(BaseModel):
    format: Literal["cotaudit-versions-1"] = "cotaudit-versions-1"
    wordings: dict[str, str]  # by `version_key`


def read_versions(paths: Iterable[Path]) -> dict[str, str]:
    """Each version's wording code. Where two files differ, it is a code that matches no rubric."""
    from_files = defaultdict(set)
    for path in paths:
        try:
            file = _VersionsFile.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except ValidationError:
            raise ChainError(f"{path}: this file is damaged. Restore it from git, or delete it.") from None
        for key, code in file.wordings.items():
            from_files[key].add(code)
    return {key: "-or-".join(sorted(codes)) for key, codes in from_files.items()}


def learn_versions(
    study: Study, held: Iterable[Entry], arriving: Sequence[Entry], from_files: Mapping[str, str]
) -> None:
    """Stores which wording each version number stands for, in the entries here and in those being merged."""
    history = study.history
    known = history.synced_wordings()
    if known is None:
        known = {key: history.wording_here(entry) for entry in held if (key := version_key(entry))}
    # With no file to go by, the numbers are taken to be this copy's, as a pack's are, unless it lacks one of them.
    numbered = {key: entry for entry in arriving if (key := version_key(entry))}
    foreign = {entry.rubric for entry in numbered.values() if history.wording_here(entry) == unknown_wording(entry)}
    unknown = {key: unknown_wording(entry) for key, entry in numbered.items() if entry.rubric in foreign}
    # Only a copy with an audit can have made the pack, so no other vouches for its numbers.
    audited = study.audits.rubrics()
    ours = {key: history.wording_here(entry) for key, entry in numbered.items() if entry.rubric in audited}
    history.set_synced_wordings({**ours, **unknown, **known, **from_files})


def write_versions(study: Study, from_files: Mapping[str, str]) -> list[Path]:
    """Writes the versions that this copy knows and no file has yet. Returns the file, if one was needed."""
    known = study.history.synced_wordings() or {}
    missing = {key: code for key, code in sorted(known.items()) if key not in from_files and _CODE.fullmatch(code)}
    if not missing:
        return []
    path = study.folder / ANNOTATIONS / f"rubric-versions-{digest(missing)[:12]}.jsonl"
    write_whole(path, json.dumps(_VersionsFile(wordings=missing).model_dump()).encode() + b"\n")
    return [path]
