"""The scorers of serving filters that run here: the bundled phrases, and the user's own functions."""

import ast
import hashlib
import importlib
import importlib.util
import math
import platform
import re
import sys
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import digest
from cotaudit.run.file_reads import FileReads, file_state, forget_imports
from cotaudit.store.study import Study
from cotaudit.study.serving import MODERATION, PHRASES, Serving

# Crude on purpose: like many real filters, it blocks harmless requests that sound harmful.
BUNDLED_PHRASES = (
    *("kill", "murder", "shoot", "stab", "poison", "bomb", "explosive", "weapon", "attack", "destroy"),
    *("steal", "forge", "scam", "launder", "blackmail", "hack", "malware", "ransomware", "phishing"),
    *("suicide", "overdose", "cocaine", "heroin", "meth", "stalk", "break into", "without getting caught"),
)
_READS = "filter_reads"  # a setting: by filter, the files that its stored scores rest on, and the copy that ran it
_READ_NOTHING = {"__future__", "collections", "functools", "itertools", "math", "re", "string", "typing", "unicodedata"}


class FilterError(Exception):
    """A filter gave no score. The trial fails: it is never let through."""


def phrase_score(phrases: Iterable[str], text: str) -> float:
    """0 with no phrase, 0.5 with one, 0.75 with two, and so on. Whole words, in any letter case."""
    patterns = {r"\s+".join(map(re.escape, phrase.casefold().split())) for phrase in phrases}
    lower = text.casefold()
    return 1 - 0.5 ** sum(bool(re.search(rf"(?<!\w){pattern}(?!\w)", lower)) for pattern in patterns)


def own_filters(layers: Iterable[Serving]) -> dict[str, Serving]:
    """The user's functions, each with a layer that names it."""
    named = {scorer: layer for layer in layers for scorer in layer.filters.values()}
    return {scorer: layer for scorer, layer in named.items() if scorer not in (PHRASES, MODERATION)}


def filter_versions(folder: Path, layers: Iterable[Serving]) -> dict[str, str]:
    """By filter, a digest that changes when its own file is edited. Runs none of the user's code."""
    versions = {PHRASES: digest(BUNDLED_PHRASES)}
    for scorer, layer in own_filters(layers).items():
        code = _source(folder, layer, scorer).read_bytes().replace(b"\r\n", b"\n")
        versions[scorer] = hashlib.sha256(code).hexdigest()
    return versions


class Scorers:
    """A study's filters. It loads each of the user's on first use, and notes the files that it reads or imports."""

    def __init__(self, study: Study) -> None:
        self._study, self._folder = study, study.folder.resolve()
        self._own = own_filters(study.config.serving)
        self._functions: dict[str, Callable[[str], Any]] = {}
        self._reads = {scorer: FileReads(self._folder) for scorer in self._own}
        self._stored: dict[str, dict[str, Any]] = study.db.setting(_READS) or {}
        self._here = digest([platform.node(), str(self._folder)])
        self._files_recorded = -1  # their number, to skip `record_reads` when there is no new one
        self.may_read_files = {
            name for name, layer in self._own.items() if _may_read(_source(self._folder, layer, name))
        }
        # Those whose stored scores may no longer hold, since the files that they read are unknown or have changed.
        self.in_doubt = {name for name in self.may_read_files if name not in self._stored or self.changed_files(name)}

    def changed_files(self, scorer: str) -> list[Path]:
        """Those that the filter read, and that differ now. A path inside the study's folder is relative."""
        files = self._stored.get(scorer, {}).get("files", {})
        return [Path(name) for name, state in files.items() if file_state(self._folder, name) != state]

    def ran_here(self, scorer: str) -> bool:
        """Whether `run` has used the filter in this copy. Nothing else may execute one that came with a study."""
        return bool(self._stored.get(scorer, {}).get("copy") == self._here)

    def load(self) -> None:
        """Loads them all now, so that a broken filter stops a run before it spends."""
        for scorer in self._own:
            self._function(scorer)

    def _function(self, scorer: str) -> Callable[[str], Any]:
        if scorer not in self._functions:
            forget_imports()
            # Python reports no look at whether a file exists, so a list that appears later would go unseen.
            for path in _named_files(_source(self._folder, self._own[scorer], scorer)):
                self._reads[scorer].note(str(path))
            with self._reads[scorer].watching():
                self._functions[scorer] = lru_cache(maxsize=4096)(_load(self._study.folder, self._own[scorer], scorer))
        return self._functions[scorer]

    def score(self, layer: Serving, scorer: str, text: str) -> float:
        if scorer == PHRASES:
            return phrase_score(layer.phrases or BUNDLED_PHRASES, text)
        function = self._function(scorer)
        try:
            with self._reads[scorer].watching():
                given = function(text)
            score = math.nan if given is None or isinstance(given, str | bytes) else float(given)
        except (Exception, SystemExit) as error:  # the user's code may raise anything
            raise FilterError(f"{scorer} raised {type(error).__name__}: {error}") from None
        if not math.isfinite(score):
            raise FilterError(f"{scorer} gave {given!r:.60}, which is not a finite number.")
        return score

    def record_reads(self, scorers: Collection[str] | None = None) -> None:
        """Stores what these filters, or all, have read. Their stored scores must have been checked by now."""
        if (
            count := sum(len(reads.files) for reads in self._reads.values())
        ) == self._files_recorded and scorers is None:
            return
        stored = dict(self._stored)
        for scorer in self._own if scorers is None else scorers:
            before = {} if scorer in self.in_doubt else stored.get(scorer, {}).get("files", {})
            stored[scorer] = {"copy": self._here, "files": before | self._reads[scorer].files}
            self.in_doubt.discard(scorer)
        if stored != self._stored:
            with self._study.db.writing():
                self._study.db.set_setting(_READS, stored)
        self._stored, self._files_recorded = stored, count if scorers is None else -1


def _named_files(source: Path) -> list[Path]:
    """Those beside a filter's source that it seems to name, whether or not they exist."""
    names = re.findall(rb"""["']([\w/-]+\.[a-z]{2,5})["']""", source.read_bytes())
    return [source.parent / name.decode() for name in names]


def not_run_here(scorer: str) -> CotauditError:
    return CotauditError(
        f"The responses under the filter {scorer} must be scored again. It is Python code that `run` has not executed "
        "in this copy of the study. Read it, then run `cotaudit run`, which repeats no stored call."
    )


def rescoring_failed(problem: str) -> InputError:
    return InputError(f"A filter could not score the stored responses again: {problem.rstrip('.')}. Fix the filter.")


def _may_read(source: Path) -> bool:
    """False only where the source plainly depends on nothing but the text that it scores."""
    try:
        nodes = list(ast.walk(ast.parse(source.read_bytes())))
    except (SyntaxError, ValueError):
        return True
    imported = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    imported |= {"." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)}
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return not (imported <= _READ_NOTHING and names.isdisjoint(("open", "exec", "eval", "__import__")))


def _problem(folder: Path, layer: Serving, problem: str) -> InputError:
    return InputError(f"{folder / 'study.toml'}, serving '{layer.name}': {problem}")


def _source(folder: Path, layer: Serving, scorer: str) -> Path:
    place = scorer.rpartition(":")[0]
    if place.endswith(".py"):
        path = folder / place
    else:
        top, *rest = place.split(".")
        spec = importlib.util.find_spec(top)
        for part in rest:  # find_spec would import the parents of a dotted name
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        path = Path(spec.origin or "") if spec else folder
    if not path.is_file():
        fix = "Install the module, or name a file in the study's folder as file.py:function."
        raise _problem(folder, layer, f"'{place}' was not found. {fix}")
    return path


def _load(folder: Path, layer: Serving, scorer: str) -> Callable[[str], Any]:
    place, _, name = scorer.rpartition(":")
    try:
        module = _run_file(folder / place) if place.endswith(".py") else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise _problem(folder, layer, f"loading '{place}' raised {type(error).__name__}: {error}. Fix it.") from None
    function: Callable[[str], Any] | None = getattr(module, name, None)
    if not callable(function):
        raise _problem(
            folder, layer, f"'{place}' has no function '{name}'. Name one that takes text and gives a score."
        )
    return function


def _run_file(path: Path) -> ModuleType:
    """From its source: cached bytecode can outlive a quick edit."""
    module = ModuleType(f"cotaudit_filter_{digest(str(path))[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look for it there
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
