"""Lays out a new study, and writes a study's own files."""

import json
import os
from pathlib import Path

from cotaudit.study.bundled import DATASETS
from cotaudit.study.errors import InputError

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
    """Overwrites nothing of the user's. Returns what it did about files that were there already."""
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
    """A failed copy ends at a disk block or inside a line. A person who shortens a file leaves whole lines."""
    if found == whole or not whole.startswith(found):
        return False
    return len(found) % _DISK_BLOCK == 0 or b"\n" not in whole[len(found) - 1 : len(found) + 1]


def _ignore_database(path: Path) -> list[str]:
    before = path.read_bytes() if path.exists() else b""
    if _IGNORED in before.splitlines():
        return []
    write_whole(path.resolve(), before + b"\n" * bool(before) + _GITIGNORE)
    return [f"Added {_IGNORED.decode()} to {path}."] if before else []
