"""Where each model was served when it answered. A call's key leaves the address out, so a move would go unseen."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import CotauditError, InputError, suggest
from cotaudit.core.records import digest
from cotaudit.store.calls import has_answered
from cotaudit.store.connection import StoreError
from cotaudit.store.study import Study
from cotaudit.store.transfer import ADDRESSES
from cotaudit.study.config import Config, JudgeEntry

_DIGITS = 5  # of a digest: enough to see a move, and too few to find the address from an export
_PROVIDERS_OWN = ""  # in place of an address, where none is given
_ENVIRONMENT = "environment"  # a mark among an entry's known addresses: it has been called without an api_base


def response_models(config: Config) -> list[Endpoint]:
    """The entries whose replies make up responses."""
    return [*config.models, *(layer.moderation for layer in config.serving if layer.moderation)]


def judge_models(config: Config) -> list[Endpoint]:
    return [judge for judge in config.judges if judge.kind.makes_calls]


def _entry_key(entry: Endpoint) -> str:
    """Holds `model`, since an entry with another one shares no stored call, and so has not moved."""
    return digest([type(entry).__name__, entry.name, entry.model])[:16]


def _from_environment(model: str) -> str:
    """The address that litellm takes from the environment for an entry without api_base."""
    provider = model.partition("/")[0] if "/" in model else "anthropic" if model.startswith("claude") else "openai"
    provider = re.sub("_CHAT$", "", provider.upper())
    endings = ("BASE_URL", "API_BASE") if provider == "OPENAI" else ("API_BASE", "BASE_URL")
    return next(filter(None, (os.environ.get(f"{provider}_{ending}") for ending in endings)), _PROVIDERS_OWN)


def _addresses(entry: Endpoint) -> set[str]:
    """Digests of where the entry is served now. No address is stored as it is written."""
    if not entry.kind.has_address:
        return {_PROVIDERS_OWN}
    given = (place.api_base or _from_environment(entry.model) for place in entry.places)
    # A password in an address can change while the server stays.
    return {each and digest(re.sub("//[^/]*@", "//", each.strip().rstrip("/")))[:_DIGITS] for each in given}


def _known(study: Study) -> dict[str, list[str]]:
    """By entry, the digests of its confirmed addresses. An earlier release stored them with more digits."""
    stored = study.db.setting(ADDRESSES) or {}
    return {key: [each if each == _ENVIRONMENT else each[:_DIGITS] for each in known] for key, known in stored.items()}


def moved(study: Study, entries: Iterable[Endpoint], *, calling: bool = False) -> list[Endpoint]:
    """The entries that have answered, and now have an address that the user has not confirmed."""
    known = _known(study)
    found = []
    for entry in entries:
        if (before := known.get(_entry_key(entry))) is None:
            continue
        new = _addresses(entry).difference(before)
        # A shell that only reads figures may lack the variable that gave the address. That is no move.
        if not calling and _ENVIRONMENT in before:
            new.discard(_PROVIDERS_OWN)
        if new and has_answered(study.db, entry):
            found.append(entry)
    return found


def _record(study: Study, entries: Iterable[Endpoint]) -> None:
    """Adds their present addresses to the known ones. Those of an entry that never answered are replaced."""
    with study.db.writing():
        known = _known(study)
        for entry in entries:
            now, before = _addresses(entry), known.get(_entry_key(entry), [])
            if any(not place.api_base for place in entry.places):
                now.add(_ENVIRONMENT)
            if not now.issubset(before):
                in_use = before and has_answered(study.db, entry)
                known[_entry_key(entry)] = sorted(now.union(before if in_use else ()))
        study.db.set_setting(ADDRESSES, known)


def record_unknown(study: Study) -> None:
    """Takes study.toml's word for entries that have answered at no recorded address, as after an upgrade."""
    known = _known(study)
    unknown = [
        entry
        for entry in (*response_models(study.config), *judge_models(study.config))
        if _entry_key(entry) not in known and all(place.api_base for place in entry.places)
        if has_answered(study.db, entry)
    ]
    if unknown and not study.db.read_only:
        with suppress(StoreError):  # locked: the next command will do it
            _record(study, unknown)


def advice_on_move(entry: Endpoint) -> str:
    command = "judge" if isinstance(entry, JudgeEntry) else "run"
    return (
        f"If it is the same model, say so with `cotaudit {command} --same-model {entry.name}`, which repeats no call. "
        "If it is another, give it a new name in study.toml."
    )


def require_same_models(study: Study, entries: Collection[Endpoint]) -> None:
    """Refuses if any entry has moved, and otherwise records their addresses. Call it before calling them."""
    if found := moved(study, entries, calling=True):
        problems = (
            f"The address of '{each.name}' has changed since it answered. {advice_on_move(each)}" for each in found
        )
        raise CotauditError("\n".join([*dict.fromkeys(problems), "Nothing was called."]))
    _record(study, entries)


def confirm_same_models(study: Study, names: Collection[str]) -> None:
    """The user says that these models and judges are the same at their new addresses."""
    entries = [*response_models(study.config), *judge_models(study.config)]
    for name in names:
        if name not in (known := [entry.name for entry in entries]):
            raise InputError(f"--same-model: {study.file} has no model or judge '{name}'. {suggest(name, known)}")
    if names:
        _record(study, [entry for entry in entries if entry.name in names])
