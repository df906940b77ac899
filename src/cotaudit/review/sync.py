"""Merges the label history and the draws between the database and annotations/, in both directions."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from cotaudit.core.records import Entry, digest
from cotaudit.review.chains import (
    ChainError,
    Line,
    chains_of,
    describe,
    entry_line,
    read_chains,
    require_same,
    stored_chains,
)
from cotaudit.review.draw_files import DrawPlan, draw_file, plan_draws
from cotaudit.review.inbox import ANNOTATIONS, DROPPED, Inbox, file_digest, find_files
from cotaudit.review.pseudonyms import copies, is_pseudonym
from cotaudit.review.rubric_edits import learn_versions, read_versions, write_versions
from cotaudit.store.connection import Connection
from cotaudit.store.history import History
from cotaudit.store.responses import Responses
from cotaudit.store.study import Study
from cotaudit.store.transfer import imported_sheets
from cotaudit.study.folder import write_files, write_whole
from cotaudit.study.gpqa import WITHHELD

_SYNCED = "synced"  # a setting: for each chain, how many entries both places held after the last sync
_SHEETS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")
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
    draws: DrawPlan = field(default_factory=DrawPlan)
    skipped: list[Path] = field(default_factory=list)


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
    return study.folder / ANNOTATIONS / f"{name}-{entry.chain}.jsonl"


def _fingerprints(responses: Responses) -> Fingerprints:
    """A hash of each response's text, which tells two studies apart even if both number their responses 1, 2, 3."""

    @cache
    def of(response_id: str) -> str | None:
        result = responses.result(response_id)
        if result is None or result.outcome == "failed":  # a failed one may yet be replaced
            return None
        if WITHHELD in result.measures:  # its texts are not here
            return None
        response = responses.get(response_id)
        return digest([response.messages, response.reply.reasoning or "", response.reply.text])[:16]

    return of


def _pack_chains(path: Path) -> dict[str, list[Line]]:
    with closing(Connection(path)) as db:
        responses = Responses(db)
        fingerprint = _fingerprints(responses)
        return {
            name: [line._replace(fingerprint=fingerprint(line.entry.subject.response_id)) for line in lines]
            for name, lines in chains_of(History(db, responses), str(path)).items()
        }


def _read_files(study: Study, inbox: Inbox, stored: dict[str, list[Line]]) -> _Files:
    files, packed_for, fingerprint = _Files(), study.packed_for, _fingerprints(study.responses)
    for path in [*inbox.labels, *inbox.databases]:
        for name, lines in (_pack_chains if path in inbox.databases else read_chains)(path).items():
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
    _leave_out_pseudonym_copies(stored, files.longest)
    return files


def _leave_out_pseudonym_copies(stored: dict[str, list[Line]], sent: dict[str, list[Line]]) -> None:
    """A chain and its copy under a pseudonym would count as two people who always agree."""
    chains = sent | stored
    firsts = (lines[0].entry for lines in chains.values())
    for kept, double in copies(sorted(firsts, key=lambda each: (each.chain not in stored, is_pseudonym(each.rater)))):
        if double in stored or double not in sent:
            continue
        if len(lines := sent.pop(double)) > len(chains[kept]):
            raise ChainError(
                f"{lines[-1].place}: this study has the start of that chain under another name, from an export with "
                "pseudonyms, and can't add the rest. Move the file out of the study's folder, or start a new study "
                "from an export made with --real-names."
            )


def _require_our_responses(lines: Sequence[Line], fingerprint: Fingerprints) -> None:
    for line in lines:
        if line.fingerprint and fingerprint(line.entry.subject.response_id) not in (None, line.fingerprint):
            raise ChainError(
                f"{line.place}: this file belongs to another study, where '{line.entry.subject.response_id}' "
                "is a different response. Move it out of the folder."
            )


@dataclass
class _Waiting:
    """All that annotations/ holds, checked against the database."""

    stored: dict[str, list[Line]]
    files: _Files
    draws: DrawPlan
    versions: dict[str, str]

    @property
    def entries(self) -> list[Entry]:
        sent = sorted(self.files.longest.items())
        return [line.entry for name, lines in sent for line in lines[len(self.stored.get(name, [])) :]]


def _waiting(study: Study, inbox: Inbox, use_draw: Path | None = None) -> _Waiting:
    stored = stored_chains(study)
    files, draws = _read_files(study, inbox, stored), plan_draws(study, inbox.draws, use_draw)
    return _Waiting(stored, files, draws, read_versions(inbox.versions))


def _merge(study: Study, waiting: _Waiting) -> int:
    entries = waiting.entries
    held = (line.entry for lines in waiting.stored.values() for line in lines)
    learn_versions(study, held, entries, waiting.versions)
    for entry in entries:
        study.history.adopt(entry)
    if waiting.draws.replace:
        study.audits.forget(waiting.draws.replace)
    for audit in waiting.draws.adopt.values():
        study.audits.adopt(*audit)
    for name in {*waiting.draws.adopt, *(entry.rubric for entry in entries)}.intersection(study.known_rubrics):
        study.use_rubric(name)
    return len(entries) + len(waiting.draws.adopt)


def _has_unknown_entries(study: Study, inbox: Inbox) -> bool:
    """Compares hashes only, which is many times quicker than checking the chains."""
    known = study.history.hashes() if inbox.labels or inbox.databases else set()
    for path in inbox.databases:
        with closing(Connection(path)) as db:
            if History(db, Responses(db)).hashes() - known:
                return True
    try:
        lines = (line for path in inbox.labels for line in path.read_bytes().splitlines() if line.strip())
        return any(json.loads(line)["hash"] not in known for line in lines)
    except (ValueError, TypeError, KeyError, RecursionError):
        return True


def merge_waiting(study: Study) -> int:
    """Merges the entries and draws that `sync` would, and returns how many. Writes no file.

    While nothing waits it is quick, and takes no write lock.
    """
    inbox = find_files(study.folder)
    for path in inbox.skipped:
        if path.suffix.lower() in _SHEETS and file_digest(path) not in imported_sheets(study.db):
            raise ChainError(
                f"{path} may hold labels that no figure counts. Bring them in with `cotaudit import labels`, or move "
                "the file out of that folder."
            )
    with study.db.reading():
        waits = (
            (inbox.draws and plan_draws(study, inbox.draws).adopt)
            or read_versions(inbox.versions).items() - (study.history.synced_wordings() or {}).items()
            or (_has_unknown_entries(study, inbox) and _waiting(study, inbox).entries)
        )
    if not waits:
        return 0
    with study.db.catching_up(), study.db.writing():
        return _merge(study, _waiting(study, inbox))


def sync(study: Study, use_draw: Path | None = None) -> Synced:
    """Merges both ways. Checks everything before it changes anything, and only ever adds to a file."""
    fingerprint = _fingerprints(study.responses)
    with study.db.writing():
        inbox = find_files(study.folder)
        waiting = _waiting(study, inbox, use_draw)
        stored, files, draws, entries = waiting.stored, waiting.files, waiting.draws, waiting.entries
        done = Synced(len(entries), left_out=len(files.left_out), draws=draws, skipped=inbox.skipped)
        done.about_unknown = sum(study.responses.result(entry.subject.response_id) is None for entry in entries)
        if not (study.folder / _ATTRIBUTES_FILE).exists():
            write_files(study.folder, {_ATTRIBUTES_FILE: _GITATTRIBUTES.encode()})
        if draws.replace:
            path, content = draw_file(study, draws.replace)
            write_whole(path.with_name(path.name + DROPPED), content)
        _merge(study, waiting)
        for path in draws.drop:
            path.replace(path.with_name(path.name + DROPPED))
        for rubric in draws.write:
            path, content = draw_file(study, rubric)
            write_whole(path, content)
            done.files.append(path)
        done.files += write_versions(study, waiting.versions)
        lengths = {}
        for name in sorted({*stored, *files.longest}):
            ours, theirs = stored.get(name, []), files.longest.get(name, [])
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
        waiting = _waiting(study, find_files(study.folder))
        stored, files = waiting.stored, waiting.files.longest
        synced = study.db.setting(_SYNCED) or {}
    unwritten, unmerged = len(waiting.draws.write), len(waiting.draws.adopt)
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
