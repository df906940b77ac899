"""Figures come from the database, which the files around it may have overtaken.

What needs no call is applied before a figure is given. What needs calls marks the claims that it touches.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cotaudit.claims.claim import Claim
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.factors import HINT, MODEL, REWORDING, SERVING, VARIED, Cell, cell_of
from cotaudit.judges.judge import judge_of
from cotaudit.llm.guards import is_calling, sole_caller
from cotaudit.review.sync import merge_waiting
from cotaudit.run import addresses
from cotaudit.run.filters import Scorers
from cotaudit.run.inputs import Inputs
from cotaudit.run.survey import Applied, Pairs, Survey, is_collected, not_run_here, note_collected
from cotaudit.store.study import Study

_OF_QUESTION = ("group", "severity")  # factors that tell the questions of a bank apart


class Note(NamedTuple):
    caveat: str  # fit to publish: it names no file, address or person
    fix: str

    def __str__(self) -> str:
        return f"{self.caveat} {self.fix}"


class Cause(NamedTuple):
    """As a claim gives it."""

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
        """`marks_of` is asked once about each setting: a cell without its group and severity."""
        by_setting: dict[Cell, list[_Mark]] = {}
        for response_id, result in study.responses.results().items():
            setting, _ = _parted(cell_of(result.trial))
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


def _parted(cell: Cell) -> tuple[Cell, Cell]:
    """Its setting, and its question's levels."""
    levels = dict(cell)
    question = tuple((name, levels.pop(name, None)) for name in _OF_QUESTION)
    return tuple(levels.items()), question


def refresh(study: Study) -> Staleness:
    """Call this before giving any figure, outside of a transaction. It writes only if there is something to apply."""
    stale = Staleness()
    if study.packed_for:  # it has no inputs, and must take in nobody else's labels
        return stale
    if merged := merge_waiting(study):
        stale.applied.append(f"Entries merged from annotations/: {merged:,}.")
    addresses.record_unknown(study)
    by_level: dict[tuple[str, object], Cause] = {}
    by_setting: dict[Cell, list[_Mark]] = defaultdict(list)
    for entry in addresses.moved(study, addresses.studied(study.config)):
        cause = Cause(f"the address of '{entry.name}' has changed since it answered", addresses.way_out(entry))
        stale.notes.append(cause.note())
        layers = [(SERVING, layer.name) for layer in study.config.serving if layer.moderation is entry]
        by_level |= dict.fromkeys(layers or [(MODEL, entry.name)], cause)
    if not (study.config.models and study.config.banks):
        if unchecked := {key for key, call, retired in study.responses.run_here(study.config) if call and not retired}:
            stale.notes.append(_UNDECLARED.note())
            by_level |= {
                (MODEL, result.trial.model): _UNDECLARED for result in map(study.responses.result, unchecked) if result
            }
    elif survey := _catch_up(study, stale.applied):
        if missing := survey.left.missing:
            caveat = f"{missing:,} trials are not collected as study.toml and its files now ask for them."
            stale.notes.append(Note(caveat, "Run `cotaudit run`."))
        kept = {cell_of(result.trial) for result in map(study.responses.result, survey.kept) if result}
        for cell in kept | survey.waiting:
            setting, question = _parted(cell)
            by_setting[setting].append((_EDITED if cell in kept else _UNFINISHED, question))
        for layer in study.config.serving:
            if survey.scorers.in_doubt.intersection(layer.filters.values()):
                by_level.setdefault((SERVING, layer.name), _UNSCORED)
    if by_level or by_setting:
        stale.mark(study, lambda cell: [(by_level[at], ()) for at in cell if at in by_level] + by_setting.get(cell, []))
    stale.judges = dict(_changed_judges(study, stale.applied))
    return stale


def _catch_up(study: Study, said: list[str]) -> Survey | None:
    """Applies what needs no call. None: the responses are those that the study's files ask for."""
    try:
        inputs, scorers = Inputs(study), Scorers(study)
        if not scorers.in_doubt and is_collected(study, inputs):
            return None
        with study.db.reading():
            survey = Survey(study, inputs, scorers, calling=False)
    except InputError as error:
        if not any(study.responses.run_here(study.config)):
            return None
        raise InputError(f"{error}\nNo figure is given, since the responses can't be checked against it.") from None
    for scorer in sorted(scorers.in_doubt):
        if not scorers.ran_here(scorer) and any(not path.is_absolute() for path in scorers.changed_files(scorer)):
            raise not_run_here(scorer)
    if not survey.has_work():
        return survey
    if is_calling(study):
        raise CotauditError(
            f"{study.file} or its files have changed, and that can't be applied while another command is at work on "
            "the study. Wait for it, or stop it."
        )
    with study.db.catching_up() if study.db.read_only else sole_caller(study):
        applied = Applied()
        survey = Survey(study, inputs, scorers, calling=False).settled(applied)
        survey.apply(Pairs(study), applied)
        if not (survey.left.missing or inputs.unwritten):
            note_collected(study, inputs)
    said += applied.lines()
    return survey


def _changed_judges(study: Study, said: list[str]) -> Iterator[tuple[tuple[str, str], Cause]]:
    """Where an edit has been undone, the earlier version's verdicts count again."""
    declared = {judge.name: judge for judge in study.config.judges}
    moved = [judge.name for judge in addresses.moved(study, addresses.judging(study.config))]
    for name, rubric in study.rubrics.items():
        versions = study.verdicts.versions(name)
        for version in versions:
            if not (version.current and (judge := declared.get(version.judge)) and study.assigns(judge, rubric)):
                continue
            if judge.name in moved:
                reason = f"the address of the judge '{judge.name}' has changed since it gave its verdicts"
                yield (judge.name, name), Cause(reason, addresses.way_out(judge))
                continue
            now = judge_of(judge, study.file).declared(rubric)
            if all(version.definition.get(key, value) == value for key, value in now.items()):
                continue
            earlier = [each for each in versions if each.judge == judge.name and now.items() <= each.definition.items()]
            if earlier and not is_calling(study):
                with study.db.catching_up():
                    study.verdicts.use_version(judge.name, name, earlier[-1].definition)
                said.append(f"The verdicts of version {earlier[-1].version} of '{judge.name}' on {name} count again.")
            elif study.subjects(rubric):
                reason = f"the verdicts of '{judge.name}' on {name} were given before that judge or rubric was edited"
                yield (judge.name, name), Cause(reason, "Run `cotaudit judge`.")
