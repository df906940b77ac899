"""The label history as lines of a file, and the checks that nothing in it is altered or missing.

A chain is one reviewer's entries on one copy of the study. Each entry holds the hash of the one before it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Entry, canonical_json, timestamp
from cotaudit.store.history import History
from cotaudit.store.study import Study
from cotaudit.tabular.json_rows import check_value, parse_json
from cotaudit.tabular.limits import bounded_lines

_ENTRY = TypeAdapter(Entry)
_CONFLICT_MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")
_HOW_TO_FIX = "Restore the file from git or from its reviewer, or move it out of the study's folder."


class ChainError(CotauditError):
    """The label history has been altered, or does not belong here."""


class Line(NamedTuple):
    entry: Entry
    place: str
    fingerprint: str | None = None  # of the response that the entry is about


def describe(entry: Entry) -> str:
    return f"entry {entry.seq} of {entry.rater}'s chain {entry.chain} ({entry.kind} on '{entry.subject.response_id}')"


def entry_line(entry: Entry, fingerprint: str | None = None) -> str:
    return canonical_json({**entry.body(), "hash": entry.hash, **({"fingerprint": fingerprint} if fingerprint else {})})


def _parse(text: str, place: str) -> Line:
    if text.startswith(_CONFLICT_MARKERS):
        raise ChainError(f"{place}: this is a git conflict marker. Keep the longer side of the conflict, whole.")
    try:
        row: Any = parse_json(text, place, _HOW_TO_FIX)
        check_value(row, place)
    except InputError as error:
        raise ChainError(str(error)) from None
    try:
        fields = {key: value for key, value in row.items() if key not in ("response_id", "control_id")}
        entry = _ENTRY.validate_json(
            json.dumps({**fields, "subject": [row["response_id"], row["control_id"]]}), strict=True
        )
        well_formed = (
            re.fullmatch(r"[0-9a-f]{16}", entry.chain)
            and timestamp(datetime.fromisoformat(entry.created_at)) == entry.created_at
            and (entry.kind != "answer" or re.fullmatch(r"[A-Z]", entry.value or "A"))
        )
    except (AttributeError, KeyError, ValidationError, ValueError, OverflowError):
        well_formed = None
    if not well_formed:
        raise ChainError(f"{place}: this is not an entry of a label history that this cotaudit can read. {_HOW_TO_FIX}")
    return Line(entry, place, row.get("fingerprint"))


def _lines(path: Path) -> Iterator[Line]:
    name = f"{path.parent.name}/{path.name}"
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(bounded_lines(file, name), start=1):
                if text.strip():
                    yield _parse(text.strip(), f"{name}, line {number}")
    except UnicodeDecodeError:
        raise ChainError(f"{name}: this is not UTF-8 text. {_HOW_TO_FIX}") from None


def _extend(chain: list[Line], line: Line, how_to_fix: str) -> None:
    entry, place = line.entry, line.place
    if entry.hash != entry.expected_hash():
        raise ChainError(f"{place}: {describe(entry)} has been altered: it does not match its hash. {how_to_fix}")
    if 1 <= entry.seq <= len(chain):  # git's union merge can repeat a line
        require_same([chain[entry.seq - 1]], [line])
        return
    if entry.seq != len(chain) + 1:
        raise ChainError(
            f"{place}: entry {len(chain) + 1} of {entry.rater}'s chain {entry.chain} is missing; "
            f"this is entry {entry.seq}. {how_to_fix}"
        )
    if chain and (entry.previous, entry.rater) != (chain[-1].entry.hash, chain[-1].entry.rater):
        raise ChainError(
            f"{chain[-1].place}: {describe(chain[-1].entry)} or the one after it has been altered: "
            f"they no longer link up. {how_to_fix}"
        )
    chain.append(line)


def read_chains(path: Path) -> dict[str, list[Line]]:
    """Every chain in a file, each checked from its first entry on."""
    chains: dict[str, list[Line]] = {}
    for line in _lines(path):
        _extend(chains.setdefault(line.entry.chain, []), line, _HOW_TO_FIX)
    return chains


def stored_chains(study: Study) -> dict[str, list[Line]]:
    """Every chain in the database, each checked from its first entry on."""
    return chains_of(study.history, study.db.path.name)


def chains_of(history: History, place: str) -> dict[str, list[Line]]:
    chains: dict[str, list[Line]] = {}
    for name in history.chains():
        for entry in history.chain(name):
            _extend(chains.setdefault(name, []), Line(entry, place), "Restore it from a backup.")
    return chains


def require_same(one: Sequence[Line], other: Sequence[Line]) -> None:
    """Two copies of a chain may differ only in how far they go."""
    for ours, theirs in zip(one, other, strict=False):
        if ours.entry.hash != theirs.entry.hash:
            raise ChainError(
                f"{theirs.place}: {describe(theirs.entry)} differs from the one in {ours.place}: the chain has been "
                "altered or has forked. Move the wrong copy out of the study's folder; `import labels` can bring in "
                "what it alone has."
            )
