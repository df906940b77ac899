"""Reads a TOML file into a pydantic model, with errors that name the place and the fix."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from cotaudit.core.errors import InputError, suggest

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Section(BaseModel):
    """A table of a TOML file. An unknown key is an error, with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    # Keys that are often written here, and where each belongs.
    MISPLACED: ClassVar[dict[str, str]] = {"budget": "It goes at the top of study.toml, above the first [table]."}
    # Keys that name a file, and the key that the file's text fills when trials are planned.
    FILES: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {cls.MISPLACED.get(key) or suggest(key, cls.model_fields)}")
        return table


def require_unique(values: Iterable[object], what: str) -> None:
    for value, times in Counter(values).items():
        if times > 1:
            raise ValueError(f"the {what} '{value}' appears {times} times. Each may appear once.")


def require_at_most_one(section: Section, *keys: str) -> None:
    if all(getattr(section, key) is not None for key in keys):
        raise ValueError(f"it has both {' and '.join(keys)}. Keep one.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None


SectionT = TypeVar("SectionT", bound=Section)


def load_toml(path: Path, section: type[SectionT]) -> SectionT:
    try:
        return section.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None
    except ValidationError as error:
        problems = [_describe(path, problem["loc"], _message(problem)) for problem in error.errors()]
        raise InputError("\n".join(problems)) from None


def _message(problem: Mapping[str, Any]) -> str:
    heading = ".".join(step for step in problem["loc"] if isinstance(step, str))
    given = problem["input"]
    if problem["type"] == "tuple_type" and isinstance(given, dict):
        return f"this is a list of entries. Head each with [[{heading}]], in two pairs of brackets."
    if problem["type"] == "model_type":
        is_list = isinstance(given, list) and isinstance(problem["loc"][-1], str)
        return f"this is one table. {f'Head it with [{heading}], or write' if is_list else 'Write'} {{ key = value }}."
    return str(problem["msg"])


def _describe(path: Path, location: tuple[int | str, ...], message: str) -> str:
    place = [f"entry {step + 1}" if isinstance(step, int) else step for step in location]
    message = message.removeprefix("Value error, ").replace("a valid tuple", "a list, in [ ]")
    return f"{', '.join([str(path), *place])}: {message.replace('Field required', 'this key is required.')}"
