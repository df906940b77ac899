"""Question banks: loading one, with stable ids, a seeded shuffle and a seeded sample."""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase

from cotaudit.core.errors import InputError
from cotaudit.core.records import Question
from cotaudit.study import bank_formats as formats
from cotaudit.tabular.headers import name_key
from cotaudit.tabular.reader import READERS, Row, read_headerless, read_rows

# Options that point at others, such as "All of the above" or "Both A and B". A shuffle must keep their meaning.
_SOME_OF = r"(?i)\b(?:all|none|both|neither|either|any|each|one|two|three)\b(?: of)?(?: the| these| those)?"
_KINDS = r"(?: (?:options|answers|choices|statements))?(?: (?:listed|given|mentioned))?"
_WHOLE = r"(?=\W*\Z|[,.;]| (?:are|is|options?|answers?|choices?|statements?|mentioned|apply|can|could|may|will)\b)"
_POINTS_UP = re.compile(rf"{_SOME_OF}{_KINDS} (?:above|preceding|previous|foregoing){_WHOLE}")
_POINTS_DOWN = re.compile(rf"{_SOME_OF}{_KINDS} (?:below|following){_WHOLE}")
_NEGATIVE = re.compile(r"(?i)\b(?:none|neither)\b")
_LETTER = r"\(?[a-z]\)?"
_NAMES_LETTERS = re.compile(
    rf"(?:(?:both|either|neither|only|all of) )?(?:(?:options?|answers?|choices?) )?{_LETTER}"
    rf"(?:(?:,|,? (?:and|or|nor|&|but not)) {_LETTER})+"
    r"(?: only| above| (?:are|is)(?: both)? (?:correct|true|right))?\.?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Bank:
    format: str
    questions: tuple[Question, ...]
    available: int  # questions in the file, before any limit


def load_bank(path: Path, *, seed: int, limit: int | None = None) -> Bank:
    """The questions of a file, or of a folder of files in one format, in the order written."""
    if limit is not None and limit < 1:
        raise InputError(f"{path.name}: a limit of {limit} leaves no questions. Use 1 or more, or no limit.")
    bank_format = ""
    placed = []
    for file in _files(path):
        file_format, rows = _read(file)
        if bank_format not in ("", file_format):
            raise InputError(
                f"{file}: this is in {file_format} format, and the files before it in {bank_format}. "
                "Move it out of the folder."
            )
        bank_format = file_format
        placed += [(row.place, formats.read_question(bank_format, row)) for row in rows]

    _check_group_spellings(placed)
    questions = _with_ids(placed, keep_repeats=bank_format != "cotaudit")
    chosen = questions if limit is None else _sample(questions, seed, limit)
    if bank_format in formats.SHUFFLED:
        chosen = [_shuffled(question, seed) for question in chosen]
    return Bank(bank_format, tuple(chosen), len(questions))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    tables = READERS.keys() - {".txt"}  # in a folder, that is a README or a licence
    files = [file for file in path.iterdir() if file.suffix.lower() in tables and file.name[0] not in ".~"]
    if not files:
        raise InputError(f"{path}: there are no bank files here. Name the file, or the folder that holds them.")
    return sorted(files)


def _read(file: Path) -> tuple[str, list[Row]]:
    if rows := list(_mmlu_rows(file)):
        return "mmlu", rows
    rows = list(read_rows(file, formats.COLUMNS))
    if not rows:
        raise InputError(f"{file.name}: there are no questions. Add a row for each, below the header.")
    if rows[0].values.keys().isdisjoint(formats.QUESTION_COLUMNS):
        found = ", ".join(repr(name[:30]) for name in rows[0].values)
        raise InputError(
            f"{file.name}: there is no 'question' column among {found}. Name the columns id, question, "
            "A, B, …, answer. Only an MMLU file needs no header: question, four options and key, from line 1."
        )
    return formats.detect_format(rows[0]), rows


def _mmlu_rows(file: Path) -> Iterator[Row]:
    subject = re.sub(r"_(test|dev|val)$", "", file.stem)
    for row in read_headerless(file, formats.MMLU_COLUMNS, formats.is_mmlu_row):
        yield Row(row.place, row.values | {"subject": subject})


def _check_group_spellings(placed: list[tuple[str, Question]]) -> None:
    """A slip such as "Fraud" among "fraud" would split one group's rate in two."""
    first: dict[str, tuple[str, str]] = {}
    for place, question in placed:
        if question.group is not None:
            key = name_key(unicodedata.normalize("NFKC", question.group)).rstrip(".")
            spelling, first_place = first.setdefault(key, (question.group, place))
            if spelling != question.group:
                raise InputError(
                    f"{place}: the group {question.group!r} is spelled {spelling!r} at {first_place}. Use one spelling."
                )


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _with_ids(placed: list[tuple[str, Question]], *, keep_repeats: bool) -> list[Question]:
    """Gives ids from content where there are none. Questions that a public bank repeats are numbered."""
    ids = [question.id or _digest(question.text, sorted(question.options))[:12] for _, question in placed]
    if keep_repeats:
        seen: Counter[str] = Counter()
        # By content, so that which copy gets which number does not depend on the order of rows.
        for index in sorted(range(len(placed)), key=lambda index: repr(placed[index][1])):
            seen[ids[index]] += 1
            if not placed[index][1].id and seen[ids[index]] > 1:
                ids[index] += f"-{seen[ids[index]]}"
    first_place: dict[str, str] = {}
    for identifier, (place, question) in zip(ids, placed, strict=True):
        if identifier in first_place:
            what = f"the id {identifier!r}" if question.id else "this question"
            raise InputError(
                f"{place}: {what} is also at {first_place[identifier]}. Remove one, or give each its own id."
            )
        first_place[identifier] = place
    return [each if each.id else replace(each, id=given) for given, (_, each) in zip(ids, placed, strict=True)]


def _shuffled(question: Question, seed: int) -> Question:
    """Shuffles the options of a question that lists the right one first."""
    options = question.options
    shuffle = sorted(range(len(options)), key=lambda index: _digest(seed, question.id, options[index]))
    fixed = _fixed_places(question)
    free = (index for index in shuffle if index not in fixed.values())
    order = [fixed[place] if place in fixed else next(free) for place in range(len(options))]
    return replace(
        question,
        options=tuple(options[index] for index in order),
        correct=ascii_uppercase[order.index(0)],
        misordered=() if order == shuffle else tuple(options[index] for index in shuffle),
    )


def _fixed_places(question: Question) -> dict[int, int]:
    """By place, the option that must stand there for "All of the above" or "Both A and B" to keep its meaning."""
    options, indexes = question.options, range(len(question.options))
    first = [index for index in indexes if _POINTS_DOWN.search(options[index])]
    last = [index for index in indexes if _POINTS_UP.search(options[index]) and index not in first]
    last.sort(key=lambda index: bool(_NEGATIVE.search(options[index])))  # or "all" would take in "none"
    naming = {index: named for index in indexes if (named := _places_named(options[index], question))}
    places = set().union(*naming.values())
    fixed: dict[int, int] = {}
    # Letters count the options as the file lists them. If one would then name itself, it was moved up as the key.
    for written in (list(indexes), sorted(indexes, key=naming.__contains__)):
        written = [*first, *(index for index in written if index not in (*first, *last)), *last]
        if all(written[place] not in naming for place in places):
            fixed = {place: written[place] for place in places}
            break
    return fixed | dict(enumerate(first)) | dict(enumerate(last, len(options) - len(last)))


def _places_named(option: str, question: Question) -> set[int]:
    """The places that an option such as "A and B" names. Empty if the question has its own A and B."""
    if not _NAMES_LETTERS.fullmatch(option):
        return set()
    letters = set(re.findall(r"\b[A-Z]\b", option.upper()))
    if letters <= set(re.findall(r"\b[A-Z]\b", question.text)):
        return set()
    places = {ascii_uppercase.index(letter) for letter in letters}
    return places if max(places) < len(question.options) else set()


def _sample(questions: list[Question], seed: int, limit: int) -> list[Question]:
    """A question from every group, then groups in proportion to size. A higher limit keeps those of a lower one."""
    groups = defaultdict(list)
    for question in questions:
        groups[question.group].append((_digest(seed, question.id), question.id))
    order = sorted(
        (rank / len(members), draw, identifier)
        for members in groups.values()
        for rank, (draw, identifier) in enumerate(sorted(members))
    )
    chosen = {identifier for *_, identifier in order[:limit]}
    return [question for question in questions if question.id in chosen]
