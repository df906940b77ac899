"""How far a run has come, for its terminal and for the app, and the app's orders to it."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import timedelta

from cotaudit.llm.budget import Budget, dollars
from cotaudit.store import run_status
from cotaudit.store.connection import StoreError
from cotaudit.store.run_status import RunStatus, State
from cotaudit.store.study import Study

TICK_SECONDS = 0.5
_RATE_SECONDS = 300  # the embedded model answers in bursts
_NEWS = {"pause": "Paused from the app.", "stop": "Stopped from the app.", None: "Resumed from the app."}


class Meter:
    """Counts finished work, such as trials or verdicts, and its rate. A trial may take several calls."""

    def __init__(self, title: str, total: int | None) -> None:
        self.title, self.total = title, total
        self.done = self.failed = 0
        self.budget: Budget | None = None
        self._marks: deque[tuple[float, int]] = deque(maxlen=_RATE_SECONDS)  # a second or more apart
        self.restart_rate()

    def restart_rate(self) -> None:
        self._marks.clear()
        self._marks.append((time.monotonic(), self.done))

    def advance(self, *, failed: bool) -> None:
        self.done += 1
        self.failed += failed
        if (now := time.monotonic()) - self._marks[-1][0] >= 1:
            self._marks.append((now, self.done))

    def status(self) -> RunStatus:
        since, done_then = self._marks[0]
        seconds = time.monotonic() - since
        rate = (self.done - done_then) / seconds if seconds else 0
        status = RunStatus(title=self.title, done=self.done, total=self.total, failed=self.failed, rate=rate or None)
        if self.budget and (spend := self.budget.spend):
            return replace(status, spent=spend.total, unpriced=sum(spend.unpriced.values()), budget=self.budget.limit)
        return status


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(title: str, total: int) -> Iterator[Meter]:
    """Calls that are made within the block add their spend to this meter, and the app shows its count."""
    meter = Meter(title, total)
    token = _meter.set(meter)
    try:
        yield meter
    finally:
        _meter.reset(token)


def figures(status: RunStatus) -> list[str]:
    """Rate, spend, failures and time left, as far as they are known."""
    parts, rate = [], status.rate
    if rate:
        parts.append(f"{rate:.1f}/s" if rate >= 1 else f"{rate * 60:.1f}/min")
    if status.spent is not None:
        spent = dollars(status.spent) + ("" if status.budget is None else f" of {dollars(status.budget)}")
        unpriced = f"{spent} spent + {status.unpriced:,} unpriced calls" if status.spent else "spend unknown"
        parts.append(unpriced if status.unpriced else f"{spent} spent")
    if status.failed:
        parts.append(f"{status.failed:,} failed")
    if rate and status.total and status.done < status.total:
        parts.append(f"{timedelta(seconds=round((status.total - status.done) / rate))} left")
    return parts


class Watch:
    """A run's link to the app: it publishes the status and reads pause and stop orders, twice a second at most."""

    def __init__(self, study: Study, budget: Budget) -> None:
        self._db = study.db
        self._shared = _meter.get()
        self._meter = self._shared or Meter("Calls", None)
        self._meter.budget = budget
        self._order: run_status.Order | None = None
        self._published: RunStatus | None = None
        self._next_tick = 0.0

    @property
    def paused(self) -> bool:
        return self._order == "pause"

    @property
    def stopped(self) -> bool:
        return self._order == "stop"

    def count(self, *, failed: bool) -> None:
        if self._shared is None:
            self._meter.advance(failed=failed)

    def tick(self, in_flight: int, *, stopping: bool) -> str | None:
        """Says what has changed, if the app has given an order."""
        if time.monotonic() < self._next_tick:
            return None
        self._next_tick = time.monotonic() + TICK_SECONDS
        before = self._order
        if not self.stopped:
            self._order = run_status.order(self._db)
        if before == "pause":
            self._meter.restart_rate()
        state: State = "stopping" if stopping or self.stopped else "paused" if self.paused else "running"
        status = replace(self._meter.status(), state=state, in_flight=in_flight)
        self._publish(status if state == "running" else replace(status, rate=None))
        return None if self._order == before else _NEWS[self._order]

    def close(self, ending: str) -> None:
        self._publish(replace(self._meter.status(), rate=None, ending=ending))

    def _publish(self, status: RunStatus) -> None:
        if status != self._published:
            with suppress(StoreError):  # only a display is at stake; storing a reply reports the same fault
                run_status.publish(self._db, status)
                self._published = status
