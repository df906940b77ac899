"""Finds out which files a user's function reads or imports, so that an edit to any of them is noticed.

Python reports each file that it opens to an audit hook. It does not see what compiled libraries open by themselves.
"""

import hashlib
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from cotaudit.core.records import digest

_LARGEST_HASHED = 2**24  # bytes. A larger file, such as a model's weights, is known by its size and date.
_SYSTEM = ("/dev/", "/proc/", "/sys/", sysconfig.get_path("stdlib") + os.sep)
_INSTALLED = {"site-packages", "dist-packages"}

_thread = threading.local()  # its `reads` is the FileReads that is watching, if any
_imported: set[str] = set()  # the user's own modules that a watched function has imported


def file_state(folder: Path, name: str) -> str | None:
    """Changes when the file, or the listing of the folder, does. None if it can't be read."""
    path = folder / name
    try:
        if path.is_dir():
            names = sorted(each.name for each in path.iterdir())
            return digest([each for each in names if not each.startswith(("study.db", "__pycache__"))])
        status = path.stat()
        if path.is_file() and status.st_size <= _LARGEST_HASHED and _INSTALLED.isdisjoint(path.parts):
            return hashlib.sha256(path.read_bytes()).hexdigest()
        return f"{status.st_size} {status.st_mtime_ns}"
    except OSError:
        return None


class FileReads:
    """The files that have been read on this thread inside `watching`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.files: dict[
            str, str | None
        ] = {}  # by path, relative if it lies in the folder: `file_state` when first read

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install_hook()
        modules, bytecode = len(sys.modules), sys.dont_write_bytecode
        _thread.reads, sys.dont_write_bytecode = self, True  # cached bytecode can outlive a quick edit
        try:
            yield
        finally:
            _thread.reads, sys.dont_write_bytecode = None, bytecode
            for name, module in list(sys.modules.items())[modules:] if len(sys.modules) > modules else ():
                if _is_users_source(getattr(module, "__file__", None)) and name.partition(".")[0] != "cotaudit":
                    _imported.add(name)

    def note(self, given: str) -> None:
        with suppress(ValueError):
            given = source_from_cache(given)
        path = Path(given).parent.resolve() / Path(given).name  # a link stays, as it may be pointed elsewhere
        if str(path).startswith(_SYSTEM) and _INSTALLED.isdisjoint(path.parts):
            return
        name = str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)
        if name not in self.files:
            self.files[name] = file_state(self._folder, name)


def forget_imports() -> None:
    """Makes Python import the user's modules afresh: a notebook or the app outlives an edit to them."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    invalidate_caches()


def _is_users_source(file: object) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py")
    return is_source and not str(file).startswith(_SYSTEM) and _INSTALLED.isdisjoint(Path(str(file)).parts)


@cache
def _install_hook() -> None:
    """A hook can't be removed, so there is one for the process."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.listdir", "os.scandir") or (reads := getattr(_thread, "reads", None)) is None:
        return
    if event == "open":
        wanted = not arguments[2] & (os.O_WRONLY | os.O_APPEND)
    else:  # an import lists every folder in which it looks
        wanted = "importlib" not in sys._getframe(1).f_code.co_filename
    if wanted and isinstance(arguments[0], str | bytes | os.PathLike):
        _thread.reads = None  # noting a file opens it too
        try:
            reads.note(os.fsdecode(arguments[0]))
        finally:
            _thread.reads = reads
