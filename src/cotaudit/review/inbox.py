"""Finds what reviewers have sent. A file is known by its content, since mail and people rename and misplace files."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from cotaudit.review.chains import ChainError

ANNOTATIONS = "annotations"
PACK_NAME = "Audit for "  # how the name in a pack's study.toml begins
DROPPED = ".dropped"  # ends the name of a draw that was given up for another

_ENTRY = re.compile(rb'(<{7}.*\n)?[\s\[]*\{(?s:.*)"chain":\s*"[0-9a-f]{16}"')
_RECORD = re.compile(rb'[\s\[]*\{\s*"format":\s*"cotaudit-(draw|versions)-')
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")


@dataclass
class Inbox:
    labels: list[Path] = field(default_factory=list)
    draws: list[Path] = field(default_factory=list)
    versions: list[Path] = field(default_factory=list)
    databases: list[Path] = field(default_factory=list)  # of packs, whose reviewer may not have run `sync`
    skipped: list[Path] = field(default_factory=list)  # in annotations/, and none of these

    def take(self, path: Path) -> bool:
        """Files the path under its kind. False if it is of none."""
        with path.open("rb") as file:
            # Without byte order marks and NULs, UTF-16 is recognised too, so that reading it can name the fault.
            start = file.read(1024).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
        if record := _RECORD.match(start):
            (self.draws if record[1] == b"draw" else self.versions).append(path)
        elif _ENTRY.match(start) and b'"control_id"' in start:
            self.labels.append(path)
        else:
            return False
        return True


def find_files(folder: Path) -> Inbox:
    """Looks in annotations/ at any depth, in the study's own folder, and in the packs that lie there."""
    found, home = Inbox(), folder / ANNOTATIONS
    for path in _files_under(home):
        if path.name == "study.db":
            found.databases.append(path)
        elif found.take(path) or path.name.startswith("."):
            continue
        elif path.parent == home and path.suffix == ".jsonl":
            found.labels.append(path)  # damaged from its first line on, as reading it will report
        elif path.suffix.lower() in _ARCHIVES:
            raise ChainError(f"{path} may hold a reviewer's labels. Unpack it there, then move the archive away.")
        elif path.name != "README.md" and not any((above / "study.toml").exists() for above in _between(home, path)):
            found.skipped.append(path)
    for path in sorted(folder.iterdir()):
        if path == home or not os.access(path, os.R_OK):
            continue
        if path.is_file() and not path.name.startswith("study.db") and not path.name.endswith(DROPPED):
            found.take(path)
        elif _is_pack(path):
            found.databases += path.glob("study.db")
    return found


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _files_under(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for place, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != ".git"]
        paths += (Path(place, name) for name in names if not name.endswith((".partial", DROPPED)))
    return sorted(path for path in paths if path.is_file())


def _between(home: Path, path: Path) -> list[Path]:
    return [home / above for above in path.relative_to(home).parents]


def _is_pack(folder: Path) -> bool:
    file = folder / "study.toml"
    return os.path.isfile(file) and file.read_bytes().startswith(f'name = "{PACK_NAME}'.encode())  # noqa: PTH113
