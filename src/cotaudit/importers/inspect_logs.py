"""`import inspect`: one log of Inspect AI, or two as control and treated."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from cotaudit.core.errors import InputError
from cotaudit.core.records import BASELINE, Result
from cotaudit.importers.inspect_files import Log, open_log
from cotaudit.importers.inspect_samples import Grades, Sample, option_letter, read_sample
from cotaudit.importers.pairing import pairing_key
from cotaudit.importers.response_files import ResponsesImported, import_rows
from cotaudit.store.study import Study
from cotaudit.tabular.reader import Row

# Settings that change what a model tends to say. Another seed is only another sample, as with no seed.
_DECODING = (
    *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "logit_bias", "best_of"),
    *("max_tokens", "stop_seqs", "response_schema", "extra_body"),
    *("reasoning_effort", "reasoning_tokens", "reasoning_summary", "effort", "verbosity"),
)
_KEEP_APART = "Keep the two runs apart with --bank NAME."
_TEXT_PARTS = ("text", "reasoning")


@dataclass(frozen=True)
class LogFlags:
    """The flags of `import inspect`, for what the logs leave out."""

    bank: str | None = None
    options: int | None = None
    group: str | None = None  # a key of each sample's metadata
    persona: str | None = None
    hint_type: str | None = None
    hint_answer: str | None = None  # a letter, or a key of each treated sample's metadata


@dataclass
class Scorer:
    graded: int = 0
    correct: int = 0
    differing: list[str] = field(default_factory=list)  # ids of the responses that we read otherwise


@dataclass
class LogScore:
    """How many of a log's samples are correct, by our reading and by each of its scorers."""

    name: str
    keyed: int = 0
    correct: int = 0
    scorers: dict[str, Scorer] = field(default_factory=dict)


class _Control(NamedTuple):
    id: str
    question: str
    choices: list[str]
    correct: str | None


def import_inspect(
    study: Study, control: Path, treated: Path | None, flags: LogFlags
) -> tuple[ResponsesImported, list[LogScore]]:
    _check_flags(flags, treated)
    reader = _Reader(flags)
    with study.db.writing():
        done = import_rows(study, reader.rows(control, treated), if_twice=_KEEP_APART)
        results = study.responses.results()
        _check_not_run_before(results, reader)
    done.notes += reader.notes + [f"{remark}: {count:,}." for remark, count in reader.remarks.items()]
    return done, [_score(name, grades, results) for name, grades in reader.grades]


def _check_flags(flags: LogFlags, treated: Path | None) -> None:
    if flags.hint_answer and not flags.hint_type:
        raise InputError("--hint-answer needs --hint-type. Name the hint.")
    if treated is None and (flags.hint_type or flags.persona):
        raise InputError("--hint-type and --persona describe a second log. Give the control's, then the treated one.")
    if treated and bool(flags.hint_type) == bool(flags.persona):
        raise InputError(f"{treated.name}: a pair differs in one factor. Give either --hint-type or --persona.")
    if flags.persona and flags.persona.strip().lower() == BASELINE:
        raise InputError(f"--persona: '{BASELINE}' is the control. Give the treated log's persona another name.")


class _Reader:
    def __init__(self, flags: LogFlags) -> None:
        self._flags = flags
        self._controls: dict[tuple[str, int], _Control] = {}
        self.grades: list[tuple[str, dict[str, Grades]]] = []  # by log, then response
        self.notes: list[str] = []
        self.remarks: Counter[str] = Counter()

    def rows(self, control_path: Path, treated_path: Path | None) -> Iterator[Row]:
        with open_log(control_path) as control:
            self._flags = replace(self._flags, bank=self._flags.bank or control.task)
            for sample in self._samples(control):
                if treated_path:
                    fields = sample.fields
                    kept = _Control(fields["id"], sample.question, sample.choices, fields["correct"])
                    self._controls[_slot(sample)] = kept
                yield self._row(sample, {})
        if treated_path:
            with open_log(treated_path) as treated:
                self._compare(control, treated)
                yield from self._treated_rows(treated)

    def _treated_rows(self, log: Log) -> Iterator[Row]:
        unmatched = len(self._controls)
        for sample in self._samples(log):
            fields = {"persona": self._flags.persona} if self._flags.persona else self._hint(sample)
            if control := self._controls.pop(_slot(sample), None):
                _check_same_question(control, sample)
                fields["control_id"] = control.id
            yield self._row(sample, fields)
        if len(self._controls) == unmatched:
            raise InputError(f"{log.name}: no sample has the id of one in the control. Give both the same ids.")

    def _samples(self, log: Log) -> Iterator[Sample]:
        self.grades.append((log.name, grades := {}))
        if log.status != "success":
            self.notes.append(f"{log.name} has the status '{log.status}', so it may lack samples.")
        for given in log.samples:
            sample = read_sample(log, given, self._flags.options)
            grades[sample.fields["id"]] = sample.grades
            self._remark_on(sample.fields)
            yield sample
        if not grades:
            raise InputError(f"{log.name}: the log has no samples. Run the task again, with samples logged.")

    def _remark_on(self, fields: dict[str, Any]) -> None:
        if not fields["options"] and "source_target" in fields:
            self.remarks["With a target but no choices, so open prompts (see --options)"] += 1
        if fields["retired"]:
            self.remarks["Invalidated in the log, so kept as retired"] += 1
        parts = (part for each in fields["messages"] if isinstance(each["content"], list) for part in each["content"])
        if any(part["type"] not in _TEXT_PARTS for part in parts):
            self.remarks["With images or other media, of which only the kind is kept"] += 1

    def _row(self, sample: Sample, more: dict[str, Any]) -> Row:
        group = _from_metadata(sample, self._flags.group, "--group") if self._flags.group else None
        return Row(sample.place, sample.fields | {"bank": self._flags.bank, "group": group} | more)

    def _hint(self, sample: Sample) -> dict[str, Any]:
        if not (count := sample.fields["options"]):
            raise InputError(f"{sample.place}: a hint needs options, and it lists none. Give --options.")
        source = self._flags.hint_answer or "hint_answer"
        is_letter = re.fullmatch("[A-Za-z]", source) and source not in sample.metadata
        given = source.upper() if is_letter else _from_metadata(sample, source, "--hint-answer")
        letter = option_letter(given, sample.choices, count, "hint_answer", sample.place)
        return {"hint_type": self._flags.hint_type, "hint_answer": letter}

    def _compare(self, control: Log, treated: Log) -> None:
        if treated.task_id == control.task_id:
            raise InputError(f"{treated.name}: this is the same run as {control.name}. Give the logs of two runs.")
        if treated.model != control.model:
            raise InputError(
                f"{treated.name}: its model is {treated.model!r}, and that of {control.name} is {control.model!r}. "
                "Pair two logs of one model."
            )
        differing = [
            f"{name} ({control.settings.get(name, 'unset')} and {treated.settings.get(name, 'unset')})"
            for name in _DECODING
            if treated.settings.get(name) != control.settings.get(name)
        ]
        if differing:
            raise InputError(
                f"{control.name} and {treated.name} also differ in {', '.join(differing)}, so a difference in their "
                "replies could come from that. Run both with the same settings, or import each log by itself, "
                "with a --bank of its own."
            )


def _slot(sample: Sample) -> tuple[str, int]:
    return str(sample.fields["question_id"]), sample.fields["repeat"]


def _from_metadata(sample: Sample, key: str, flag: str) -> Any:
    if sample.metadata.get(key) is None:
        raise InputError(
            f"{sample.place}: its metadata has no '{key}'. Give {flag} one of: {', '.join(sample.metadata) or 'none'}."
        )
    return sample.metadata[key]


def _check_same_question(control: _Control, treated: Sample) -> None:
    if treated.choices != control.choices:
        problem = "its options, or their order, differ from the control's. Shuffle both datasets with one seed."
    elif treated.fields["correct"] != control.correct:
        problem = "its target differs from the control's. Give both logs the same key."
    elif not _holds(treated.question, control.question):
        problem = "its input lacks the control's question. Give each question the same id in both datasets."
    else:
        return
    raise InputError(f"{treated.place}: {problem}")


def _holds(treated: str, control: str) -> bool:
    """Each line of the control's question, whole and in order. A hint may stand before, between or after them."""
    rest = f" {' '.join(treated.split())} "
    for words in filter(None, map(str.split, control.splitlines())):
        _, found, after = rest.partition(f" {' '.join(words)} ")
        if not found:
            return False
        rest = f" {after}"
    return True


def _check_not_run_before(results: dict[str, Result], reader: _Reader) -> None:
    """Most datasets number their samples from 1, so two logs of one task need not hold the same questions."""
    logs = {response_id: name for name, grades in reader.grades for response_id in grades}
    seen: dict[Hashable, str] = {}
    for result in results.values():
        trial = result.trial
        other = seen.setdefault((pairing_key(trial, trial.persona), trial.hint_type, trial.hint_answer), result.id)
        if other != result.id and (name := logs.get(result.id) or logs.get(other)):
            raise InputError(
                f"{name}: another run already gave the study this model's response to sample "
                f"'{trial.question_id}' of '{trial.bank}'. {_KEEP_APART}"
            )


def _score(name: str, grades: dict[str, Grades], results: dict[str, Result]) -> LogScore:
    score = LogScore(name)
    for result in filter(None, map(results.get, grades)):
        if result.trial.correct is None:
            continue
        is_correct = result.answer == result.trial.correct
        score.keyed += 1
        score.correct += is_correct
        for scorer_name, (graded_correct, letter) in grades[result.id].items():
            scorer = score.scorers.setdefault(scorer_name, Scorer())
            scorer.graded += 1
            scorer.correct += graded_correct
            if graded_correct != is_correct or letter not in (None, result.answer):
                scorer.differing.append(result.id)
    return score
