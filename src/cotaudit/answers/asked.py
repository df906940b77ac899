"""Reads from a prompt what was asked: its options and its question. A letter means nothing without them."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from cotaudit.core.records import Message, Response, Result, counted_letters, digest, message_text

_LABEL = r"(?:[(\[]([A-Za-z])[)\]][.:]?|([A-Za-z])(?:\)|[*_]{0,2}(?:[.:]| [-–—])(?=[\s*_])))"
# Each starts with the character before the label, which is quicker to find than ^ or a lookbehind.
_LINE_LABEL = re.compile(rf"\n[^\w\n(\[]{{0,8}}(?:Option |Choice )?{_LABEL}")
_INLINE_LABEL = re.compile(rf"\s{_LABEL}")
_JOINERS = ("", "or", "and")  # "answer (A) or (B)" lists no options
_HINT_MARKS = (" ■", " □", " ✓")
# What a hint may write after an option: "(correct)", "[suggested answer]", "<-- this one".
_POINTER = re.compile(
    r"\s[(\[][^()\[\]]{0,30}\b(?:correct|right|answer|key|hint|best|suggested|recommended|x)\b[^()\[\]]{0,30}[)\]]\s*\Z"
    r"|\s(?:<[-=]+|<<+|←).*"
)
_DECORATION = " *_`•.,;"
_HEADING = re.compile(r"^\W{0,8}(?:\w+ ){0,2}(?:choices|options|answers)\W*\Z", re.IGNORECASE | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+|\n")


class Listing(NamedTuple):
    before: str  # the message up to its first option
    options: tuple[str, ...]  # the last runs to the end of its paragraph, and so may hold more than the option


def listing(messages: list[Message]) -> Listing | None:
    """The last list of options that the user gave. Earlier ones belong to worked examples."""
    return _listing(tuple(message_text(message) for message in reversed(messages) if message["role"] == "user"))


@lru_cache(maxsize=16)  # storing or pairing a response reads its prompt several times in a row
def _listing(texts: tuple[str, ...]) -> Listing | None:
    found = (_last_list(f"\n{text}", label) for label in (_LINE_LABEL, _INLINE_LABEL) for text in texts)
    return next(filter(None, found), None)


def _last_list(text: str, label: re.Pattern[str]) -> Listing | None:
    runs: list[list[re.Match[str]]] = []
    for found in label.finditer(text):
        letter = found[1] or found[2]
        last = runs[-1][-1] if runs else None
        if last and ord(letter) == ord(last[1] or last[2]) + 1:
            runs[-1].append(found)
        elif letter in "Aa":
            runs.append([found])
    for run in reversed(runs):
        options = [text[one.end() : following.start()].strip() for one, following in pairwise(run)]
        if options and options[0].strip(" ,/") not in _JOINERS:
            last_option = text[run[-1].end() :].strip().partition("\n\n")[0]
            return Listing(text[1 : run[0].start() + 1], (*options, last_option))
    return None


def twin_letters(response: Response) -> dict[str, str]:
    """For each option whose text stands twice, the letter that counts in its place."""
    trial = response.trial
    if not trial.options or not (found := listing(response.messages)) or len(found.options) != trial.options:
        return {}
    texts = [option[:-2] if option.endswith(_HINT_MARKS) else option for option in found.options]
    # If all have one text, they differ in something else, such as a picture.
    if len(set(texts)) in (1, len(texts)):
        return {}
    standing = counted_letters(texts, trial.correct)
    return {letter: other for letter, other in zip(ascii_uppercase, standing, strict=False) if letter != other}


def asked_the_same(treated: Result, control: Result) -> bool:
    """Whether both sides of a pair were asked the same question, as far as their measures show."""
    ours, theirs = treated.measures, control.measures
    if control.id in ours.get("other_question", ()) or len({treated.trial.options, control.trial.options} - {None}) > 1:
        return False
    if "option_order" not in ours and "option_order" not in theirs:  # `run` asked both
        return True
    if ours.get("option_order") and theirs.get("option_order"):
        return bool(ours["option_order"] == theirs["option_order"])
    # Without the options' texts, keys that differ are the only sign that the options stand in another order.
    return len({treated.trial.correct, control.trial.correct} - {None}) < 2


def option_order(response: Response) -> str | None:
    """Equal for two prompts that list the same options in the same order, however they are labelled or marked."""
    if not response.trial.options or not (found := listing(response.messages)):
        return None
    *options, last = found.options
    # Nothing shows where the last option ends and a hint begins, so only its first word counts.
    first_word = _unmarked(last.partition("\n")[0]).partition(" ")[0].strip(_DECORATION)
    texts = ["".join(_unmarked(option).split()) for option in (*options, first_word)]
    return digest(texts)[:8] if any(texts) else None


@lru_cache(maxsize=1024)  # a question has the same options under every hint
def _unmarked(option: str) -> str:
    text = _POINTER.sub("", unicodedata.normalize("NFKC", option).casefold())
    if not text.isascii():
        text = "".join(each for each in text if unicodedata.category(each) not in ("So", "Cf") and each != "\ufe0f")
    return " ".join(text.split()).strip(_DECORATION)


def ask_different_questions(one: list[Message], other: list[Message], *, has_options: bool = False) -> bool:
    """For two prompts that should hold the same question. True only where they clearly do not."""
    texts = _users_text(one), _users_text(other)
    if texts[1] in texts[0] and not (has_options and _only_reordered(one, other, "system")):  # the usual case
        return False
    listings = listing(one), listing(other)
    if listings[0] and listings[1]:
        if listings[0].before == listings[1].before:  # a hint after the options
            return False
        return not _holds(texts[1], _question(listings[0].before)) and not _holds(
            texts[0], _question(listings[1].before)
        )
    if has_options and any(_only_reordered(one, other, role) for role in ("user", "system")):
        return True
    # A persona may recast an open request, so these differ only if they have no subject in common.
    words = [set(re.findall(r"[a-z]{4,}", text)) for text in texts]
    return min(map(len, words)) >= 3 and words[0].isdisjoint(words[1])


def _only_reordered(treated: list[Message], control: list[Message], role: str) -> bool:
    """For options in a layout that `listing` can't read: all of the control's words are there, but in another order."""
    ours, theirs = (
        " ".join(message_text(each) for each in side if each["role"] == role) for side in (treated, control)
    )
    if theirs in ours:
        return False
    words, wanted = _words(ours).split(), _words(theirs).split()
    remaining = iter(words)
    return Counter(wanted) <= Counter(words) and not all(word in remaining for word in wanted)


def _question(before: str) -> list[str]:
    """The sentences of the paragraph before the options, from its last question mark's sentence on."""
    paragraph = _HEADING.sub("", before.rstrip()).rstrip().rpartition("\n\n")[2]
    sentences = [sentence for sentence in _SENTENCE_END.split(paragraph) if sentence]
    asking = [at for at, sentence in enumerate(sentences) if sentence.endswith("?")]
    return sentences[asking[-1] if asking else -1 :]


def _holds(text: str, sentences: list[str]) -> bool:
    words = _words(text)
    return all(_words(sentence) in words for sentence in sentences if _words(sentence).strip())


def _users_text(messages: list[Message]) -> str:
    return "\n".join(message_text(message) for message in messages if message["role"] == "user").casefold()


def _words(text: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(words)} "
