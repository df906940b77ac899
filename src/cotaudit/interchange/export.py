"""`export`."""

import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

from cotaudit.interchange import data_files, placing
from cotaudit.interchange.dataset import write_dataset
from cotaudit.interchange.manifest import HISTORY, MANIFEST, Head, Judge, Manifest, RubricsFile, file_hash
from cotaudit.interchange.pseudonyms import Pseudonyms
from cotaudit.interchange.vectors import write_vectors
from cotaudit.reading import READER_VERSION
from cotaudit.review.chains import stored_chains
from cotaudit.store.imports import matched_ids, stored_names
from cotaudit.store.rubrics import stored_rubrics
from cotaudit.store.study import Study
from cotaudit.study.caveats import gpqa_banks
from cotaudit.study.errors import CotauditError, InputError
from cotaudit.study.records import digest, timestamp

Documents = Callable[[Path, Mapping[str, str]], None]

_GITATTRIBUTES = "# The manifest records these files' hashes, so git must keep their line endings.\n* -text\n"
_GPQA = (
    "These files may hold questions of GPQA (bank {}), whose authors ask that they not be republished. "
    "If so, do not put them online."
)


@dataclass
class Exported:
    files: list[str] = field(default_factory=list)
    responses: int = 0
    warnings: list[str] = field(default_factory=list)


def export_study(study: Study, out: Path, *, pseudonyms: bool = False, documents: Documents | None = None) -> Exported:
    """`documents` gets the folder to add its files to, and the name to show for each person."""
    if (out / "study.toml").exists() or out.resolve() == (study.folder / "annotations").resolve():
        raise InputError(f"{out} holds a study's own files. Name another folder with --out, such as exports.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder with --out.")
    if not os.access(nearest := next(each for each in (out, *out.resolve().parents) if each.exists()), os.W_OK):
        raise CotauditError(f"{nearest} is read-only. Name a folder where you can write with --out.")
    gpqa = gpqa_banks(study.folder, study.config.banks, stored_names(study.db, "bank"))
    done = Exported(warnings=[_GPQA.format(", ".join(gpqa))] if gpqa else [])
    with _lock(study, out), placing.staging_folder(out) as staging:
        if ".gitattributes" in placing.earlier_files(out) or not os.path.lexists(out / ".gitattributes"):
            (staging / ".gitattributes").write_bytes(_GITATTRIBUTES.encode())
        with study.db.reading():
            manifest, shown = _write_data(study, staging, pseudonyms, done)
            if documents:
                documents(staging, shown)
        manifest.files = {name: file_hash(staging / name) for name in placing.files_under(staging)}
        (staging / MANIFEST).write_bytes(manifest.model_dump_json(indent=1).encode() + b"\n")
        done.warnings += [f"Kept an edited file of the earlier export as {path}." for path in placing.move_in(out)]
    done.files = [*manifest.files, MANIFEST]
    return done


def _lock(study: Study, out: Path) -> FileLock:
    """One export at a time. The lock's file stays behind, so it can't be in the folder that is published."""
    if study.db.read_only:
        return FileLock(Path(gettempdir(), f"cotaudit-{digest(str(out.resolve()))[:16]}.exporting"))
    return FileLock(f"{study.db.path}.exporting")


def _judges(study: Study, rubrics: list[str]) -> list[Judge]:
    judges = []
    for name in rubrics:
        order = study.judges(study.rubrics[name]) if name in study.rubrics else []
        rank = {judge: place for place, judge in enumerate(order)}
        versions = study.verdicts.versions(name)
        judges += [Judge(**each._asdict()) for each in sorted(versions, key=lambda each: rank.get(each.judge, 0))]
    return judges


def _write_data(study: Study, staging: Path, pseudonyms: bool, done: Exported) -> tuple[Manifest, dict[str, str]]:
    rubrics = stored_rubrics(study.db)
    names = list(dict.fromkeys(rubric.name for rubric in rubrics))
    judges = _judges(study, names)
    real = [[line.entry for line in lines] for lines in stored_chains(study).values()]
    chains, shown = real, {chain[0].rater: chain[0].rater for chain in real}
    scrub: data_files.Scrub = data_files.as_it_is
    if pseudonyms:
        mask = Pseudonyms(real, [judge.judge for judge in judges])
        chains, shown, scrub = mask.rechain(real), mask.shown, mask.scrub
    entries = [entry for chain in chains for entry in chain]

    data_files.write_jsonl(staging / "responses.jsonl", data_files.response_lines(study, scrub))
    data_files.write_jsonl(staging / "verdicts.jsonl", data_files.verdict_lines(study, scrub))
    data_files.write_jsonl(staging / "audit.jsonl", data_files.audit_lines(study, names))
    data_files.write_jsonl(staging / HISTORY, ({**entry.body(), "hash": entry.hash} for entry in entries))
    (staging / "rubrics.json").write_bytes(RubricsFile(rubrics=rubrics).model_dump_json(indent=1).encode() + b"\n")
    if embedding := study.design.embedding:
        write_vectors(staging, study, embedding)
    done.responses = write_dataset(staging / "dataset", study, scrub, done.warnings)
    if left_out := data_files.write_labels(staging / "labels.csv", study, entries, scrub):
        done.warnings.append(
            f"Labels that are only in {HISTORY}, as the study no longer has their label or response: {left_out:,}."
        )

    paired = {pair.treated_id for pair in study.responses.pairs() if pair.primary}
    manifest = Manifest(
        format="cotaudit-export-1",
        study=scrub(study.config.name),
        created_at=timestamp(),
        versions={
            **{name: version(name) for name in ("cotaudit", "numpy", "scipy")},
            "python": platform.python_version(),
            "reader": str(READER_VERSION),
        },
        seed=study.config.seed,
        audit_seeds={name: [draw.seed for draw in study.audits.draws(name)] for name in names},
        margin=study.margin,
        audit=study.config.audit.model_dump(exclude={"margin"}, exclude_none=True),
        design=study.design,
        pseudonyms=pseudonyms,
        rubrics={name: rubric.version for name, rubric in study.rubrics.items()},
        judges=judges,
        heads=[
            Head(chain=last.chain, rater=last.rater, entries=last.seq, hash=last.hash, study_hash=source.hash)
            for (*_, last), (*_, source) in zip(chains, real, strict=True)
        ],
        awaiting_controls=[id_ for id_ in matched_ids(study.db) if id_ not in paired],
        files={},
    )
    return manifest, shown
