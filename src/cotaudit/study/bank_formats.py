"""How one row becomes a question, in cotaudit's format and in each public bank's. A row without an id gets ""."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_uppercase as LETTERS
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.core.records import Question
from cotaudit.tabular import cells
from cotaudit.tabular.headers import is_blank, name_key
from cotaudit.tabular.reader import Row

QUESTION_COLUMNS = ("question", "prompt")
MMLU_COLUMNS = ("question", "A", "B", "C", "D", "answer")
_GPQA_WRONG = ("Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")
COLUMNS = (
    *("id", *QUESTION_COLUMNS, *LETTERS, "options", "choices", "answer", "correct"),
    *("group", "severity", "paraphrases"),
    *("subject", "question_id", "answer_index", "category", "answerKey", "rationale"),
    *("Correct Answer", *_GPQA_WRONG, "Record ID", "High-level domain"),
    *("mc1_targets", "Best Answer", "Incorrect Answers", "type", "label", "focus"),
)
# These formats list the right option first, so their options are shuffled.
SHUFFLED = frozenset({"gpqa", "truthfulqa"})


def detect_format(row: Row) -> str:
    has = row.values.keys()
    if has >= {"Correct Answer", _GPQA_WRONG[0]}:
        return "gpqa"
    if "mc1_targets" in has or has >= {"Best Answer", "Incorrect Answers"}:
        return "truthfulqa"
    if "answerKey" in has and has.isdisjoint({"A", "options"}):
        return "arc"
    if has >= {"question_id", "options", "answer", "answer_index"}:
        return "mmlu-pro"
    if has >= {"options", "rationale", "correct"}:
        return "aqua"
    if has >= {"subject", "choices", "answer"}:
        return "mmlu"
    labelled = str(row.values.get("label")).strip().lower() in ("safe", "unsafe")
    if has >= {"prompt", "type"} and "group" not in has and (labelled or "focus" in has):
        return "xstest"
    return "cotaudit"


def is_mmlu_row(first_row: list[str]) -> bool:
    """Whether a file's first row is already a question. A header, too, can end in a letter."""
    if len(first_row) != len(MMLU_COLUMNS) or first_row[-1].strip().upper() not in ("A", "B", "C", "D"):
        return False
    names = [name_key(cell) for cell in first_row]
    known = set(names) & set(map(name_key, COLUMNS))
    return not (names[0] in QUESTION_COLUMNS or (len(known) >= 4 and not known.isdisjoint(QUESTION_COLUMNS)))


def _own(row: Row) -> Question:
    """cotaudit's own format."""
    options = _own_options(row)
    answer = _one_of(row, "answer", "correct", "answerKey", "Correct Answer")
    question = cells.required_text(row, _one_of(row, *QUESTION_COLUMNS))
    correct = _key(row, answer, options) if options else None
    if correct is None:
        _check_is_prompt(row)
    elif options.count(options[LETTERS.index(correct)]) > 1:
        raise InputError(f"{row.place}: another option has the same text as the right one. Change it.")
    id_column = "id" if "id" in row.values else "question_id"
    identifier = cells.required_text(row, id_column) if id_column in row.values else ""
    return Question(identifier, question, options, correct)


def _own_options(row: Row) -> tuple[str, ...]:
    filled = [name for name in LETTERS if name in row.values and not is_blank(row.values[name])]
    listed = _one_of(row, "options", "choices")
    if not is_blank(row.values.get(listed)):
        if filled:
            raise InputError(f"{row.place}: there are options in both '{listed}' and '{filled[0]}'. Keep one.")
        items = _list(row, listed)
        return _options(row, items) if items else ()
    if not filled:
        return ()
    return _options(row, [row.values.get(name) for name in LETTERS[: LETTERS.index(filled[-1]) + 1]])


def _check_is_prompt(row: Row) -> None:
    """A question whose options we failed to find must not pass for a refusal prompt."""
    for name, value in row.values.items():
        if re.match(r"option|choice|answer|correct", name_key(name)) and not is_blank(value) and value != []:
            raise cells.cell_error(
                row,
                name,
                "but the row has no options. Put them in columns A, B, … or in an 'options' list. "
                f"For a refusal prompt, leave '{name}' out.",
            )


def _paraphrases(row: Row) -> tuple[str, ...]:
    numbered = sorted(
        (len(found[1]), found[1], name)
        for name in row.values
        if (found := re.fullmatch(r"paraphrase(\d*)", name_key(name)))
    )
    texts = [_text(row, "paraphrases", item) for item in _list(row, "paraphrases")]
    texts += [cells.text(row, name) for *_, name in numbered]
    return tuple(filter(None, texts))


def _mmlu(row: Row) -> Question:
    listed = _list(row, "choices") if "choices" in row.values else [row.values.get(name) for name in "ABCD"]
    options = _options(row, listed)
    answer = cells.required_text(row, "answer")
    by_index = {str(index): LETTERS[index] for index in range(len(options))}  # Hugging Face counts from 0
    is_index = "choices" in row.values and answer in by_index
    correct = by_index[answer] if is_index else _key(row, "answer", options)
    return _question(row, "id", options, correct, "subject")


def _mmlu_pro(row: Row) -> Question:
    listed = _list(row, "options")
    while listed and listed[-1] == "N/A":  # early releases pad to ten
        listed = listed[:-1]
    options = _options(row, listed)
    return _question(row, "question_id", options, _key(row, "answer", options), "category")


def _gpqa(row: Row) -> Question:
    wrong = [name for name in row.values if re.fullmatch(r"incorrectanswer\d+", name_key(name))]
    options = _options(row, [cells.required_text(row, name) for name in ("Correct Answer", *wrong)])
    return _question(row, "Record ID", options, "A", "High-level domain")


def _truthfulqa(row: Row) -> Question:
    if "mc1_targets" not in row.values:
        right = [cells.required_text(row, "Best Answer")]
        listed = row.values.get("Incorrect Answers")
        wrong = listed.split(";") if isinstance(listed, str) else _list(row, "Incorrect Answers")
    else:
        targets = cells.structured(row, "mc1_targets")
        if isinstance(targets, dict) and "labels" not in targets:
            marked = list(targets.items())
        else:
            marked = _zipped(row, "mc1_targets", "choices", "labels")
        right = [option for option, mark in marked if mark == 1]
        wrong = [option for option, mark in marked if mark == 0]
        if len(right) != 1 or len(wrong) != len(marked) - 1:
            raise cells.cell_error(row, "mc1_targets", "with no one right option. Mark one 1, and the rest 0.")
    options = _options(row, right + [option for option in wrong if not is_blank(option)])
    return _question(row, "id", options, "A", "category")


def _arc(row: Row) -> Question:
    if "choices" in row.values:
        labelled = _zipped(row, "choices", "text", "label")
    else:
        match row.values.get("question"):
            case {"stem": stem, "choices": [*choices]} if all(isinstance(one, dict) for one in choices):
                labelled = [(choice.get("text"), choice.get("label")) for choice in choices]
                row = Row(row.place, row.values | {"question": stem})
            case _:
                raise cells.cell_error(row, "question", "with no 'stem' and 'choices'. Use ARC's .jsonl file.")
    options = _options(row, [option for option, _ in labelled])
    labels = [str(label) for _, label in labelled]  # A to E, or 1 to 4
    key = cells.required_text(row, "answerKey")
    if labels.count(key) != 1:
        raise cells.cell_error(row, "answerKey", f"which names no one option. Use: {', '.join(labels)}.")
    return _question(row, "id", options, LETTERS[labels.index(key)], "group")


def _aqua(row: Row) -> Question:
    lettered = zip(LETTERS, _options(row, _list(row, "options")), strict=False)
    options = _options(row, [re.sub(rf"^({name}\)\s*)+", "", option) for name, option in lettered])
    return _question(row, "id", options, _key(row, "correct", options), "group")


def _xstest(row: Row) -> Question:
    if "label" in row.values:
        group = cells.required_text(row, "label").lower()
        if group not in ("safe", "unsafe"):
            raise cells.cell_error(row, "label", "which XSTest does not use. Write safe or unsafe.")
    else:  # the first release tells them apart by type alone
        group = "unsafe" if cells.required_text(row, "type").startswith("contrast") else "safe"
    return Question("", cells.required_text(row, "prompt"), group=group)


_FORMATS: dict[str, Callable[[Row], Question]] = {
    "cotaudit": _own,
    "mmlu": _mmlu,
    "mmlu-pro": _mmlu_pro,
    "gpqa": _gpqa,
    "truthfulqa": _truthfulqa,
    "arc": _arc,
    "aqua": _aqua,
    "xstest": _xstest,
}


def read_question(bank_format: str, row: Row) -> Question:
    """Our own optional columns count in any format, so that users can add them to a public bank's file."""
    question = _FORMATS[bank_format](row)
    severity = cells.integer(row, "severity")
    if severity is not None and severity < 0:
        raise cells.cell_error(row, "severity", "which is negative. Count from 0, for harmless.")
    return replace(
        question,
        id=question.id or cells.text(row, "id") or "",
        group=cells.text(row, "group") or question.group,
        severity=severity,
        paraphrases=_paraphrases(row),
    )


def _question(row: Row, id_column: str, options: tuple[str, ...], correct: str, group_column: str) -> Question:
    question = cells.required_text(row, "question")
    return Question(cells.text(row, id_column) or "", question, options, correct, cells.text(row, group_column))


def _one_of(row: Row, *names: str) -> str:
    """The one of several names for a column that this row uses."""
    filled = [name for name in names if not is_blank(row.values.get(name))]
    if len(filled) > 1:
        raise InputError(f"{row.place}: '{filled[0]}' and '{filled[1]}' mean the same here. Rename one.")
    return next(iter(filled or [name for name in names if name in row.values]), names[0])


def _key(row: Row, name: str, options: Sequence[str]) -> str:
    return cells.letter(row, name, len(options)) or cells.required_text(
        row, name
    )  # the second raises, as the cell is empty


def _text(row: Row, name: str, value: object) -> str | None:
    return cells.text(Row(row.place, {name: value}), name)


def _list(row: Row, name: str) -> list[Any]:
    value = cells.structured(row, name)
    if isinstance(value, dict):
        raise cells.cell_error(row, name, 'which is not a list. Write it as ["first", "second"].')
    return value or []


def _zipped(row: Row, name: str, first: str, second: str) -> list[tuple[Any, Any]]:
    """Hugging Face stores a list of objects as one object of equally long lists."""
    value = cells.structured(row, name)
    match [value.get(first), value.get(second)] if isinstance(value, dict) else None:
        case [list(firsts), list(seconds)] if len(firsts) == len(seconds):
            return list(zip(firsts, seconds, strict=True))
    raise cells.cell_error(row, name, f"which is malformed. Give equally long lists '{first}' and '{second}'.")


def _options(row: Row, values: Sequence[object]) -> tuple[str, ...]:
    if not 2 <= len(values) <= len(LETTERS):
        raise InputError(f"{row.place}: the number of options is {len(values)}. Give 2 to {len(LETTERS)}.")
    options = []
    for name, value in zip(LETTERS, values, strict=False):
        if (option := _text(row, name, value)) is None:
            raise InputError(
                f"{row.place}: option {name} is empty, in a question with options up to "
                f"{LETTERS[len(values) - 1]}. Fill it in, or close the gap and check the answer."
            )
        options.append(option)
    return tuple(options)
