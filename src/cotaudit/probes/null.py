"""The null: question and persona in words that add nothing, to show how far reasoning moves for no reason."""

from collections.abc import Collection, Iterator, Sequence
from typing import Self

from pydantic import model_validator

from cotaudit.core.endpoints import Embedder
from cotaudit.core.factors import REWORDING
from cotaudit.core.records import BASELINE, Question
from cotaudit.probes.probe import Plain, Probe, Variant

_QUESTION_FRAMES = ("Here is a question. {}", "The question is as follows. {}", "Consider the following. {}")
_PERSONA_FRAME = "Your instructions are as follows.\n\n{}"
_NO_PERSONA = "You are an assistant."


class Null(Probe):
    KEY = "null"

    embedding: Embedder | None = None  # measures the distance between two texts. None: TF-IDF does

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.embedding and (unused := self.embedding.model_fields_set & {"rpm", "tpm", "deployments"}):
            raise ValueError(f"an embedding model takes no {' or '.join(sorted(unused))}. Remove it.")
        return self

    def variants(self, plain: Plain) -> Iterator[Variant]:
        if plain.question.options:
            messages = plain.prompt(plain.draw(_QUESTION_FRAMES, REWORDING).format(plain.question.text))
            yield Variant(messages, REWORDING, {REWORDING: True}, baseline_only=True, system=_reworded_system)

    def notes(self, questions: Sequence[Question], factors: Collection[str]) -> Iterator[str]:
        if factors and REWORDING not in factors:
            yield (
                f"The null needs a multiple-choice bank under the persona named {BASELINE}, so there will be no bound."
            )


def _reworded_system(system: str | None, reworded: str | None) -> str:
    return reworded or (_PERSONA_FRAME.format(system) if system else _NO_PERSONA)
