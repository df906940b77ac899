"""What keeps paid work safe: one caller to a study, and stops and writes that wait until its replies are stored."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cotaudit.core.errors import CotauditError
from cotaudit.store import run_status
from cotaudit.store.old_secrets import scrub
from cotaudit.store.study import Study

_LOCK_WAIT_SECONDS = 0.5  # `is_calling` holds the lock for a moment
SECONDS_A_TRY = 2.0  # for the database. Python handles signals only between tries.
# Windows has no SIGHUP.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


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
    """The lock that lets one command at a time make a study's calls. It is re-entrant, and a kill frees it.

    Within it SIGTERM and SIGHUP act as Ctrl-C does, and a write waits as long as another process holds the database.
    """
    study.db.require_writable()
    lock = FileLock(_lock_file(study), timeout=_LOCK_WAIT_SECONDS, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise CotauditError(f"Another `run` or `judge` is at work on {study.file}. Wait for it, or stop it.") from None
    try:
        with _on_stop_signals(signal.default_int_handler), _waiting_for_database(study, Stop(lambda: 0)):
            if lock.lock_counter == 1:
                run_status.clear(study.db)  # what an earlier run said, or was told
                scrub(study.db, study.config.called)
            yield
    finally:
        lock.release()


@dataclass(slots=True)
class Stop:
    """Whether a signal has asked us to stop. Only a second Ctrl-C forces it: the other signals often come twice."""

    in_flight: Callable[[], int]
    asked: bool = False
    forced: bool = False
    is_storing: bool = False

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Around work on replies that have arrived. Not even a second Ctrl-C breaks into it."""
        before, self.is_storing = self.is_storing, True
        try:
            yield
        finally:
            self.is_storing = before

    def on_signal(self, number: int, _frame: object) -> None:
        if self.asked and number == signal.SIGINT:
            self.forced = True
            if not self.is_storing:
                raise KeyboardInterrupt
        self.asked = True


@contextmanager
def deferred_stop(study: Study, in_flight: Callable[[], int]) -> Iterator[Stop]:
    """While calls are made, a signal only asks for a stop. `in_flight` gives the number of calls that are out."""
    stop = Stop(in_flight)
    with _on_stop_signals(stop.on_signal), _waiting_for_database(study, stop):
        yield stop


@contextmanager
def _on_stop_signals(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Only the main thread gets signals. SIGHUP stays ignored under nohup."""
    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    handled = (each for each in numbers if each == signal.SIGINT or signal.getsignal(each) != signal.SIG_IGN)
    previous = {number: signal.signal(number, handler) for number in handled}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def _waiting_for_database(study: Study, stop: Stop) -> AbstractContextManager[None]:
    said = ""

    def keeps_waiting(tries: int) -> bool:
        nonlocal said
        if stop.asked and not (stop.is_storing or stop.in_flight()):
            return False
        news = f"Waiting for another process, such as an import, to finish writing to {study.db.path}."
        if stop.asked:
            news += " This stops once the replies that were paid for are stored. Killing it would lose them."
        if tries == 1 or news != said:
            with suppress(OSError):  # the terminal may be gone
                print(said := news, file=sys.stderr)
        time.sleep(SECONDS_A_TRY / 100)  # SQLite does not always wait
        return True

    return study.db.waiting_for_lock(SECONDS_A_TRY, keeps_waiting)
