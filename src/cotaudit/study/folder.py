"""A study's folder: laying out a new one, and writing its files whole."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import tomlkit

from cotaudit.core.errors import InputError
from cotaudit.core.rubrics import Rubric

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries the repository's datasets/ inside the package; a checkout has it at its root.
DATASETS = _PACKAGE / "datasets" if (_PACKAGE / "datasets").is_dir() else _PACKAGE.parents[1] / "datasets"

_IGNORED = b"study.db*"
_GITIGNORE = b"# Labels travel in annotations/; a database does not merge.\n" + _IGNORED + b"\n"
_DISK_BLOCK = 512  # bytes


def write_whole(path: Path, content: bytes) -> None:
    """A kill or a full disk leaves the file as it was."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def create_study(folder: Path, template: str = "hints") -> list[str]:
    """Makes a study from a template, and overwrites no file of the user's. Returns notes on those that it found."""
    file = folder / "study.toml"
    text = (DATASETS / "studies" / f"{template}.toml").read_text(encoding="utf-8")
    name = json.dumps(folder.resolve().name or "study", ensure_ascii=False)
    settings = text.replace('name = "example"', f"name = {name}", 1).encode()
    if file.exists() and not _is_cut(file.read_bytes(), settings):
        raise InputError(f"{file} already exists. Edit it, or name another folder with -C.")
    for name in ("datasets", "annotations", "exports"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    notes = _ignore_database(folder / ".gitignore")
    files = {folder / "datasets" / bank.name: bank.read_bytes() for bank in (DATASETS / "banks").glob("*.csv")}
    files |= {folder / prompt.name: prompt.read_bytes() for prompt in (DATASETS / "studies" / template).glob("*.txt")}
    files[file] = settings  # last, so that a folder with a study.toml has all the rest
    for path, content in files.items():
        if not path.exists():
            write_whole(path, content)
        elif _is_cut(found := path.read_bytes(), content):
            write_whole(path, content)
            notes.append(f"Completed {path}, which was cut off at {len(found):,} bytes.")
        elif found != content:
            notes.append(f"Kept your {path}, which differs from the one that comes with cotaudit.")
    return notes


def _is_cut(found: bytes, whole: bytes) -> bool:
    """Whether `found` is a failed copy of `whole`.

    That ends at a disk block or inside a line. A person who shortens a file leaves whole lines.
    """
    if found == whole or not whole.startswith(found):
        return False
    return len(found) % _DISK_BLOCK == 0 or b"\n" not in whole[len(found) - 1 : len(found) + 1]


def _ignore_database(path: Path) -> list[str]:
    """Adds study.db to a .gitignore. Returns a note if the file was the user's."""
    before = path.read_bytes() if path.exists() else b""
    if _IGNORED in before.splitlines():
        return []
    write_whole(path.resolve(), before + b"\n" * bool(before) + _GITIGNORE)
    return [f"Added {_IGNORED.decode()} to {path}."] if before else []


def rubric_files(folder: Path, rubrics: Iterable[Rubric]) -> dict[str, bytes]:
    """The content of each rubric's file, by its path within a study."""
    files = {
        f"rubrics/{rubric.name}.toml": tomlkit.dumps(rubric.model_dump(mode="json", exclude={"version"})).encode()
        for rubric in rubrics
    }
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise InputError(f"{folder / name} is in the way of a rubric of the same name. Move it elsewhere.")
    return files


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_whole(folder / name, content)
