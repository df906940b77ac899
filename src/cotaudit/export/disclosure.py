"""What an export shows of a study. Every file takes its responses, verdicts and entries from here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cotaudit.core.records import HINT_TEXT, Entry, Response, Result, Verdict, canonical_json, message_text
from cotaudit.core.redaction import error_without_secrets_or_addresses, public_name, words
from cotaudit.importers.label_rows import IMPORTED
from cotaudit.review.pseudonyms import pseudonyms
from cotaudit.store.study import Study
from cotaudit.store.transfer import sheet_columns
from cotaudit.study.gpqa import WITHHELD, gpqa_responses, placeholder, without_texts

_WORD = re.compile(r"[^\W_]+")
_QUOTATION = 5  # so many words in a row count as quoting a withheld text


class AsStored:
    """Hides nothing, as for a notebook on the study itself."""

    def response(self, response: Response, result: Result) -> Response:
        return response

    def verdict(self, verdict: Verdict) -> Verdict:
        return verdict


AS_STORED = AsStored()


class Disclosure(AsStored):
    """Never a key or a server's address. People's names and words, and GPQA's texts, only on request."""

    def __init__(
        self, study: Study, chains: list[list[Entry]], judges: list[str], *, real_names: bool, with_gpqa: bool
    ) -> None:
        self._study, self._real_names = study, real_names
        self._endpoints = [*study.config.models, *study.config.judges]
        self.names = {chain[0].rater: chain[0].rater for chain in chains} if real_names else pseudonyms(chains, judges)
        self.study_name = public_name(study.config.name, self.names)
        self.gpqa = gpqa_responses(study.folder, study.config.banks, study.responses.all())
        # A study that was restored without the texts has none to give.
        textless = {each for each in self.gpqa if WITHHELD in study.responses.get(each).extra}
        self.withheld = textless if with_gpqa else self.gpqa
        self._private: dict[str, list[Entry]] = defaultdict(list)  # by response
        for entry in (entry for chain in chains for entry in chain if not real_names):
            self._private[entry.subject.response_id].append(entry)
        self.private_fields = self._private_fields() if self._private else set()

    def _private_fields(self) -> set[str]:
        """One sheet often holds both responses and labels, so reviewers' columns are among responses' fields too."""
        people = [name for name, shown in self.names.items() if name != shown]
        collected, found = self._study.responses.collected_ids(), {HINT_TEXT, WITHHELD}
        columns = sheet_columns(self._study.db)
        for response in self._study.responses.all():
            entries = self._private.get(response.id, []) if response.extra else []
            for name, value in response.extra.items():
                if response.id in collected or name in found:
                    continue
                theirs = [each.data.get(IMPORTED, {}).get(name) for each in entries] + [each.note for each in entries]
                if (
                    name in columns
                    or (value and value in theirs)
                    or any(_names_person(person, name, value) for person in people)
                ):
                    found.add(name)
        return found - {HINT_TEXT, WITHHELD}

    def response(self, response: Response, result: Result) -> Response:
        if response.id in self.withheld:
            return without_texts(response, result)
        reply = response.reply
        if reply.error:
            reply = replace(reply, error=self._error(reply.error))
        if result.outcome == "failed" and reply.text:  # a harness may have saved its error as the reply
            reply = replace(reply, text=self._error(reply.text))
        extra = {name: value for name, value in response.extra.items() if name not in self.private_fields}
        return replace(response, reply=reply, extra=extra)

    def verdict(self, verdict: Verdict) -> Verdict:
        if verdict.subject.response_id in self.withheld:
            failure = verdict.failure and placeholder(verdict.failure)
            return replace(verdict, failure=failure, reason=None, quote=None, quote_span=None, extra={})
        if verdict.failure:
            verdict = replace(verdict, failure=self._error(verdict.failure))
        if self._real_names:
            return verdict
        # A judge's column in a sheet comes with the rest of its row: people's labels, and their note as its reason.
        is_note = any(entry.note == verdict.reason for entry in self._private.get(verdict.subject.response_id, []))
        return replace(verdict, reason=None if is_note else verdict.reason, extra={})

    def entry(self, entry: Entry) -> Entry:
        note, data, sheet = entry.note, dict(entry.data), entry.data.get(IMPORTED, {})
        if not self._real_names:
            note, sheet = None, {}
        if entry.subject.response_id in self.withheld:
            if "quote" in data:
                data["quote"] = placeholder(data["quote"])
            if note or sheet:
                response = self._study.responses.get(entry.subject.response_id)
                texts = [*map(message_text, response.messages), response.reply.reasoning or "", response.reply.text]
                quotable = set(_word_runs(texts))
                note = None if note and not quotable.isdisjoint(_word_runs([note])) else note
                sheet = {name: cell for name, cell in sheet.items() if quotable.isdisjoint(_word_runs([str(cell)]))}
        if IMPORTED in data:
            data[IMPORTED] = sheet
        return replace(entry, rater=self.names[entry.rater], note=note, data=data)

    def _error(self, text: str) -> str:
        return error_without_secrets_or_addresses(text, self._endpoints)


def _names_person(person: str, field: str, value: Any) -> bool:
    """Whether a field names this person. "Al" or "1" counts only by itself, and in a sentence "will" is not Will."""
    text = value if isinstance(value, str) else canonical_json(value) if isinstance(value, dict | list) else ""
    if words(person) and (words(person) <= words(field) or words(person) == words(text)):
        return True
    said = words(field) | (set(_WORD.findall(text)) if " " in text else words(text))
    parts = (part for part in _WORD.findall(person) if len(part) > 2 and not part.isdigit())
    return any({part, part.capitalize()} & said or (" " not in text and part.casefold() in said) for part in parts)


def _word_runs(texts: Iterable[str]) -> Iterable[tuple[str, ...]]:
    for text in texts:
        found = _WORD.findall(text.casefold())
        yield from (tuple(found[at : at + _QUOTATION]) for at in range(max(len(found) - _QUOTATION + 1, bool(found))))
