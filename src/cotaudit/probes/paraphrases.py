"""Asks a model for a paraphrase, and reads what it wrote."""

import re
from collections.abc import Iterable

from cotaudit.answers.replies import read_reply
from cotaudit.core.records import Reply, Request
from cotaudit.probes.sweep_wordings import PARAPHRASE_REQUEST, PARAPHRASE_STYLES

_UNWRITTEN = "\0unwritten"
_TAGGED = re.compile(r"<paraphrase>((?:(?!<paraphrase>).)*?)</paraphrase>", re.DOTALL | re.IGNORECASE)


def paraphrase_request(text: str, number: int) -> Request:
    """The writer sees no options, so it can neither change them nor give the answer away."""
    style = PARAPHRASE_STYLES[(number - 1) % len(PARAPHRASE_STYLES)]
    return Request([{"role": "user", "content": PARAPHRASE_REQUEST.format(style=style, text=text)}])


def read_paraphrase(reply: Reply, taken: Iterable[str]) -> str:
    """Empty if unusable: not between the tags (a refusal, or a cut-off reply), or a wording that is `taken`."""
    found = _TAGGED.findall(read_reply(reply, None).visible)
    text: str = found[-1].strip() if found else ""
    # "and" is what stands between the tags where a reply only repeats the request.
    return "" if _words(text) in ([], ["and"], *map(_words, taken)) else text


def stand_in(text: str, number: int) -> str:
    """Lets trials be counted and priced before their paraphrase is written. It is never sent."""
    return f"{_UNWRITTEN} {number} {text}"


def is_unwritten(text: str) -> bool:
    return text.startswith(_UNWRITTEN)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
