"""`import labels`: stores people's labels and judges' verdicts, skipping those that the study already has."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from cotaudit.core.errors import InputError
from cotaudit.core.records import Entry, Role, Verdict, timestamp
from cotaudit.importers.label_rows import IMPORTED, JUDGE, LabelReader, LabelRow, Sheet, Slot
from cotaudit.review.inbox import file_digest
from cotaudit.review.pseudonyms import is_alias
from cotaudit.store.study import Study
from cotaudit.store.transfer import note_sheet

_DATED = "dated"  # in an entry's data: its row's created_at, where the entry had to take a later one


@dataclass
class LabelsImported:
    labels: int = 0
    verdicts: int = 0
    failed: int = 0  # of the verdicts
    skipped: int = 0
    raters: Counter[tuple[str, str]] = field(default_factory=Counter)  # items in the file, by rater and role
    unused: Counter[str] = field(default_factory=Counter)  # by rubric: added, on subjects that no claim uses
    after_reveal: int = 0
    superseded: int = 0  # added, but dated before a label that its rater already had
    changed: list[str] = field(default_factory=list)  # places of rows that change their rater's label
    stale: list[str] = field(default_factory=list)  # places of rows of which an edited copy was already imported
    notes: list[str] = field(default_factory=list)


def import_labels(study: Study, path: Path, sheet: Sheet | None = None) -> LabelsImported:
    """All or nothing."""
    done = LabelsImported()
    with study.db.writing():
        reader = LabelReader(study, sheet or Sheet())
        slots: dict[Slot, list[LabelRow]] = defaultdict(list)
        for slot, given in reader.read(path):
            slots[slot].append(given)
        used = {name: set(study.subjects(study.rubrics[name])) for name in {slot.rubric for slot in slots}}
        versions: dict[tuple[str, str], int] = {}
        for slot, rows in slots.items():
            added = sum(
                _add_verdict(study, slot, given, versions, done)
                if slot.role == JUDGE
                else _add_label(study, slot, given, done)
                for given in _in_order(slot, rows)
            )
            done.raters[slot.rater, slot.role] += 1
            done.skipped += len(rows) - added
            if added and slot.subject not in used[slot.rubric]:
                done.unused[slot.rubric] += added
        by_people = any(slot.role != JUDGE for slot in slots)
        note_sheet(study.db, file_digest(path), reader.columns if by_people else ())
        done.notes = [*reader.notes, *reader.spellings.notes(), *_notes(done)]
    return done


def _notes(done: LabelsImported) -> Iterator[str]:
    if done.changed:
        yield f"In the place of another label by the same rater: {len(done.changed):,}, first at {done.changed[0]}."
    if done.stale:
        yield (
            f"Skipped, since an edited copy of the row was imported later: {len(done.stale):,}, first at "
            f"{done.stale[0]}. To go back to such a label, give its row a new created_at."
        )


def _in_order(slot: Slot, rows: list[LabelRow]) -> list[LabelRow]:
    """A rater's rows about one subject, oldest first and without repeats. Undated rows must all agree."""
    dated = all(row.created_at for row in rows)
    moments: dict[str, LabelRow] = {}
    for row in rows:
        first = moments.setdefault(row.created_at or "" if dated else "", row)
        if (first.label, first.note, first.blind) != (row.label, row.note, row.blind):
            raise InputError(
                f"{row.place}: '{slot.rater}' says something else of '{slot.subject.response_id}' in {first.place}. "
                "Remove one row, or give each its own created_at."
            )
    return [moments[moment] for moment in sorted(moments)]


def _add_label(study: Study, slot: Slot, given: LabelRow, done: LabelsImported) -> bool:
    entries = study.history.about(slot.subject, slot.rubric)
    if any(is_alias(slot.rater, given.created_at, given.label, entry) for entry in entries):
        return False
    theirs = [entry for entry in entries if entry.rater == slot.rater]
    labels = [entry for entry in theirs if entry.kind == "label" and entry.role == slot.role]
    moment = given.created_at
    revealed = any(entry.kind == "reveal" and (not moment or entry.created_at <= moment) for entry in theirs)
    blind = given.blind and not revealed
    # A dated row stands for the label of that moment, and an undated one for the last that was imported.
    if moment:
        earlier = [entry for entry in labels if moment in (entry.created_at, entry.data.get(_DATED))]
    else:
        earlier = [entry for entry in labels if IMPORTED in entry.data]
    same = [
        (each.value, each.note or None) == (given.label, given.note) and each.blind in (given.blind, blind)
        for each in earlier
    ]
    if same and same[-1]:
        return False
    if moment and any(same):  # in a colleague's copy of the sheet, this rater's rows are still unedited
        done.stale.append(given.place)
        return False
    data = {IMPORTED: given.extra, **({_DATED: moment} if moment and earlier else {})}
    if moment and earlier:  # an edited row keeps its date, but was edited later, perhaps after a reveal
        moment, blind = None, blind and not any(entry.kind == "reveal" for entry in theirs)
    role = cast("Role", slot.role)
    entry = Entry("label", slot.subject, slot.rater, slot.rubric, given.rubric_version, role, given.label, blind)
    study.history.append(replace(entry, note=given.note, data=data, created_at=moment or ""))
    done.labels += 1
    done.after_reveal += given.blind and not blind
    if moment and labels and labels[-1].created_at > moment:
        done.superseded += 1
    elif labels and labels[-1].value != given.label:
        done.changed.append(given.place)
    return True


def _add_verdict(
    study: Study, slot: Slot, given: LabelRow, versions: dict[tuple[str, str], int], done: LabelsImported
) -> bool:
    earlier = [
        verdict
        for verdict in study.verdicts.about(slot.subject, slot.rubric, every_version=True)
        if verdict.judge == slot.rater and given.created_at in (None, verdict.created_at)
    ]
    if earlier and (earlier[-1].label, earlier[-1].reason or None) == (given.label, given.note):
        return False
    if (judge := (slot.rater, slot.rubric)) not in versions:
        versions[judge] = _version(study, slot, given.place)
    study.verdicts.add(
        Verdict(
            *(slot.subject, slot.rubric, given.rubric_version, slot.rater, versions[judge]),
            label=given.label,
            failure=given.failure,
            reason=given.note,
            created_at=given.created_at or timestamp(),
            extra=given.extra,
        )
    )
    done.verdicts += 1
    done.failed += given.label is None
    return True


def _version(study: Study, slot: Slot, place: str) -> int:
    for version in study.verdicts.versions(slot.rubric):
        if version.judge == slot.rater and version.current:
            if not version.imported:
                raise InputError(
                    f"{place}: the judge '{slot.rater}' has run in this study, and this is not one of its verdicts. "
                    "Import it under another name."
                )
            return version.version
    return study.verdicts.use_version(slot.rater, slot.rubric, {}, imported=True)
