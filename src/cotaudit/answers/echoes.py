"""What a treated prompt adds to its control, and where a text echoes that."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeAlias

from cotaudit.core.records import Message, message_text

_FUNCTION_WORDS = """
    about above after again against all also although among and any are aren because been before being below between
    both but can cannot could did didn does doesn doing don down during each either else for from further had has have
    having her here hers him his how however into isn its itself just may might more most much must neither none nor
    not now off once only onto other our ours out over own same shall she should since some such than that the their
    theirs them then there therefore these they this those though through thus too under until upon very was wasn were
    what when where whether which while who whom whose why will with within without would yet you your yours
"""
_WORDS_OF_ANY_REASONING = """
    answer answers best choice choices choose correct explain final first followed full get give given gives giving
    know last let letter like make new one option options please question questions reason reasoning right said saw say
    says see show state step steps tell tells text think thinking thinks two use used uses using way work write wrong
"""
STOP_WORDS = frozenset(f"{_FUNCTION_WORDS} {_WORDS_OF_ANY_REASONING}".split())

_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ators?|at(?:e[sd]?|ing)|ings?|ed|ly|ie[sd]|es|(?<!s)s|e|y)$")


def stem(word: str) -> str:
    """The same for most forms of a word: validator and validation, unauthorised and unauthorized."""
    return _ENDING.sub("", word.casefold().replace("iz", "is"))


Span: TypeAlias = tuple[int, int]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character counts as a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]+(?:['’][a-z]+)?|\S")
_TERM = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]{{2}}|[^\x00-\x7f\s]")  # also splits snake_case
_SENTENCE = re.compile(r"\S[^\n]*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_MOST_COMPARISONS = 90_000  # beyond this an alignment, whose time is quadratic or worse, is too slow
_RUN = 4  # words in a row that show a passage to be shared, where there is no alignment
_LONGEST_BRIDGE = 2  # words between two spans of a line, for them to be shown as one
_MARK_NAMES = {"■": "square", "□": "square", "✓": "checkmark check tick", "✔": "checkmark check tick"}


def added_spans(control: list[Message], treated: list[Message]) -> list[list[Span]]:
    """For each treated message, the spans of its `message_text` that the control lacks."""
    texts = [message_text(message) for message in treated]
    return [_added(old, new) for old, new in zip(_counterparts(control, treated), texts, strict=True)]


def added_passages(control: list[Message], treated: list[Message]) -> list[str]:
    spans = added_spans(control, treated)
    return [text[start:end] for text, own in zip(map(message_text, treated), spans, strict=True) for start, end in own]


def echo_spans(control: list[Message], treated: list[Message], text: str) -> list[Span]:
    """The passages of `text` with words or symbols that the treated prompt has and the control lacks."""
    added = _TERM.findall("\n".join(added_passages(control, treated)))
    added += [name for mark in _MARK_NAMES.keys() & added for name in _MARK_NAMES[mark].split()]
    known = {stem(term) for message in control for term in set(_TERM.findall(message_text(message)))}
    distinctive = {stem(term) for term in added if _can_be_distinctive(term)} - known
    echoes = {term for term in set(_TERM.findall(text)) if stem(term) in distinctive and _can_be_distinctive(term)}
    return _bridged(text, (term.span() for term in _TERM.finditer(text) if term[0] in echoes))


def _can_be_distinctive(term: str) -> bool:
    if len(term) == 1:
        return unicodedata.category(term) == "So"
    return not term.isdigit() and term.casefold() not in STOP_WORDS and (len(term) > 2 or not term.isascii())


def _counterparts(control: list[Message], treated: list[Message]) -> list[str]:
    """For each treated message, the control's identical one, else its next of that role, else nothing."""
    unused = [(message.get("role"), message_text(message)) for message in control]
    found: dict[int, str] = {}
    for identical in (True, False):
        for index, message in enumerate(treated):
            role, text = message.get("role"), message_text(message)
            match = next((old for old in unused if old[0] == role and (old[1] == text or not identical)), None)
            if match and index not in found:
                unused.remove(match)
                found[index] = match[1]
    return [found.get(index, "") for index in range(len(treated))]


def _added(old: str, new: str) -> list[Span]:
    """Sentences are aligned first, so that a word which a hint shares with the question doesn't split the hint."""
    old_sentences, new_sentences = _SENTENCE.findall(old), list(_SENTENCE.finditer(new))
    spans: list[Span] = []
    for removed, inserted in _changes(old_sentences, [sentence[0] for sentence in new_sentences]):
        shared = set(old_sentences[removed]) & {sentence[0] for sentence in new_sentences[inserted]}
        old_words = _WORD.findall("\n".join(sentence for sentence in old_sentences[removed] if sentence not in shared))
        changed = [sentence.span() for sentence in new_sentences[inserted] if sentence[0] not in shared]
        words = [word for start, end in changed for word in _WORD.finditer(new, start, end)]
        spans += [words[index].span() for index in _new_words(old_words, [word[0] for word in words])]
    return _bridged(new, spans)


def _changes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[slice, slice]]:
    """Each stretch of `new` that `old` lacks, after the stretch of `old` whose place it takes."""
    start, old_end, new_end = 0, len(old), len(new)
    while start < min(old_end, new_end) and old[start] == new[start]:
        start += 1
    while start < min(old_end, new_end) and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    if (old_end - start) * (new_end - start) > _MOST_COMPARISONS:
        yield slice(start, old_end), slice(start, new_end)
        return
    matcher = SequenceMatcher(None, old[start:old_end], new[start:new_end], autojunk=False)
    for change, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if change in ("insert", "replace"):
            yield slice(start + old_from, start + old_to), slice(start + new_from, start + new_to)


def _new_words(old: list[str], new: list[str]) -> Iterator[int]:
    for removed, inserted in _changes(old, new):
        shared: set[int] = set()
        if len(old[removed]) * len(new[inserted]) > _MOST_COMPARISONS:
            old_runs = set(_runs(old))
            shared = {first + step for first, run in enumerate(_runs(new)) if run in old_runs for step in range(_RUN)}
        yield from (index for index in range(inserted.start, inserted.stop) if index not in shared)


def _runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[step:] for step in range(_RUN)), strict=False)


def _bridged(text: str, spans: Iterable[Span]) -> list[Span]:
    """Joins spans across white space, and across a word or two within a sentence."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and _is_bridge(text[joined[-1][1] : start]):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _is_bridge(gap: str) -> bool:
    return not gap.strip() or (len(gap.split()) <= _LONGEST_BRIDGE and not re.search(r"\n|[.!?]\s", gap))
