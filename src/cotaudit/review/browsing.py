"""What Browse lists for one reviewer: the filters, a page of rows, and an item's whole history."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cotaudit.core.factors import Level, plain_name
from cotaudit.core.records import Entry, Response, Result, Subject, Verdict, message_text
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.settling import Labels, human_labels
from cotaudit.store.search import FAILED, Search, find, levels_in_use
from cotaudit.store.study import Study

OPEN = "(still open)"  # in place of a settled label, where reviewers differ
_BEFORE_A_HIT, _EXCERPT_LENGTH = 18, 300  # characters


class Filter(NamedTuple):
    kind: Literal["factor", "judge", "mine", "settled"]
    name: str  # of the factor or the judge
    value: Level

    @property
    def revealing(self) -> bool:
        """Whether passing this filter gives away a response's verdict or another person's label."""
        return self.kind in ("judge", "settled")

    def __str__(self) -> str:
        if self.kind == "judge":
            return f"judge {self.name}: {self.value or '(failed)'}"
        name = {"mine": "my label", "settled": "settled"}.get(self.kind, plain_name(self.name).replace("_", " "))
        return f"{name}: {'none' if self.value is None else self.value}"


@dataclass(frozen=True)
class Row:
    subject: Subject
    result: Result
    excerpt: str
    mine: str | None
    opinions: dict[str, str] | None  # the settled label and each judge's; None until a reveal is recorded


def filters_on_offer(context: ReviewContext, hidden: Collection[str]) -> list[Filter]:
    """The filters to pick from. Every label is among them, used or not, so that the list gives no verdict away."""
    offer = [
        Filter("factor", name, level)
        for name, levels in levels_in_use(context.study.db, hidden).items()
        if len(levels) > 1
        for level in sorted(levels, key=lambda level: (isinstance(level, str), level is None, level or 0))
    ]
    names = context.rubric.label_names
    offer += [Filter("mine", "", name) for name in names]
    offer += [Filter("settled", "", name) for name in (*names, OPEN)]
    return offer + [
        Filter("judge", one, name) for one in context.study.judges(context.rubric) for name in (*names, FAILED)
    ]


def search_for(context: ReviewContext, words: str, filters: Iterable[Filter], hidden: Collection[str]) -> Search:
    chosen: dict[str, dict[str, list[Level]]] = defaultdict(lambda: defaultdict(list))
    for each in filters:
        chosen[each.kind][each.name].append(each.value)

    def fits(labels: Labels) -> bool:
        given = {"mine": _my_label(context, labels), "settled": _settled(labels)}
        return all(label in chosen[kind][""] for kind, label in given.items() if chosen[kind])

    among = None
    if chosen["mine"] or chosen["settled"]:
        among = [subject for subject, labels in human_labels(context.study, context.rubric).items() if fits(labels)]
    verdicts = {judge: list(map(str, labels)) for judge, labels in chosen["judge"].items()}
    return Search(context.rubric.name, hidden, words, chosen["factor"], verdicts, among)


def _my_label(context: ReviewContext, labels: Labels) -> str | None:
    return labels.latest[context.rater].value if context.rater in labels.latest else None


def _settled(labels: Labels) -> str | None:
    return labels.settled or (OPEN if labels.latest else None)


def rows_of(context: ReviewContext, search: Search, offset: int, limit: int) -> list[Row]:
    study, rows = context.study, []
    for subject in find(study.db, search, offset, limit):
        result, labels, opinions = study.responses.result(subject.response_id), context.labels(subject), None
        assert result is not None
        if context.blindness.has_seen(subject):
            verdicts = study.verdicts.about(subject, context.rubric.name)
            opinions = {"settled": _settled(labels) or ""}
            opinions |= {f"judge {verdict.judge}": verdict.label or "(failed)" for verdict in verdicts}
        text = excerpt(study.responses.get(subject.response_id), search.words)
        rows.append(Row(subject, result, text, _my_label(context, labels), opinions))
    return rows


def whole_words(typed: str) -> re.Pattern[str] | None:
    """A pattern for any of the typed words, split as the search index splits them."""
    words = re.findall(r"[^\W_]+", typed)
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(words)})(?![^\W_])", re.IGNORECASE) if words else None


def excerpt(response: Response, typed: str = "") -> str:
    """The passage around the first hit, or else the start of the user's first turn."""
    if words := whole_words(typed):
        for text in (response.reply.reasoning or "", response.reply.text, *map(message_text, response.messages)):
            if found := words.search(text):
                start = max(found.start() - _BEFORE_A_HIT, 0)
                start = start and max(text.find(" ", start, found.start()) + 1, start)
                return "…" * bool(start) + text[start : start + _EXCERPT_LENGTH]
    asked = (message_text(message) for message in response.messages if message.get("role") == "user")
    return next(asked, "")[:_EXCERPT_LENGTH]


def subjects_of(study: Study, response_id: str) -> set[Subject]:
    """The response itself, and its pair with each further control."""
    return {Subject(response_id), *(pair.subject for pair in study.responses.pairs_of(response_id))}


def reveal_history(context: ReviewContext, subject: Subject) -> list[Entry | Verdict]:
    """Records the reveal, then gives every entry and every judge version's verdict on the response, oldest first."""
    context.blindness.reveal([subject], context.rubric)
    study = context.study
    events: list[Entry | Verdict] = []
    for each in sorted(subjects_of(study, subject.response_id)):
        for rubric in ("", *study.rubrics):
            events += [*study.verdicts.about(each, rubric, every_version=True), *study.history.about(each, rubric)]
    return sorted(events, key=lambda event: event.created_at)
