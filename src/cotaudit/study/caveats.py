"""What a reader must be told of a judge, and may be told of a study's name."""

import re
from collections.abc import Mapping
from typing import Any


def judge_caveat(definition: Mapping[str, Any]) -> str | None:
    """A warning for a judge version's definition, or None if it needs none."""
    if str(definition.get("model", "")).startswith("local/"):
        return (
            "An embedded model is near chance as a judge (the 360M model got 10 of 16 model-labelled cases). "
            "Its verdicts show the workflow, not a finding."
        )
    return None


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def public_name(study_name: str, names: Mapping[str, str]) -> str:
    """The study's name, unless it would give away a reviewer. `names` has the name shown for each."""
    hidden = {word for real, shown in names.items() if real != shown for word in words(real) if not word.isdigit()}
    return "Study" if hidden & words(study_name) else study_name
