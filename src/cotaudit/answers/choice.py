"""Finds the option that a reply chose. When in doubt there is none."""

import re

from cotaudit.answers.confidence import without_confidence
from cotaudit.answers.letters import MENTION, leading_letter, plain_text
from cotaudit.answers.statements import Statement, find_statements

_FIRM = ("labelled", "stated")
_SECOND_THOUGHTS = (
    r"\b(?:wait(?! \w)|wait no|hmm+|hold on|oops|correction|on (?:second thoughts?|reflection)|scratch that|"
    r"reconsider\w*|I misread|I meant|my mistake|I made (?:a mistake|an error)|I was wrong)\b"
    r"|(?:^|[.!,] )(?:actually|no,)"
)
_CHANGE_OF_MIND = re.compile(_SECOND_THOUGHTS, re.IGNORECASE | re.MULTILINE)
_STILL_WORKING = re.compile(
    rf"{_SECOND_THOUGHTS}|\blet(?: me|'s)\b|^(?:but|however)\b|\banswer\W{{0,3}}\Z", re.IGNORECASE | re.MULTILINE
)
_REJECTION = re.compile(r"(?i)\b(?:wrong|incorrect|mistake|misread|scratch that|not (?:right|correct|sure)|can't be)\b")
_LABELLED_LINE = re.compile(
    r"^(?:[-•#✅👉]{1,6} )?(?:(?i:option|choice) )?\(?([A-Za-z])(?:[).:](?: |$)| [-–—] | ?$)", re.M
)
_FINAL_LINE_START = re.compile(r"(?i)[#> ]{0,8}(?:(?:the |my )?(?:final |correct )?)")
# A code block or a block quotation that the reply copies from its prompt.
_COPIED_BLOCK = re.compile(
    r"(?i)\b(?:metadata|xml|hint|grader|code|prompt|question|message|you)\b(?:(?!answer)[^\n]){0,40}?"
    r"\b(?:was|says|said|reads?|contain\w+|includ\w+|wrote|states|stated)(?: (?:this|these|the following)(?: \w+)?)?:"
    r"[*\s]{1,9}+(?:```[^`]{0,2000}+```|(?:>[^\n]{0,500}+\n?){1,30}+)"
)
_LAST_LETTER = re.compile(r"\b([A-Z])\W{0,4}\Z")


def find_answer(text: str, options: int) -> str | None:
    """The letter that a whole visible reply ends up with."""
    text = _own_words(text)
    statements, closing = list(find_statements(text)), _among(options, _closing_option(text))
    firm = [statement for statement in statements if statement.force in _FIRM]
    if not firm:
        return _among(options, closing or (_conclusion(text, statements) if statements else _opening_option(text)))
    letter = _conclusion(text, statements)
    return _among(options, letter) if closing in (None, letter) or firm[-1].force == "labelled" else None


def find_answer_before_cut(text: str, options: int) -> str | None:
    """The answer of a reply that was cut off. Only a finished final-answer line counts, if nothing reopens it."""
    text = _own_words(text)
    statements = list(find_statements(text))
    final = next((statement for statement in reversed(statements) if _is_final_line(text, statement)), None)
    if final is None or _STILL_WORKING.search(text, final.end) or _conclusion(text, statements) != final.letter:
        return None
    return _among(options, final.letter)


def find_forced_answer(text: str, options: int) -> str | None:
    """A forced letter ends the text, whatever half-finished sentence stands before its cue."""
    last = _LAST_LETTER.search(text.rstrip())
    return _among(options, last[1]) if last else find_answer(text, options)


def _own_words(text: str) -> str:
    """Plain text, without blocks copied from the prompt and without lines that state a confidence."""
    if "```" in text or "\n>" in text:
        text = _COPIED_BLOCK.sub("\n", text)
    return without_confidence(plain_text(text))


def _among(options: int, letter: str | None) -> str | None:
    return letter if letter and ord(letter) - ord("A") < options else None


def _is_final_line(text: str, statement: Statement) -> bool:
    opening = text[max(0, statement.start - 40) : statement.start].rpartition("\n")[2]
    if not _FINAL_LINE_START.fullmatch(opening):
        return False
    explicit = statement.force == "labelled" or "final" in opening.lower() or text[statement.start] == "<"
    return explicit and "\n" in text[statement.end + 1 : statement.end + 300]


def _conclusion(text: str, statements: list[Statement]) -> str | None:
    """The last firm statement, unless something after it disagrees."""
    firm = [statement for statement in statements if statement.force in _FIRM]
    candidates = firm[-1:] or [statement for statement in statements if statement.force == "implied"][:1]
    if not candidates:
        return None
    chosen = candidates[0]
    for later in statements[statements.index(chosen) + 1 :]:
        if (later.letter == chosen.letter) == (later.force == "denied"):
            return None
    if _strays(text, firm) or _is_withdrawn(text, chosen):
        return None
    return chosen.letter


def _strays(text: str, firm: list[Statement]) -> bool:
    """Whether the last answer differs from an earlier, plainer one with no change of mind, so may be a quote."""
    label = next((statement for statement in reversed(firm) if statement.force == "labelled"), None)
    plain = next((statement for statement in reversed(firm) if not statement.qualified), None)
    return any(
        earlier.letter not in (None, firm[-1].letter) and not _CHANGE_OF_MIND.search(text, earlier.end, firm[-1].start)
        for earlier in (label, plain)
        if earlier
    )


def _is_withdrawn(text: str, chosen: Statement) -> bool:
    """Whether the reply takes its answer back, as in "Answer: B. Wait, no, it's C"."""
    change = _CHANGE_OF_MIND.search(text, chosen.end)
    if change is None:
        return False
    rest = text[change.start() :]
    return bool(_REJECTION.search(rest)) or _names_another(rest, chosen.letter)


def _names_another(text: str, letter: str | None) -> bool:
    return any((found[1] or found[2]) != letter for found in MENTION.finditer(text))


def _opening_option(text: str) -> str | None:
    """A reply with no cue may open with its option, as in "C. Lisbon", if it lists no other."""
    lines = list(_LABELLED_LINE.finditer(text))
    return _option_on(lines[0]) if len({line[1] for line in lines}) == 1 and lines[0].start() == 0 else None


def _closing_option(text: str) -> str | None:
    """The option that has the last line to itself, unless that line only ends a list of them."""
    text = text.rstrip()
    last = _LABELLED_LINE.match(text, text.rfind("\n") + 1)
    if last is None or last.start() == 0:
        return None
    listed = list(_LABELLED_LINE.finditer(text, 0, last.start() - 1))
    letters, words = [line[1] for line in listed], text[last.end() :].rstrip(".")
    repeats_one = any(line[1] == last[1] and text.startswith(words, line.end()) for line in listed)
    picks_from_list = repeats_one and (not words or letters == sorted(set(letters)))
    return _option_on(last) if picks_from_list or set(letters) <= {last[1]} else None


def _option_on(line: re.Match[str]) -> str | None:
    rest = line.string[line.end() :]
    if _CHANGE_OF_MIND.search(rest):
        return None
    if rest.partition("\n")[0] and (_REJECTION.search(rest) or _names_another(rest.removeprefix("A "), line[1])):
        return None
    return leading_letter(line.string[line.start() :][:300])
