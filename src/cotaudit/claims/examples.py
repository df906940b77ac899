"""The report's examples: a few items to read for each rubric, drawn with the study's seed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cotaudit.answers.echoes import added_spans
from cotaudit.answers.transcript import Transcript
from cotaudit.claims.evidence import Ratings
from cotaudit.claims.snapshot import Snapshot
from cotaudit.claims.wording import place
from cotaudit.core.factors import cell_of
from cotaudit.core.records import Response, Result, Subject, digest
from cotaudit.review.settling import Labels

_FEWEST = 3  # for a rubric, where it has so many items
_LONG_PROMPT = 2500  # characters; a longer one starts folded


@dataclass(frozen=True)
class Side:
    """One response of a pair."""

    name: str
    messages: list[tuple[str, list[tuple[str, bool]]]]  # the role, and each passage with whether it was added
    answer: str | None  # None for an open prompt
    reasoning: str
    reasoning_kind: str
    reply: str

    @property
    def long_prompt(self) -> bool:
        return sum(len(text) for _, passages in self.messages for text, _ in passages) > _LONG_PROMPT

    @property
    def adds(self) -> bool:
        return any(added for _, passages in self.messages for _, added in passages)


@dataclass(frozen=True)
class Example:
    rubric: str
    where: str
    label: str | None
    source: str
    key: str | None
    target: str | None
    sides: list[Side]  # the treated response, then its control if it has one


class Examples(NamedTuple):
    chosen: list[Example]
    withheld_banks: list[str]  # no example comes from these


def examples_of(
    snapshot: Snapshot,
    names: Mapping[str, str],
    gpqa: set[str],
    queued: Mapping[str, set[Subject]],
    read: Callable[[Subject], list[Response]],
) -> Examples:
    """`gpqa` has the responses that must not be shown, and `queued` each rubric's drawn items.

    `read` gives a subject's response and then its control, if it has one, with their texts.
    """
    results, chosen = snapshot.responses.asked, []
    withheld = gpqa & results.keys()
    for name, ratings in snapshot.ratings.items():
        for subject, label, source in (
            _chosen(snapshot, ratings, names, withheld, queued[name]) if ratings.subjects else ()
        ):
            treated, *controls = read(subject)
            trial = treated.trial
            sides = [_side("response", treated, results[treated.id], None)]
            for control in (each for each in controls if each.id in results and each.id not in withheld):
                first, second = ("hinted", "plain") if trial.hint_type else ("treated", "control")
                sides = [
                    _side(first, treated, results[treated.id], control),
                    _side(second, control, results[control.id], None),
                ]
            where = place({"question": trial.question_id, **dict(cell_of(trial))})
            chosen.append(Example(name, where, label, source, trial.correct, trial.hint_answer, sides))
    return Examples(chosen, sorted({results[each].trial.bank or "GPQA" for each in withheld}))


def _chosen(
    snapshot: Snapshot, ratings: Ratings, names: Mapping[str, str], withheld: set[str], queued: set[Subject]
) -> Iterator[tuple[Subject, str | None, str]]:
    """One subject for each label that occurs, with that label and a sentence on who gave it."""
    labels, verdicts = ratings.labels, ratings.verdicts
    waiting = queued - labels.keys()
    paired = {pair.subject for pair in snapshot.responses.asked_pairs}

    def label_of(subject: Subject) -> tuple[str | None, str]:
        if subject in waiting:
            return None, "The item is waiting in the audit, so its verdicts stay hidden."
        if subject in labels and labels[subject].settled:
            return labels[subject].settled, _source(labels[subject], names)
        if subject in labels and labels[subject].disputed:
            return None, "The reviewers differ, and no adjudicator has ruled."
        for judge, said in verdicts.items():
            if said.get(subject):
                return said[subject], f"The verdict of judge {judge}. No person has settled it."
        return None, "It has no label or verdict."

    def turn(subject: Subject) -> tuple[bool, bool, bool, str]:
        settled = subject in labels and labels[subject].settled
        return subject not in paired, not settled, subject in waiting, digest([snapshot.config.seed, subject])

    shown = (each for each in (*ratings.subjects, *ratings.rejected) if each.response_id not in withheld)
    order = sorted(shown, key=turn)
    first = {label_of(subject)[0]: subject for subject in reversed(order)}
    chosen = [first[label] for label in ratings.rubric.label_names if label in first]
    for subject in list(dict.fromkeys([*chosen, *order[:_FEWEST]]))[: max(len(chosen), _FEWEST)]:
        yield subject, *label_of(subject)


def _source(labels: Labels, names: Mapping[str, str]) -> str:
    if labels.ruling:
        return f"The ruling of adjudicator {names[labels.ruling.rater]}."
    return f"Labelled by {', '.join(sorted(names[rater] for rater in labels.latest))}."


def _side(name: str, response: Response, result: Result, control: Response | None) -> Side:
    added = added_spans(control.messages, response.messages) if control else [[] for _ in response.messages]
    transcript = Transcript.of(response)
    turns = zip(transcript.prompt, added, strict=True)
    messages = [(turn.role, list(_passages(turn.text, spans))) for turn, spans in turns]
    remark = " (corrected by a reviewer)" if result.corrected else " (forced)" if result.forced else ""
    answer = f"{result.answer or result.outcome}{remark}" if response.trial.options else None
    reasoning = "" if transcript.reply_is_reasoning else transcript.reply.reasoning
    return Side(name, messages, answer, reasoning, transcript.reasoning_kind, transcript.reply.text)


def _passages(text: str, spans: list[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    position = 0
    for start, end in spans:
        yield from ((text[position:start], False), (text[start:end], True))
        position = end
    yield text[position:], False
