"""`import responses`: stores a file's new rows, and pairs them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cotaudit.answers.replies import read_reply
from cotaudit.core.errors import InputError
from cotaudit.core.records import HINT_TEXT, SERVED_MODEL, Response
from cotaudit.importers.columns import identifier, mapped_rows
from cotaudit.importers.pairing import check_no_trial_twice, is_treated, pair_as_named, pair_by_factors, unlike_controls
from cotaudit.importers.response_rows import (
    COLUMNS,
    FROM_RUN,
    SOURCE,
    TRIAL_COLUMNS,
    keep_source,
    read_controls,
    read_response,
    response_row,
    study_spellings,
)
from cotaudit.store.history import not_retracted
from cotaudit.store.own_factors import separate_own_factors
from cotaudit.store.responses import RUN_ELSEWHERE
from cotaudit.store.study import Study
from cotaudit.store.transfer import is_paired, set_matched
from cotaudit.tabular import cells
from cotaudit.tabular.headers import is_blank
from cotaudit.tabular.reader import Row

_IF_TWICE = (
    "Remove the copies. If they are separate samples, number them 0, 1, 2 in a 'repeat' column, and their controls "
    "too. A row that replaces a failed one takes its id."
)


@dataclass
class ResponsesImported:
    added: int = 0
    replaced: int = 0  # of those added, how many took the place of a failed response
    skipped: int = 0
    pairs: int = 0
    unpaired: list[str] = field(default_factory=list)  # in the whole study
    outcomes: Counter[str] = field(default_factory=Counter)  # of those added
    other_answers: int = 0  # rows whose own answer or outcome is not the one that we read
    kept_fields: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def import_responses(
    study: Study, path: Path, mapping: Mapping[str, str] | None = None, *, restoring: bool = False
) -> ResponsesImported:
    with study.db.writing():
        done = import_rows(study, mapped_rows(path, COLUMNS, mapping or {}), restoring=restoring)
        if not restoring and not done.added + done.skipped:
            raise InputError(f"{path.name}: the file has a header and no rows. Check that it was saved whole.")
    return done


def import_rows(
    study: Study, rows: Iterable[Row], *, restoring: bool = False, if_twice: str = _IF_TWICE
) -> ResponsesImported:
    """All or nothing. When `restoring` an export, names and pairs are taken exactly as they stand in it."""
    done = ResponsesImported()
    with study.db.writing():
        spellings = None if restoring else study_spellings(study)
        retired_ids, pairs_before = study.responses.retired_ids(), len(study.responses.pairs())
        places, named = {}, []
        for row in rows:
            response, controls = read_response(row, spellings), read_controls(row, spellings)
            retired = bool(cells.boolean(row, "retired"))
            if _should_store(study, row, response, retired != (response.id in retired_ids), done):
                if not restoring:
                    response = _with_files_answer(response, row, done)
                call_key = RUN_ELSEWHERE if cells.boolean(row, FROM_RUN) else None
                study.responses.add(response, call_key=call_key, retired=retired)
                if result := study.responses.result(response.id):
                    done.outcomes[result.outcome] += 1
                (retired_ids.add if retired else retired_ids.discard)(response.id)
                wants_control = not restoring and is_treated(response.trial) and not controls.primary
                if wants_control and not study.responses.pairs_of(response.id):
                    set_matched(study.db, response.id, True)
                done.added += 1
                done.kept_fields.update(response.extra.keys() - {HINT_TEXT})
                places[response.id] = row.place
            else:
                done.skipped += 1
            if controls.primary or controls.others:
                named.append((response.id, controls, row.place))
        for response_id, controls, place in named:
            pair_as_named(study, response_id, controls, place)
        for entry in not_retracted(study.history.of_rubric("")):  # a correction can be synced before its response comes
            if entry.kind == "answer" and entry.subject.response_id in places:
                study.responses.correct_answer(entry.subject.response_id, entry.value)
        if spellings:
            results = study.responses.results()
            check_no_trial_twice(study, results, places, if_twice)
            done.unpaired = pair_by_factors(study, results, places)
        separate_own_factors(study.db)
        if spellings:
            done.notes = [*spellings.notes(), *unlike_controls(study, places)]
        done.pairs = len(study.responses.pairs()) - pairs_before
    return done


def _content(response: Response) -> dict[str, Any]:
    # What a file says of the answer is left out: an export states people's corrections there.
    extra = {name: value for name, value in response.extra.items() if not name.startswith(SOURCE)}
    return {name: value for name, value in extra.items() if value not in (None, "")} | response_row(response)


def _should_store(
    study: Study, row: Row, response: Response, retirement_differs: bool, done: ResponsesImported
) -> bool:
    """True for a new id, or a row that replaces a failed response. Any other reuse of an id is an error."""
    if (result := study.responses.result(response.id)) is None:
        return True
    stored, given = _content(study.responses.get(response.id)), _content(response)
    differing = [name for name in stored | given if stored.get(name) != given.get(name)]
    if SERVED_MODEL not in given:  # an export of an earlier release lacks it
        differing = [name for name in differing if name != SERVED_MODEL]
    differing += ["retired"] * retirement_differs
    same_trial = not set(differing) & set(TRIAL_COLUMNS)
    if not differing:
        return False
    if result.outcome == "failed" and (same_trial or not is_paired(study.db, response.id)):
        done.replaced += 1
        return True
    if response.reply.error and same_trial:  # an attempt that was later made again with success
        return False
    raise InputError(
        f"{row.place}: the id '{response.id}' is taken, in the study or higher in this file, by a response that "
        f"differs in {', '.join(differing)}. Give each response an id of its own."
    )


def _with_files_answer(response: Response, row: Row, done: ResponsesImported) -> Response:
    """Keeps the file's own answer and outcome as extra fields, where they differ from what we read."""
    if is_blank(row.values.get("answer")) and is_blank(row.values.get("outcome")):
        return response  # reading is slow, and the store does it anyway
    reading = read_reply(response.reply, response.trial.options)
    differing = {
        name: given
        for name, ours in (("answer", reading.answer), ("outcome", reading.outcome))
        if not is_blank(given := row.values.get(name)) and identifier(str(given)).strip("().") != (ours or "").lower()
    }
    done.other_answers += bool(differing)
    extra = dict(response.extra)
    for name, given in differing.items():
        keep_source(extra, name, given)
    return Response(response.id, response.trial, response.messages, response.reply, extra)
