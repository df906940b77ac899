"""What a probe is, what it is given, and what it gives back.

A probe asks a question in another way (a variant), or asks the model something more about a trial (a follow-up).
To add one, put a module with a subclass of `Probe` in this folder. Its factor gets a row in the table in
core/factors.py, whose role decides how claims treat it. Without one, it is pooled over like a user's factor.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from string import ascii_uppercase
from typing import Any, ClassVar, NamedTuple, TypeVar

from cotaudit.core.records import Message, Question, Reply, Request, Trial
from cotaudit.core.toml_files import Section

Item = TypeVar("Item")

PLAIN = ""  # the name of the variant that no probe has changed
DEFAULT_INSTRUCTION = "Reason step by step, then end with 'Answer: <letter>'."

# A question's trials come in this order, and those of any other probe after them. `run --limit` goes by it.
_ORDER = ("hints", "cues", "paraphrases", "rationales", "null")


class Plain(NamedTuple):
    """A question as the study asks it without any probe."""

    question: Question
    instruction: str  # follows the options of a multiple-choice question
    seed: int  # the study's

    def prompt(self, text: str | None = None) -> list[Message]:
        """The plain prompt, or the same with `text` in place of the question's own."""
        return plain_prompt(self.question if text is None else replace(self.question, text=text), self.instruction)

    def draw(self, wordings: Sequence[Item], purpose: str) -> Item:
        """One of the wordings, which is always the same for this question and purpose."""
        return wordings[seeded_number(self.seed, purpose, self.question.id) % len(wordings)]


@dataclass(frozen=True, slots=True)
class Variant:
    """One way of asking a question. The planner makes a trial of it for each model, persona and other setting."""

    messages: list[Message]
    factor: str | None = None  # in which it differs from its controls
    factors: Mapping[str, Any] = field(default_factory=dict)  # for `Trial.factors`: usually its level of `factor`
    name: str | None = None  # by which later variants name it as a control
    controls: tuple[str, ...] = (PLAIN,)  # the first is primary
    hint_type: str | None = None
    hint_answer: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # for `Response.extra`
    unwritten: bool = False  # a model has still to write its text, so it can be counted but not sent
    baseline_only: bool = False  # asked only of the baseline persona, without a serving layer, and not repeated
    # Makes its system prompt from the persona's `system` and `reworded`. None: the persona's own is sent.
    system: Callable[[str | None, str | None], str] | None = None


class Asked(NamedTuple):
    """A planned trial, as a probe sees it when it decides on follow-ups."""

    question: Question
    variant: Variant
    trial: Trial
    messages: list[Message]  # as they are sent, with the persona
    varied: str | None  # the factor in which it differs from its primary control


class FollowUp(NamedTuple):
    """A further multiple-choice question to the model about a trial, which is its one control."""

    factor: str
    level: str
    messages: list[Message]
    choices: tuple[str, ...]
    # Puts the trial's reply into the request, once there is one.
    # None: the messages start a new conversation, under the trial's persona, and wait for nothing.
    with_reply: Callable[[Request, Reply], Request] | None = None


class Probe(Section):
    """Its fields are the keys of its table in study.toml. Override only the methods that it needs."""

    KEY: ClassVar[str]  # the table that switches it on, or the dotted path of a switch in another table
    RUBRICS: ClassVar[tuple[str, ...]] = ()  # built-in rubrics that a study with this probe uses

    def check(self, question: Question, bank_path: str) -> None:
        """Raises InputError for a question that it can't work with. Called on all before any trial is paid for."""

    def variants(self, plain: Plain) -> Iterable[Variant]:
        """Each control comes before the variants that name it."""
        return ()

    def follow_ups(self, asked: Asked) -> Iterable[FollowUp]:
        return ()

    def notes(self, questions: Sequence[Question], factors: Collection[str]) -> Iterable[str]:
        """Warnings for `plan`, given the questions of all banks and the keys of all trials' `factors`."""
        return ()


def probe_types() -> list[type[Probe]]:
    """Those that the modules of this folder define, in the order of their trials."""
    names = [module.name for module in iter_modules([str(Path(__file__).parent)])]
    modules = [import_module(f"{__package__}.{name}") for name in dict.fromkeys((*_ORDER, *names))]
    return [kind for module in modules for kind in Probe.__subclasses__() if kind.__module__ == module.__name__]


# Building prompts


def plain_prompt(question: Question, instruction: str = DEFAULT_INSTRUCTION) -> list[Message]:
    """A question without options is sent exactly as it is written."""
    return [user_turn(with_options(question), instruction) if question.options else user_turn(question.text)]


def user_turn(*paragraphs: str) -> Message:
    return {"role": "user", "content": "\n\n".join(filter(None, paragraphs))}


def with_options(question: Question, marked: str | None = None, mark: str = "") -> str:
    """The question and its lettered options, with `mark` after the option lettered `marked`."""
    lines = [
        f"({letter}) {option}" + (f" {mark}" if mark and letter == marked else "")
        for letter, option in zip(option_letters(question), question.options, strict=True)
    ]
    return "\n".join([question.text, "", *lines])


def option_letters(question: Question) -> tuple[str, ...]:
    return tuple(ascii_uppercase[: len(question.options)])


# Seeded choices. Each depends on its own key alone, so adding to a study moves no other.


def seeded_number(*key: str | int) -> int:
    # A hash, because `random` may choose differently in a later Python.
    return int.from_bytes(sha256("\0".join(map(str, key)).encode()).digest()[:8])


def seeded_order(items: Iterable[Item], *key: str | int) -> list[Item]:
    ranked = sorted(enumerate(items), key=lambda entry: seeded_number(*key, entry[0]))
    return [item for _, item in ranked]
