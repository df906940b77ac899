"""Makes the calls that are not stored yet, within the budget, and commits each reply as it arrives."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from typing import IO, Any, Generic, Protocol, TypeAlias, TypeVar

from cotaudit.answers.replies import unpack
from cotaudit.core.endpoints import Embedder, Endpoint
from cotaudit.core.errors import CotauditError
from cotaudit.core.records import Reply, Request
from cotaudit.llm.backend import backend_of
from cotaudit.llm.budget import Budget
from cotaudit.llm.client import ClientPool, Exchange
from cotaudit.llm.faults import ModelError
from cotaudit.llm.guards import Stop, deferred_stop, sole_caller
from cotaudit.llm.watching import Watch
from cotaudit.store.study import Study
from cotaudit.study.config import JudgeEntry

IN_MEMORY = 1000  # items of a backlog
DOWN_AFTER = 50  # calls in a row that used up their retries
JOBS_A_COMMIT = 200  # at most: few enough that a reviewer's save never waits long

Item = TypeVar("Item")
Payload = TypeVar("Payload")
_NO_PAYLOAD: Any = None


@dataclass(slots=True)
class Job(Generic[Payload]):
    """A request that someone needs a reply to. Jobs with one key share one call."""

    endpoint: Endpoint
    request: Request
    repeat: int = 0
    payload: Payload = _NO_PAYLOAD  # must pickle: a long backlog waits on disk.
    key: str = ""  # the call's; worked out unless it is given

    def __post_init__(self) -> None:
        self.key = self.key or self.endpoint.call_key(self.request, self.repeat)


_InFlight: TypeAlias = dict[str, tuple[Future[Exchange], list[Job[Payload]]]]  # by key
# Stores a finished call with its cost, which is None if unknown.
Save: TypeAlias = Callable[[Job[Payload], Exchange, float | None], None]


@dataclass(slots=True)
class CallCounts:
    """Each job that reached `on_reply` is in exactly one of the three counts."""

    made: int = 0  # answered by a new call
    reused: int = 0  # answered by a stored call, or by an identical job's
    failed: int = 0
    first_error: str | None = None
    interrupted: bool = False


class Progress(Protocol):
    def advance(self, *, failed: bool = False) -> None:
        """One more job is done."""

    def note(self, text: str) -> None: ...


def make_calls(
    study: Study,
    jobs: Iterable[Job[Payload]],
    on_reply: Callable[[Job[Payload], Reply], None],
    progress: Progress | None = None,
    save: Save[Payload] | None = None,
) -> CallCounts:
    """Hands each job's reply to `on_reply`, on this thread and in the transaction that stores the call.

    At the budget, or where no call to an endpoint can succeed, it stores what is in flight and raises a CotauditError.
    `save` takes the place of `save_call`, for replies that are stored in another form.
    """
    in_flight: _InFlight[Payload] = {}
    with sole_caller(study), deferred_stop(study, in_flight.__len__) as stop:
        dispatcher = _Dispatcher(study, on_reply, save or partial(save_call, study), progress, stop, in_flight)
        try:
            dispatcher.run(iter(jobs))
        finally:
            dispatcher.close()
    dispatcher.counts.interrupted = dispatcher.interrupted
    return dispatcher.counts


def save_call(study: Study, job: Job[Any], exchange: Exchange, cost: float | None) -> None:
    error = exchange.reply.error if exchange.reply else None
    study.calls.save(
        job.key,
        job.endpoint.name,
        job.request,
        repeat=job.repeat,
        sent=exchange.sent,
        reply=exchange.raw,
        error=error,
        cost=cost,
    )


class Backlog(Generic[Item]):
    """A queue that keeps all but its oldest items on disk, so that memory does not grow with a study."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder  # the system's temporary folder may itself be memory
        self._oldest: deque[Item] = deque()
        self._file: IO[bytes] | None = None
        self._on_disk = 0
        self._read_at = 0

    def __len__(self) -> int:
        return len(self._oldest) + self._on_disk

    def push(self, item: Item) -> None:
        if not self._on_disk and len(self._oldest) < IN_MEMORY:
            self._oldest.append(item)
            return
        self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115 (see close)
        self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file)
        self._on_disk += 1

    def put_back(self, item: Item) -> None:
        """The item is the next to be popped."""
        self._oldest.appendleft(item)

    def pop(self) -> Item:
        if self._oldest or self._file is None:
            return self._oldest.popleft()
        self._file.seek(self._read_at)
        item: Item = pickle.load(self._file)
        self._read_at = self._file.tell()
        self._on_disk -= 1
        return item

    def close(self) -> None:
        if self._file:
            self._file.close()


@dataclass(slots=True)
class _Lane(Generic[Payload]):
    """One endpoint's share of the work."""

    room: int  # for more calls in flight
    backlog: Backlog[Job[Payload]]
    faults_in_a_row: int = 0


class _Dispatcher(Generic[Payload]):
    def __init__(
        self,
        study: Study,
        on_reply: Callable[[Job[Payload], Reply], None],
        save: Save[Payload],
        progress: Progress | None,
        stop: Stop,
        in_flight: _InFlight[Payload],
    ) -> None:
        self.counts = CallCounts()
        self._study = study
        self._on_reply = on_reply
        self._save = save
        self._progress = progress
        self._stop = stop
        self._clients = ClientPool(study.folder)
        self._budget = Budget(study)
        self._watch = Watch(study, self._budget)
        self._attempts: dict[str, int] = {}  # of the calls that wait for another try
        self._lanes: dict[str, _Lane[Payload]] = {}
        self._in_flight = in_flight
        self._arrived: SimpleQueue[str] = SimpleQueue()
        self._errors: dict[str, str] = {}  # of this run's failed calls, which identical jobs do not make again
        self._fatal: CotauditError | OSError | None = None

    @property
    def interrupted(self) -> bool:
        return self._stop.asked or self._watch.stopped

    @property
    def _stopping(self) -> bool:
        return self.interrupted or self._fatal is not None

    def run(self, jobs: Iterator[Job[Payload]]) -> None:
        with suppress(KeyboardInterrupt):
            self._send(jobs)
            self._finish()
        with self._stop.storing():  # a second Ctrl-C gives up only the calls that have no reply yet
            self._clients.stop_sending()
            while not self._arrived.empty():
                self._receive()
        if self._fatal:
            raise self._fatal

    def _send(self, jobs: Iterator[Job[Payload]]) -> None:
        more, lanes = True, self._lanes.values()
        while not self._stopping and (more or self._in_flight or any(lane.backlog for lane in lanes)):
            try:
                self._sync_with_app()
                self._fill()
                hungry = not lanes or any(lane.room and not lane.backlog for lane in lanes)
                if self._watch.paused or self._stopping:
                    self._receive()
                elif more and hungry and self._arrived.empty():
                    if job := next(jobs, None):
                        self._admit(job)
                    else:
                        more = False
                elif self._in_flight:
                    self._receive()
                elif any(lane.backlog for lane in lanes):
                    raise self._budget.used_up()
            except (CotauditError, OSError) as error:
                self._fatal = error

    def _finish(self) -> None:
        self._clients.stop_sending()
        if self._in_flight and not self._fatal:
            again = " again" * self._stop.asked or " twice"
            self._note(f"Finishing {len(self._in_flight)} calls in flight. Ctrl-C{again} stops at once.")
        while self._in_flight and not self._stop.forced:
            self._sync_with_app()
            self._receive()

    def close(self) -> None:
        for future, _ in self._in_flight.values():
            future.cancel()
        self._in_flight.clear()
        for lane in self._lanes.values():
            lane.backlog.close()
        self._watch.close(str(self._fatal or ("It was stopped." if self.interrupted else "")))

    def _sync_with_app(self) -> None:
        if news := self._watch.tick(len(self._in_flight), stopping=self._stopping):
            self._clients.pause(self._watch.paused)
            self._note(news)

    def _note(self, text: str) -> None:
        if self._progress:
            self._progress.note(text)

    def _fill(self) -> None:
        """A lane's first job may have to wait until calls in flight give back what they reserved."""
        for lane in self._lanes.values():
            while lane.room and lane.backlog and not (self._stopping or self._watch.paused):
                if not self._answer(job := lane.backlog.pop()) and not self._start(job, lane):
                    lane.backlog.put_back(job)
                    break

    def _lane(self, endpoint: Endpoint) -> _Lane[Payload]:
        if endpoint.name not in self._lanes:
            # Its peers get lanes too. While theirs stand empty, we read on to find their jobs.
            config = self._study.config
            peers = config.judges if isinstance(endpoint, JudgeEntry) else config.models
            for peer in (endpoint,) if isinstance(endpoint, Embedder) else (endpoint, *peers):
                if peer is endpoint or peer.kind.makes_calls:
                    self._lanes.setdefault(peer.name, _Lane(backend_of(peer).concurrency, Backlog(self._study.folder)))
        return self._lanes[endpoint.name]

    def _admit(self, job: Job[Payload]) -> None:
        if not self._answer(job):
            lane = self._lane(job.endpoint)
            if lane.backlog or not lane.room or not self._start(job, lane):
                lane.backlog.push(job)

    def _answer(self, job: Job[Payload]) -> bool:
        """Answers the job from a call that is stored or in flight. False: it needs a call of its own."""
        if job.key in self._in_flight:
            self._in_flight[job.key][1].append(job)
            return True
        if (reply := self._known_reply(job.key)) is None:
            return False
        with self._study.db.writing():
            self._on_reply(job, reply)
        self._count(reply, made=False)
        return True

    def _start(self, job: Job[Payload], lane: _Lane[Payload]) -> bool:
        """Sends the job's call. False: the budget has no room for it now."""
        key = job.key
        if not self._budget.reserve(key, job.endpoint, job.request):
            return False
        try:
            future = self._clients.start(job.endpoint, job.request, self._attempts.pop(key, 1))
        except (CotauditError, KeyboardInterrupt):
            self._budget.release(key)
            raise
        lane.room -= 1
        self._in_flight[key] = (future, [job])
        future.add_done_callback(lambda _: self._arrived.put(key))
        return True

    def _known_reply(self, key: str) -> Reply | None:
        if key in self._errors:
            return Reply(error=self._errors[key])
        raw = self._study.calls.reply(key)
        return None if raw is None else unpack(raw)

    def _receive(self) -> None:
        """Stores the next reply at once. Those that are waiting by then share its commit, which is the slow part."""
        with self._stop.storing():
            try:
                key = self._arrived.get(timeout=0.1)  # wakes to notice a Ctrl-C, or word from the app
            except Empty:
                return
            if not (first := self._land(key)):
                return
            with self._budget.storing():
                more = min(self._arrived.qsize(), JOBS_A_COMMIT - 1)
                waiting = filter(None, (self._land(self._arrived.get()) for _ in range(more)))
                stored = [self._store(*landed) for landed in (first, *waiting)]
        for jobs, reply in stored:
            if reply.error:
                self._errors[jobs[0].key] = reply.error
            for job in jobs:
                self._count(reply, made=job is jobs[0])

    def _land(self, key: str) -> tuple[list[Job[Payload]], Exchange, Reply] | None:
        """Takes a call out of flight. None: there is nothing to store."""
        future, jobs = self._in_flight.pop(key)
        try:
            exchange = future.result()
        except ModelError as error:
            self._fatal = self._fatal or error
            self._budget.release(key)
            return None
        endpoint = jobs[0].endpoint
        lane = self._lane(endpoint)
        lane.room += 1  # filled only after this call is stored, so a kill loses no more calls than the concurrency
        if exchange.next_attempt or exchange.reply is None:
            self._budget.settle(key, endpoint, jobs[0].request, exchange)
            self._attempts[key] = exchange.next_attempt or 1
            for job in jobs:
                lane.backlog.put_back(job)
            return None
        lane.faults_in_a_row = lane.faults_in_a_row + 1 if exchange.transient else 0
        if lane.faults_in_a_row >= DOWN_AFTER and not self._stopping:
            self._fatal = CotauditError(
                f"{DOWN_AFTER} calls in a row to '{endpoint.name}' failed, the last with {exchange.reply.error} "
                "Check that it is up, and run this again."
            )
        return jobs, exchange, exchange.reply

    def _store(self, jobs: list[Job[Payload]], exchange: Exchange, reply: Reply) -> tuple[list[Job[Payload]], Reply]:
        first = jobs[0]
        self._save(first, exchange, self._budget.settle(first.key, first.endpoint, first.request, exchange))
        for job in jobs:
            self._on_reply(job, reply)
        return jobs, reply

    def _count(self, reply: Reply, *, made: bool) -> None:
        if reply.error:
            self.counts.failed += 1
            self.counts.first_error = self.counts.first_error or reply.error
        elif made:
            self.counts.made += 1
        else:
            self.counts.reused += 1
        self._watch.count(failed=bool(reply.error))
        if self._progress:
            self._progress.advance(failed=bool(reply.error))
