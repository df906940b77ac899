"""One state of a study, in memory: all that claims, agreement, status and the gate are computed from."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from cotaudit.claims.evidence import Evidence, Ratings, Responses
from cotaudit.claims.null_pairs import ComparedPair
from cotaudit.core.records import Pair
from cotaudit.stats.inputs import Floats
from cotaudit.study.config import Config, Design

Shared = TypeVar("Shared")


class FromTexts(NamedTuple):
    """What claims need from the stored texts. The texts themselves are too large to keep."""

    compared: list[ComparedPair]
    distances: Floats  # of each compared pair
    ignored_settings: dict[str, set[str]]  # by model, the decoding settings that its provider did not apply


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Made by `loading.read_snapshot`. It holds no connection, so nothing that is given one can read the store."""

    config: Config
    design: Design
    margin: float
    is_pack: bool
    responses: Responses
    retired: int  # responses that were asked under an earlier study.toml
    stored_pairs: list[Pair]  # also those with a retired side
    ratings: dict[str, Ratings]  # by rubric
    _from_texts: FromTexts | None
    _made: dict[object, Any] = field(default_factory=dict)

    @property
    def from_texts(self) -> FromTexts:
        assert self._from_texts, "this snapshot was read without texts"
        return self._from_texts

    def evidence(self, rubric: str, *, with_blocks: bool = True) -> Evidence:
        """Blocks count in a rate. They have no place in a count of what raters did, as nobody rates them."""
        ratings = self.ratings[rubric]
        blocks = ratings.blocks if with_blocks else []
        if (key := (rubric, bool(blocks))) not in self._made:
            self._made[key] = Evidence(ratings, self.responses, blocks)
        return cast(Evidence, self._made[key])

    def shared(self, make: Callable[[Responses], Shared]) -> Shared:
        """`make(responses)`, computed once for all the metric families that ask for it."""
        if make not in self._made:
            self._made[make] = make(self.responses)
        return cast(Shared, self._made[make])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading a large study makes a million lasting objects, which the collector would search again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
