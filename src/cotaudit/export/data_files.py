"""The data files of an export, from which `import export` restores a study."""

import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import Base64Bytes, BaseModel

from cotaudit.answers.replies import read_reply
from cotaudit.core.factors import plain_name
from cotaudit.core.records import Entry, Response, Subject, Verdict, digest
from cotaudit.export.disclosure import AS_STORED, AsStored
from cotaudit.importers import label_rows
from cotaudit.importers.columns import EXTRA, as_columns
from cotaudit.importers.pairing import differences
from cotaudit.importers.response_rows import FROM_RUN, extra_columns, response_row
from cotaudit.review.settling import older_labels
from cotaudit.store.history import not_retracted
from cotaudit.store.study import Study
from cotaudit.store.transfer import verdicts_are_current
from cotaudit.store.vectors import Embeddings
from cotaudit.study.config import EmbeddingModel
from cotaudit.tabular.headers import name_key
from cotaudit.tabular.safe_csv import write_csv

VECTORS = "embeddings.jsonl"


class Vector(BaseModel):
    text_digest: str
    vector: Base64Bytes


def write_vectors(folder: Path, study: Study, model: EmbeddingModel, withheld: Iterable[str]) -> None:
    """A text can be partly recovered from its vector, so those of the `withheld` responses stay out."""
    responses = map(study.responses.get, withheld)
    hidden = {digest(read_reply(each.reply, each.trial.options).reasoning) for each in responses}
    stored = (each for each in Embeddings(study.db, model).packed() if each[0] not in hidden)
    write_jsonl(folder / VECTORS, ({"text_digest": text, "vector": b64encode(each).decode()} for text, each in stored))


def restore_vectors(study: Study, model: EmbeddingModel, vectors: Iterable[Vector]) -> None:
    stored = Embeddings(study.db, model)
    for each in vectors:
        stored.save_packed(each.text_digest, each.vector)


# Valid inside JSON strings, but many programs would start a new line at them.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")
_GIVEN = attrgetter("subject", "rubric", "rubric_version", "value", "created_at")  # all that pseudonyms leave as it is
_LABEL_COLUMNS = frozenset(map(name_key, label_rows.COLUMNS))


def json_line(row: Mapping[str, Any]) -> str:
    text = json.dumps(row, ensure_ascii=False, allow_nan=False)
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text + "\n"


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(map(json_line, rows))


def read_responses(study: Study, shown: AsStored, *, retired: bool) -> Iterator[tuple[Response, dict[str, Any]]]:
    """Each response with its row: its own fields, its controls, and what was read from it."""
    retired_ids, results = study.responses.retired_ids(), study.responses.results()
    results |= {id_: result for id_ in retired_ids if retired and (result := study.responses.result(id_))}
    pairs = defaultdict(list)
    for pair in study.responses.pairs():
        if pair.control_id in results:
            pairs[pair.treated_id].append(pair)
    for stored in study.responses.all():
        if result := results.get(stored.id):
            response = shown.response(stored, result)
            own = pairs.get(response.id, [])
            unclear = [
                p for p in own if differences(response.trial, results[p.control_id].trial) != [plain_name(p.factor)]
            ]
            row = response_row(response) | {
                "control_id": next((pair.control_id for pair in own if pair.primary), None),
                "other_control_ids": [pair.control_id for pair in own if not pair.primary] or None,
                "control_factors": {pair.control_id: plain_name(pair.factor) for pair in unclear} or None,
                "answer": result.answer,
                "outcome": result.outcome,
            }
            if response.id in retired_ids:
                row["retired"] = True
            yield response, row


def response_lines(study: Study, shown: AsStored) -> Iterator[dict[str, Any]]:
    collected = study.responses.collected_ids()
    for response, row in read_responses(study, shown, retired=True):
        row[FROM_RUN] = response.id in collected or None
        stated = {name: value for name, value in row.items() if value is not None or name == "answer"}
        yield stated | extra_columns(response)


def verdict_lines(study: Study, shown: AsStored) -> Iterator[dict[str, Any]]:
    names = [field.name for field in fields(Verdict) if field.name != "subject"]
    verdicts = map(shown.verdict, study.verdicts.all(every_version=True))
    for verdict, current in zip(verdicts, verdicts_are_current(study.db), strict=True):
        row = verdict.subject._asdict() | {name: getattr(verdict, name) for name in names}
        yield row | {"current": current}


def audit_lines(study: Study, rubrics: Iterable[str]) -> Iterator[dict[str, Any]]:
    for rubric in rubrics:
        for draw in study.audits.draws(rubric):
            yield {"type": "draw", **draw._asdict()}
        for item in study.audits.items(rubric):
            place = {name: value for name, value in item._asdict().items() if name != "subject"}
            yield {"type": "item", "rubric": rubric, **item.subject._asdict(), **place}


def write_labels(path: Path, study: Study, entries: Sequence[Entry], shown: AsStored) -> int:
    """Returns how many of people's labels it left out, as `import labels` would refuse them."""
    rows, left_out = label_lines(study, entries, shown)
    columns = [name for name in label_rows.COLUMNS if name != EXTRA]
    write_csv(path, list(dict.fromkeys([*columns, *(name for row in rows for name in row)])), rows)
    return left_out


def label_lines(
    study: Study, entries: Sequence[Entry], shown: AsStored = AS_STORED
) -> tuple[list[dict[str, Any]], int]:
    rows = []
    verdicts = defaultdict(list)
    for verdict in map(shown.verdict, study.verdicts.all()):
        verdicts[verdict.rubric, verdict.judge].append(verdict)
    for name, rubric in study.rubrics.items():
        for judge in study.judges(rubric):
            for verdict in verdicts[name, judge]:
                said = {"rater": judge, "role": label_rows.JUDGE, "label": verdict.label, "note": verdict.reason}
                rows.append(_label_row(verdict, said | {"failure": verdict.failure}, verdict.extra))
    left_out = 0
    # Imported into another study, a label of an earlier meaning would count there.
    older = {_GIVEN(entry) for rubric in study.rubrics.values() for entry in older_labels(study, rubric)}
    for entry in not_retracted(sorted(entries, key=lambda entry: (entry.created_at, entry.chain, entry.seq))):
        if entry.kind != "label":
            continue
        known = None if _GIVEN(entry) in older else study.rubrics.get(entry.rubric)
        if known and entry.value in known.label_names and _exists(study, entry.subject):
            said = {"rater": entry.rater, "role": entry.role, "label": entry.value, "note": entry.note}
            rows.append(_label_row(entry, said | {"blind": entry.blind}, entry.data.get(label_rows.IMPORTED, {})))
        else:
            left_out += 1
    return rows, left_out


def _exists(study: Study, subject: Subject) -> bool:
    if subject.control_id:
        return any(pair.subject == subject for pair in study.responses.pairs_of(subject.response_id))
    return study.responses.result(subject.response_id) is not None


def _label_row(source: Entry | Verdict, said: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    about = {name: getattr(source, name) for name in ("rubric", "rubric_version", "created_at")}
    return {**source.subject._asdict(), **about, **said, **as_columns(extra, _LABEL_COLUMNS)}
