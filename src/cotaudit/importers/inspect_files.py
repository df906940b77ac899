"""Opens a log of Inspect AI: a zip with a file for each sample (.eval), or one JSON object (.json)."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.json_rows import parse_json
from cotaudit.tabular.reader import readable

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Inspect packs with Zstandard, which zipfile reads only from Python 3.14 on
    from backports.zstd import ZstdError, zipfile

_VERSION = 2
_HEADERS = ("header.json", "_journal/start.json")  # a run that was killed has only the second
_NOT_A_LOG = "Give a .eval or .json file as Inspect wrote it."


@dataclass(frozen=True)
class Log:
    name: str
    task: str
    task_id: str  # `inspect eval-retry` keeps it
    model: str
    status: str
    settings: dict[str, Any]
    solver_shuffles: bool
    samples: Iterator[Any]


@contextmanager
def open_log(path: Path) -> Iterator[Log]:
    with readable(path):
        if path.suffix.lower() == ".json":
            _check_size(path.name, path.stat().st_size, limits.JSON_ARRAY_BYTES, "a .json log", "Convert it to .eval")
            whole = parse_json(path.read_text(encoding="utf-8-sig"), path.name, _NOT_A_LOG)
            with well_formed(path.name):
                log = _log(path.name, whole, iter(whole.get("samples") or ()))
            yield log
        elif path.suffix.lower() == ".eval":
            with _unpacking(path.name):
                archive = zipfile.ZipFile(path)
            with archive:
                yield _archived_log(path.name, archive)
        else:
            raise InputError(f"{path.name}: this kind of file is not read. {_NOT_A_LOG}")


@contextmanager
def well_formed(place: str) -> Iterator[None]:
    """For code that walks a log's JSON as Inspect lays it out."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(f"{place}: this is not laid out as in an Inspect log ({error!r}). {_NOT_A_LOG}") from None


@contextmanager
def _unpacking(place: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{place}: cannot be unpacked ({error}). Copy it again, once its run has ended.") from None


def _check_size(place: str, size: int, limit: int, what: str, fix: str = "Run the task in smaller parts") -> None:
    if size > limit:
        raise InputError(
            f"{place}: {size / limits.MB:,.0f} MB is past the limit of {limit / limits.MB:,.0f} MB for {what}. {fix}."
        )


def _archived_log(name: str, archive: zipfile.ZipFile) -> Log:
    # A sample that was tried again is there twice, and the last one counts.
    members = {member.filename: member for member in archive.infolist()}
    header = next(filter(None, map(members.get, _HEADERS)), None)
    if header is None:
        raise InputError(f"{name}: the archive has no {_HEADERS[0]}. {_NOT_A_LOG}")
    samples = [member for inner, member in members.items() if inner.startswith("samples/") and inner.endswith(".json")]
    if any(inner.endswith("/skeleton.json") for inner in members):
        raise InputError(f"{name}: its samples are split into chunks, which are not read. Give the log as it was run.")
    _check_size(name, sum(member.file_size for member in samples), limits.FILE_BYTES, "an unpacked log")
    for member in (header, *samples):
        _check_size(f"{name}, {member.filename}", member.file_size, limits.LOG_SAMPLE_BYTES, "an unpacked sample")

    def read(member: zipfile.ZipInfo) -> Any:
        place = f"{name}, {member.filename}"
        with _unpacking(place), archive.open(member) as file:
            content = file.read(member.file_size)  # no more than it declares, whatever it holds
        return parse_json(content.decode(), place, _NOT_A_LOG)

    with well_formed(name):
        return _log(name, read(header), map(read, samples))


def _log(name: str, header: Any, samples: Iterator[Any]) -> Log:
    spec, plan = header["eval"], header.get("plan") or {}
    if header["version"] > _VERSION:
        raise InputError(f"{name}: version {header['version']} of the log format is not read. Upgrade cotaudit.")
    return Log(
        name,
        spec["task"],
        spec.get("task_id") or spec["run_id"],
        spec["model"],
        header.get("status", "started"),
        _settings(spec, plan),
        any(step["solver"].endswith("multiple_choice") and step["params"].get("shuffle") for step in plan["steps"]),
        samples,
    )


def _settings(spec: Any, plan: Any) -> dict[str, Any]:
    """Those of the model, then of the task, then of its solvers, as in `generate(temperature=1)`."""
    solvers = [step["params"] for step in plan["steps"]]
    layers = [
        spec.get("model_generate_config"),
        plan.get("config"),
        *solvers,
        *(each.get("kwargs") for each in solvers),
    ]
    return {name: value for layer in layers for name, value in (layer or {}).items() if value is not None}
