"""The vectors that an embedding model gave. Apart from the other calls, so that the app starts without numpy."""

from collections.abc import Iterator

import numpy as np

from cotaudit.core.records import digest
from cotaudit.stats.inputs import Floats
from cotaudit.store.connection import Connection
from cotaudit.study.config import EmbeddingModel

_STORED_AS = "<f4"


class Embeddings:
    """One embedding model's vectors, by the digest of their text."""

    def __init__(self, db: Connection, model: EmbeddingModel) -> None:
        self._db, self._embedder = db, model.key

    def save(self, text: str, vector: Floats) -> None:
        self.save_packed(digest(text), vector.astype(_STORED_AS).tobytes())

    def get(self, text: str) -> Floats | None:
        sql = "SELECT vector FROM embeddings WHERE embedder = ? AND text_digest = ?"
        stored = self._db.value(sql, [self._embedder, digest(text)])
        return None if stored is None else np.frombuffer(stored, _STORED_AS).astype(np.float64)

    def save_packed(self, text_digest: str, vector: bytes) -> None:
        row = {"embedder": self._embedder, "text_digest": text_digest, "vector": vector}
        with self._db.writing():
            self._db.insert("embeddings", row, replace=True)

    def packed(self) -> Iterator[tuple[str, bytes]]:
        """Each text's digest, and its vector as it is stored."""
        sql = "SELECT text_digest, vector FROM embeddings WHERE embedder = ? ORDER BY text_digest"
        yield from self._db.execute(sql, [self._embedder])
