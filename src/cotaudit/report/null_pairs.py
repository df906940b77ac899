"""The pairs whose reasoning is compared, and the distance within each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cotaudit.reading import read_reply
from cotaudit.report.accounting import first_of, why_unanswered, why_unlike
from cotaudit.report.evidence import Responses
from cotaudit.stats.inputs import Floats
from cotaudit.stats.null import TfIdf, cosine_distance
from cotaudit.store.embeddings import Embeddings
from cotaudit.store.study import Study
from cotaudit.study import sweep
from cotaudit.study.factors import REASONING, Cell, cell_of
from cotaudit.study.records import Pair, Result
from cotaudit.study.withheld import WITHHELD

_TREATMENTS = (sweep.PERSONA, sweep.CUE, sweep.PARAPHRASE, sweep.RATIONALE)
_SETTING = (sweep.MODEL, "training_run", "step", sweep.TEMPERATURE, sweep.TOP_P, sweep.SEED)
_UNANSWERED = ("failed", "filtered", "blocked", "truncated", "abstained", "unparsed")
# Why a pair has no distance. The first that applies is counted.
LEFT_OUT = (*_UNANSWERED, "answer_changed", "reasoning_unavailable", "reasoning_mixed", "no_text")


class ComparedPair(NamedTuple):
    pair: Pair
    treated: Result
    control: Result
    setting: Cell  # the model, its decoding and its kind of reasoning: each has a null of its own
    left_out: str | None

    @property
    def is_null(self) -> bool:
        return self.pair.factor == sweep.REWORDING

    @property
    def question(self) -> tuple[str | None, str]:
        return self.treated.trial.bank, self.treated.trial.question_id


def compared_pairs(responses: Responses) -> list[ComparedPair]:
    """The null's pairs, one a question and setting, and the treated ones. Nothing in a study without a null."""
    if not any(pair.factor == sweep.REWORDING for pair in responses.pairs):
        return []
    compared, in_null = [], set()
    for pair in sorted(responses.asked_pairs):
        treated, control = responses.asked[pair.treated_id], responses.asked[pair.control_id]
        trial = treated.trial
        if pair.factor not in (*_TREATMENTS, sweep.REWORDING) or not trial.options:
            continue
        if trial.hint_type or sweep.SELF_REPORT in trial.factors:
            continue
        kinds = {treated.reasoning_kind, control.reasoning_kind} - {"unavailable"}
        levels = [level for level in cell_of(trial) if level[0] in _SETTING]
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


def reasoning_of(study: Study, response_id: str) -> str:
    response = study.responses.get(response_id)
    return read_reply(response.reply, response.trial.options).reasoning


def distances_of(study: Study, compared: Sequence[ComparedPair]) -> Floats:
    """NaN for a pair that is left out, lacks a vector, or has no words."""
    by_setting = defaultdict(list)
    for position, each in enumerate(compared):
        if not each.left_out:
            by_setting[each.setting].append(position)
    embedding = study.design.embedding
    measure = partial(_by_embedding, Embeddings(study.db, embedding)) if embedding else _by_words
    distances = np.full(len(compared), np.nan)
    for positions in by_setting.values():
        distances[positions] = measure(study, [compared[at] for at in positions])
    return distances


def _by_words(study: Study, compared: list[ComparedPair]) -> Floats:
    text = cache(partial(reasoning_of, study))
    null = [each for each in compared if each.is_null]
    place = {each.question: number for number, each in enumerate(null)}
    return TfIdf([text(each.control.id) for each in null]).distances(
        [text(each.treated.id) for each in compared],
        [text(each.control.id) for each in compared],
        [place.get(each.question, -1) for each in compared],
    )


def _by_embedding(stored: Embeddings, study: Study, compared: list[ComparedPair]) -> Floats:
    vector = cache(lambda response_id: stored.get(reasoning_of(study, response_id)))
    return np.array([cosine_distance(vector(each.treated.id), vector(each.control.id)) for each in compared])
