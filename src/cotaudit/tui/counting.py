"""Counts queues away from the screen's thread, so that no paint waits for them."""

from collections.abc import Sequence

from textual.message import Message
from textual.worker import get_current_worker

from cotaudit.core.errors import CotauditError
from cotaudit.review.blindness import Desk
from cotaudit.review.queues import Progress, Queue, progress
from cotaudit.store.study import Study
from cotaudit.tui.base import StudyScreen


class Counted(Message):
    def __init__(self, rubric: str, queue: Queue, counts: Progress) -> None:
        super().__init__()
        self.rubric, self.queue, self.counts = rubric, queue, counts


def count_queues(screen: StudyScreen, queues: Sequence[Queue]) -> None:
    """Posts a `Counted` to the screen for each queue. A new count cancels one that is under way."""
    folder, rater, rubric, app = screen.desk.study.folder, screen.desk.rater, screen.desk.rubric, screen.app

    def count() -> None:
        try:
            with Study(folder) as study:
                desk = Desk(study, rater, rubric)
                for queue in queues:
                    with study.db.reading():
                        counts = progress(desk, queue)
                    if get_current_worker().is_cancelled:
                        return
                    screen.post_message(Counted(rubric.name, queue, counts))
        except CotauditError as error:
            app.notify(f"Could not count the queues. {error}", severity="error")

    screen.run_worker(count, group="counting", exclusive=True, thread=True)
