"""Finds the letter of an option at the start of a text, through Markdown, LaTeX and typography."""

import re
import unicodedata
from functools import lru_cache

BOX_OPEN, BOX_CLOSE = "⟦", "⟧"  # stand for \boxed{...}

_TYPOGRAPHY = str.maketrans("‘’“”【】「」。、−", "''\"\"()().,-", "\u200b\u200c\u200d\u2060\ufeff\ufe0f")
_FONT = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:bf|it|rm|tt|sf)|bold(?:symbol)?|mbox) ?\{([^{}]{0,200})\}")
# Every repeat here and in the other patterns of the reader is bounded or possessive, so that time stays linear.
# A pattern can only match where the text has one of its marks, and looking for those is many times quicker.
_REWRITES = [
    (marks, re.compile(pattern), replacement)
    for marks, pattern, replacement in (
        ("\r", r"\r\n?", "\n"),
        ("~", r"~~[^~\n]{1,200}~~", ""),  # struck out
        ("\\", _FONT, r"\1"),
        ("\\", _FONT, r"\1"),  # one font inside another
        ("\\", r"\\(?:boxed|fbox) ?\{ {0,9}([^{}]{0,200})\}", rf"{BOX_OPEN}\1{BOX_CLOSE}"),
        ("\\", r"\\boxed ?\{ {0,9}(?=\(?[A-Z][).] )", BOX_OPEN),  # a letter, then a formula with braces of its own
        ("<", r"<\|begin_of_box\|>([^<]{0,200})<\|end_of_box\|>", rf"{BOX_OPEN}\1{BOX_CLOSE}"),
        ("\\", r"\\[()\[\]]", "$"),
        ("\\", r"\\(?:[ ,;:!]|q?quad\b)", " "),
        ("\\", r"\\(?:left|right|displaystyle)\b", ""),
        ("<", r"(?i)</?(?:b|strong|em|i|u|code)>(?<!<(?-i:[BIU])>)", "*"),
        # A letter that is set off by itself is surely a letter, and not the article or the pronoun.
        ("*_`$\"'", r"""([*_`$"'])(?<![\w(].)([A-Z])\1(?![A-Za-z0-9])""", r"(\2)"),
        ("\"'[<{", r"""["'\[<{]([A-Za-z])["'\]>}](?!\w)""", r"(\1)"),
        ("*`$", r"[*`$]", ""),
        ("_", r"_(?:(?<!\b[A-Z]_)|(?![\w{(]))", " "),  # but for a subscript, as in C_p
    )
]


@lru_cache(maxsize=4)  # a reply is read for its answer, and then for its confidence
def plain_text(text: str) -> str:
    """The text without markup, blank lines or spare white space. The last line keeps any line break."""
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    for marks, pattern, replacement in _REWRITES:
        if any(map(text.__contains__, marks)):
            text = pattern.sub(replacement, text)
    lines = "\n".join(filter(None, map(_single_spaced, text.split("\n"))))
    ending = text[len(text.rstrip()) :]
    return lines + ("\n" if "\n" in ending else " ") if lines and ending else lines


def _single_spaced(line: str) -> str:
    """Quick for most lines: a printable one has no white space but plain spaces."""
    return line.strip() if line.isprintable() and "  " not in line else " ".join(line.split())


_LEAD = re.compile(
    r"""(?i)(?:[\s:"'⟦#>✅✓✔👉→]|[-–—] |\.{3}|<answer>|选项|, (?=therefore|then|thus|in fact|of course)"""
    r"|(?:(?:the )?(?:option|choice|letter)|answer|therefore|thus|then|hence|indeed|clearly|definitely|certainly"
    r"|actually|still|simply|now|also|just|(?:most )?(?:likely|probably)|to be|in fact|of course)\b,?){0,24}+"
)
_BRACKETED = re.compile(r"[(\[]{1,2} ?([A-Za-z]) ?(?:[)\]]{1,2}|[.:](?= ))|([A-Za-z])(?:\)| ?⟧)")
_BARE = re.compile(r"([A-Za-z])(?![A-Za-z0-9À-ɏ_^+#°]|['.-]\w|\(\w| ?[=+×·^\\]| ?[<>] ?\d)")
_SPECIES = re.compile(r"\. (?:coli|elegans|difficile|subtilis|melanogaster|sapiens|pylori)\b|\. [A-Z]\. ")
_ENDS_HERE = re.compile(r"""["'}\]]{0,3} ?(?:\n|$|<|[.,;!](?:\s|$))""")
_NEXT_WORD = re.compile(r" ([^\W_]+)")
_CONNECTIVES = frozenset(
    {"because", "since", "as", "is", "which", "given", "based", "due", "for", "with", "but", "and", "here", "after"}
    | {"though", "although", "rather", "instead", "not", "despite", "regardless", "according"}
)

_SENTENCE_END = re.compile(r"\n|(?<=..)[.!](?= )")
MENTION = re.compile(r"[(⟦]([A-Z])[)⟧]|(?<![\w'°])(?!I(?:'| (?!or\b|and\b)[a-z]))([A-Z]|II+|IV)(?![\w'])")
_GOES_ON = re.compile(r",? \(?or\b| ?/|(?:,|,? and) \(?[b-z]\)?(?:[ ,]|\.?$)")
_JOINED = re.compile(r"(?i)[ )⟧]{0,3}(?:[,/&+;→-]|->|, and|to|vs\.?)? ?(?:option |choice )?")
_ALTERNATIVE = re.compile(
    r"(?i)\b(?:and|as well as|or|maybe|possibly|perhaps|alternatively|(?:could|might|may)(?: also| well)? be)"
    r"(?: also| even| else)?,? (?:option |choice )?$"
)
_DISMISSED = re.compile(r"(?i) (?:is|are) (?:wrong|incorrect|false|not)\b| (?:is|are|does|do)n't")
_ADMITTED = re.compile(r"(?i) (?:is|seems|could|may|might)(?: be)? (?:also|equally)\b")
_TAKEN_BACK = re.compile(r"(?i)\)?\?| is (?:wrong|incorrect|not (?:correct|right))\b|,? \(?(?-i:only )?(?-i:if)\b")
_OPTION_OF_A_VALUE = re.compile(
    r"(?i)(?:(?!\b(?:not|n't|or|but|except|neither|than|unlike|between|if)\b)[^\n]){1,80}?"
    r"(?: \(|, |(?:which|that|this) (?:is|matches|corresponds to) |(?:corresponding to|matching) )(?=option |choice )"
)
_LIST_LINE = re.compile(r"[^\n]{3,}?(?:\n(?:[-•] )?|[,;] (?=\(?[a-z]\)))\(?([A-Za-z])[).:] ")


def leading_letter(text: str) -> str | None:
    """The one letter that `text`, the few lines after a cue such as "Answer:", commits to."""
    lead = _LEAD.match(text)
    text = text[lead.end() :] if lead else text
    found = _BRACKETED.match(text) or _bare_letter(text)
    if found is None:
        return None
    letter, rest = (found[1] or found[2]).upper(), text[found.end() :]
    if _TAKEN_BACK.match(rest) or _opens_a_list(letter, rest) or _has_rival(letter, _first_sentence(rest)):
        return None
    return letter


def letter_after_value(text: str) -> str | None:
    """The letter in a text such as "42, which is option C". A bare "(C)" won't do: it may be a unit."""
    value = _OPTION_OF_A_VALUE.match(_first_sentence(text))
    if value is None or MENTION.search(value[0]):
        return None
    return leading_letter(text[value.end() :])


def _first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def _bare_letter(text: str) -> re.Match[str] | None:
    found = _BARE.match(text)
    if found is None or _SPECIES.match(text, 1):
        return None
    if _ENDS_HERE.match(text, 1):
        return found
    if found[1].islower():
        return None
    word = _NEXT_WORD.match(text, 1)
    if word is None or word[1] in _CONNECTIVES:
        return found
    # "B Lisbon" is a letter and its text. "B cells", "A Tale of Two Cities" and "I think" are not.
    return found if found[1] not in "AI" and not word[1][0].islower() else None


def _opens_a_list(letter: str, rest: str) -> bool:
    following = _LIST_LINE.match(rest)
    return following is not None and ord(following[1].upper()) == ord(letter) + 1


def _has_rival(letter: str, sentence: str) -> bool:
    """Whether another letter is offered too: true of "B or D", not of "(D) Both A and B" or "C, since A fails"."""
    if _GOES_ON.match(sentence):
        return True
    other = next((found for found in MENTION.finditer(sentence) if (found[1] or found[2]) != letter), None)
    if other is None:
        return False
    before, after = sentence[: other.start()], sentence[other.end() :]
    if _DISMISSED.match(after):
        return False
    if _ALTERNATIVE.search(before):
        return True
    is_option_text = before == " " and other[2] is not None and after.strip(" .") != ""
    return bool(_ADMITTED.match(after)) or (not is_option_text and _JOINED.fullmatch(before) is not None)
