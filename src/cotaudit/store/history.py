"""The label history: append-only, with one hash chain for each reviewer and copy of the study."""

import json
import platform
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from cotaudit.core.records import REPLACES, WORDING, Entry, Subject, canonical_json, digest, timestamp
from cotaudit.store.connection import Connection
from cotaudit.store.responses import Responses
from cotaudit.store.verdicts import stored_rubrics

_ENTRIES = """
    SELECT kind, response_id, control_id, rater, rubric, rubric_version, role, value, blind, note, data,
        created_at, chain, seq, previous, hash FROM history"""
# The same on every machine, in whatever order the chains were merged.
_IN_ORDER = "ORDER BY created_at, chain, seq"


def _entry(row: tuple[Any, ...]) -> Entry:
    kind, response_id, control_id, rater, rubric, version, role, value, blind, note, data, *chained = row
    subject = Subject(response_id, control_id)
    return Entry(kind, subject, rater, rubric, version, role, value, blind > 0, note, json.loads(data), *chained)


def not_retracted(entries: Iterable[Entry]) -> list[Entry]:
    """The entries that have not been taken back."""
    entries = list(entries)
    retracted = {entry.value for entry in entries if entry.kind == "retract"}
    return [entry for entry in entries if entry.kind != "retract" and entry.hash not in retracted]


def in_force(labels: Iterable[Entry]) -> list[Entry]:
    """Given one subject's labels in history order, those that no later one has replaced.

    One name on two chains may be two people, so a label replaces one from another chain only if it says so.
    """
    kept: list[Entry] = []
    for new in labels:
        replaced = new.data.get(REPLACES) or ()
        kept = [
            old
            for old in kept
            if (old.rater, old.role) != (new.rater, new.role)
            or (old.chain != new.chain and old.created_at not in replaced)
        ]
        kept.append(new)
    return kept


def version_key(entry: Entry) -> str | None:
    """For an old label that has only its rubric's version number, a key under which to look up its wording.

    The number is not enough, since another copy of the study may have given it to another wording.
    """
    numbered_only = entry.kind in ("label", "skip") and entry.rubric_version and WORDING not in entry.data
    return f"{entry.chain} {entry.rubric} {entry.rubric_version}" if numbered_only else None


def unknown_wording(entry: Entry) -> str:
    """Stands in for the code of a wording that this copy has never had."""
    return f"{entry.rubric}-v{entry.rubric_version}"


class History:
    def __init__(self, db: Connection, responses: Responses) -> None:
        self._db = db
        self._responses = responses
        self._wordings: dict[tuple[str, int], str] = {}
        self._synced: dict[str, str] | None = None

    def append(self, entry: Entry) -> Entry:
        """Chains and commits an entry. Once this returns it is on disk; else it raises StoreError."""
        with self._db.writing():
            chain = digest([self._this_copy(), entry.rater])[:16]
            seq, previous = self.head(chain)
            created_at = entry.created_at or self._next_moment(entry.subject)
            entry = replace(entry, chain=chain, seq=seq + 1, previous=previous, created_at=created_at)
            entry = replace(entry, data=self._with_context(entry))
            entry = replace(entry, hash=entry.expected_hash())
            self.adopt(entry)
        return entry

    def _with_context(self, entry: Entry) -> dict[str, Any]:
        data = {name: value for name, value in entry.data.items() if name != REPLACES}
        if version_key(entry):
            data[WORDING] = self.wording_here(entry)
        if entry.kind == "label" and (replaced := self._changed_elsewhere(entry)):
            data[REPLACES] = [old.created_at for old in replaced]
        return data

    def _changed_elsewhere(self, entry: Entry) -> list[Entry]:
        """The labels that this entry replaces: those from other copies that the rater was shown as their own."""
        earlier = (old for old in not_retracted(self.about(entry.subject, entry.rubric)) if old.kind == "label")
        mine = [
            old
            for old in in_force(old for old in earlier if old.created_at < entry.created_at)
            if (old.rater, old.role) == (entry.rater, entry.role)
        ]
        others = [old for old in mine if old.chain != entry.chain]
        if entry.role == "adjudicator":  # who is shown every ruling
            return others
        return [old for old in others if old.value == others[-1].value] if others == mine else []

    def wording(self, entry: Entry) -> str | None:
        """The code of the wording that a label or skip was given under. None if it names no version."""
        if (key := version_key(entry)) is None:
            return entry.data.get(WORDING)
        return (self.synced_wordings() or {}).get(key) or self.wording_here(entry)

    def wording_here(self, entry: Entry) -> str:
        """What the entry's version number stands for in this copy."""
        key = (entry.rubric, entry.rubric_version or 0)
        if key not in self._wordings:
            self._wordings = {(each.name, each.version): each.wording_code for each in stored_rubrics(self._db)}
        return self._wordings.get(key) or unknown_wording(entry)

    def synced_wordings(self) -> dict[str, str] | None:
        """By `version_key`, the wordings that a sync has established. None before the first."""
        if self._synced is None:
            self._synced = self._db.setting("wordings")
        return self._synced

    def set_synced_wordings(self, wordings: dict[str, str]) -> None:
        self._db.set_setting("wordings", wordings)
        self._synced = None

    def is_local(self, entry: Entry) -> bool:
        """Whether the entry was made in this copy of the study."""
        copy = self._db.setting("copy")
        return bool(copy) and entry.chain == digest([copy["id"], entry.rater])[:16]

    def adopt(self, entry: Entry) -> None:
        """Stores an entry that was chained elsewhere, exactly as it is."""
        with self._db.writing():
            self._db.insert("history", {**entry.body(), "data": canonical_json(entry.data), "hash": entry.hash})
            if not entry.rubric:
                self._apply_answers(entry.subject)

    def _this_copy(self) -> str:
        """This copy's id. A copied folder or another machine gets a new one, so two copies never fork a chain."""
        place = digest([platform.node(), str(self._db.path.resolve())])
        copy = self._db.setting("copy")
        if not copy or copy["place"] != place:
            copy = {"place": place, "id": secrets.token_hex(8)}
            self._db.set_setting("copy", copy)
        return str(copy["id"])

    def _next_moment(self, subject: Subject) -> str:
        """Now, or just after the subject's last entry: a slow clock must not put a change before its cause."""
        latest = self._db.value("SELECT max(created_at) FROM history WHERE response_id = ?", [subject.response_id])
        if latest is None:
            return timestamp()
        return max(timestamp(), timestamp(datetime.fromisoformat(latest) + timedelta(microseconds=1)))

    def _apply_answers(self, subject: Subject) -> None:
        if self._responses.result(subject.response_id) is None:
            return
        if corrections := [entry for entry in not_retracted(self.about(subject, "")) if entry.kind == "answer"]:
            self._responses.correct_answer(subject.response_id, corrections[-1].value)
        else:
            self._responses.restore_reading(subject.response_id)

    def head(self, chain: str) -> tuple[int, str]:
        """The number and hash of a chain's last entry."""
        rows = self._db.execute("SELECT seq, hash FROM history WHERE chain = ? ORDER BY seq DESC LIMIT 1", [chain])
        seq, last_hash = next(iter(rows.fetchall()), (0, ""))
        return seq, last_hash

    def hashes(self) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT hash FROM history")}

    def chains(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT DISTINCT chain FROM history ORDER BY chain")]

    def chain(self, chain: str) -> list[Entry]:
        return self._select("WHERE chain = ? ORDER BY seq", [chain])

    def about(self, subject: Subject, rubric: str) -> list[Entry]:
        return self._select(f"WHERE response_id = ? AND control_id = ? AND rubric = ? {_IN_ORDER}", [*subject, rubric])

    def of_rubric(self, rubric: str) -> list[Entry]:
        return self._select(f"WHERE rubric = ? {_IN_ORDER}", [rubric])

    def _select(self, clauses: str, parameters: Sequence[Any]) -> list[Entry]:
        return list(map(_entry, self._db.execute(f"{_ENTRIES} {clauses}", parameters)))
