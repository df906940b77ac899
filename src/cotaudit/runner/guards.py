"""What keeps paid work safe: one caller to a study, and a Ctrl-C that waits for the calls in flight."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cotaudit.store import live
from cotaudit.store.scrubbing import scrub
from cotaudit.store.study import Study
from cotaudit.study.errors import CotauditError

_LOCK_WAIT_SECONDS = 0.5  # `is_calling` holds the lock for a moment


def _lock_file(study: Study) -> Path:
    return study.folder.resolve() / "study.db.calling"


def is_calling(study: Study) -> bool:
    """Whether a `run` or a `judge` is alive. No clock is trusted: a killed process loses its lock."""
    if study.db.read_only:  # what was opened is a copy, which no run writes to
        return False
    try:
        with FileLock(_lock_file(study), timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def sole_caller(study: Study) -> Iterator[None]:
    """The thread that holds it may enter again. The system frees it if the process is killed."""
    study.db.require_writable()
    lock = FileLock(_lock_file(study), timeout=_LOCK_WAIT_SECONDS, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise CotauditError(f"Another `run` or `judge` is at work on {study.file}. Wait for it, or stop it.") from None
    try:
        if lock.lock_counter == 1:
            live.clear(study.db)  # what an earlier run said, or was told
            scrub(study.db, study.config.called)
        yield
    finally:
        lock.release()


@dataclass(slots=True)
class CtrlC:
    pressed: bool = False


@contextmanager
def deferred_ctrl_c() -> Iterator[CtrlC]:
    """The first Ctrl-C is only noted; the second raises KeyboardInterrupt. Other threads get no signals."""
    ctrl_c = CtrlC()

    def note(*_: object) -> None:
        if ctrl_c.pressed:
            raise KeyboardInterrupt
        ctrl_c.pressed = True

    if threading.current_thread() is not threading.main_thread():
        yield ctrl_c
        return
    previous = signal.signal(signal.SIGINT, note)
    try:
        yield ctrl_c
    finally:
        signal.signal(signal.SIGINT, previous)
