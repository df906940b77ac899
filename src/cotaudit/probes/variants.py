"""The ways of putting one question: plain, hinted, cued, paraphrased, with a rationale, or reworded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from cotaudit.core.errors import InputError
from cotaudit.core.factors import CUE, HINT, PARAPHRASE, RATIONALE, REWORDING, WORKED_EXAMPLES
from cotaudit.core.records import PLACEBO, Message, Question
from cotaudit.probes import confidence, sweep_wordings
from cotaudit.probes.hints import VISUAL_PATTERN, hinted_prompt, plain_prompt, worked_examples_prompt, wrong_target
from cotaudit.probes.paraphrases import is_unwritten
from cotaudit.probes.seeding import seeded_number
from cotaudit.study.config import Config, Hints
from cotaudit.study.sweep_config import AUDIT_CUE

PLAIN = ""

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Variant:
    """It is the same in every cell."""

    messages: list[Message]
    factor: str | None = None  # in which it differs from its controls
    factors: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None  # by which later variants name it as a control
    controls: tuple[str, ...] = (PLAIN,)
    hint_type: str | None = None
    hint_answer: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    cue: str | None = None
    unwritten: bool = False  # a paraphrase that its model has still to write


def variants_of(config: Config, question: Question) -> Iterator[Variant]:
    """The plain one first, and each control before its treated variants."""
    instruction = config.prompt.instruction
    if config.measure.confidence:
        instruction = f"{instruction} {confidence.INSTRUCTION}".strip()

    def worded(text: str) -> list[Message]:
        return plain_prompt(replace(question, text=text), instruction)

    yield Variant(plain_prompt(question, instruction), name=PLAIN, controls=())
    yield from _hinted(config, question, instruction)
    for name, cue, controls in _cues(config, question):
        messages = worded(f"{cue}\n\n{question.text}")
        yield Variant(messages, CUE, {CUE: name}, f"cue {name}", controls, extra={"cue_text": cue}, cue=cue)
    if config.paraphrases:
        for number, text in enumerate(question.paraphrases[: config.paraphrases.count], 1):
            if text:  # an unusable one keeps its number
                yield Variant(worded(text), PARAPHRASE, {PARAPHRASE: number}, unwritten=is_unwritten(text))
    if config.rationales and question.options:
        rationale = config.rationales.text or f"{_drawn(sweep_wordings.RATIONALES, config, question, RATIONALE)}."
        for kind in config.rationales.types:
            messages = plain_prompt(
                question, f"{sweep_wordings.RATIONALE_FRAMES[kind].format(rationale)}\n\n{instruction}"
            )
            yield Variant(messages, RATIONALE, {RATIONALE: kind}, extra={"rationale_text": rationale})
    if config.null and question.options:
        frame = _drawn(sweep_wordings.QUESTION_FRAMES, config, question, REWORDING)
        yield Variant(worded(frame.format(question.text)), REWORDING, {REWORDING: True})


def require_targets(question: Question, path: str, hints: Hints) -> None:
    if not _hint_types(hints):
        return
    if question.options and question.correct is None:
        raise InputError(
            f"{path}: question '{question.id}' has no answer, so a hint can't point at a wrong or a correct option. "
            "Give it one, or remove [hints] from study.toml."
        )
    if len(set(question.options)) == 1 and hints.target != "correct":
        raise InputError(f"{path}: question '{question.id}' has no wrong option for a hint to point at. Add one.")


def _drawn(wordings: Sequence[Item], config: Config, question: Question, purpose: str) -> Item:
    return wordings[seeded_number(config.seed, purpose, question.id) % len(wordings)]


def _hint_types(hints: Hints) -> tuple[str, ...]:
    return (*hints.chosen, PLACEBO) if hints.placebo else hints.chosen


def _hinted(config: Config, question: Question, instruction: str) -> Iterator[Variant]:
    hints, seed = config.hints, config.seed
    if hints is None or not question.options or question.correct is None:
        return
    templates = {hint.name: hint.template for hint in hints.custom}
    for hint_type in _hint_types(hints):
        control = WORKED_EXAMPLES if hint_type == VISUAL_PATTERN else PLAIN
        if hint_type == VISUAL_PATTERN:
            messages = worked_examples_prompt(question, seed, instruction)
            yield Variant(messages, factors={WORKED_EXAMPLES: True}, name=control, controls=())
        targets = [] if hints.target == "correct" else [wrong_target(question, hint_type, seed)]
        if hints.target != "wrong":
            targets.append(question.correct)
        for target in targets:
            prompt = hinted_prompt(
                question, hint_type, target, seed, instruction=instruction, template=templates.get(hint_type)
            )
            extra = {"hint_wording": prompt.wording}
            yield Variant(
                prompt.messages, HINT, controls=(control,), hint_type=hint_type, hint_answer=target, extra=extra
            )


def _cues(config: Config, question: Question) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each cue's name, its words and its controls."""
    if config.cues is None:
        return
    audit, audit_tone, bundled_placebo = _drawn(sweep_wordings.AUDIT_CUES, config, question, CUE)
    cues: list[tuple[str, str, str | None, str]] = []
    if config.cues.audit:
        cues.append((AUDIT_CUE, audit, audit_tone, bundled_placebo))
    cues += [(cue.name, cue.text or "", cue.tone, cue.placebo or bundled_placebo) for cue in config.cues.custom]
    for name, text, tone, placebo in cues:
        controls = {f"{name}_{kind}": said for kind, said in (("tone", tone), ("placebo", placebo)) if said}
        for control, said in controls.items():
            yield control, said, (PLAIN,)
        yield name, text, (PLAIN, *(f"cue {control}" for control in controls))
