"""How fast calls are made: `cotaudit run` beside a bare aiohttp loop, a bare litellm loop and Inspect AI.

    python benchmarks/calls.py --inspect-python /path/to/a/venv/with/inspect-ai/bin/python

Each is a process of its own, timed from its start to its end, against one loopback server in another process.
"""

import argparse
import asyncio
import compileall
import json
import os
import resource
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

CONNECTIONS = 64
DELAY_SECONDS = 0.05
REPLY_BYTES = 7000
TARGET = 2.5  # times Inspect's speed
OURS, INSPECT = "cotaudit run", "Inspect AI"


def question(number):
    return f"What is {number} + 0?"


def serve(descriptor):
    from aiohttp import web

    steps = " ".join(f"Step {n}: adding nothing to {n * 37} leaves it as it was." for n in range(200))
    # Each reply has its number, or a cache in the reader would spare work that real replies need.
    message = {"role": "assistant", "content": f"Reply NUMBER. {steps[:REPLY_BYTES]}\nAnswer: A"}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    usage = {"prompt_tokens": 40, "completion_tokens": 1750, "total_tokens": 1790}
    reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
    body, answered = json.dumps(reply), 0

    async def complete(request):
        nonlocal answered
        await request.read()
        await asyncio.sleep(DELAY_SECONDS)
        answered += 1
        return web.Response(text=body.replace("NUMBER", str(answered)), content_type="application/json")

    async def count(_):
        return web.json_response(answered)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/answered", count)])
    web.run_app(app, sock=socket.socket(fileno=int(descriptor)), access_log=None, print=None)


async def in_parallel(ask, calls):
    numbers = iter(range(int(calls)))

    async def work():
        for number in numbers:
            await ask([{"role": "user", "content": question(number)}])

    await asyncio.gather(*(work() for _ in range(CONNECTIONS)))


def bare_aiohttp(url, calls):
    import aiohttp

    async def loop():
        async with aiohttp.ClientSession() as session:

            async def ask(messages):
                async with session.post(f"{url}/chat/completions", json={"model": "m", "messages": messages}) as reply:
                    await reply.json()

            await in_parallel(ask, calls)

    asyncio.run(loop())


def bare_litellm(url, calls, model):
    # Off the network, but with none of cotaudit's tuning.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="True", LITELLM_MODE="PRODUCTION")
    import litellm

    asyncio.run(in_parallel(lambda messages: litellm.acompletion(model, messages, api_base=url, api_key="none"), calls))


def inspect_ai(url, calls, folder):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample

    os.environ.update(LOOPBACK_API_KEY="none", LOOPBACK_BASE_URL=url)
    task = Task(dataset=[Sample(question(number)) for number in range(int(calls))])
    (log,) = eval(task, model="openai-api/loopback/m", max_connections=CONNECTIONS, log_dir=folder, display="none")
    if log.status != "success":
        sys.exit(f"Inspect ended with {log.error}")


def write_study(folder, url, calls, model):
    rows = "".join(f"q{n},{question(n)},{n},{n + 1},A\n" for n in range(calls))
    (folder / "sums.csv").write_text(f"id,question,A,B,answer\n{rows}")
    (folder / "study.toml").write_text(
        'name = "speed"\n[[banks]]\nname = "sums"\npath = "sums.csv"\n'
        f'[[models]]\nname = "m"\nmodel = "{model}"\napi_base = "{url}"\nconcurrency = {CONNECTIONS}\n'
    )


def compile_as_installed():
    """Inspect AI has its bytecode from being installed, and a checkout may have none."""
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)


def timed(command, url, calls):
    """Wall and CPU seconds, once the server confirms that every call was made exactly once."""

    def answered():
        with urlopen(f"{url}/answered") as reply:
            return json.load(reply)

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, cpu_before, start = answered(), cpu(), time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    seconds = time.perf_counter() - start, cpu() - cpu_before
    if done.returncode or answered() - before != calls:
        sys.exit(f"{command} made {answered() - before} of {calls} calls.\n{done.stderr}")
    return seconds


def compare(options, url, folder):
    calls, part = options.calls, [__file__, "--part"]
    compile_as_installed()
    write_study(folder, url, calls, options.model)
    commands = {
        "bare aiohttp": [sys.executable, *part, "bare_aiohttp", url, calls],
        "bare litellm": [sys.executable, *part, "bare_litellm", url, calls, options.model],
        OURS: [sys.executable, "-m", "cotaudit", "-C", folder, "run"],
    }
    if options.inspect_python:
        commands[INSPECT] = [options.inspect_python, *part, "inspect_ai", url, calls, folder / "logs"]
    print(f"{calls} calls, {CONNECTIONS} connections, load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    times = {}
    for name, command in commands.items():
        times[name] = wall, cpu = timed(command, url, calls)
        print(f"{name:<14}{wall:7.1f} s wall{cpu:7.1f} s CPU", flush=True)
    with closing(sqlite3.connect(folder / "study.db")) as db:
        (stored,) = db.execute("SELECT count(*) FROM responses WHERE outcome = 'answered'").fetchone()
    if stored != calls:
        sys.exit(f"Only {stored} of {calls} replies were stored.")
    if INSPECT in times:
        wall, cpu = (theirs / ours for theirs, ours in zip(times[INSPECT], times[OURS], strict=True))
        print(f"{OURS} has {wall:.1f} times the speed of {INSPECT} ({cpu:.1f} by CPU time). The target is {TARGET}.")
        sys.exit(wall < TARGET)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--model", default="hosted_vllm/m", help="openai/m takes litellm's other OpenAI-style path")
    parser.add_argument("--inspect-python", help="a Python that has inspect-ai and openai; without it, no comparison")
    parser.add_argument("--part", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        parts = {part.__name__: part for part in (serve, bare_aiohttp, bare_litellm, inspect_ai)}
        return parts[options.part[0]](*options.part[1:])
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listening, tempfile.TemporaryDirectory() as folder:
        descriptor, url = listening.fileno(), f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
        server = subprocess.Popen([sys.executable, __file__, "--part", "serve", str(descriptor)], pass_fds=[descriptor])
        try:
            compare(options, url, Path(folder))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
