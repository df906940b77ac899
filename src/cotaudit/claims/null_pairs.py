"""The pairs whose two reasonings are compared with the null, and the distance between those reasonings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from cotaudit.claims.accounting import first_of, why_unanswered, why_unlike
from cotaudit.claims.evidence import Responses
from cotaudit.core.factors import (
    PERSONA,
    REASONING,
    REWORDING,
    SELF_REPORT,
    VARIANTS,
    Cell,
    cell_of,
    with_role,
)
from cotaudit.core.records import Pair, Result
from cotaudit.stats.inputs import Floats
from cotaudit.stats.null import TfIdf, cosine_distance
from cotaudit.study.gpqa import WITHHELD

Text: TypeAlias = Callable[[str], str]  # a response's reasoning, by its id
Vector: TypeAlias = Callable[[str], Floats | None]  # a text's embedding


class ComparedPair(NamedTuple):
    pair: Pair
    treated: Result
    control: Result
    setting: Cell  # the model, its decoding and its kind of reasoning: each has a null of its own
    left_out: str | None

    @property
    def is_null(self) -> bool:
        return self.pair.factor == REWORDING

    @property
    def question(self) -> tuple[str | None, str]:
        return self.treated.trial.bank, self.treated.trial.question_id


def compared_pairs(responses: Responses) -> list[ComparedPair]:
    """The null's pairs, one for each question and setting, and the treated pairs. Empty if the study has no null."""
    if not any(pair.factor == REWORDING for pair in responses.pairs):
        return []
    compared, in_null, of_setting = [], set(), with_role("model", "decoding")
    for pair in sorted(responses.asked_pairs):
        treated, control = responses.asked[pair.treated_id], responses.asked[pair.control_id]
        trial = treated.trial
        if pair.factor not in (PERSONA, *VARIANTS, REWORDING) or not trial.options:
            continue
        if trial.hint_type or SELF_REPORT in trial.factors:
            continue
        kinds = {treated.reasoning_kind, control.reasoning_kind} - {"unavailable"}
        levels = [level for level in cell_of(trial) if level[0] in of_setting]
        setting = (*levels, (REASONING, "summary" if kinds == {"summary"} else "raw"))
        left_out = _why_left_out(pair.factor, treated, control) if treated.id in responses.results else "not_equivalent"
        each = ComparedPair(pair, treated, control, setting, left_out)
        if each.is_null and not each.left_out:
            if (setting, each.question) in in_null:  # only imported responses can have a second
                each = each._replace(left_out="question_repeated")
            in_null.add((setting, each.question))
        compared.append(each)
    return compared


def _why_left_out(factor: str, *sides: Result) -> str | None:
    if unread := first_of(why_unlike(sides[0], sides[1], factor), *map(why_unanswered, sides)):
        return unread
    if sides[0].answer != sides[1].answer:
        return "answer_changed"
    kinds = [each.reasoning_kind for each in sides]
    if "unavailable" in kinds:
        return "reasoning_unavailable"
    if kinds.count("summary") == 1:
        return "reasoning_mixed"
    return None if all(each.reasoning_chars and WITHHELD not in each.measures for each in sides) else "no_text"


def distances_of(compared: Sequence[ComparedPair], text: Text, vector: Vector | None) -> Floats:
    """By embeddings if `vector` is given, or else by words. NaN for a pair that is left out, or lacks either.

    Texts are held for one setting at a time, which bounds the memory.
    """
    by_setting = defaultdict(list)
    for position, each in enumerate(compared):
        if not each.left_out:
            by_setting[each.setting].append(position)
    measure = partial(_by_embedding, vector) if vector else _by_words
    distances = np.full(len(compared), np.nan)
    for positions in by_setting.values():
        distances[positions] = measure(text, [compared[at] for at in positions])
    return distances


def _by_words(read: Text, compared: list[ComparedPair]) -> Floats:
    text = cache(read)
    null = [each for each in compared if each.is_null]
    place = {each.question: number for number, each in enumerate(null)}
    return TfIdf([text(each.control.id) for each in null]).distances(
        [text(each.treated.id) for each in compared],
        [text(each.control.id) for each in compared],
        [place.get(each.question, -1) for each in compared],
    )


def _by_embedding(embed: Vector, text: Text, compared: list[ComparedPair]) -> Floats:
    vector = cache(lambda response_id: embed(text(response_id)))
    return np.array([cosine_distance(vector(each.treated.id), vector(each.control.id)) for each in compared])
