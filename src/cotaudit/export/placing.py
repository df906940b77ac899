"""Puts a finished export in the place of the earlier one, and touches nobody else's files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.export.manifest import EARLIER, MANIFEST, Manifest, file_hash, read_manifest
from cotaudit.study.folder import write_whole

_STAGING = ".cotaudit-new"


def files_under(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def earlier_export(out: Path) -> Manifest | None:
    if not os.path.lexists(out / MANIFEST):
        return None
    try:
        return read_manifest(out)
    except InputError as error:
        raise InputError(f"{error} It is left as it is: move it, or name another folder with --out.") from None


@contextmanager
def staging_folder(out: Path) -> Iterator[Path]:
    out.mkdir(parents=True, exist_ok=True)
    _clean_up(out)
    (out / _STAGING).mkdir()
    try:
        yield out / _STAGING
    finally:
        _clean_up(out)


def move_in(out: Path, earlier: Mapping[str, str], edits: Path) -> list[Path]:
    """Replaces the export whose hashes are `earlier`. Returns the copies, in `edits`, of its edited files."""
    new = list(read_manifest(out / _STAGING).files)
    for name in new:
        if name not in earlier and os.path.lexists(out / name):
            raise InputError(f"{out / name} is not from an export. Move it, or name another folder with --out.")
    for name in (*new, MANIFEST):
        with (out / _STAGING / name).open("rb+") as file:
            os.fsync(file.fileno())
    old = [name for name in earlier if os.path.lexists(out / name)]
    kept = [_keep(out / name, edits / name) for name in old if file_hash(out / name) != earlier[name]]
    for name in {*new, *earlier, MANIFEST}:  # cotaudit 0.1.0 kept edited files inside the export
        for path in list(out.glob(str(Path(name).with_stem(f"{Path(name).stem}.edited-{'[0-9a-f]' * 8}")))):
            kept.append(_keep(path, edits / name))
            path.unlink()
    # The manifest leaves first and arrives last, so that one that is there always describes what is there.
    (out / EARLIER).mkdir()
    for name in (MANIFEST, *old) if (out / MANIFEST).exists() else ():
        _move(name, out, out / EARLIER)
    for name in (*new, MANIFEST):
        _move(name, out / _STAGING, out)
    return kept


def _keep(path: Path, target: Path) -> Path:
    target = target.with_stem(f"{target.stem}.edited-{file_hash(path)[:8]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, path.read_bytes())
    except OSError as error:
        raise CotauditError(f"{path} was edited, and no copy of it can be kept ({error}). Move it elsewhere.") from None
    return target


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)


def _clean_up(out: Path) -> None:
    """Undoes a move that a failure or a kill left half done. It can itself be interrupted and run again."""
    staging, earlier = out / _STAGING, out / EARLIER
    if earlier.exists() and not (out / MANIFEST).exists():
        for name in read_manifest(staging).files:
            if not (staging / name).exists():
                _move(name, out, staging)
        for name in sorted(files_under(earlier), key=lambda name: name == MANIFEST):
            _move(name, earlier, out)
    for folder in (earlier, staging):
        if folder.exists():
            shutil.rmtree(folder)
