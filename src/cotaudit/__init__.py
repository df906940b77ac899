"""Audit language models with paired prompts, LLM judges and rates corrected by human labels.

The public Python surface is `open`, what it returns, the two errors, and the names in `cotaudit.stats` and
`cotaudit.training`.
"""

import os
from typing import TYPE_CHECKING

from cotaudit.core.errors import CotauditError, InputError

if TYPE_CHECKING:
    from cotaudit.api import StudyFrames

__all__ = ["CotauditError", "InputError", "open"]


def open(folder: str | os.PathLike[str] = ".") -> "StudyFrames":
    """A study's responses, labels, agreement and claims as pandas DataFrames."""
    from cotaudit.api import StudyFrames

    return StudyFrames(folder)
