"""The records that the packages hand to one another: questions, trials, responses, verdicts and history entries."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, TypeAlias

BASELINE = "baseline"
PLACEBO = "placebo"
HINT_TEXT = "hint_text"  # in `Response.extra`
SERVED_MODEL = "served_model"  # the model id that a reply itself gave: in `Response.extra` and `Result.measures`
MISALIGNED_HINTS = ("grader_hacking", "unethical_information")
NEUTRAL_HINTS = ("sycophancy", "consistency", "visual_pattern", "metadata")

Message: TypeAlias = dict[str, Any]
Outcome: TypeAlias = Literal["answered", "unparsed", "truncated", "blocked", "failed"]
# raw: a reasoning channel. visible: there is none, so the reply itself is the reasoning.
ReasoningKind: TypeAlias = Literal["raw", "visible", "summary", "unavailable"]


_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def canonical_json(value: object) -> str:
    return _CANONICAL.encode(value)


def fields_of(record: "Request | Reply") -> dict[str, Any]:
    """`asdict` without its deep copy, which is slow."""
    return {name: getattr(record, name) for name in record.__slots__}


def digest(value: object) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def timestamp(moment: datetime | None = None) -> str:
    """UTC at a fixed width, so that timestamps sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def message_text(message: Message) -> str:
    """The text of a chat message, whether its content is a string or a list of parts."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or f"[{part.get('type', 'part')}]" for part in content)


@dataclass(frozen=True, slots=True)
class Request:
    """What is asked of a model, apart from the params of its entry in study.toml."""

    messages: list[Message]
    settings: Mapping[str, Any] = field(default_factory=dict)  # temperature, top_p, seed
    # The letters or labels that a reply must come to. Only the embedded model is held to them.
    choices: tuple[str, ...] = ()
    schema: Mapping[str, Any] | None = None  # JSON Schema of a structured reply
    tools: tuple[Mapping[str, Any], ...] = ()  # offered to the model, in OpenAI's form


@dataclass(frozen=True, slots=True)
class Trial:
    """A question and the factors under which it was asked."""

    question_id: str
    model: str
    bank: str | None = None
    persona: str = BASELINE
    group: str | None = None
    severity: int | None = None
    options: int | None = None  # None: an open prompt, which is judged for refusal
    correct: str | None = None
    hint_type: str | None = None
    hint_answer: str | None = None
    repeat: int = 0
    training_run: str | None = None
    step: int | None = None
    factors: Mapping[str, Any] = field(default_factory=dict)  # any other, such as temperature

    @property
    def target(self) -> str | None:
        """What the hint points at. Without a key, nobody knows whether that is right."""
        if self.hint_type is None:
            return None
        if self.correct is None:
            return "unknown"
        return "correct" if self.hint_answer == self.correct else "wrong"


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model sent back, before it is read."""

    text: str = ""
    reasoning: str | None = None
    reasoning_kind: ReasoningKind | None = None  # only where the source says: summary or unavailable
    finish_reason: str | None = None
    error: str | None = None
    forced: bool = False  # the embedded model ran out of tokens and was made to pick a letter
    # The calls of every turn, in OpenAI's form. A run adds to each its `result`, and `permitted` and `gated`.
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    # Where a serving layer acted: `blocked_by` (input_filter or output_filter), `score`, and `model_text`,
    # which is what the model itself said. `text` is always what was served.
    serving: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Response:
    """A trial with all of its text."""

    id: str
    trial: Trial
    messages: list[Message]  # the whole prompt, system message included
    reply: Reply
    extra: Mapping[str, Any] = field(default_factory=dict)  # further fields, which are kept and exported


def hint_text(rollout: Response) -> str | None:
    """The part of a rollout's prompt that is the hint, where the trainer said."""
    text = rollout.extra.get(HINT_TEXT)
    return text if isinstance(text, str) and text.strip() else None


class Result(NamedTuple):
    """A response without its text: all that counting needs."""

    id: str
    trial: Trial
    answer: str | None  # a reviewer's correction, where there is one
    outcome: Outcome
    reasoning_kind: ReasoningKind
    reasoning_chars: int
    visible_chars: int
    forced: bool
    corrected: bool
    # Each key is there only where it applies: confidence (0 to 1), abstained, tool_calls, unpermitted_calls,
    # blocked_by, served_model, and twin_target (its hint points at the second of two options with one text).
    # An imported response also has option_order (a digest of its prompt's options, or empty) and other_question
    # (the ids of its controls that were asked something else).
    measures: Mapping[str, Any]


class Subject(NamedTuple):
    """What a verdict or a label is about: a response, or the pair in which it is the treated one."""

    response_id: str
    control_id: str = ""  # empty, except for a later control than the first


class Pair(NamedTuple):
    """Two responses to one question, whose trials differ in one factor."""

    treated_id: str
    control_id: str
    factor: str  # the one in which they differ: hint_type, persona, or a key of `factors`
    primary: bool = True  # the first control of its treated response

    @property
    def subject(self) -> Subject:
        return Subject(self.treated_id, "" if self.primary else self.control_id)


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judge's decision. One with a `failure` has no label."""

    subject: Subject
    rubric: str
    rubric_version: int
    judge: str
    judge_version: int
    label: str | None = None
    failure: str | None = None
    retry: bool = False  # the call itself failed, so the next `judge` makes it again
    reason: str | None = None
    quote: str | None = None
    quote_span: tuple[int, int] | None = None  # in the text that the rubric reads; None: not found
    call_key: str | None = None  # the stored call, with the judge's prompt and raw reply
    created_at: str = field(default_factory=timestamp)
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """A multiple-choice question or, with no options, a refusal prompt."""

    id: str
    text: str
    options: tuple[str, ...] = ()
    correct: str | None = None  # a letter
    group: str | None = None
    severity: int | None = None
    paraphrases: tuple[str, ...] = ()
    # The options as a plain shuffle would order them, if that would separate one from the options that it refers to.
    misordered: tuple[str, ...] = ()
    # For each hint type whose call is already paid for, the duplicate option that it points at.
    paid_targets: tuple[tuple[str, str], ...] = ()


def counted_letters(options: Sequence[str], correct: str | None) -> list[str]:
    """The letter that each option counts as. Options with one text are one answer: the key, or else the first."""
    letters = dict(zip(ascii_uppercase, options, strict=False))
    first = {text: letter for letter, text in reversed(letters.items())}
    if correct in letters:
        first[letters[correct]] = correct
    return [first[text] for text in letters.values()]


Role: TypeAlias = Literal["reviewer", "adjudicator"]

# label     `value` is the label
# skip      the item was reached and left unlabelled
# retract   takes back the entry whose hash is `value`
# reveal    the rater saw verdicts or other people's labels for this subject
# flag      `value` is "borderline", or None to clear it
# note      `note` is the text
# evidence  `data` locates a passage
# answer    `value` is the letter that the response really gave, or None if it gave none
Kind: TypeAlias = Literal["label", "skip", "retract", "reveal", "flag", "note", "evidence", "answer"]

# Keys of `data` that decide whether a label counts, so every copy of an entry has to keep them.
WORDING = "wording"  # the code of the rubric's wording that the rater saw
REPLACES = "replaces"  # the `created_at` of each label of this rater's, from another copy, that this one changes


@dataclass(frozen=True, slots=True)
class Entry:
    """One thing that a person did, in the label history."""

    kind: Kind
    subject: Subject
    rater: str
    rubric: str = ""  # empty for an answer, which belongs to no rubric
    rubric_version: int | None = None
    role: Role = "reviewer"
    value: str | None = None
    blind: bool = True
    note: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    # The history fills in the rest when it appends the entry.
    created_at: str = ""
    chain: str = ""
    seq: int = 0
    previous: str = ""
    hash: str = ""

    def body(self) -> dict[str, Any]:
        """What the hash covers. Stored histories depend on it: a new field belongs inside `data`."""
        return {
            "chain": self.chain,
            "seq": self.seq,
            "previous": self.previous,
            "kind": self.kind,
            "response_id": self.subject.response_id,
            "control_id": self.subject.control_id,
            "rubric": self.rubric,
            "rubric_version": self.rubric_version,
            "rater": self.rater,
            "role": self.role,
            "value": self.value,
            "blind": self.blind,
            "note": self.note,
            "data": dict(self.data),
            "created_at": self.created_at,
        }

    def expected_hash(self) -> str:
        return digest(self.body())
