"""A run's progress, for the app to show, and the app's orders to pause or stop that run."""

from dataclasses import asdict, dataclass, fields
from typing import Literal, TypeAlias

from cotaudit.store.connection import Connection

Order: TypeAlias = Literal["pause", "stop"]
State: TypeAlias = Literal["running", "paused", "stopping", "ended"]

_STATUS, _ORDER = "run_status", "run_order"


@dataclass(frozen=True, slots=True)
class RunStatus:
    state: State = "ended"
    title: str = ""
    done: int = 0
    total: int | None = None
    failed: int = 0
    in_flight: int = 0
    rate: float | None = None  # calls a second, lately
    spent: float | None = None  # by the study, in US dollars
    unpriced: int = 0  # calls that `spent` leaves out
    budget: float | None = None
    ending: str = ""  # why it ended before its work did


def publish(db: Connection, status: RunStatus) -> None:
    with db.writing():
        db.set_setting(_STATUS, asdict(status))


def status(db: Connection) -> RunStatus | None:
    """The status that was last published. Its run may have died since."""
    stored = db.setting(_STATUS)
    known = {field.name for field in fields(RunStatus)}
    return RunStatus(**{name: value for name, value in stored.items() if name in known}) if stored else None


def give_order(db: Connection, order: Order | None) -> None:
    with db.writing():
        db.set_setting(_ORDER, order)


def order(db: Connection) -> Order | None:
    given: Order | None = db.setting(_ORDER)
    return given


def clear(db: Connection) -> None:
    with db.writing():
        db.execute("DELETE FROM settings WHERE name IN (?, ?)", [_STATUS, _ORDER])
