"""Keeps the label history in the database and in annotations/ level with each other."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from cotaudit.review.chains import ChainError, Line, describe, entry_line, read_chains, require_same, stored_chains
from cotaudit.review.files import write_files
from cotaudit.store.study import Study
from cotaudit.study.entries import Entry
from cotaudit.study.folder import write_whole
from cotaudit.study.records import digest

_SYNCED = "synced"  # a setting: for each chain, how many entries both places held after the last sync
_ATTRIBUTES_FILE = "annotations/.gitattributes"
_GITATTRIBUTES = (
    "# Two copies of a file differ only in how far they go, so git can keep both sides.\n*.jsonl merge=union\n"
)

Fingerprints = Callable[[str], str | None]


@dataclass
class Synced:
    merged: int = 0
    written: int = 0
    files: list[Path] = field(default_factory=list)
    about_unknown: int = 0  # merged entries whose response is not in this study
    left_out: int = 0  # chains that a pack must not take in


@dataclass(frozen=True)
class Checked:
    chains: dict[str, list[Line]]  # the database's
    unwritten: int
    unmerged: int


@dataclass
class _Files:
    longest: dict[str, list[Line]] = field(default_factory=dict)  # by chain
    lengths: dict[tuple[Path, str], int] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)


def chain_file(study: Study, entry: Entry) -> Path:
    plain = unicodedata.normalize("NFKD", entry.rater).encode("ascii", "ignore").decode().lower()
    name = "-".join(re.findall(r"[a-z0-9]+", plain))[:40] or "reviewer"
    return study.folder / "annotations" / f"{name}-{entry.chain}.jsonl"


def _fingerprints(study: Study) -> Fingerprints:
    """Tells two studies apart even where both number their responses 1, 2, 3."""

    @cache
    def of(response_id: str) -> str | None:
        result = study.responses.result(response_id)
        if result is None or result.outcome == "failed":  # a failed one may yet be replaced
            return None
        response = study.responses.get(response_id)
        return digest([response.messages, response.reply.reasoning or "", response.reply.text])[:16]

    return of


def _read_files(study: Study, stored: dict[str, list[Line]], fingerprint: Fingerprints) -> _Files:
    files, packed_for = _Files(), study.packed_for
    for path in sorted((study.folder / "annotations").glob("[!.]*.jsonl")):
        for name, lines in read_chains(path).items():
            ours = stored.get(name, [])
            known = bool(ours) or any(study.responses.result(line.entry.subject.response_id) for line in lines)
            if packed_for and not ours and not (known and lines[0].entry.rater == packed_for):
                files.left_out.add(name)
                continue
            if not known:
                raise ChainError(
                    f"{lines[0].place}: this file belongs to another study, as none of its responses is in this one. "
                    "Move it out of the folder, or import those responses first."
                )
            require_same(ours, lines)
            require_same(files.longest.get(name, []), lines)
            _require_our_responses(lines[len(ours) :], fingerprint)
            files.lengths[path, name] = len(lines)
            files.longest[name] = max(files.longest.get(name, []), lines, key=len)
    return files


def _require_our_responses(lines: Sequence[Line], fingerprint: Fingerprints) -> None:
    for line in lines:
        if line.fingerprint and fingerprint(line.entry.subject.response_id) not in (None, line.fingerprint):
            raise ChainError(
                f"{line.place}: this file belongs to another study, where '{line.entry.subject.response_id}' "
                "is a different response. Move it out of the folder."
            )


def sync(study: Study) -> Synced:
    """Checks everything before it changes anything, and only ever adds to a file."""
    done, fingerprint = Synced(), _fingerprints(study)
    with study.db.writing():
        stored = stored_chains(study)
        files = _read_files(study, stored, fingerprint)
        done.left_out = len(files.left_out)
        if not (study.folder / _ATTRIBUTES_FILE).exists():
            write_files(study.folder, {_ATTRIBUTES_FILE: _GITATTRIBUTES.encode()})
        lengths = {}
        for name in sorted({*stored, *files.longest}):
            ours, theirs = stored.get(name, []), files.longest.get(name, [])
            for line in theirs[len(ours) :]:
                study.history.adopt(line.entry)
                done.merged += 1
                done.about_unknown += study.responses.result(line.entry.subject.response_id) is None
            whole = [*theirs, *ours[len(theirs) :]]
            path = chain_file(study, whole[0].entry)
            if missing := whole[files.lengths.get((path, name), 0) :]:
                _append(path, missing, fingerprint)
                done.written += len(missing)
                done.files.append(path)
            lengths[name] = len(whole)
        # Never lowered, or a sync would hide from `verify` that the end of a chain was cut off in both places.
        before = study.db.setting(_SYNCED) or {}
        study.db.set_setting(_SYNCED, before | {name: max(n, before.get(name, 0)) for name, n in lengths.items()})
    return done


def _append(path: Path, lines: Sequence[Line], fingerprint: Fingerprints) -> None:
    before = path.read_bytes() if path.exists() else b""
    ending = b"\r\n" if b"\r\n" in before else b"\n"
    if before and not before.endswith(b"\n"):
        before += ending
    added = (entry_line(line.entry, line.fingerprint or fingerprint(line.entry.subject.response_id)) for line in lines)
    write_whole(path, before + b"".join(text.encode() + ending for text in added))


def verify_history(study: Study) -> Checked:
    """Raises ChainError at the first altered or missing entry. Work that awaits a sync is only counted."""
    with study.db.catching_up(), study.db.writing():  # keeps a sync from running meanwhile
        stored = stored_chains(study)
        files = _read_files(study, stored, _fingerprints(study)).longest
        synced = study.db.setting(_SYNCED) or {}
    unwritten = unmerged = 0
    for name in sorted({*stored, *files, *synced}):
        ours, theirs = stored.get(name, []), files.get(name, [])
        for place, here, there in ((study.db.path.name, ours, theirs), ("annotations/", theirs, ours)):
            if len(here) >= synced.get(name, 0):
                continue
            if len(there) <= len(here):
                raise ChainError(
                    f"{place}: entry {len(here) + 1} of the chain {name} is missing, though it was there at the last "
                    "sync. Restore the chain's file from git or from its reviewer, then run `cotaudit sync`."
                )
            entry = there[len(here)].entry
            place += chain_file(study, entry).name if here is theirs else ""
            raise ChainError(
                f"{place}: {describe(entry)} is missing, though it was there at the last sync. "
                "`cotaudit sync` puts it back."
            )
        unwritten += max(len(ours) - len(theirs), 0)
        unmerged += max(len(theirs) - len(ours), 0)
    return Checked(stored, unwritten, unmerged)
