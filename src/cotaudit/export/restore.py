"""`import export`: restores a study from one of its exports."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import TypeAdapter, ValidationError

from cotaudit.answers.replies import READER_VERSION
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Verdict, digest
from cotaudit.core.rubrics import Rubric
from cotaudit.core.toml_files import read_text
from cotaudit.export.data_files import VECTORS, Vector, restore_vectors
from cotaudit.export.manifest import MANIFEST, Manifest, RubricsFile, check_export
from cotaudit.importers.response_files import import_responses
from cotaudit.review.chains import Line, read_chains
from cotaudit.review.inbox import find_files
from cotaudit.review.pseudonyms import copies
from cotaudit.store import transfer
from cotaudit.store.draws import AuditItem, Draw
from cotaudit.store.study import Study
from cotaudit.store.transfer import ADDRESSES, set_matched
from cotaudit.store.verdicts import JudgeVersion
from cotaudit.study.config import Audit, Design
from cotaudit.study.folder import rubric_files, write_files, write_whole
from cotaudit.tabular.reader import Row, read_rows

DATA_FILES = ("responses.jsonl", "verdicts.jsonl", "audit.jsonl", "rubrics.json", "history.jsonl")
_RESTORED = "restored"  # a setting: the digest of the data that this study was restored from
_VERDICT, _DRAW, _ITEM, _VECTOR = TypeAdapter(Verdict), TypeAdapter(Draw), TypeAdapter(AuditItem), TypeAdapter(Vector)

T = TypeVar("T")


@dataclass
class Restored:
    already: bool = False
    responses: int = 0
    entries: int = 0
    notes: list[str] = field(default_factory=list)


def restore_export(study: Study, folder: Path) -> Restored:
    """All or nothing. It may change study.toml, so open the study again before using it."""
    try:
        manifest, chains = check_export(folder)
    except CotauditError as error:
        raise InputError(str(error)) from None
    needed = (*DATA_FILES, VECTORS) if manifest.design.embedding else DATA_FILES
    if unlisted := [name for name in needed if name not in manifest.files]:
        raise InputError(f"{folder / MANIFEST}: it does not list {unlisted[0]}. Export again.")
    identity = digest([manifest.files[name] for name in needed])
    done, settings = Restored(), study.file.read_bytes()
    try:
        with study.db.writing():
            if study.db.setting(_RESTORED) == identity:
                return Restored(already=True)
            if transfer.holds_judgements(study.db):
                raise InputError(
                    f"{study.folder} already has verdicts, labels or an audit. Restore the export into a new study "
                    "made by `cotaudit init`, or add to this one with `import responses` and `import labels`."
                )
            rubrics = _rubrics(folder / "rubrics.json")
            files = _study_files(study, manifest, rubrics, done.notes)
            transfer.replace_rubrics(study.db, rubrics)
            if (folder / "responses.jsonl").stat().st_size:
                done.responses = import_responses(study, folder / "responses.jsonl", restoring=True).added
            for response_id in filter(study.responses.result, manifest.awaiting_controls):
                set_matched(study.db, response_id, True)
            _restore_verdicts(study, folder, manifest)
            _restore_audits(study, folder)
            study.db.set_setting(ADDRESSES, manifest.addresses)
            _restore_design(study, folder, manifest.design, done.notes)
            for line in (line for lines in _history(study, manifest, chains, done.notes) for line in lines):
                study.history.adopt(line.entry)
                done.entries += 1
            if manifest.wordings:
                study.history.set_synced_wordings(manifest.wordings)
            study.db.set_setting("margin", manifest.margin)
            study.db.set_setting(_RESTORED, identity)
            write_files(study.folder, files)
    except BaseException:
        if study.file.read_bytes() != settings:
            write_whole(study.file, settings)
        raise
    if manifest.versions.get("reader") != str(READER_VERSION):
        done.notes.append("Another version of cotaudit read these replies, so some answers may now be read otherwise.")
    if manifest.gpqa_withheld:
        done.notes.append(
            f"The export lacks the texts of {manifest.gpqa_withheld:,} responses to GPQA. Their answers, verdicts and "
            "labels count as before, but they can't be read or judged again, and the null leaves them out. For that, "
            "ask for an export made with --with-gpqa."
        )
    return done


def _history(study: Study, manifest: Manifest, chains: dict[str, list[Line]], notes: list[str]) -> list[list[Line]]:
    """In a clone, annotations/ has the exported labels under real names. Both together would count twice."""
    waiting = [lines for path in find_files(study.folder).labels for lines in read_chains(path).values()]
    firsts = [lines[0].entry for lines in (*chains.values(), *waiting)]
    if not any(copies(firsts)):
        return list(chains.values())
    real = {line.entry.hash: (lines, number) for lines in waiting for number, line in enumerate(lines, 1)}
    if any(head.study_hash not in real for head in manifest.heads):
        raise InputError(
            f"{study.folder / 'annotations'} holds some of the export's labels under other names, and they would count "
            "twice. Run `cotaudit sync` in the study that made the export and fetch its annotations/, or restore into "
            "a new folder."
        )
    notes.append("The label history is taken from annotations/, which has it with real names and notes.")
    return [lines[:number] for lines, number in (real[head.study_hash] for head in manifest.heads)]


def _rubrics(path: Path) -> list[Rubric]:
    try:
        return RubricsFile.model_validate_json(path.read_bytes()).rubrics
    except ValidationError as error:
        raise InputError(f"{path}: {error.errors()[0]['msg']}. Export again, or upgrade cotaudit.") from None


def _study_files(study: Study, manifest: Manifest, rubrics: list[Rubric], notes: list[str]) -> dict[str, bytes]:
    """The export's own rubrics, and study.toml with the settings that its claims rest on."""
    current = {rubric.name: rubric for rubric in rubrics if manifest.rubrics.get(rubric.name) == rubric.version}
    ours = {name: rubric.model_dump(exclude={"version"}) for name, rubric in study.rubrics.items()}
    own = [current[name] for name in manifest.rubrics if name in current]
    files = rubric_files(
        study.folder, [each for each in own if each.model_dump(exclude={"version"}) != ours.get(each.name)]
    )
    document: Any = tomlkit.parse(read_text(study.file))
    changed = [f"the rubric {path}" for path in files]
    for path in files:
        document.setdefault("rubrics", tomlkit.aot()).append({"path": path})
    if manifest.seed != study.config.seed:
        if transfer.holds_responses(study.db):  # another seed would plan other trials
            notes.append(f"study.toml keeps its seed, {study.config.seed}. The export's was {manifest.seed}.")
        else:
            document["seed"] = manifest.seed
            changed.append(f"seed = {manifest.seed}")
    audit = study.config.audit
    for name, value in (manifest.audit | {"margin": manifest.margin}).items():
        if name not in Audit.model_fields or getattr(audit, name) == value:
            continue
        if name in audit.model_fields_set:
            notes.append(f"study.toml keeps its {name}, {getattr(audit, name)}. The export's was {value}.")
        elif name != "margin":
            document.setdefault("audit", {})[name] = value
            changed.append(f"{name} = {value}")
    if changed:
        notes.append(f"Put into study.toml, as in the export: {', '.join(changed)}.")
        files[study.file.name] = tomlkit.dumps(document).encode()
    return files


def _rows(path: Path) -> Iterator[Row]:
    return read_rows(path, ()) if path.stat().st_size else iter(())


def _record(study: Study, kind: TypeAdapter[T], row: Row, *without: str) -> T:
    values = {name: value for name, value in row.values.items() if name not in without}
    if "response_id" in values:
        values["subject"] = (response_id := values.pop("response_id"), values.pop("control_id", ""))
        if study.responses.result(str(response_id)) is None:
            raise InputError(f"{row.place}: the response {response_id!r} is not in the export. Export again.")
    try:
        return kind.validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{row.place}, {problem['loc'][0]}: {problem['msg']}. Export again.") from None


def _restore_verdicts(study: Study, folder: Path, manifest: Manifest) -> None:
    # All count as imported, which keeps their order whatever judges the new study.toml declares.
    versions = [JudgeVersion(**judge.model_dump())._replace(imported=True) for judge in manifest.judges]
    verdicts = (
        (_record(study, _VERDICT, row, "current"), bool(row.values.get("current")))
        for row in _rows(folder / "verdicts.jsonl")
    )
    transfer.replace_verdicts(study.db, versions, verdicts)


def _restore_audits(study: Study, folder: Path) -> None:
    draws, items = [], defaultdict(list)
    for row in _rows(folder / "audit.jsonl"):
        if row.values.get("type") == "draw":
            draws.append(_record(study, _DRAW, row, "type"))
        else:
            items[row.values.get("rubric")].append(_record(study, _ITEM, row, "type", "rubric"))
    for draw in draws:
        study.audits.save(draw, items.pop(draw.rubric, []))


def _restore_design(study: Study, folder: Path, design: Design, notes: list[str]) -> None:
    study.db.set_setting("design", design.model_dump())
    if design.embedding:
        restore_vectors(study, design.embedding, (_record(study, _VECTOR, row) for row in _rows(folder / VECTORS)))
    ours = study.design
    kept = design.variant_of.items() <= ours.variant_of.items() and design.reframes.items() <= ours.reframes.items()
    if not kept or ours.embedding != design.embedding:
        notes.append("Models, personas or the null differ from the export's, and claims follow study.toml.")
