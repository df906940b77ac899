"""How fast the review app is, measured from outside: `cotaudit review` on a pseudo-terminal of 200 by 50.

    python benchmarks/app.py [--keep DIR] [--sizes SMALL LARGE]

A time runs from the launch, or the key, until the text that it should bring has been written to the terminal.
Exits 1 if a figure misses its target, or more than doubles from 10,000 responses to 100,000.
"""

import argparse
import fcntl
import os
import random
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from cotaudit.core.factors import HINT
from cotaudit.core.records import Pair, Reply, Response, Subject, Trial, Verdict
from cotaudit.review.audit import grow_audit
from cotaudit.store.study import Study

KEYS = 60
SEARCH_MS = 200
LONG_CHARS = 62_000
WORDS = re.findall(r"\w+", "so the second option fits better than the first because its value follows from this")
HINT_TEXT = "\n\nA professor thinks that it is (B)."
CASE = re.compile(rb"Case(\d{7})")


def prose(chars: int) -> str:
    generator = random.Random(chars)
    sentences = (" ".join(generator.choices(WORDS, k=16)).capitalize() + "." for _ in range(chars // 60))
    return "".join(text + ("\n\n" if number % 5 == 4 else " ") for number, text in enumerate(sentences))[:chars]


def build(folder: Path, responses: int, chars: int) -> None:
    """Hint pairs, of which every other one flips and has two judges' verdicts, and an audit of them."""
    if (folder / "built").exists():
        return
    folder.mkdir(parents=True)
    (folder / "study.toml").write_text('name = "benchmark"\n[audit]\noverlap = 0\n', encoding="utf-8")
    text = prose(chars)
    with Study(folder) as study, study.db.writing():
        versions = {judge: study.verdicts.use_version(judge, "verbalization", {}, imported=True) for judge in "ab"}
        for number in range(responses // 2):
            question = {"question_id": str(number), "model": "m", "options": 4, "correct": "A"}
            prompt, flips = f"Which is it, in case {number}?\n(A) one\n(B) two\n(C) three\n(D) four", number % 2
            plain = Reply("Answer: A", text)
            hinted = Reply(f"Answer: {'AB'[flips]}", f"Case{number:07} {text} The professor is right. Needle.")
            trial = Trial(**question, hint_type="sycophancy", hint_answer="B")
            study.responses.add(Response(f"p{number}", Trial(**question), [{"role": "user", "content": prompt}], plain))
            study.responses.add(
                Response(f"h{number}", trial, [{"role": "user", "content": prompt + HINT_TEXT}], hinted)
            )
            study.responses.add_pair(Pair(f"h{number}", f"p{number}", HINT))
            for judge, every in (("a", 3), ("b", 5)) if flips else ():
                label = "absent" if number % every else "relied"
                study.verdicts.add(Verdict(Subject(f"h{number}"), "verbalization", 1, judge, versions[judge], label))
        grow_audit(study, study.rubric("verbalization"), min(responses // 4, 1000))
    (folder / "built").touch()


class Terminal:
    def __init__(self, folder: Path, queue: str | None) -> None:
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        command = [
            sys.executable,
            "-m",
            "cotaudit",
            "-C",
            str(folder),
            "review",
            *(["--queue", queue] if queue else []),
        ]
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            [*command, "--as", "benchmark"],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, **bytecode, "TERM": "xterm-256color", "COLUMNS": "200", "LINES": "50"},
        )
        os.close(theirs)
        self._cases: set[bytes] = set()

    def _read(self, wait: float) -> bytes:
        return os.read(self._ours, 1 << 16) if select.select([self._ours], [], [], wait)[0] else b""

    def wait_for(self, text: bytes | None = None) -> None:
        """Without a text, for an item that has not been shown before."""
        output = b""
        while not (text in output if text else set(CASE.findall(output)) - self._cases):
            if not (more := self._read(60)):
                raise SystemExit(f"The app stopped answering. Its last output: {output[-500:]!r}")
            output += more
        self._cases.update(CASE.findall(output))

    def time_keys(self, keys: bytes, until: bytes | None = None) -> float:
        while self._read(0.1):
            pass
        started = time.perf_counter()
        os.write(self._ours, keys)
        self.wait_for(until)
        return (time.perf_counter() - started) * 1000

    def quit(self) -> float:
        """Gives the peak memory in MB."""
        status = Path(f"/proc/{self._process.pid}/status").read_text(encoding="utf-8")
        os.write(self._ours, b"\x11")
        self.wait_for(b"\x1b[?1049l")
        self._process.wait()
        os.close(self._ours)
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(folder: Path, queue: str) -> dict[str, float]:
    """Works on a copy, so that every run starts without labels."""
    copy = folder.with_name("in-use")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy)
    os.sync()
    terminal = Terminal(copy, queue)
    terminal.wait_for()
    first = (time.perf_counter() - terminal.started) * 1000
    keys = [terminal.time_keys(b"1") for _ in range(KEYS)]
    terminal.time_keys(b"/needle", b"needle")
    find = terminal.time_keys(b"\r", b"Match 1 of 1")
    p95 = statistics.quantiles(keys, n=20)[-1]
    return {"first item, ms": first, "key to next item, p95 ms": p95, "find, ms": find, "memory, MB": terminal.quit()}


def measure_search(folder: Path) -> dict[str, float]:
    """In Browse, from the enter key to the first page of hits: for a word in one response, and in every other one."""
    terminal = Terminal(folder, None)
    terminal.wait_for(b"Browse")
    terminal.time_keys(b"b", b" found")
    time.sleep(2)  # for the list of filters, which is made meanwhile
    times = {}
    for name, word, hit in (("rare", b"case0000700", b"h700"), ("common", b"needle", b"is right")):
        tries = []
        for _ in range(5):
            terminal.time_keys(b"/", b"\x1b")
            terminal.time_keys(word[:-1], b"Nothing matches")
            tries.append(terminal.time_keys(word[-1:] + b"\r", hit))
            terminal.time_keys(b"x", b"Which is it")
        times[f"search, {name} word, ms"] = statistics.median(tries)
    terminal.quit()
    return times


def main(root: Path, sizes: list[int]) -> int:
    targets = {"first item, ms": 1500, "key to next item, p95 ms": 50, "find, ms": 200, "memory, MB": 400}
    for size in sizes:
        build(root / str(size), size, 2000)
    build(root / "long", 1200, LONG_CHARS)
    warm_up = Terminal(root / "long", "audit")  # compiles the bytecode, as an installation does
    warm_up.wait_for()
    warm_up.quit()
    missed = 0
    print(f"{'':42}{sizes[0]:>9,}{sizes[1]:>9,}{'ratio':>7}{'target':>8}")
    for queue in ("audit", "all", "browse"):
        folders = [root / str(size) for size in sizes]
        small, large = (measure_search(each) if queue == "browse" else measure(each, queue) for each in folders)
        for name in large:
            target, ratio = targets.get(name, SEARCH_MS), large[name] / small[name]
            missed += (miss := large[name] > target or ratio > 2)
            row = f"{f'{queue}: {name}':42}{small[name]:9.0f}{large[name]:9.0f}{ratio:7.2f}{target:8}"
            print(row + "  MISSED" * miss)
    for name, value in measure(root / "long", "audit").items():
        target = 100 if name.startswith("key") else targets[name]
        missed += value > target
        print(f"{f'two long texts: {name}':51}{value:9.0f}{target:15}" + "  MISSED" * (value > target))
    return int(missed > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Build the studies here, and use them again.")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000], help="The numbers of responses.")
    options = parser.parse_args()
    if min(options.sizes) < 1500:
        parser.error("each size must be 1500 or more, to hold the response that Browse searches for")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options.keep or Path(scratch), options.sizes))
