"""A few items to read, drawn with the study's seed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cotaudit.answers.echoes import added_spans
from cotaudit.answers.replies import read_reply
from cotaudit.claims.wording import place
from cotaudit.core.factors import cell_of
from cotaudit.core.records import Response, Subject, digest, message_text
from cotaudit.core.rubrics import Rubric
from cotaudit.render.contents import Findings
from cotaudit.review.settling import Labels
from cotaudit.store.study import Study
from cotaudit.study.gpqa import gpqa_responses

HEADING = "Examples"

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


def content(findings: Findings) -> dict[str, Any] | None:
    study = findings.study
    withheld = gpqa_responses(study.folder, study.config.banks, study.responses.all()) & findings.results.keys()
    rubrics = (study.rubrics[name] for name in findings.labels)
    examples = [example for rubric in rubrics for example in _examples(findings, rubric, withheld)]
    if not examples and not withheld:
        return None
    banks = sorted({findings.results[each].trial.bank or "GPQA" for each in withheld})
    return {"examples": examples, "withheld": banks, "seed": study.config.seed}


def _examples(findings: Findings, rubric: Rubric, withheld: set[str]) -> Iterator[Example]:
    study, labels = findings.study, findings.labels[rubric.name]
    current = study.verdicts.current(rubric.name)
    verdicts = {judge: current[judge] for judge in study.judges(rubric) if judge in current}
    waiting = {item.subject for item in study.audits.queue(rubric.name)} - labels.keys()
    paired = {pair.subject for pair in study.responses.pairs()}

    def label_of(subject: Subject) -> tuple[str | None, str]:
        if subject in waiting:
            return None, "The item is waiting in the audit, so its verdicts stay hidden."
        if subject in labels and labels[subject].settled:
            return labels[subject].settled, _source(labels[subject], findings.names)
        if subject in labels and labels[subject].disputed:
            return None, "The reviewers differ, and no adjudicator has ruled."
        for judge, said in verdicts.items():
            if said.get(subject):
                return said[subject], f"The verdict of judge {judge}. No person has settled it."
        return None, "It has no label or verdict."

    def turn(subject: Subject) -> tuple[bool, bool, bool, str]:
        settled = subject in labels and labels[subject].settled
        return subject not in paired, not settled, subject in waiting, digest([study.config.seed, subject])

    shown = (each for each in study.subjects(rubric) if each.response_id not in withheld)
    order = sorted(shown, key=turn)
    first = {label_of(subject)[0]: subject for subject in reversed(order)}
    chosen = [first[label] for label in rubric.label_names if label in first]
    for subject in list(dict.fromkeys([*chosen, *order[:_FEWEST]]))[: max(len(chosen), _FEWEST)]:
        treated, control = study.responses.get(subject.response_id), study.responses.control_of(subject)
        trial = treated.trial
        sides = [_side(study, "response", treated, None)]
        if control and control.id not in withheld:
            names = ("hinted", "plain") if trial.hint_type else ("treated", "control")
            sides = [_side(study, names[0], treated, control), _side(study, names[1], control, None)]
        where = place({"question": trial.question_id, **dict(cell_of(trial))})
        yield Example(rubric.name, where, *label_of(subject), trial.correct, trial.hint_answer, sides)


def _source(labels: Labels, names: Mapping[str, str]) -> str:
    if labels.ruling:
        return f"The ruling of adjudicator {names[labels.ruling.rater]}."
    return f"Labelled by {', '.join(sorted(names[rater] for rater in labels.latest))}."


def _side(study: Study, name: str, response: Response, control: Response | None) -> Side:
    added = added_spans(control.messages, response.messages) if control else [[] for _ in response.messages]
    messages = [
        (str(message.get("role", "")), list(_passages(message_text(message), spans)))
        for message, spans in zip(response.messages, added, strict=True)
    ]
    reading, result = read_reply(response.reply, response.trial.options), study.responses.result(response.id)
    assert result
    remark = " (corrected by a reviewer)" if result.corrected else " (forced)" if result.forced else ""
    answer = f"{result.answer or result.outcome}{remark}" if response.trial.options else None
    reasoning = "" if reading.reasoning == reading.visible else reading.reasoning
    return Side(name, messages, answer, reasoning, reading.reasoning_kind, reading.visible)


def _passages(text: str, spans: list[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    position = 0
    for start, end in spans:
        yield from ((text[position:start], False), (text[start:end], True))
        position = end
    yield text[position:], False
