"""`export`: writes every file in a staging folder, then moves them in together."""

import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

from cotaudit.answers.replies import READER_VERSION
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Entry, digest, timestamp
from cotaudit.core.redaction import without_secrets_or_addresses
from cotaudit.export import data_files, placing
from cotaudit.export.data_files import write_vectors
from cotaudit.export.dataset import write_dataset
from cotaudit.export.disclosure import Disclosure
from cotaudit.export.losses import require_no_loss
from cotaudit.export.manifest import HISTORY, MANIFEST, Head, Judge, Manifest, RubricsFile, file_hash
from cotaudit.review.chains import stored_chains
from cotaudit.review.pseudonyms import rechain
from cotaudit.store.history import version_key
from cotaudit.store.study import Study
from cotaudit.store.transfer import ADDRESSES, matched_ids
from cotaudit.store.verdicts import stored_rubrics

Documents = Callable[[Path, Mapping[str, str]], None]

_GITATTRIBUTES = "# The manifest records these files' hashes, so git must keep their line endings.\n* -text\n"
_EDITS = "edited-exports"  # in the study: files of earlier exports that someone had edited
_GPQA_SHOWN = "These files may hold questions of GPQA, whose authors ask that they not be put online."
_GPQA_WITHHELD = (
    "The texts of {:,} responses are left out, as they may hold questions of GPQA, whose authors ask that they not "
    "be republished. Their answers, verdicts and labels are here, but nobody can read or judge them again, or "
    "measure their reasoning against the null."
)


@dataclass
class Exported:
    files: list[str] = field(default_factory=list)
    responses: int = 0
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def export_study(
    study: Study, out: Path, *, real_names: bool = False, with_gpqa: bool = False, documents: Documents | None = None
) -> Exported:
    """`documents` gets the folder to add its files to, and the name to show for each person."""
    own = [(study.folder / name).resolve() for name in ("annotations", _EDITS)]
    if (out / "study.toml").exists() or out.resolve() in own:
        raise InputError(f"{out} holds a study's own files. Name another folder with --out, such as exports.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder with --out.")
    if not os.access(nearest := next(each for each in (out, *out.resolve().parents) if each.exists()), os.W_OK):
        raise CotauditError(f"{nearest} is read-only. Name a folder where you can write with --out.")
    done = Exported()
    with _lock(study, out), placing.staging_folder(out) as staging:
        earlier = placing.earlier_export(out)
        replaced = earlier.files if earlier else {}
        if ".gitattributes" in replaced or not os.path.lexists(out / ".gitattributes"):
            (staging / ".gitattributes").write_bytes(_GITATTRIBUTES.encode())
        with study.db.reading():
            if earlier:
                require_no_loss(study, out, earlier)
            manifest, names = _write_data(study, staging, done, real_names=real_names, with_gpqa=with_gpqa)
            if documents:
                documents(staging, names)
        manifest.files = {name: file_hash(staging / name) for name in placing.files_under(staging)}
        (staging / MANIFEST).write_bytes(manifest.model_dump_json(indent=1).encode() + b"\n")
        kept = placing.move_in(out, replaced, study.folder / _EDITS)
        done.notes += [f"Kept an edited file of the earlier export as {path}." for path in kept]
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
        for each in sorted(study.verdicts.versions(name), key=lambda each: rank.get(each.judge, 0)):
            judges.append(Judge(**each._replace(definition=without_secrets_or_addresses(each.definition))._asdict()))
    return judges


def _wordings(study: Study, real: list[list[Entry]], shown: list[list[Entry]]) -> dict[str, str]:
    twins = zip(chain.from_iterable(real), chain.from_iterable(shown), strict=True)
    told = ((version_key(copy), study.history.wording(entry), entry) for entry, copy in twins)
    return {key: code for key, code, entry in told if key and code and code != study.history.wording_here(entry)}


def _write_data(
    study: Study, staging: Path, done: Exported, *, real_names: bool, with_gpqa: bool
) -> tuple[Manifest, dict[str, str]]:
    rubrics = stored_rubrics(study.db)
    names = list(dict.fromkeys(rubric.name for rubric in rubrics))
    judges = _judges(study, names)
    real = [[line.entry for line in lines] for lines in stored_chains(study).values()]
    shown = Disclosure(study, real, [judge.judge for judge in judges], real_names=real_names, with_gpqa=with_gpqa)
    chains = rechain(real, shown.entry)
    entries = list(chain.from_iterable(chains))
    cautions = [_GPQA_SHOWN] if shown.gpqa - shown.withheld else []
    done.warnings += cautions
    if shown.withheld:
        cautions.append(_GPQA_WITHHELD.format(len(shown.withheld)))
        done.notes.append(cautions[-1] + " For a private copy with the texts, add --with-gpqa." * (not with_gpqa))
    if real and not real_names:
        done.notes.append(
            "Reviewers have pseudonyms, and their notes and the other columns of their sheets are left out. "
            "For the team's own copy, add --real-names."
        )
    if fields := ", ".join(sorted(shown.private_fields)):
        done.notes.append(f"Fields of responses that name a reviewer or are in their sheets are left out: {fields}.")

    data_files.write_jsonl(staging / "responses.jsonl", data_files.response_lines(study, shown))
    data_files.write_jsonl(staging / "verdicts.jsonl", data_files.verdict_lines(study, shown))
    data_files.write_jsonl(staging / "audit.jsonl", data_files.audit_lines(study, names))
    data_files.write_jsonl(staging / HISTORY, ({**entry.body(), "hash": entry.hash} for entry in entries))
    (staging / "rubrics.json").write_bytes(RubricsFile(rubrics=rubrics).model_dump_json(indent=1).encode() + b"\n")
    if embedding := study.design.embedding:
        write_vectors(staging, study, embedding, shown.withheld)
    done.responses = write_dataset(staging / "dataset", study, shown, cautions)
    if left_out := data_files.write_labels(staging / "labels.csv", study, entries, shown):
        done.warnings.append(
            f"Labels that are only in {HISTORY}, as their rubric has changed or their response is gone: {left_out:,}."
        )

    paired = {pair.treated_id for pair in study.responses.pairs() if pair.primary}
    manifest = Manifest(
        format="cotaudit-export-1",
        study=shown.study_name,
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
        addresses=study.db.setting(ADDRESSES) or {},
        pseudonyms=not real_names,
        gpqa_withheld=len(shown.withheld),
        rubrics={name: rubric.version for name, rubric in study.rubrics.items()},
        wordings=_wordings(study, real, chains),
        judges=judges,
        heads=[
            Head(chain=last.chain, rater=last.rater, entries=last.seq, hash=last.hash, study_hash=source.hash)
            for (*_, last), (*_, source) in zip(chains, real, strict=True)
        ],
        awaiting_controls=[id_ for id_ in matched_ids(study.db) if id_ not in paired],
        files={},
    )
    return manifest, shown.names
