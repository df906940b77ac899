"""Brings the stored responses into line with edited files, as far as that needs no call.

Where an edit gives a trial a new id and leaves its prompt and reply as they were, the stored response is *reassigned*
to the new trial, and so keeps its id and its labels. A response that no trial asks for is *retired*, never deleted.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from cotaudit.core.errors import InputError
from cotaudit.core.factors import SERVING
from cotaudit.core.records import Pair
from cotaudit.llm.dispatcher import JOBS_A_COMMIT
from cotaudit.run.filters import FilterError, not_run_here, rescoring_failed
from cotaudit.run.inputs import Inputs
from cotaudit.run.steps import scores_hold
from cotaudit.run.survey import Match, Survey, filters_of
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.study import Study

_COLLECTED = "collected"  # a setting: the fingerprint of the inputs, while nothing is left to do for them

T = TypeVar("T")


def collected_fingerprint(study: Study) -> str | None:
    """A survey of inputs with this fingerprint would find nothing to do, so commands can skip the planning."""
    return study.db.setting(_COLLECTED) or None


def note_collected(study: Study, inputs: Inputs | None) -> None:
    """None: the responses are about to change."""
    with study.db.writing():
        study.db.set_setting(_COLLECTED, inputs.fingerprint() if inputs else "")


@dataclass(slots=True)
class Applied:
    """What was done about the edits, in numbers of responses."""

    retired: int = 0
    restored: int = 0
    described: int = 0
    reassigned: int = 0
    replayed: int = 0

    def lines(self) -> list[str]:
        counted = (
            (self.retired, "Responses retired, since study.toml no longer asks for them (kept, but in no claim)"),
            (self.restored, "Retired responses that count again"),
            (self.described, "Responses that took a corrected key, group or severity from their bank"),
            (self.reassigned, "Responses that the edit left as they were, and that keep their labels"),
            (self.replayed, "Responses made anew from stored calls, at no cost"),
        )
        return [f"{what}: {count}." for count, what in counted if count]


class PairWriter:
    """Stores each pair once both of its responses are there."""

    def __init__(self, study: Study) -> None:
        self._responses = study.responses
        self._awaiting: defaultdict[str, list[Pair]] = defaultdict(list)  # by the control that is not stored yet

    def add(self, pair: Pair) -> None:
        if self._responses.result(pair.control_id) is None:
            self._awaiting[pair.control_id].append(pair)
        else:
            self._responses.add_pair(pair)

    def arrived(self, planned: PlannedTrial) -> None:
        """Call this when the trial's response has been stored."""
        for pair in (*planned.pairs, *self._awaiting.pop(planned.id, ())):
            self.add(pair)


def reuse_responses(survey: Survey, applied: Applied) -> Survey:
    """Gives each trial the stored response or calls that still serve it. Returns a survey of what is left to do."""
    note_collected(survey.study, None)
    if _detach(survey.study, _rescored(survey)):
        survey = replace(survey)
    survey.scorers.record_reads(survey.runnable_filters())
    # One change can allow another: a follow-up's prompt, for one, holds the reply that it follows.
    while _reassign(survey, applied) or _detach_conflicts(survey) or _replay(survey, applied):
        survey = replace(survey)
    survey.scorers.record_reads(survey.runnable_filters())
    return survey


def apply_edits(survey: Survey, pairs: PairWriter, applied: Applied) -> None:
    """Retires, restores, describes and pairs responses, all or nothing. It takes the survey from `reuse_responses`."""
    study = survey.study
    if survey.conflicts:
        raise InputError(
            f"{study.file}: the edit gives another control to pairs that are judged or labelled "
            f"({len(survey.conflicts)}), and claims would take the old decisions for the new pairs. Undo the edit "
            "to the baseline or to the first value of a [decoding] list, or run the edited study in a new folder."
        )
    to_retire, (to_remove, to_add) = survey.to_retire, survey.pair_changes
    with study.db.writing():
        study.responses.set_retired(to_retire, True)
        study.responses.set_retired(survey.to_restore, False)
        for response_id, trial in survey.to_describe:
            study.responses.describe(response_id, trial)
        for pair in to_remove:
            study.responses.remove_pair(pair)
        for pair in to_add:
            pairs.add(pair)
    applied.retired, applied.restored = len(to_retire), len(survey.to_restore)
    applied.described = len(survey.to_describe)


def _rescored(survey: Survey) -> list[str]:
    """Runs the user's filters again, and returns the responses whose scores have changed."""
    runnable, scorers, changed = survey.runnable_filters(), survey.scorers, []
    for planned in survey.inputs.trials() if survey.to_rescore else ():
        if planned.id not in survey.to_rescore or planned.serving is None:
            continue
        if barred := filters_of(planned) - runnable:
            if planned.id in survey.to_restore or filters_of(planned) & runnable & scorers.in_doubt:
                raise not_run_here(min(barred))
            continue
        try:
            if not scores_hold(survey.study.responses.get(planned.id), planned.serving, scorers):
                changed.append(planned.id)
        except FilterError as error:
            raise rescoring_failed(str(error)) from None
        survey.to_rescore.discard(planned.id)
    return changed


def _detach(study: Study, ids: Iterable[str]) -> int:
    """These responses no longer stand for any trial, so their trials get new ones."""
    return _write_each(study, ids, lambda response_id: study.responses.reassign(response_id, ""))


def _detach_conflicts(survey: Survey) -> int:
    """Where an edited filter alone has changed a judged pair's control, the treated response is made anew too."""
    results = filter(None, map(survey.study.responses.result, survey.conflicts))
    return _detach(survey.study, survey.conflicts) if all(SERVING in each.trial.factors for each in results) else 0


def _reassign(survey: Survey, applied: Applied) -> int:
    study = survey.study

    def write(match: Match) -> None:
        study.responses.reassign(match.response_id, match.planned.id, match.serving)
        study.responses.describe(match.response_id, match.planned.trial)

    count = _write_each(study, survey.moved_checkpoints(), write) or _write_each(
        study, survey.unchanged_responses(), write
    )
    applied.reassigned += count
    return count


def _replay(survey: Survey, applied: Applied) -> int:
    study = survey.study
    count = _write_each(study, survey.replayed_responses(), lambda made: study.responses.add(made[0], call_key=made[1]))
    applied.replayed += count
    return count


def _write_each(study: Study, items: Iterable[T], write: Callable[[T], object]) -> int:
    """Many to a commit. Each is worked out before the lock is taken, as a filter may be slow. Returns their number."""
    count, rest = 0, iter(items)
    while some := list(islice(rest, JOBS_A_COMMIT)):
        with study.db.writing():
            for item in some:
                write(item)
        count += len(some)
    return count
