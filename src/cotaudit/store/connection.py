"""One connection to study.db, safe to use beside other processes."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock
from sqlite_utils import Database

from cotaudit.store.schema import migrations
from cotaudit.study.errors import CotauditError, InputError
from cotaudit.study.records import canonical_json

LOCK_WAIT_SECONDS = 30.0


class StoreError(CotauditError):
    """The database could not be read or written: locked, full, read-only or damaged."""


class Connection:
    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self.path = path
        with self._explained():
            self._db = Database(sqlite3.connect(path, timeout=lock_wait), execute_plugins=False)
            self._db.execute("PRAGMA foreign_keys = ON")
            self._migrate()

    def _migrate(self) -> None:
        applied, pending = migrations.applied(self._db), migrations.pending(self._db)
        known = migrations.pending(Database(memory=True, execute_plugins=False))
        if {step.name for step in applied} - {step.name for step in known}:
            raise InputError(f"{self.path} was written by a newer cotaudit. Upgrade cotaudit to open it.")
        if pending:
            with FileLock(f"{self.path}.migrating"):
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
            raise error  # a broken constraint is our bug, and not something that the user can mend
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
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def as_one_write(self) -> AbstractContextManager[None]:
        """`writing`, for work whose failure ends any write around it. A savepoint would flush the search index."""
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
