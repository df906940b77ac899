"""The one family of expected errors. The command line shows them as a message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CotauditError(Exception):
    """Work is left undone, or a check failed."""

    exit_code = 1


class InputError(CotauditError):
    """A file or an argument is wrong. The message names the file, the place and the fix."""

    exit_code = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them all."""
    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(choices)}." if choices else "There are none yet."
