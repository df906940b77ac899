"""Any text as ASCII that pdflatex sets under any font encoding."""

import re
import unicodedata
from collections.abc import Iterator

_SIGNS = {
    **{sign: f"\\{sign}" for sign in "_%&#{}$"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, they would be read as its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",
    "`": r"\`{}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "’": "'{}",
    "−": r"\ensuremath{-}",
    "×": r"\ensuremath{\times}",
    "†": r"\ensuremath{^\dagger}",
    "‡": r"\ensuremath{^\ddagger}",
    **{letter: f"\\{name}{{}}" for letter, name in zip("ßøØæÆłŁ", ("ss", "o", "O", "ae", "AE", "l", "L"), strict=True)},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_CODE_WIDTH = 7  # of a character that is shown by its code


def tex(text: str) -> str:
    """For a paragraph, in which a long word may break."""
    return " ".join(r"\allowbreak{}".join(tex_lines(word, 24)) for word in text.split())


def tex_lines(text: str, width: int) -> list[str]:
    """Lines of about `width` characters. A word is broken only where it alone is too long."""
    lines = []
    for paragraph in _MINUS.sub("−", unicodedata.normalize("NFC", text)).split("\n"):
        line, used = "", 0
        for piece, size in _pieces(paragraph, width):
            if used and used + size > width + 1:
                lines.append(line)
                line, used = "", 0
            line, used = line + piece, used + size
        lines.append(line)
    return [_LIGATURE.sub(r"\1{}", line.strip()) for line in lines]


def _pieces(text: str, width: int) -> Iterator[tuple[str, int]]:
    for word in text.split():
        characters = [*map(_character, word), (" ", 1)]
        size = sum(size for _, size in characters)
        yield from characters if size > width + 1 else [("".join(piece for piece, _ in characters), size)]


def _character(character: str) -> tuple[str, int]:
    if character in _SIGNS:
        return _SIGNS[character], 1
    if "!" <= character <= "~":
        return character, 1
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}", 1
    return f"\\cotauditchar{{{ord(character):04X}}}", _CODE_WIDTH
