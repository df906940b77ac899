"""The steps of `cotaudit demo` that no other command has."""

from pathlib import Path

from cotaudit.core.errors import InputError
from cotaudit.core.toml_files import load_toml
from cotaudit.export.manifest import holds_export
from cotaudit.export.restore import restore_export
from cotaudit.review.audit import grow_audit, least_size
from cotaudit.store.study import Study
from cotaudit.study.config import Config
from cotaudit.study.folder import DATASETS, create_study

_AUDIT_SIZE = 24


def make_study(folder: Path, name: str) -> list[str]:
    """Goes on with an earlier demo in this folder, and touches no other study. Returns notes for the user."""
    file = folder / "study.toml"
    if file.exists() and file.stat().st_size:  # a full disk leaves an empty one
        if load_toml(file, Config).name != name:
            raise InputError(f"{file} is another study. Give the demo a folder of its own with -C.")
        return []
    if holds_export(folder / "exports"):
        raise InputError(
            f"{folder / 'exports'} holds another study's export, which the demo's would replace. "
            "Give the demo a folder of its own with -C."
        )
    return create_study(folder, name)


def restore_recording(folder: Path) -> None:
    with Study(folder) as study:
        if not study.responses.results():
            restore_export(study, DATASETS / "recorded-demo")


def draw_audits(folder: Path) -> None:
    with Study(folder) as study:
        for rubric in study.rubrics.values():
            if (least := least_size(study, rubric)) and not study.audits.draws(rubric.name):
                grow_audit(study, rubric, max(least, _AUDIT_SIZE))
