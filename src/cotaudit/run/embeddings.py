"""Fetches the embeddings that the null's distances still lack."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import CotauditError
from cotaudit.llm.budget import Budget
from cotaudit.llm.faults import ModelError
from cotaudit.llm.guards import deferred_stop, sole_caller
from cotaudit.store.calls import Embeddings
from cotaudit.store.study import Study
from cotaudit.study.config import EmbeddingModel

_FAILURES_IN_A_ROW = 20  # then the server is taken to be down


def fetch_embeddings(study: Study) -> int:
    """How many were fetched. Each is stored as it arrives, so a run that fails or is stopped loses none."""
    endpoint = study.config.embedding
    if endpoint is None:
        return 0
    with sole_caller(study):
        stored = Embeddings(study.db, EmbeddingModel.of(endpoint))
        missing = list(dict.fromkeys(text for text in _compared_texts(study) if stored.get(text) is None))
        fetched, errors = _fetch(study, endpoint, stored, missing) if missing else (0, [])
    if fetched < len(missing):
        why = f"The first that failed: {errors[0]}" if errors else "Interrupted."
        raise CotauditError(
            f"Embeddings missing from '{endpoint.name}': {len(missing) - fetched}. {why}\n"
            "Their pairs are counted and left out. `cotaudit run` goes on with them."
        )
    return fetched


def unpriced_note(endpoint: Endpoint) -> str | None:
    from cotaudit.llm.catalogue import price_of  # loads litellm

    if price_of(endpoint) is not None:
        return None
    return (
        f"The price of the embedding model '{endpoint.name}' is unknown, so its calls are outside the spend and "
        "any budget. State it with `price`."
    )


def _compared_texts(study: Study) -> Iterator[str]:
    from cotaudit.claims.evidence import Responses
    from cotaudit.claims.metrics.drift import compared_pairs, reasoning_of

    ids = (each for pair in compared_pairs(Responses(study)) if not pair.left_out for each in pair.pair[:2])
    return (reasoning_of(study, response_id) for response_id in dict.fromkeys(ids))


def _fetch(study: Study, endpoint: Endpoint, stored: Embeddings, texts: list[str]) -> tuple[int, list[str]]:
    from cotaudit.llm.embeddings import Bill, Embedder, EmbeddingFailed

    embedder, budget = Embedder(endpoint, study.folder), Budget(study)
    stopping, waiting = threading.Event(), deque(texts)
    fetched, in_a_row, errors = 0, 0, []

    def next_round() -> dict[str, Bill]:
        """As many of the waiting texts as the concurrency and the budget allow."""
        bills: dict[str, Bill] = {}
        while (
            waiting and len(bills) < endpoint.concurrency and budget.hold(waiting[0], embedder.worst_case(waiting[0]))
        ):
            bills[waiting.popleft()] = Bill()
        if not bills:
            raise budget.used_up()
        return bills

    with deferred_stop(study, lambda: 0) as stop, ThreadPoolExecutor(endpoint.concurrency) as pool:
        try:
            while waiting and not stop.asked and in_a_row < _FAILURES_IN_A_ROW:
                bills, hopeless = next_round(), None
                with stop.storing():  # a thread's call can't be broken off, so its reply may as well be kept
                    calls = {pool.submit(embedder.embed, text, stopping, bill): text for text, bill in bills.items()}
                    for call in as_completed(calls):
                        text = calls[call]
                        budget.settle_embedding(text, bills[text].tokens * (embedder.price or 0.0))
                        try:
                            stored.save(text, call.result())
                            fetched, in_a_row = fetched + 1, 0
                        except EmbeddingFailed as error:
                            errors.append(str(error))
                            in_a_row += 1
                        except ModelError as error:  # the rest of these calls are settled first
                            hopeless = error
                        if hopeless or stop.asked:
                            stopping.set()
                if hopeless:
                    raise hopeless
        finally:
            stopping.set()
    return fetched, errors
