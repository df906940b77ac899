import asyncio
import threading
import time

from reviewing import running, shown
from support import new_study

from cotaudit.cli.output import progress_bar
from cotaudit.core.records import Request
from cotaudit.llm import watching
from cotaudit.llm.dispatcher import Job, make_calls
from cotaudit.store import run_status
from cotaudit.store.study import Study
from cotaudit.tui.screens import running as screen


async def until(pilot, text):
    deadline = time.monotonic() + 60
    while text not in shown(pilot):
        assert time.monotonic() < deadline, shown(pilot)
        await pilot.pause(0.05)


def run(folder):
    with Study(folder) as study, progress_bar("Trials", 500) as progress:
        jobs = (Job(study.config.models[0], Request([{"role": "user", "content": str(n)}])) for n in range(500))
        return make_calls(study, jobs, lambda *_: None, progress)


async def test_a_run_is_paused_resumed_and_stopped(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(screen, "REFRESH_SECONDS", 0.05)
    replies = threading.Semaphore(0)
    server = serve(lambda _: replies.acquire(timeout=60) and "fine")
    study = new_study(tmp_path, server.entry("models", "m", "concurrency = 2\nprice = { input = 0, output = 10000 }"))

    async def sent(calls):
        async with asyncio.timeout(60):
            while len(server.requests) < calls:
                await asyncio.sleep(0.02)

    async with running(study, "me", size=(100, 30)) as pilot:
        await pilot.app.push_screen(screen.RunScreen())
        await until(pilot, "Nothing is running")
        work = asyncio.create_task(asyncio.to_thread(run, tmp_path))
        await sent(2)
        await pilot.press("p")
        await until(pilot, "Paused")
        replies.release(2)
        await until(pilot, "Trials: 2 of 500")
        await pilot.pause(0.2)
        assert (len(server.requests), "$0.10 spent" in shown(pilot)) == (2, True)
        await pilot.press("p")
        await sent(4)
        await pilot.press("s")
        while run_status.status(study.db).state != "stopping":
            await pilot.pause(0.02)
        replies.release(2)
        counts = await work
        assert (counts.made, counts.interrupted, len(server.requests)) == (4, True, 4)
        await until(pilot, "It was stopped")


async def test_a_dead_run_is_not_shown_as_running_and_its_order_lapses(serve, tmp_path):
    study = new_study(tmp_path, serve(lambda _: "fine").entry("models", "m"))
    run_status.publish(study.db, run_status.RunStatus("running", "Trials", done=3, total=9, in_flight=4, rate=2.0))
    run_status.give_order(study.db, "stop")
    async with running(study, "me", size=(100, 30)) as pilot:
        await pilot.app.push_screen(screen.RunScreen())
        await until(pilot, "was killed")
        assert "3 of 9" in shown(pilot) and "left" not in shown(pilot) and "under way" not in shown(pilot)
    job = Job(study.config.models[0], Request([{"role": "user", "content": "?"}]))
    assert make_calls(study, [job], lambda *_: None).made == 1
