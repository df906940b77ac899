"""Embeds a text of any length through litellm."""

import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import CotauditError
from cotaudit.llm import catalogue, faults
from cotaudit.llm.client import connection_to
from cotaudit.llm.embedded import is_embedded
from cotaudit.llm.faults import ModelError
from cotaudit.llm.library import litellm
from cotaudit.llm.pricing import tokens_used
from cotaudit.stats.inputs import Floats

# Many servers cut a long input without a word, and small models take only a few hundred tokens.
PIECE_CHARACTERS = 500
_PIECES_A_CALL = 32
_TIMEOUT_SECONDS = 120
_MARKER_TOKENS = 4  # that a model puts around a piece


class EmbeddingFailed(CotauditError):
    """This text got no vector. Another may."""


@dataclass(slots=True)
class Bill:
    """For one text, whether or not it gets a vector. What may have been billed counts at its worst case."""

    tokens: int = 0


class Embedder:
    def __init__(self, endpoint: Endpoint, folder: Path) -> None:
        if is_embedded(endpoint.model):
            raise ModelError(endpoint, "the embedded model gives no embeddings. Name another, or use TF-IDF.")
        self._endpoint = endpoint
        self._arguments = {"timeout": _TIMEOUT_SECONDS, **endpoint.params, **connection_to(endpoint, folder)}
        self.price = price[0] if (price := catalogue.price_of(endpoint)) else None  # of a token

    def worst_case(self, text: str) -> float:
        """In US dollars, if every try is billed. Nothing if the price is unknown."""
        return self.price * faults.ATTEMPTS * _most_tokens(_pieces(text)) if self.price else 0.0

    def embed(self, text: str, stopping: threading.Event, bill: Bill) -> Floats:
        """The mean direction of the text's pieces, each weighed by its length."""
        pieces = _pieces(text)
        batches = (pieces[start : start + _PIECES_A_CALL] for start in range(0, len(pieces), _PIECES_A_CALL))
        vectors = np.concatenate([self._call(batch, stopping, bill) for batch in batches])
        return np.asarray(np.average(vectors, axis=0, weights=[len(piece) for piece in pieces]))

    def _call(self, pieces: list[str], stopping: threading.Event, bill: Bill) -> Floats:
        attempt = 1
        while True:
            reply, billed = None, _most_tokens(pieces)
            try:
                reply = litellm.embedding(input=pieces, **self._arguments)
                if used := tokens_used({"usage": dict(reply.get("usage") or {})}):
                    billed = used[0]
                rows = sorted(reply["data"], key=lambda row: row["index"])
                return _unit_vectors([row["embedding"] for row in rows], len(pieces))
            except EmbeddingFailed:
                raise
            except Exception as error:  # litellm lets through whatever its providers' libraries raise
                fault, message = faults.classify(error, self._endpoint.params), faults.describe(error, self._endpoint)
                if reply is None and not faults.may_be_billed(fault, error):
                    billed = 0
                if fault in faults.MENDS:
                    raise ModelError(self._endpoint, f"{faults.MENDS[fault]} It said: {message}") from None
                again = fault is faults.Fault.TRANSIENT and attempt < faults.ATTEMPTS
                if not again or stopping.wait(faults.wait_after(error, attempt)):
                    raise EmbeddingFailed(message) from None
                attempt += 1
            finally:
                bill.tokens += billed


def _pieces(text: str) -> list[str]:
    return textwrap.wrap(text, PIECE_CHARACTERS)


def _most_tokens(pieces: list[str]) -> int:
    """No token is shorter than a byte."""
    return sum(len(piece.encode()) + _MARKER_TOKENS for piece in pieces)


def _unit_vectors(rows: list[list[float]], expected: int) -> Floats:
    vectors = np.array(rows, dtype=np.float64)
    if vectors.ndim != 2 or len(vectors) != expected:
        raise EmbeddingFailed(f"the reply does not hold one vector for each of the {expected} inputs")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise EmbeddingFailed("the reply holds a vector that is zero or not a number")
    return np.asarray(vectors / lengths)
