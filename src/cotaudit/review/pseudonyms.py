"""Pseudonyms in an export's label history, and recognising such a copy so that no label counts twice."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from cotaudit.core.records import Entry, digest

_RANK = 4  # the first characters of an exported chain's id, which keep the chains in order


def is_pseudonym(name: str) -> bool:
    return bool(re.fullmatch(r"person-[0-9]+", name))


def pseudonyms(chains: Sequence[Sequence[Entry]], judges: Collection[str]) -> dict[str, str]:
    """Each real name's pseudonym, numbered by who began first. A name that is already a pseudonym stays."""
    people = dict.fromkeys(chain[0].rater for chain in sorted(chains, key=lambda chain: chain[0].created_at))
    taken = {name.casefold() for name in (*people, *judges)}
    free = (name for number in count(1) if (name := f"person-{number}") not in taken)
    return {name: name if is_pseudonym(name) else next(free) for name in people}


def is_alias(rater: str, created_at: str | None, label: str | None, stored: Entry) -> bool:
    """Whether a row of an export's labels.csv is this label again, with a pseudonym for a name or the reverse."""
    return (created_at, label) == (stored.created_at, stored.value) and is_pseudonym(rater) != is_pseudonym(
        stored.rater
    )


def rechain(chains: list[list[Entry]], shown: Callable[[Entry], Entry]) -> list[list[Entry]]:
    """The chains with each entry as `shown` gives it. If that changes any, all get new hashes and new ids."""
    changed = [list(map(shown, chain)) for chain in chains]
    if changed == chains:
        return chains
    ids = [f"{rank:0{_RANK}x}{_origin(chain[0])}" for rank, chain in enumerate(chains)]
    real = {entry.hash for chain in chains for entry in chain}
    hashes: dict[str | None, str] = {"": ""}
    done: list[list[Entry]] = [[] for _ in chains]
    waiting = deque(range(len(chains)))
    while waiting:
        index = waiting.popleft()
        for entry in changed[index][len(done[index]) :]:
            retracts = entry.kind == "retract" and entry.value in real
            if retracts and entry.value not in hashes:  # what it takes back is in a chain still to come
                waiting.append(index)
                break
            value = hashes[entry.value] if retracts else entry.value
            linked = replace(entry, value=value, chain=ids[index], previous=hashes[entry.previous])
            hashes[entry.hash] = linked.expected_hash()
            done[index].append(replace(linked, hash=hashes[entry.hash]))
    return done


def _origin(first: Entry) -> str:
    """The ending that the ids of all exported copies of this chain share. It gives no name away."""
    return first.chain[_RANK:] if is_pseudonym(first.rater) else digest(first.hash)[:12]


def copies(firsts: Iterable[Entry]) -> Iterator[tuple[str, str]]:
    """Given chains' first entries, the ids (earlier, later) of each two that are one chain, copied by an export."""
    seen: dict[str, str] = {}
    for first in firsts:
        for origin in {first.chain[_RANK:], digest(first.hash)[:12]}:
            if (other := seen.setdefault(origin, first.chain)) != first.chain:
                yield other, first.chain
