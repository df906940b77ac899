"""One connection to study.db, safe to use beside other processes."""

import json
import os
import shutil
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from filelock import FileLock
from sqlite_utils import Database

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import canonical_json
from cotaudit.store.schema import migrations

LOCK_WAIT_SECONDS = 30.0


class StoreError(CotauditError):
    """The database could not be read or written: locked, full, read-only or damaged."""


def _files(path: Path) -> dict[str, Path]:
    """A database's files, by suffix. The -wal file holds commits that the main one still lacks."""
    return {suffix: file for suffix in ("", "-wal", "-shm") if (file := Path(f"{path}{suffix}")).exists()}


def _copy(path: Path, target: Path) -> None:
    """Makes a consistent copy of a database, without writing to its folder."""
    files = _files(path)
    if files.keys() == {"", "-wal", "-shm"}:  # someone may be writing, and only SQLite can read past them
        source = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=LOCK_WAIT_SECONDS)
        with closing(source), closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
        return
    changed_at = [file.stat().st_mtime_ns for file in files.values()]
    for suffix in files.keys() - {"-shm"}:
        shutil.copyfile(files[suffix], f"{target}{suffix}")
    if changed_at != [file.stat().st_mtime_ns for file in _files(path).values()]:
        raise StoreError(f"{path} changed while it was being read. Try again.")


class Connection:
    """A read-only study is read from a private copy, since even reading may need a migration or a lock file."""

    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self.path = opened = path
        self.read_only = not all(os.access(each, os.W_OK) for each in (path.parent, *_files(path).values()))
        self._private = TemporaryDirectory(prefix="cotaudit-") if self.read_only else None
        self._refuses_writes = False
        self._waits_on: Callable[[int], bool] = lambda _tries: False
        with self._explained():
            if self._private:
                _copy(path, opened := Path(self._private.name, path.name))
            self._db = Database(sqlite3.connect(opened, timeout=lock_wait), execute_plugins=False)
            self._db.execute("PRAGMA foreign_keys = ON")
            self._migrate(opened)
            self._refuse_writes(self.read_only)

    def _refuse_writes(self, refuse: bool) -> None:
        if refuse != self._refuses_writes:
            self._db.execute(f"PRAGMA query_only = {refuse}")
            self._refuses_writes = refuse

    @contextmanager
    def catching_up(self) -> Iterator[None]:
        """Allows writes that every command would make on opening the study. A read-only one keeps them in its copy."""
        before = self._refuses_writes
        self._refuse_writes(False)
        try:
            yield
        finally:
            self._refuse_writes(before)

    def require_writable(self) -> None:
        if self._refuses_writes:
            raise StoreError(
                f"The study in {self.path.parent.resolve()} is read-only, and this would change it. "
                "Copy the folder to a place where you can write, and work there."
            )

    def _migrate(self, opened: Path) -> None:
        applied, pending = migrations.applied(self._db), migrations.pending(self._db)
        known = migrations.pending(Database(memory=True, execute_plugins=False))
        if {step.name for step in applied} - {step.name for step in known}:
            raise InputError(f"{self.path} was written by a newer cotaudit. Upgrade cotaudit to open it.")
        if pending:
            with FileLock(f"{opened}.migrating"):
                self._db.enable_wal()
                migrations.apply(self._db)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            self._explain(error)

    def _explain(self, error: sqlite3.DatabaseError) -> NoReturn:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise error  # a broken constraint is our bug, and not something that the user can fix
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY:
            self.require_writable()
        raise StoreError(f"{self.path}: {error}.") from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All or nothing. Takes the write lock first, so that what is read inside still holds at commit."""
        connection = self._db.conn
        if connection.in_transaction:
            with self._db.atomic():
                yield
            return
        with self._explained():
            self._take_lock()
            try:
                yield
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def _take_lock(self) -> None:
        for tries in count(1):
            try:
                self._db.conn.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not self._waits_on(tries):
                    raise

    @contextmanager
    def waiting_for_lock(self, seconds_a_try: float, waits_on: Callable[[int], bool]) -> Iterator[None]:
        """Inside, a write that finds the database locked tries again for as long as `waits_on(tries)` is true."""
        before, milliseconds = self._waits_on, self.value("PRAGMA busy_timeout")
        self._waits_on = waits_on
        self.value(f"PRAGMA busy_timeout = {seconds_a_try * 1000:.0f}")
        try:
            yield
        finally:
            self._waits_on = before
            self.value(f"PRAGMA busy_timeout = {milliseconds}")

    def as_one_write(self) -> AbstractContextManager[None]:
        """Like `writing`, but joins a surrounding write without a savepoint, which would flush the search index."""
        return nullcontext() if self._db.conn.in_transaction else self.writing()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several queries see one state of the study, whatever other processes write meanwhile."""
        with self._explained(), self._db.atomic():
            yield

    def execute(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> sqlite3.Cursor:
        try:  # `_explained` takes longer than most statements do
            return self._db.execute(sql, parameters)
        except sqlite3.DatabaseError as error:
            self._explain(error)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.writing():
            self._db.conn.executemany(sql, rows)

    def value(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters).fetchmany(1)
        return rows[0][0] if rows else None

    def insert(self, table: str, row: Mapping[str, Any], *, replace: bool = False) -> int:
        columns = '", "'.join(row)
        verb = "REPLACE" if replace else "INSERT"
        sql = f'{verb} INTO {table} ("{columns}") VALUES ({", ".join("?" * len(row))})'
        return self.execute(sql, list(row.values())).lastrowid or 0

    def setting(self, name: str) -> Any:
        return json.loads(self.value("SELECT value FROM settings WHERE name = ?", [name]) or "null")

    def set_setting(self, name: str, value: object) -> None:
        self.insert("settings", {"name": name, "value": canonical_json(value)}, replace=True)

    def close(self) -> None:
        self._db.close()
        if self._private:
            self._private.cleanup()


_CACHE_KIB = 512


class KeySet:
    """A set of ids or call keys in a temporary file, so that a large run needs little memory."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};
                CREATE TABLE keys (key TEXT PRIMARY KEY) WITHOUT ROWID; BEGIN"""
        )
        self._size = 0

    def add(self, key: str) -> bool:
        """Whether it is new."""
        added = self._db.execute("INSERT OR IGNORE INTO keys VALUES (?)", [key]).rowcount
        self._size += added
        return added > 0

    def discard(self, key: str) -> None:
        if self._size:
            self._size -= self._db.execute("DELETE FROM keys WHERE key = ?", [key]).rowcount

    def __contains__(self, key: str) -> bool:
        return self._size > 0 and bool(self._db.execute("SELECT 1 FROM keys WHERE key = ?", [key]).fetchall())

    def __iter__(self) -> Iterator[str]:
        for (key,) in self._db.execute("SELECT key FROM keys"):
            yield key

    def __len__(self) -> int:
        return self._size
