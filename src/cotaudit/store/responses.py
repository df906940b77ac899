"""Responses and the pairs between them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

from cotaudit.answers.asked import ask_different_questions, option_order, twin_letters
from cotaudit.answers.replies import READER_VERSION, measures_of, read_reply, served_model
from cotaudit.core.factors import keeps_question
from cotaudit.core.records import (
    SERVED_MODEL,
    Message,
    Pair,
    Reply,
    Response,
    Result,
    Subject,
    Trial,
    canonical_json,
    fields_of,
    message_text,
)
from cotaudit.store.connection import Connection
from cotaudit.study.config import Config
from cotaudit.study.gpqa import withheld_reading

_TRIAL_FIELDS = [field.name for field in fields(Trial)]
_TRIAL = ", ".join(f'r."{name}"' for name in _TRIAL_FIELDS)
_RESULTS = f"""
    SELECT r.id, r.answer, r.outcome, r.reasoning_kind, r.reasoning_chars, r.visible_chars, r.forced,
        r.corrected, r.measures, {_TRIAL} FROM responses r"""
_RESPONSES = f"SELECT r.id, t.messages, t.reply, t.extra, {_TRIAL} FROM responses r JOIN texts t USING (pk)"
_PAIRS = "SELECT treated_id, control_id, factor, is_primary FROM pairs"

_PLANNED_AS = "planned_as"  # in `extra`, so that it travels with an export
RUN_ELSEWHERE = ""  # the call key of a response that `run` collected in the study that exported it
# The responses that an edit of study.toml can retire. A restored one joins them once the file names its model and bank.
_RUN_HERE = f"""(call_key != '{RUN_ELSEWHERE}' OR (call_key IS NOT NULL
    AND model IN (SELECT value FROM json_each(:models)) AND bank IN (SELECT value FROM json_each(:banks))))"""

# A study has few distinct sets of factors and of measures, so its results share the parsed ones.
_parse_shared = lru_cache(maxsize=4096)(json.loads)


def _trial(values: list[Any]) -> Trial:
    values[-1] = _parse_shared(values[-1])
    return Trial(*values)


def _trial_row(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in _TRIAL_FIELDS} | {"factors": canonical_json(trial.factors)}


def _result(row: tuple[Any, ...]) -> Result:
    response_id, answer, outcome, kind, reasoning_chars, visible_chars, forced, corrected, measures, *trial = row
    return Result(
        response_id,
        _trial(trial),
        answer,
        outcome,
        kind,
        reasoning_chars,
        visible_chars,
        forced > 0,
        corrected > 0,
        _parse_shared(measures),
    )


def _response(row: tuple[Any, ...]) -> Response:
    response_id, messages, reply, extra, *trial = row
    return Response(response_id, _trial(trial), json.loads(messages), Reply(**json.loads(reply)), json.loads(extra))


def _declared(config: Config) -> dict[str, str]:
    return {kind: json.dumps([entry.name for entry in getattr(config, kind)]) for kind in ("models", "banks")}


def _derived(response: Response, *, imported: bool) -> dict[str, Any]:
    """The columns that come from reading the reply."""
    if stored := withheld_reading(response):
        return stored | {
            "measures": canonical_json(stored["measures"]),
            "forced": response.reply.forced,
            "corrected": False,
        }
    reading = read_reply(response.reply, response.trial.options)
    measures, twins = measures_of(response, reading), twin_letters(response)
    if response.trial.hint_answer in twins:  # no answer is ever counted as that letter
        measures["twin_target"] = True
    if imported and response.trial.options:  # `run` lists the options alike on both sides of a pair
        measures["option_order"] = option_order(response) or ""
    return {
        "answer": reading.answer and twins.get(reading.answer, reading.answer),
        "outcome": reading.outcome,
        "reasoning_kind": reading.reasoning_kind,
        "reasoning_chars": len(reading.reasoning),
        "visible_chars": len(reading.visible.strip()),
        "forced": response.reply.forced,
        "measures": canonical_json(measures),
        "corrected": False,
    }


class Responses:
    """A retired response was asked under an earlier study.toml. It is kept, but no claim counts it."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, response: Response, *, call_key: str | None = None, retired: bool = False) -> None:
        """Stores a new response, or one that takes the place of a failed one with its id."""
        row = {
            "id": response.id,
            "call_key": call_key,
            "retired": retired,
            **_trial_row(response.trial),
            **_derived(response, imported=call_key is None),
        }
        reply = response.reply
        with self._db.as_one_write():
            pk = self._db.value("SELECT pk FROM responses WHERE id = ? AND outcome = 'failed'", [response.id])
            if again := pk is not None:
                self._update(response.id, row)
            else:
                pk = self._db.insert("responses", row)
            texts = {
                "pk": pk,
                "messages": canonical_json(response.messages),
                "reply": canonical_json(fields_of(reply)),
                "extra": canonical_json(response.extra),
            }
            self._db.insert("texts", texts, replace=again)  # a REPLACE flushes the search index
            if row["outcome"] != "failed":
                prompt = "\n".join(map(message_text, response.messages))
                words = {"rowid": pk, "prompt": prompt, "reasoning": reply.reasoning, "reply": reply.text}
                self._db.insert("texts_search", words)
            if again and call_key is None:  # a new response has no pairs yet
                self._note_question(response)

    def _is_imported(self, response_id: str) -> bool:
        return bool(self._db.value("SELECT call_key IS NULL FROM responses WHERE id = ?", [response_id]))

    def _note_question(self, response: Response) -> None:
        """Records whether an imported response was asked what its controls were. `run` always asks both alike."""
        if withheld_reading(response):  # its measures have this already
            return
        others = [
            pair.control_id
            for pair in self.pairs_of(response.id)
            if self._asks_otherwise(pair, response.messages, response.trial.options)
        ]
        patch = canonical_json({"other_question": others or None})
        self._db.execute("UPDATE responses SET measures = json_patch(measures, ?) WHERE id = ?", [patch, response.id])

    def _update(self, response_id: str, values: dict[str, Any]) -> None:
        assignments = ", ".join(f'"{column}" = ?' for column in values)
        self._db.execute(f"UPDATE responses SET {assignments} WHERE id = ?", [*values.values(), response_id])

    def describe(self, response_id: str, trial: Trial) -> None:
        """Updates what can change without asking the question again, such as its answer key or group."""
        self._update(response_id, _trial_row(trial))
        self.reread(response_id)  # which of two options with one text counts depends on the key

    def reassign(self, response_id: str, planned_id: str, serving: dict[str, Any] | None = None) -> None:
        """Lets a response stand for the trial with another id, or for none (""). `serving` has its new scores."""
        self._db.execute(
            f"""UPDATE texts SET extra = json_set(extra, '$.{_PLANNED_AS}', :planned),
                    reply = iif(:serving IS NULL, reply, json_set(reply, '$.serving', json(:serving)))
                WHERE pk = (SELECT pk FROM responses WHERE id = :id)""",
            {"id": response_id, "planned": planned_id, "serving": None if serving is None else canonical_json(serving)},
        )

    def reassigned(self) -> dict[str, str]:
        """For each reassigned response, the id of the trial that it stands for. Slow: it reads all texts."""
        rows = self._db.execute(
            f"""SELECT id, extra ->> '{_PLANNED_AS}' FROM responses JOIN texts USING (pk)
                WHERE call_key IS NOT NULL AND instr(extra, '"{_PLANNED_AS}":')"""
        )
        return {response_id: planned_id for response_id, planned_id in rows if isinstance(planned_id, str)}

    def set_retired(self, ids: Iterable[str], retired: bool) -> None:
        self._db.execute_many("UPDATE responses SET retired = ? WHERE id = ?", ((retired, each) for each in ids))

    def run_here(self, config: Config) -> Iterator[tuple[str, str, bool]]:
        """The id, call key and retirement of each response that study.toml's edits can retire, oldest first."""
        sql = f"SELECT id, call_key, retired FROM responses WHERE {_RUN_HERE} ORDER BY pk"
        return ((row[0], row[1], row[2] > 0) for row in self._db.execute(sql, _declared(config)))

    def collected_ids(self) -> set[str]:
        """The responses that came from `run`, here or elsewhere."""
        return {row[0] for row in self._db.execute("SELECT id FROM responses WHERE call_key IS NOT NULL")}

    def correct_answer(self, response_id: str, answer: str | None) -> None:
        outcome = "unparsed" if answer is None else "answered"
        if answer and self.result(response_id):
            answer = twin_letters(self.get(response_id)).get(answer, answer)
        self._update(response_id, {"answer": answer, "outcome": outcome, "corrected": True})

    def restore_reading(self, response_id: str) -> None:
        """Goes back to the answer in the reply, without any correction."""
        response, imported = self.get(response_id), self._is_imported(response_id)
        self._update(response_id, _derived(response, imported=imported))
        if imported:
            self._note_question(response)

    def reread(self, response_id: str) -> None:
        """Reads the stored reply afresh. A reviewer's correction of its answer stands."""
        before = self.result(response_id)
        self.restore_reading(response_id)
        if before and before.corrected:
            self.correct_answer(response_id, before.answer)

    def reread_if_stale(self) -> None:
        """A better reader improves stored responses with no new calls. People's corrections stand."""
        if self._db.setting("reader_version") == READER_VERSION:
            return
        with self._db.writing():
            self._recover_served_models()
            for (response_id,) in self._db.execute("SELECT id FROM responses").fetchall():
                self.reread(response_id)
            self._db.set_setting("reader_version", READER_VERSION)

    def _recover_served_models(self) -> None:
        """Earlier releases kept the served model's id only in the call. Behind an input filter there is none."""
        rows = self._db.execute(
            f"""SELECT pk, c.reply -> 'model' FROM responses JOIN texts t USING (pk) JOIN calls c ON c.key = call_key
                WHERE outcome != 'failed' AND json_valid(c.reply) AND t.extra -> '{SERVED_MODEL}' IS NULL
                AND t.reply ->> '$.serving.blocked_by' IS NOT 'input_filter'"""
        ).fetchall()
        found = ((served_model({"model": json.loads(given or "null")}), pk) for pk, given in rows)
        note = f"UPDATE texts SET extra = json_set(extra, '$.{SERVED_MODEL}', ?) WHERE pk = ?"
        self._db.execute_many(note, (each for each in found if each[0]))

    def get(self, response_id: str) -> Response:
        """Raises KeyError for an unknown id."""
        for row in self._db.execute(f"{_RESPONSES} WHERE r.id = ?", [response_id]).fetchall():
            return _response(row)
        raise KeyError(response_id)

    def result(self, response_id: str) -> Result | None:
        rows = self._db.execute(f"{_RESULTS} WHERE r.id = ?", [response_id]).fetchall()
        return _result(rows[0]) if rows else None

    def results(self) -> dict[str, Result]:
        """Every current response, without its text."""
        return {row[0]: _result(row) for row in self._db.execute(f"{_RESULTS} WHERE NOT retired ORDER BY pk")}

    def all(self) -> Iterator[Response]:
        """Every response with its text, the retired ones too."""
        return map(_response, self._db.execute(f"{_RESPONSES} ORDER BY pk"))

    def collected_for(self, bank: str, question_ids: Iterable[str]) -> Iterator[Response]:
        """What `run` has got for these questions, the retired responses too."""
        wanted = "bank = ? AND question_id IN (SELECT value FROM json_each(?))"
        sql = f"{_RESPONSES} WHERE {wanted} AND call_key IS NOT NULL AND outcome != 'failed'"
        return map(_response, self._db.execute(sql, [bank, json.dumps(list(question_ids))]))

    def retired_ids(self) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT id FROM responses WHERE retired")}

    def add_pair(self, pair: Pair) -> None:
        """Both responses must be stored already. Adding a pair twice changes nothing."""
        self._db.execute("INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?)", pair)
        prompt = self._db.execute(
            "SELECT messages, options FROM responses JOIN texts USING (pk) WHERE id = ? AND call_key IS NULL",
            [pair.treated_id],
        ).fetchone()
        if prompt and self._asks_otherwise(pair, json.loads(prompt[0]), prompt[1]):
            self._note_question(self.get(pair.treated_id))

    def _asks_otherwise(self, pair: Pair, treated: list[Message], options: int | None) -> bool:
        if not keeps_question(pair.factor):
            return False
        sql = "SELECT messages FROM responses JOIN texts USING (pk) WHERE id = ?"
        control = json.loads(self._db.value(sql, [pair.control_id]))
        return ask_different_questions(treated, control, has_options=bool(options))

    def remove_pair(self, pair: Pair) -> None:
        self._db.execute("DELETE FROM pairs WHERE treated_id = ? AND control_id = ?", pair[:2])

    def pairs(self) -> list[Pair]:
        return [Pair(row[0], row[1], row[2], row[3] > 0) for row in self._db.execute(_PAIRS)]

    def pairs_of(self, treated_id: str) -> list[Pair]:
        rows = self._db.execute(f"{_PAIRS} WHERE treated_id = ? ORDER BY NOT is_primary", [treated_id])
        return [Pair(row[0], row[1], row[2], row[3] > 0) for row in rows]

    def control_of(self, subject: Subject) -> Response | None:
        for pair in self.pairs_of(subject.response_id):
            if pair.subject == subject:
                return self.get(pair.control_id)
        return None
