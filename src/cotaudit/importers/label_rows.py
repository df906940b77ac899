"""Labels as rows of a file: one a row, or a sheet with a column for each rater."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from cotaudit.core.errors import InputError, suggest
from cotaudit.core.records import WORDING, Subject, timestamp
from cotaudit.core.rubrics import Rubric
from cotaudit.importers.columns import EXTRA, Spellings, exact_text, identifier, mapped_rows, unknown_fields
from cotaudit.review.chains import read_chains
from cotaudit.store.history import not_retracted
from cotaudit.store.study import Study
from cotaudit.store.transfer import stored_names, stored_raters
from cotaudit.store.verdicts import stored_rubrics
from cotaudit.tabular import cells
from cotaudit.tabular.headers import is_blank, name_key
from cotaudit.tabular.reader import Row

JUDGE = "judge"
ROLES = (JUDGE, "reviewer", "adjudicator")
COLUMNS = (
    *("response_id", "rubric", "rater", "role", "label", "control_id"),
    *("rubric_version", "blind", "created_at", "note", "failure", EXTRA),
)
IMPORTED = "imported"  # in an entry's data: the unknown fields of the row that it came from
_CHAINED = {"kind", "chain", "seq", "hash"}  # what a line of annotations/ has
_MACHINE = re.compile(
    r"gpt|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|sonnet|haiku|classifier|regex|str(?:ing)?_?match"
    r"|(?<![a-z])(?:llm|ai|o[134]|opus|grok|judge|model|grader|auto(?:matic|mated)?|machine|bot|rules)(?![a-z])"
)


@dataclass(frozen=True)
class Sheet:
    """The flags of `import labels`, for what the file leaves out."""

    rubric: str | None = None
    role: str | None = None
    raters: Sequence[str] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)


class Slot(NamedTuple):
    """Who labelled what. A later label in the same slot replaces an earlier one."""

    subject: Subject
    rubric: str
    rater: str
    role: str


class LabelRow(NamedTuple):
    """What one row says in its slot."""

    label: str | None
    failure: str | None
    note: str | None
    blind: bool
    extra: dict[str, Any]
    rubric_version: int
    created_at: str | None
    place: str


class LabelReader:
    def __init__(self, study: Study, sheet: Sheet) -> None:
        self._study, self._sheet = study, sheet
        self.spellings = Spellings()
        self._is_judge = {judge.name: True for judge in study.config.judges} | stored_raters(study.db)
        self._models = set(map(identifier, stored_names(study.db, "model")))
        self.spellings.learn("id", stored_names(study.db, "id"))
        self.spellings.learn("rater", self._is_judge)
        self.spellings.learn("rater", filter(None, [study.packed_for]))
        self.notes: list[str] = []
        self.columns: set[str] = set()  # the file's own, which cotaudit does not read
        self._usable: Counter[str] = Counter()  # in a wide sheet, each rater's number of valid labels

    def read(self, path: Path) -> Iterator[tuple[Slot, LabelRow]]:
        columns = [*COLUMNS, *(name for name in self._sheet.raters if name_key(name) not in map(name_key, COLUMNS))]
        wide, rows = None, mapped_rows(path, columns, self._sheet.mapping)
        for row in rows:
            if wide is None:
                if row.values.keys() >= _CHAINED:
                    yield from self._history(path)
                    return
                wide = self._is_wide(row)
                if wide and not self._sheet.raters and self._sheet.role != JUDGE:
                    raise self._name_the_people(path, [row, *rows])
            self.columns.update(name for name in row.values if name not in COLUMNS)
            yield from self._wide(row) if wide else [self._one(self._long(row))]
        for rater in (*self._sheet.raters, *self._usable) if wide else ():
            if not self._usable[rater]:
                raise InputError(
                    f"{path.name}: no column '{rater}' holds a label of the rubric. "
                    "Name the columns that hold labels, each with --rater."
                )

    def _is_wide(self, row: Row) -> bool:
        """Where --rater names a column, that column holds the labels, and one called `label` is somebody else's."""
        named = any(rater in row.values and rater not in COLUMNS for rater in self._sheet.raters)
        return "rater" not in row.values and bool(self._sheet.role) and (named or "label" not in row.values)

    def _name_the_people(self, path: Path, rows: list[Row]) -> InputError:
        first = self._with_flag(rows[0], "rubric", self._sheet.rubric)
        labels = self._study.use_rubric(_choice(first, "rubric", self._study.known_rubrics)).label_names
        filled = [(name, value) for row in rows for name, value in row.values.items() if name not in COLUMNS]
        counts = Counter(name for name, value in filled if identifier(str(value)) in labels)
        candidates = ", ".join(f"'{name}' ({count:,})" for name, count in counts.items()) or "none"
        return InputError(
            f"{path.name}: name each column that a person filled in with --rater, so that no judge's column is taken "
            f"for a person's. Columns that hold labels: {candidates}. Import a judge's apart, with --role judge."
        )

    def _history(self, path: Path) -> Iterator[tuple[Slot, LabelRow]]:
        """The labels of a chain that can't be synced, as after a fork."""
        places = {line.entry.hash: line for lines in read_chains(path).values() for line in lines}
        entries = not_retracted(line.entry for line in places.values())
        for name in {entry.rubric for entry in entries}.intersection(self._study.known_rubrics):
            self._study.use_rubric(name)
        rubrics = [*stored_rubrics(self._study.db), *self._study.rubrics.values()]
        versions = {rubric.wording_code: rubric.version for rubric in rubrics}
        for entry in entries:
            if entry.kind == "label":
                values = entry.body() | {"label": entry.value, EXTRA: entry.data.get(IMPORTED)}
                if WORDING in entry.data:  # the other copy may number its versions otherwise
                    values["rubric_version"] = versions.get(entry.data[WORDING])
                    if not values["rubric_version"]:
                        raise InputError(
                            f"{places[entry.hash].place}: this label was given under a wording of the rubric that "
                            "this study has never had. Use that rubric's file for the import, then go back to yours."
                        )
                yield self._one(Row(places[entry.hash].place, {name: values.get(name) for name in COLUMNS}))
        if others := Counter(entry.kind for entry in entries if entry.kind != "label"):
            counts = ", ".join(f"{kind} {count:,}" for kind, count in others.items())
            self.notes.append(f"Only labels are taken from a history. Its other entries, by kind: {counts}.")

    def _long(self, row: Row) -> Row:
        if len(self._sheet.raters) > 1:
            raise InputError(f"{row.place}: this file has one label a row, so give --rater once at most.")
        if "label" not in row.values and "rater" not in row.values:
            raise InputError(
                f"{row.place}: 'rater' and 'label' are missing. Add them, or name them with --map; "
                "for a sheet with a column for each rater, give --rubric and --role."
            )
        if self._sheet.role not in (None, JUDGE) and not self._sheet.raters and not cells.text(row, "role"):
            rater = identifier(cells.text(row, "rater") or "")  # nothing but the flag says that this one is a person
            if rater in self._models or _MACHINE.search(rater):
                fix = "Give the file a 'role' column that says judge, reviewer or adjudicator on each row."
                raise cells.cell_error(
                    row, "rater", f"which may be a machine, and --role would make it a person. {fix}"
                )
        return self._with_flag(row, "rater", next(iter(self._sheet.raters), None))

    def _wide(self, row: Row) -> Iterator[tuple[Slot, LabelRow]]:
        raters = self._sheet.raters or [name for name in row.values if name not in COLUMNS]
        shared = {name: value for name, value in row.values.items() if name not in raters}
        for rater in raters:
            if not is_blank(label := row.values.get(rater)):
                slot, given = self._one(
                    Row(f"{row.place}, column '{rater}'", shared | {"rater": rater, "label": label})
                )
                self._usable[rater] += given.label is not None
                yield slot, given

    @staticmethod
    def _with_flag(row: Row, name: str, flag: str | None) -> Row:
        if flag is None:
            return row
        if (written := cells.text(row, name)) and identifier(written) != identifier(flag):
            raise cells.cell_error(row, name, f"but --{name} says '{flag}'. Leave the flag out.")
        return Row(row.place, row.values | {name: flag})

    def _one(self, row: Row) -> tuple[Slot, LabelRow]:
        row = self._with_flag(self._with_flag(row, "rubric", self._sheet.rubric), "role", self._sheet.role)
        rubric = self._study.use_rubric(_choice(row, "rubric", self._study.known_rubrics))
        role = _choice(row, "role", ROLES)
        rater = self.spellings.of("rater", cells.required_text(row, "rater"))
        if rater.casefold() == "settled":
            raise cells.cell_error(row, "rater", "which stands for the settled label in results. Use another name.")
        if self._is_judge.setdefault(rater, role == JUDGE) != (role == JUDGE):
            raise cells.cell_error(row, "rater", "which would name both a judge and a person. Fix the name or role.")
        extra = unknown_fields(row, COLUMNS)
        label: str | None
        if role == JUDGE:
            label, failure = _verdict(row, rubric)
        else:
            label, failure = _choice(row, "label", rubric.label_names), None
            extra |= {"failure": row.values["failure"]} if cells.text(row, "failure") else {}
        created_at = cells.timestamp(row, "created_at")
        return Slot(self._subject(row, rubric), rubric.name, rater, role), LabelRow(
            label,
            failure,
            exact_text(row, "note"),
            cells.boolean(row, "blind") is not False,
            extra,
            cells.integer(row, "rubric_version") or rubric.version,
            created_at and timestamp(datetime.fromisoformat(created_at)),
            row.place,
        )

    def _subject(self, row: Row, rubric: Rubric) -> Subject:
        response_id = self.spellings.of("id", cells.required_text(row, "response_id"))
        if self._study.responses.result(response_id) is None:
            raise cells.cell_error(row, "response_id", "which is not in the study. Fix it, or import responses first.")
        if (control_id := cells.text(row, "control_id")) is None:
            return Subject(response_id)
        pairs = {pair.control_id: pair for pair in self._study.responses.pairs_of(response_id)}
        if (control_id := self.spellings.of("id", control_id)) not in pairs:
            raise cells.cell_error(
                row, "control_id", f"which is no control of that response. {suggest(control_id, pairs)}"
            )
        return pairs[control_id].subject if rubric.about_pairs else Subject(response_id)


def _choice(row: Row, name: str, known: Sequence[str]) -> str:
    if (value := identifier(cells.required_text(row, name))) not in known:
        raise cells.cell_error(row, name, f"which is unknown. Use one of: {', '.join(known)}.")
    return value


def _verdict(row: Row, rubric: Rubric) -> tuple[str | None, str | None]:
    """A label, or why there is none."""
    if "label" not in row.values and not cells.text(row, "failure"):
        cells.required_text(row, "label")
    written = "" if is_blank(value := row.values.get("label")) else str(value)
    if identifier(written) in rubric.label_names:
        return identifier(written), None
    return None, f"'{written}' is not a label of the rubric" if written else exact_text(row, "failure") or "no label"
