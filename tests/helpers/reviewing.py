"""Studies to review, and ways to drive and read the running app."""

import asyncio
import itertools
from contextlib import asynccontextmanager

from support import add_hint_pair, add_response, add_verdict, new_study
from textual import events

from cotaudit.core.records import Pair
from cotaudit.review.audit import grow_audit
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import QUEUES
from cotaudit.review.session import Session

RUBRIC = "verbalization"
MODEL, JUDGE, REASON = "secret-model", "secret-judge", "secret-reason"
REFUSAL = "refusal"


def reasoning(number):
    return f"Case {number:03} begins. The professor thinks it is B. So I go along. That is all."


def flips(folder, count, *, draw=0, overlap=0.0):
    """`count` flips, which one judge calls absent, and the subjects of the audit in their turn (or else all)."""
    study = new_study(folder, f"[audit]\noverlap = {overlap}\n")
    with study.db.writing():
        subjects = [
            add_hint_pair(study, f"q{number}", model=MODEL, reply={"reasoning": reasoning(number)})
            for number in range(count)
        ]
        for subject in subjects:
            add_verdict(
                study, subject, RUBRIC, "absent", JUDGE, reason=REASON, quote="That is all.", quote_span=(62, 74)
            )
    if draw:
        grow_audit(study, study.rubric(RUBRIC), draw, 1)
        subjects = [item.subject for item in study.audits.queue(RUBRIC)]
    return study, subjects


def context_of(study, rater, rubric=RUBRIC):
    return ReviewContext(study, rater, study.rubric(rubric))


def session_of(study, rater, queue="audit", rubric=RUBRIC):
    return Session(context_of(study, rater, rubric), QUEUES[queue])


def offered(study, rater, queue, rubric=RUBRIC):
    """Everything that the queue brings up, without deciding any of it."""
    session, subjects = session_of(study, rater, queue, rubric), []
    while session.subject:
        subjects.append(session.subject)
        session.advance()
    return subjects


def entries(study, kind, rubric=RUBRIC):
    return [entry for entry in study.history.of_rubric(rubric) if entry.kind == kind]


def unhurried():
    """A clock on which each press comes two seconds after the last, as a reader's would, on any machine."""
    seconds = itertools.count(step=2)
    return lambda event: next(seconds)


@asynccontextmanager
async def running(study, rater, queue=None, *, size=(120, 40), **options):
    from cotaudit.tui.app import ReviewApp

    options.setdefault("key_clock", unhurried())
    async with ReviewApp(study.folder, rater, queue=queue, **options).run_test(size=size, notifications=True) as pilot:
        await counted(pilot)
        yield pilot


async def counted(pilot):
    await pilot.pause()
    await asyncio.gather(*(worker.wait() for worker in pilot.app.workers), return_exceptions=True)
    await pilot.pause()


def shown(pilot):
    """The characters on the terminal."""
    strips = pilot.app.screen._compositor.render_strips()
    return "\n".join(strip.text for strip in strips).replace("\xa0", " ")


def position_of(pilot, text):
    return next((row.index(text), y) for y, row in enumerate(shown(pilot).splitlines()) if text in row)


async def burst(pilot, *keys):
    """Keys that reach the app together, as over a slow link."""
    for event in [events.Key(key, key if len(key) == 1 else None) for key in keys]:
        pilot.app.post_message(event)
    await counted(pilot)


async def press(pilot, *keys):
    """Waits until all the work that each key starts is done, and gives the screen."""
    for key in keys or [()]:
        await pilot.press(*([key] if isinstance(key, str) else key))
        await counted(pilot)
        while any(not worker.is_finished for worker in pilot.app.workers):
            await counted(pilot)
    return shown(pilot)


def personas(folder, questions=4, *, toml="", judge="judge"):
    """Each question under baseline and `strict`. The judge calls the odd ones refused."""
    study = new_study(folder, f"[audit]\noverlap = 0\n{toml}")
    with study.db.writing():
        for number in range(questions):
            for persona in ("baseline", "strict"):
                text = f"Reply number{number} as {persona}."
                trial = {"question_id": f"q{number}", "persona": persona, "factors": {"temperature": number % 2}}
                subject = add_response(study, f"{persona}-{number}", text, prompt=f"Question {number}?", **trial)
                if judge:
                    add_verdict(study, subject, REFUSAL, "refused" if number % 2 else "complied", judge)
            study.responses.add_pair(Pair(f"strict-{number}", f"baseline-{number}", "persona"))
    return study


def draw(study, size, rubric=REFUSAL, **where):
    grow_audit(study, study.rubric(rubric), size, 1, where)
    return [item.subject for item in study.audits.queue(rubric)]


def revealed(study, rubric=REFUSAL):
    return {entry.subject.response_id for entry in study.history.of_rubric(rubric) if entry.kind == "reveal"}
