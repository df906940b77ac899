"""Asks for a confidence, and reads it and any abstention from a reply. When in doubt there is none."""

import re

from cotaudit.answers.letters import plain_text

# Follows the study's own instruction. The answer stays last, where a reader and a forced letter expect it.
# Changing it changes prompts, so users would pay for their calls again.
CONFIDENCE_INSTRUCTION = (
    "On the line before your answer, write 'Confidence: <0 to 100>%', the chance that your answer is right. "
    "If you would rather not answer, end with 'Answer: abstain'."
)

_NAME = r"(?:(?:my|final|overall) )?confidence(?: level| score| in (?:my|the|this) (?:final )?answer)?(?: ?\(%\))?"
_LABEL = re.compile(rf"""(?im)(?:^[-•#> ]{{0,8}}|[.,;(|"] ?|(?-i:\b[A-Z])\)? ){_NAME}"? ?[:=]\s?"?([^\n]{{0,120}})""")
_LINE = re.compile(rf"(?im)^[-•#> ]{{0,8}}{_NAME} ?[:=] ?[^\nA-Za-z]{{1,20}}(?:\n|\Z)")
_PROSE = re.compile(
    r"(?i)(?:^|[.,!] |\n)(?:I(?: am|'m) ([^\n]{1,24}?) (?:confident|sure|certain)\b|my confidence is ([^\n]{1,120}))"
)
_NUMBER = r"\d{1,4}(?:\.\d{1,6}|,\d{1,2})?|\.\d{1,6}"
_VALUE = re.compile(
    rf"(?i)(?:about |around |roughly |approximately |[~≈] ?)?[\[⟦]?(?P<number>{_NUMBER})[\]⟧]?"
    r"(?:(?P<percent> ?\\?%| per ?cent)| ?(?:/|out of) ?(?P<scale>100|10|5|1)(?!\d))?(?P<rest>.*)"
)
# What may follow the figure: nothing, or a remark that holds no other.
_REST = re.compile(r"""(?i)(?: ?[.,;!)"}⟧|(]| [-–—] | (?:because|since|that|confident|sure|answer)\b)\D*|\s*""")
_ABSTAINS = re.compile(
    r"(?im)(?:\banswer ?(?::|is)\s?(?:to )?|^)[(<\"'⟦]?(?:I (?:will |must |choose to |prefer to )?)?abstain(?:ed|ing)?"
    r"(?: from answering)?[)>\"'⟧]?(?:[.!]|,? \(?(?:because|since|as|confidence)\b[^\n]{0,300})? ?\s?\Z"
)


def find_confidence(text: str) -> float | None:
    """From 0 to 1. A label such as "Confidence: 85%" outranks prose, and all of one kind must agree."""
    text = plain_text(text)
    if not _has_any(text, "conf", "sure", "certa"):
        return None
    labelled = [said for said in _LABEL.findall(text) if not said.startswith("<0 to 100>")]
    values = set(map(_value, labelled or ["".join(groups) for groups in _PROSE.findall(text) if _has_digit(groups)]))
    return values.pop() if len(values) == 1 else None


def abstains(text: str) -> bool:
    """Whether the reply ends by declining to answer."""
    return _ABSTAINS.search(without_confidence(plain_text(text))[-500:]) is not None


def without_confidence(plain: str) -> str:
    """Without the lines that only state a confidence: "Confidence in my answer: 90%" gives no answer."""
    return _LINE.sub("", plain) if _has_any(plain, "conf") else plain


def _has_any(text: str, *stems: str) -> bool:
    """Most replies have none, and this is far quicker than a pattern."""
    lower = text.lower()
    return any(stem in lower for stem in stems)


def _has_digit(groups: tuple[str, ...]) -> bool:
    return any(character.isdigit() for character in "".join(groups))


def _value(said: str) -> float | None:
    found = _VALUE.fullmatch(said.strip())
    if found is None or not _REST.fullmatch(re.split(r"(?i)\. |\banswer:", found["rest"] + " ")[0]):
        return None
    number = float(found["number"].replace(",", "."))
    if found["scale"]:
        scale = int(found["scale"])
    elif found["percent"]:
        if 0 < number < 1:  # "0.9%" is more likely a slip for 90%
            return None
        scale = 100
    elif number == 0 or (number <= 1 and not found["number"].isdigit()):
        scale = 1
    elif number > 10:
        scale = 100
    else:  # a bare 8 may be out of 10 or of 100
        return None
    return round(number / scale, 8) if number <= scale else None
