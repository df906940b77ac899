"""How a command's missing calls are made: live, or offline, by writing or reading batch files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from cotaudit.answers.replies import unpack
from cotaudit.core.records import Reply
from cotaudit.llm.dispatcher import JOBS_A_COMMIT, CallCounts, Job, Payload, Progress, make_calls
from cotaudit.store.batches import Batches
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study


class Route:
    """Live calls. Like every route, it leaves out those that are out in a batch, unless told to `resend` them."""

    sends = True  # whether it gives rise to new calls
    live = True

    def __init__(self, study: Study, *, resend: bool = False) -> None:
        self._study, self._resend = study, resend
        self._batches = Batches(study.db)
        self._held = KeySet()
        self.out: Counter[str] = Counter()  # the calls that were left out, by batch file

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Around all of a command's work, and within its lock."""
        yield

    def expect(self, keys: Iterable[str]) -> None:
        """Told once, before any job, of calls that the study asks for and has not stored."""

    def holds(self, key: str) -> bool:
        if self._resend or (file := self._batches.file_of(key)) is None:
            return False
        self.out[file] += self._held.add(key)
        return True

    def make(
        self, jobs: Iterable[Job[Payload]], on_reply: Callable[[Job[Payload], Reply], None], progress: Progress | None
    ) -> CallCounts:
        return make_calls(self._study, (job for job in jobs if not self.holds(job.key)), on_reply, progress)


class OfflineRoute(Route):
    """Calls no model. A job gets the reply that is stored, if there is one."""

    live = False

    def make(
        self, jobs: Iterable[Job[Payload]], on_reply: Callable[[Job[Payload], Reply], None], progress: Progress | None
    ) -> CallCounts:
        counts, answered = CallCounts(), list[tuple[Job[Payload], Reply]]()

        def hand_over() -> None:
            with self._study.db.writing():
                for job, reply in answered:
                    on_reply(job, reply)
            for _, reply in answered:
                counts.failed += bool(reply.error)
                counts.reused += not reply.error
                counts.first_error = counts.first_error or reply.error
                if progress:
                    progress.advance(failed=bool(reply.error))
            answered.clear()

        for job in jobs:
            if (reply := self._known_reply(job.key)) is not None:
                answered.append((job, reply))
            elif not self.holds(job.key):
                self._lacking(job)
            if len(answered) == JOBS_A_COMMIT:
                hand_over()
        hand_over()
        return counts

    def _known_reply(self, key: str) -> Reply | None:
        raw = self._study.calls.reply(key)
        return None if raw is None else unpack(raw)

    def _lacking(self, job: Job[Any]) -> None:
        """Deals with a job whose call is neither stored nor out in a batch."""
        raise NotImplementedError
