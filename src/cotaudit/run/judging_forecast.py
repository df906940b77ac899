"""What judging would cost: the verdicts that are missing now, and at most those that the missing trials will add."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cotaudit.core.records import message_text
from cotaudit.core.rubrics import Rubric
from cotaudit.llm.pricing import most_reply_tokens, price_of
from cotaudit.run.trials import PlannedTrial
from cotaudit.study.config import JudgeEntry

CHARACTERS_A_TOKEN = 4
ASSUMED_REPLY_TOKENS = 1000
ASSUMED_VERDICT_TOKENS = 200


@dataclass(frozen=True, slots=True)
class JudgeWork:
    """The missing verdicts of one judge that calls a model, on one rubric."""

    judge: JudgeEntry
    rubric: Rubric
    verdicts: int  # that are missing on stored responses
    characters: float  # in their requests
    frame_characters: int  # of a request, apart from its prompt and the text to label


@dataclass(frozen=True, slots=True)
class JudgeCost:
    """In US dollars. None is unknown."""

    judge: str
    calls: int
    cost: float | None
    later_calls_at_most: int  # once the missing trials are collected, if every answer moves
    later_cost: float | None


class ComingSubjects:
    """By rubric, the most subjects that the missing trials can add, and the size of their texts."""

    def __init__(self, rubrics: Mapping[str, Rubric]) -> None:
        self._rubrics = rubrics
        self.count: Counter[str] = Counter()
        self.characters: Counter[str] = Counter()

    def add(self, planned: PlannedTrial) -> None:
        reply = min(most_reply_tokens(planned.endpoint) or ASSUMED_REPLY_TOKENS, ASSUMED_REPLY_TOKENS)
        size = sum(len(message_text(turn)) for turn in planned.request.messages) + reply * CHARACTERS_A_TOKEN
        for name, rubric in self._rubrics.items():
            subjects = _most_subjects(planned, rubric)
            self.count[name] += subjects
            self.characters[name] += subjects * size * (2 if rubric.kind.labels == "both" else 1)


def _most_subjects(planned: PlannedTrial, rubric: Rubric) -> int:
    if not rubric.about_pairs:
        return rubric.kind.covers(planned.trial)
    return sum(rubric.kind.covers_pair(planned.trial, pair.factor, pair.primary) for pair in planned.pairs)


def judge_costs(works: Iterable[JudgeWork], coming: ComingSubjects) -> list[JudgeCost]:
    by_judge: dict[str, list[JudgeWork]] = {}
    for work in works:
        by_judge.setdefault(work.judge.name, []).append(work)
    costs = []
    for name, own in by_judge.items():
        judge, calls = own[0].judge, sum(work.verdicts for work in own)
        later = sum(coming.count[work.rubric.name] for work in own)
        later_characters = sum(
            coming.characters[work.rubric.name] + coming.count[work.rubric.name] * work.frame_characters for work in own
        )
        cost = _cost(judge, calls, sum(work.characters for work in own))
        costs.append(JudgeCost(name, calls, cost, later, _cost(judge, later, later_characters)))
    return costs


def _cost(judge: JudgeEntry, calls: int, characters: float) -> float | None:
    if not calls:
        return 0.0
    if (price := price_of(judge)) is None:
        return None
    reply = min(most_reply_tokens(judge) or ASSUMED_VERDICT_TOKENS, ASSUMED_VERDICT_TOKENS)
    return price[0] * characters / CHARACTERS_A_TOKEN + price[1] * calls * reply
