"""Fetches the embeddings that the null's distances still lack, through the dispatcher that makes every call."""

import textwrap
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cotaudit.core.endpoints import Embedder, Endpoint
from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Request, digest
from cotaudit.llm.client import Exchange
from cotaudit.llm.dispatcher import Job, make_calls, save_call
from cotaudit.llm.guards import sole_caller
from cotaudit.llm.pricing import price_of
from cotaudit.store.calls import add_embedding_spend
from cotaudit.store.study import Study
from cotaudit.store.vectors import Embeddings
from cotaudit.study.config import EmbeddingModel

# Many servers cut a long input without a word, and small models take only a few hundred tokens.
_PIECE_CHARACTERS = 500
_PIECES_A_CALL = 32


class _Text(NamedTuple):
    text: str
    calls: dict[str, int]  # by the key of each call that the text takes, the characters that the call holds


def fetch_embeddings(study: Study, texts: Iterable[str]) -> int:
    """How many of the texts got a vector. Each is stored as it arrives, so a run that fails or stops loses none."""
    endpoint = study.config.embedding
    if endpoint is None:
        return 0
    with sole_caller(study):
        stored = Embeddings(study.db, EmbeddingModel.of(endpoint))
        missing = list(dict.fromkeys(text for text in texts if stored.get(text) is None))
        if not missing:
            return 0
        jobs = (job for text in missing for job in _jobs(study, endpoint, text))
        counts = make_calls(study, jobs, lambda _job, _reply: None, save=partial(_save, study, stored))
        left = sum(stored.get(text) is None for text in missing)
    if left:
        why = f"The first that failed: {counts.first_error}" if counts.failed else "Interrupted."
        raise CotauditError(
            f"Embeddings missing from '{endpoint.name}': {left}. {why}\n"
            "Their pairs are counted and left out. `cotaudit run` goes on with them."
        )
    return len(missing)


def unpriced_note(endpoint: Endpoint) -> str | None:
    if price_of(endpoint) is not None:
        return None
    return (
        f"The price of the embedding model '{endpoint.name}' is unknown, so its calls are outside the spend and "
        "any budget. State it with `price`."
    )


def _jobs(study: Study, endpoint: Embedder, text: str) -> Iterator[Job[_Text]]:
    """A request's messages are the pieces to embed."""
    pieces, whole = textwrap.wrap(text, _PIECE_CHARACTERS), _Text(text, {})
    jobs = []
    for start in range(0, len(pieces), _PIECES_A_CALL):
        some = pieces[start : start + _PIECES_A_CALL]
        key = digest([EmbeddingModel.of(endpoint).key, text, start])[:32]
        whole.calls[key] = sum(map(len, some))
        jobs.append(Job(endpoint, Request([{"role": "user", "content": piece} for piece in some]), 0, whole, key))
    return (job for job in jobs if not study.calls.answered(job.key))


def _save(study: Study, stored: Embeddings, job: Job[_Text], exchange: Exchange, cost: float | None) -> None:
    """Stores the text's vector once its last call is answered. A long text's earlier calls are stored as calls."""
    if not (exchange.raw and "vector" in exchange.raw):
        return
    whole = job.payload
    replies = [exchange.raw if key == job.key else study.calls.reply(key) for key in whole.calls]
    if None in replies:
        save_call(study, job, exchange, cost)
        return
    vector = np.average([reply["vector"] for reply in replies if reply], axis=0, weights=list(whole.calls.values()))
    stored.save(whole.text, vector)
    if cost:
        add_embedding_spend(study.db, cost)
