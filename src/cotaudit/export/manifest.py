"""manifest.json: what an export holds, and the checks of an export against it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.rubrics import Rubric
from cotaudit.review.chains import ChainError, Line, read_chains
from cotaudit.study.config import Design

MANIFEST = "manifest.json"
HISTORY = "history.jsonl"
EARLIER = ".cotaudit-earlier"  # holds the earlier export during the instant in which a new one moves in


def _inside(name: str) -> str:
    if any(part in ("", ".", "..") for part in name.split("/")) or "\\" in name or ":" in name or "\0" in name:
        raise ValueError("a file must lie inside the export")
    return name


class Head(BaseModel):
    """The last entry of one rater's chain of labels."""

    chain: str
    rater: str
    entries: int
    hash: str
    study_hash: str  # the same entry's in the study; pseudonyms make the two differ


class Judge(BaseModel):
    rubric: str
    judge: str
    version: int
    imported: bool
    current: bool
    definition: dict[str, Any]


class Manifest(BaseModel):
    format: Literal["cotaudit-export-1"]
    study: str
    created_at: str
    versions: dict[str, str]
    seed: int
    audit_seeds: dict[str, list[int]]  # by rubric, one for each draw
    margin: float
    audit: dict[str, float | str | list[list[str]]]  # the rest of [audit]
    design: Design = Design()
    addresses: dict[str, list[str]] = {}  # short digests, by which a restored study sees that a model has moved
    pseudonyms: bool
    gpqa_withheld: int = 0  # responses that have placeholders for their texts
    rubrics: dict[str, int]  # the current version of each
    wordings: dict[str, str] = {}  # by `version_key`, for labels whose version number is another copy's
    judges: list[Judge]  # for each rubric, in the order that decides whose verdict an unaudited claim takes
    heads: list[Head]
    awaiting_controls: list[str]  # imported responses that a later import may pair
    files: dict[Annotated[str, AfterValidator(_inside)], str]  # SHA-256


class RubricsFile(BaseModel):
    rubrics: list[Rubric]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds_export(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MANIFEST, HISTORY, EARLIER))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / EARLIER).exists():
            raise CotauditError(f"{folder}: an export was interrupted here. Run `cotaudit export` again.")
        raise InputError(f"{path} does not exist. Name a folder that `cotaudit export` wrote.")
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{path}: this is not a manifest that this cotaudit can read "
            f"({'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg']})."
        ) from None


def check_export(folder: Path) -> tuple[Manifest, dict[str, list[Line]]]:
    """The manifest and the exported history, once every file and every head is as recorded."""
    manifest = read_manifest(folder)
    if HISTORY not in manifest.files:
        raise CotauditError(f"{folder / MANIFEST}: it does not list {HISTORY}, so it has been altered.")
    for name in manifest.files:
        if not (folder / name).is_file():
            raise CotauditError(f"{folder / name} is in the manifest but missing. Restore it, or export again.")
    chains = read_chains(folder / HISTORY)
    heads = {head.chain: head for head in manifest.heads}
    for name in sorted({*chains, *heads}):
        lines, head = chains.get(name, []), heads.get(name)
        if head and len(lines) < head.entries:
            raise ChainError(f"{folder / HISTORY}: entry {len(lines) + 1} of {head.rater}'s chain {name} is missing.")
        if not head or not lines or lines[-1].entry.hash != head.hash:
            raise ChainError(f"{folder / HISTORY}: the chain {name} does not end in the head that the manifest has.")
    for name, recorded in manifest.files.items():
        if file_hash(folder / name) != recorded:
            raise CotauditError(
                f"{folder / name} has been altered: it does not match the manifest. Restore it, or export again."
            )
    return manifest, chains


def check_heads(folder: Path, manifest: Manifest, stored: Iterable[list[Line]]) -> None:
    """The study must still hold the history that was exported."""
    hashes = {line.entry.hash for chain in stored for line in chain}
    for head in manifest.heads:
        if not hashes & {head.study_hash, head.hash}:
            raise ChainError(
                f"{folder / MANIFEST} records entry {head.entries} of {head.rater}'s chain {head.chain}, which is "
                "missing from this study. Its history has been cut or rewritten, or the export is another study's."
            )
