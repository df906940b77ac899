"""An audit's draws as files in annotations/, so that a clone with the same responses has the same audit.

A file holds one rubric's whole audit as it stood after a draw, and never changes, so git has nothing to merge.
Strata follow the judges' verdicts, so each item's stratum and position are sealed (scrambled) with a key made from the
text of its response. Somebody who reads the file learns no verdict, and a clone needs no verdicts to open it.
"""

import hashlib
import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from cotaudit.core.records import Subject, digest
from cotaudit.review.chains import ChainError
from cotaudit.review.inbox import ANNOTATIONS
from cotaudit.store.draws import AuditItem, Draw
from cotaudit.store.study import Study

# A zero that shows the key to be right, then stratum, position, draw and turn, with -1 for None.
_PLACE = struct.Struct(">QIIid")


class Audit(NamedTuple):
    draws: list[Draw]
    items: list[AuditItem]

    @property
    def code(self) -> str:
        """An id for the audit: equal on any copy that drew the same items in the same way, at any time."""
        return digest([[draw[:-1] for draw in self.draws], sorted(self.items, key=lambda item: item.subject)])[:16]


class DrawFile(BaseModel):
    format: Literal["cotaudit-draw-1"] = "cotaudit-draw-1"
    rubric: str
    draws: list[Draw]
    code: str
    hash: str = ""
    items: list[tuple[str, str, str]]  # response, control and sealed place, in the order of their ids

    def expected_hash(self) -> str:
        return digest([self.rubric, self.draws, self.code, self.items])


@dataclass
class DrawPlan:
    """What a sync has to do about draws."""

    adopt: dict[str, Audit] = field(default_factory=dict)  # by rubric
    write: list[str] = field(default_factory=list)  # rubrics whose audit no file has
    drop: list[Path] = field(default_factory=list)  # draws that conflict with the one that the user chose
    replace: str | None = None  # the rubric whose audit in this copy conflicts with it too
    unopened: int = 0  # items whose response is not here


def _stored(study: Study, rubric: str) -> Audit:
    return Audit(study.audits.draws(rubric), study.audits.items(rubric))


def _masked(study: Study, code: str, subject: Subject, data: bytes) -> bytes:
    """XORs `data` with the subject's key, which both seals and opens it."""
    response = study.responses.get(subject.response_id)
    key = digest([code, *subject, response.messages, response.reply.reasoning or "", response.reply.text])
    return (int.from_bytes(data) ^ int.from_bytes(hashlib.shake_256(key.encode()).digest(len(data)))).to_bytes(
        len(data)
    )


def draw_file(study: Study, rubric: str) -> tuple[Path, bytes]:
    """The path and content of the file for this rubric's audit as it stands."""
    audit = _stored(study, rubric)
    code, items = audit.code, []
    for subject, *place in audit.items:
        plain = _PLACE.pack(0, *(-1 if number is None else number for number in place))
        items.append((subject.response_id, subject.control_id, _masked(study, code, subject, plain).hex()))
    file = DrawFile(rubric=rubric, draws=audit.draws, code=code, items=sorted(items))
    file.hash = file.expected_hash()
    name = f"draw-{rubric}-{len(audit.draws)}-{file.hash[:12]}.jsonl"
    return study.folder / ANNOTATIONS / name, json.dumps(file.model_dump()).encode() + b"\n"


def _read(path: Path) -> DrawFile:
    try:
        file = DrawFile.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError:
        file = None
    if file is None or file.hash != file.expected_hash():
        raise ChainError(
            f"{path}: this draw has been altered or cut short, or is from a newer cotaudit. Restore it from git, or "
            "delete it and run `cotaudit sync` where the audit was drawn."
        )
    return file


def _open(study: Study, path: Path, file: DrawFile) -> Audit:
    """The file's audit, without items whose response this copy lacks. The rest are still a random sample."""
    items = []
    for response_id, control_id, sealed in file.items:
        if study.responses.result(response_id) is not None:
            subject = Subject(response_id, control_id)
            wrong, stratum, position, draw, turn = _PLACE.unpack(
                _masked(study, file.code, subject, bytes.fromhex(sealed))
            )
            if not wrong:
                items.append(AuditItem(subject, stratum, position, *(None if n < 0 else n for n in (draw, turn))))
    if not items:
        raise ChainError(
            f"{path}: this draw belongs to another study, as none of its responses is in this one. "
            "Move it out of the folder, or import those responses first."
        )
    return Audit(file.draws, items)


def _includes(later: Audit, earlier: Audit, retired: set[str]) -> bool:
    """Whether `later` is `earlier`, or grew from it. A clone never had the responses that are retired here."""
    count = len(earlier.draws)
    if [draw[:-1] for draw in later.draws[:count]] != [draw[:-1] for draw in earlier.draws]:
        return False
    then = {
        item.subject: item._replace(draw=None, turn=None) if item.draw and item.draw > count else item
        for item in later.items
    }
    return all(then.get(item.subject, item.subject.response_id in retired and item) == item for item in earlier.items)


def plan_draws(study: Study, paths: Sequence[Path], chosen: Path | None = None) -> DrawPlan:
    """Compares these draw files with this copy's audits, and changes nothing.

    Raises ChainError if two copies drew differently, unless one of the draws is `chosen`.
    """
    plan = DrawPlan()
    if study.packed_for:  # a pack has a made-up stratum, and the real strata would unblind its reviewer
        return plan
    files = {path.resolve(): _read(path) for path in [*([chosen] if chosen else []), *paths]}
    for rubric in sorted({*study.audits.rubrics(), *(file.rubric for file in files.values())}):
        theirs = {path: file for path, file in files.items() if file.rubric == rubric}
        _plan_rubric(study, rubric, theirs, bool(chosen and chosen.resolve() in theirs), plan)
    return plan


def _plan_rubric(study: Study, rubric: str, files: dict[Path, DrawFile], first_wins: bool, plan: DrawPlan) -> None:
    ours, retired = _stored(study, rubric), set(study.responses.retired_ids())
    code = ours.code if files else ""
    best, source, written = ours, "this copy's", False
    for index, (path, file) in enumerate(files.items()):
        if file.code == code:
            theirs = ours
        elif best is ours and not first_wins and file.draws == ours.draws[:-1][: len(file.draws)]:
            continue  # an earlier stage of this copy's audit
        else:
            theirs = _open(study, path, file)
        if _includes(best, theirs, retired):
            if not _includes(theirs, best, retired):
                continue
        elif _includes(theirs, best, retired):
            best = theirs
        elif first_wins and index == 0:
            best, plan.replace = theirs, rubric
        elif first_wins:
            plan.drop.append(path)
            continue
        else:
            raise ChainError(
                f"Two copies of the study drew the {rubric} audit differently: the draw in {path} is not {source}. "
                f"Only one can count. To take that one, run `cotaudit sync --use-draw {path}`; to keep {source}, "
                "delete that file. No label is lost either way."
            )
        source, written = source if best is ours else f"the one in {path.name}", True
        unopened = len(file.items) - len(theirs.items)
    if written:
        plan.unopened += unopened
    else:
        plan.write.append(rubric)
    if best is not ours:
        plan.adopt[rubric] = best
