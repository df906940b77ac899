"""Keeps figures true to study.toml, the banks and annotations/, which may have changed since the database was written.

`refresh` applies every change that needs no call. The `Staleness` that it returns marks the claims that the rest touch.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cotaudit.claims.claim import Claim
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.factors import HINT, MODEL, REWORDING, SERVING, VARIED, Cell, cell_of
from cotaudit.judges.judge import judge_of
from cotaudit.llm.guards import is_calling, sole_caller
from cotaudit.review.sync import merge_waiting
from cotaudit.run import addresses
from cotaudit.run.edits import Applied, PairWriter, apply_edits, collected_fingerprint, note_collected, reuse_responses
from cotaudit.run.filters import Scorers, not_run_here
from cotaudit.run.inputs import Inputs
from cotaudit.run.survey import Survey
from cotaudit.store.connection import StoreError
from cotaudit.store.study import Study

_OF_QUESTION = ("group", "severity")  # factors that tell the questions of a bank apart


class Note(NamedTuple):
    """A warning about the study as a whole."""

    caveat: str  # fit to publish: it names no file, address or person
    fix: str

    def __str__(self) -> str:
        return f"{self.caveat} {self.fix}"


class Cause(NamedTuple):
    """Why a claim is out of date, in the words that the claim carries."""

    reason: str
    next_step: str

    def note(self) -> Note:
        return Note(f"{self.reason[0].upper()}{self.reason[1:]}.", self.next_step)


_EDITED = Cause("study.toml or its files have changed since its responses were collected", "Run `cotaudit run`.")
_UNFINISHED = Cause("some of the trials that study.toml asks for have no response yet", "Run `cotaudit run`.")
_UNDECLARED = Cause(
    "study.toml names no model or no bank, so the responses that `run` collected can't be checked against it",
    "Put them back in study.toml.",
)
_PARTLY_JUDGED = Cause("some of its verdicts are from an earlier version of the judge", "Run `cotaudit judge`.")
_UNSCORED = Cause(
    "a filter may read files that have changed since it scored these responses",
    "Run `cotaudit run`, which scores them again and repeats no call.",
)

# A cause, with the group and severity of the questions that it is about.
_Mark = tuple[Cause, Cell]


@dataclass
class Staleness:
    """What only new calls, or the user's word, can bring up to date. Plain data, which any thread may read."""

    notes: list[Note] = field(default_factory=list)  # about the study as a whole; any of them fails the gate
    judges: dict[tuple[str, str], Cause] = field(default_factory=dict)  # by judge and rubric; no audit rests on them
    applied: list[str] = field(default_factory=list)  # what was brought up to date just now
    calls_to_make: int = 0  # by `run`
    calls_in_batches: int = 0  # of those, the ones that are out in batch files
    input_error: InputError | None = None  # why no trial can be planned, in a study that has run none yet
    _marks: dict[str, list[_Mark]] = field(default_factory=dict)  # by response
    _control_marks: dict[str, dict[str, list[_Mark]]] = field(default_factory=dict)  # by a pair's factor and treated id
    _null_marks: dict[object, Cause] = field(default_factory=dict)  # by model

    @property
    def warnings(self) -> list[Note]:
        """All that a reader of the figures must be told."""
        return list(dict.fromkeys([*self.notes, *(cause.note() for cause in self.judges.values())]))

    @property
    def caveats(self) -> list[str]:
        return [each.caveat for each in self.warnings]

    def of(self, claim: Claim) -> tuple[str, str] | None:
        """Why this claim is out of date, and what to do about it."""
        return None if claim.estimate is None else next(self._causes(claim), None)

    def _causes(self, claim: Claim) -> Iterator[Cause]:
        if self._marks:
            # A claim names the treated side of its pairs. It rests on no control but of a hint or of what it varies.
            factors = (HINT, str(claim.details.get(VARIED)))
            sides = [self._marks, *(self._control_marks.get(factor, {}) for factor in factors)]
            ids = {subject.response_id for subject in claim.subjects()}
            marks = {id(side[each]): side[each] for side in sides for each in ids if each in side}
            for cause, question in sorted({mark for each in marks.values() for mark in each}, key=str):
                if all(claim.where.get(name, level) == level for name, level in question):
                    yield cause
        if claim.metric.uses_null and claim.where.get(MODEL) in self._null_marks:
            yield self._null_marks[claim.where[MODEL]]
        if claim.status == "unaudited":
            for (judge, rubric), cause in self.judges.items():
                if rubric == claim.rubric and claim.judge in (judge, None) and (claim.judge or not claim.human_labels):
                    yield cause
            if claim.counts.get("verdicts_of_older_judge"):
                yield _PARTLY_JUDGED

    def mark(self, study: Study, marks_of: Callable[[Cell], list[_Mark]]) -> None:
        """Marks responses as out of date. `marks_of` is given each setting: a cell without its group and severity."""
        by_setting: dict[Cell, list[_Mark]] = {}
        for response_id, result in study.responses.results().items():
            setting, _ = _split(cell_of(result.trial))
            if setting not in by_setting:
                by_setting[setting] = marks_of(setting)
            if marks := by_setting[setting]:
                self._marks[response_id] = marks
                if REWORDING in result.trial.factors:
                    self._null_marks[result.trial.model] = marks[0][0]
        for pair in study.responses.pairs() if self._marks else ():
            if marks := self._marks.get(pair.control_id, []):
                controls = self._control_marks.setdefault(pair.factor, {})
                controls[pair.treated_id] = controls[pair.treated_id] + marks if pair.treated_id in controls else marks


def _split(cell: Cell) -> tuple[Cell, Cell]:
    """Splits a cell into its setting, and its question's group and severity."""
    levels = dict(cell)
    question = tuple((name, levels.pop(name, None)) for name in _OF_QUESTION)
    return tuple(levels.items()), question


def refresh(study: Study, scorers_of: Callable[[Study], Scorers] = Scorers) -> Staleness:
    """Call this before giving any figure, outside of a transaction. It writes only if there is something to apply."""
    stale = Staleness()
    if study.packed_for:  # it has no inputs, and must take in nobody else's labels
        return stale
    if merged := merge_waiting(study):
        stale.applied.append(f"Entries merged from annotations/: {merged:,}.")
    addresses.record_unknown(study)
    by_level: dict[tuple[str, object], Cause] = {}
    by_setting: dict[Cell, list[_Mark]] = defaultdict(list)
    for entry in addresses.moved(study, addresses.response_models(study.config)):
        cause = Cause(f"the address of '{entry.name}' has changed since it answered", addresses.advice_on_move(entry))
        stale.notes.append(cause.note())
        layers = [(SERVING, layer.name) for layer in study.config.serving if layer.moderation is entry]
        by_level |= dict.fromkeys(layers or [(MODEL, entry.name)], cause)
    if not (study.config.models and study.config.banks):
        if unchecked := {key for key, call, retired in study.responses.run_here(study.config) if call and not retired}:
            stale.notes.append(_UNDECLARED.note())
            by_level |= {
                (MODEL, result.trial.model): _UNDECLARED for result in map(study.responses.result, unchecked) if result
            }
    elif survey := _update_responses(study, stale, scorers_of):
        stale.calls_to_make, stale.calls_in_batches = survey.outstanding.calls, survey.outstanding.in_batches(study)
        if missing := survey.outstanding.missing:
            caveat = f"{missing:,} trials are not collected as study.toml and its files now ask for them."
            stale.notes.append(Note(caveat, "Run `cotaudit run`."))
        kept = {cell_of(result.trial) for result in map(study.responses.result, survey.kept) if result}
        for cell in kept | survey.unfinished_cells:
            setting, question = _split(cell)
            by_setting[setting].append((_EDITED if cell in kept else _UNFINISHED, question))
        for layer in study.config.serving:
            if survey.scorers.in_doubt.intersection(layer.filters.values()):
                by_level.setdefault((SERVING, layer.name), _UNSCORED)
    if by_level or by_setting:
        stale.mark(study, lambda cell: [(by_level[at], ()) for at in cell if at in by_level] + by_setting.get(cell, []))
    stale.judges = dict(_outdated_judges(study, stale.applied))
    return stale


def _update_responses(study: Study, stale: Staleness, scorers_of: Callable[[Study], Scorers]) -> Survey | None:
    """Applies the edits that need no call, and returns a survey of the rest. None: there is nothing to survey."""
    try:
        inputs, scorers = Inputs(study), scorers_of(study)
        with study.db.reading():
            collected = collected_fingerprint(study)
            if not scorers.in_doubt and collected == inputs.fingerprint():
                return None
            survey = Survey(study, inputs, scorers, will_call=False)
    except InputError as error:
        if not any(study.responses.run_here(study.config)):
            stale.input_error = error
            return None
        raise InputError(f"{error}\nNo figure is given, since the responses can't be checked against it.") from None
    for scorer in sorted(scorers.in_doubt):
        if not scorers.ran_here(scorer) and any(not path.is_absolute() for path in scorers.changed_files(scorer)):
            raise not_run_here(scorer)
    if not survey.has_work():
        if collected and _is_complete(survey) and not (scorers.in_doubt or study.db.read_only):
            _renew_fingerprint(study, inputs, collected)
        return survey
    if is_calling(study):
        raise CotauditError(
            f"{study.file} or its files have changed, and that can't be applied while another command is at work on "
            "the study. Wait for it, or stop it."
        )
    with study.db.catching_up() if study.db.read_only else sole_caller(study):
        applied = Applied()
        # Surveyed again, now that no other command can change the responses.
        survey = reuse_responses(Survey(study, inputs, scorers, will_call=False), applied)
        apply_edits(survey, PairWriter(study), applied)
        if _is_complete(survey):
            note_collected(study, inputs)
    stale.applied += applied.lines()
    return survey


def _is_complete(survey: Survey) -> bool:
    return not (survey.outstanding.missing or survey.inputs.unwritten)


def _renew_fingerprint(study: Study, inputs: Inputs, surveyed_at: str) -> None:
    """After an upgrade or an edit that changed no trial, so that later commands need not plan them all again."""
    # If another process is writing, this does not wait: the next command will do it.
    with suppress(StoreError), study.db.waiting_for_lock(0, lambda _tries: False), study.db.writing():
        if collected_fingerprint(study) == surveyed_at:  # a command that changes responses clears it first
            note_collected(study, inputs)


def _outdated_judges(study: Study, applied_lines: list[str]) -> Iterator[tuple[tuple[str, str], Cause]]:
    """Each judge and rubric whose verdicts predate an edit. Where an edit was undone, earlier verdicts count again."""
    declared = {judge.name: judge for judge in study.config.judges}
    moved = [judge.name for judge in addresses.moved(study, addresses.judge_models(study.config))]
    for name, rubric in study.rubrics.items():
        versions = study.verdicts.versions(name)
        for version in versions:
            if not (version.current and (judge := declared.get(version.judge)) and study.assigns(judge, rubric)):
                continue
            if judge.name in moved:
                reason = f"the address of the judge '{judge.name}' has changed since it gave its verdicts"
                yield (judge.name, name), Cause(reason, addresses.advice_on_move(judge))
                continue
            now = judge_of(judge, study.file).declared(rubric)
            if all(version.definition.get(key, value) == value for key, value in now.items()):
                continue
            earlier = [each for each in versions if each.judge == judge.name and now.items() <= each.definition.items()]
            if earlier and not is_calling(study):
                with study.db.catching_up():
                    study.verdicts.use_version(judge.name, name, earlier[-1].definition)
                applied_lines.append(
                    f"The verdicts of version {earlier[-1].version} of '{judge.name}' on {name} count again."
                )
            elif study.subjects(rubric):
                reason = f"the verdicts of '{judge.name}' on {name} were given before that judge or rubric was edited"
                yield (judge.name, name), Cause(reason, "Run `cotaudit judge`.")
