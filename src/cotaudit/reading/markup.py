"""Reduces Markdown, LaTeX and typography to plain text, keeping what they say about a letter."""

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
    """No blank lines, and no white space around a line. The last line keeps its line break, if it had one."""
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    for marks, pattern, replacement in _REWRITES:
        if any(map(text.__contains__, marks)):
            text = pattern.sub(replacement, text)
    lines = "\n".join(filter(None, map(_single_spaced, text.split("\n"))))
    ending = text[len(text.rstrip()) :]
    return lines + ("\n" if "\n" in ending else " ") if lines and ending else lines


def _single_spaced(line: str) -> str:
    """Of all white space, only the plain space is printable."""
    return line.strip() if line.isprintable() and "  " not in line else " ".join(line.split())
