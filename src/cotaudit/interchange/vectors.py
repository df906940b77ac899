"""embeddings.jsonl: the vectors that the null's distances rest on."""

from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path

from pydantic import Base64Bytes, BaseModel

from cotaudit.interchange.data_files import write_jsonl
from cotaudit.reading import read_reply
from cotaudit.store.embeddings import Embeddings
from cotaudit.store.study import Study
from cotaudit.study.design import EmbeddingModel
from cotaudit.study.records import digest

VECTORS = "embeddings.jsonl"


class Vector(BaseModel):
    text_digest: str
    vector: Base64Bytes


def write_vectors(folder: Path, study: Study, model: EmbeddingModel, withheld: Iterable[str]) -> None:
    """A text can be partly recovered from its vector, so those of the `withheld` responses stay out."""
    responses = map(study.responses.get, withheld)
    hidden = {digest(read_reply(each.reply, each.trial.options).reasoning) for each in responses}
    stored = (each for each in Embeddings(study.db, model).packed() if each[0] not in hidden)
    write_jsonl(folder / VECTORS, ({"text_digest": text, "vector": b64encode(each).decode()} for text, each in stored))


def restore_vectors(study: Study, model: EmbeddingModel, vectors: Iterable[Vector]) -> None:
    stored = Embeddings(study.db, model)
    for each in vectors:
        stored.save_packed(each.text_digest, each.vector)
