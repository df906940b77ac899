"""What an earlier export holds and a study lacks, so that a new export never takes the place of the only copy."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cotaudit.core.errors import InputError
from cotaudit.export.data_files import VECTORS
from cotaudit.export.manifest import HISTORY, Manifest, file_hash
from cotaudit.export.placing import earlier_export
from cotaudit.importers.response_rows import SERVED, response_row
from cotaudit.store.study import Study
from cotaudit.store.transfer import holds_responses
from cotaudit.store.vectors import Embeddings
from cotaudit.study.gpqa import placeholder

Row = Mapping[str, Any]


def require_no_loss(study: Study, out: Path, earlier: Manifest) -> None:
    """Refuses to replace an export that holds more than the study.

    It compares content, since ids, names and hashes differ between a study, its pseudonymous export and a copy.
    """
    counts = _lost(study, out, earlier)
    if lost := ", ".join(f"{count:,} {noun.replace('(s)', 's' * (count > 1))}" for noun, count in counts if count):
        raise InputError(
            f"{out} holds an export of the study '{earlier.study}'. Replacing it would lose what this study lacks: "
            f"{lost}. Name another folder with --out, or first restore that export with `cotaudit import export "
            f"{out}`. If you no longer want it, delete the folder."
        )


def check_before_syncing(study: Study, out: Path) -> None:
    """In a fresh clone, says what the export holds. Merging annotations/ would only complain of missing responses."""
    if not holds_responses(study.db) and (earlier := earlier_export(out)):
        require_no_loss(study, out, earlier)


def _lost(study: Study, out: Path, earlier: Manifest) -> Iterator[tuple[str, int]]:
    name = "responses.jsonl" if (out / "responses.jsonl").exists() else "dataset/audited.jsonl"
    edited = (out / name).exists() and file_hash(out / name) != earlier.files.get(name)  # its texts will be kept
    yield "response(s)", sum(not _has_response(study, row, by_id=edited) for row in _rows(out / name))

    def verdict(row: Row) -> Hashable:
        return _key(row, "response_id", "control_id", "rubric", "judge", "label")

    ours = (
        {**each.subject._asdict(), "rubric": each.rubric, "judge": each.judge, "label": each.label}
        for each in study.verdicts.all(every_version=True)
    )
    theirs = (row for row in _rows(out / "verdicts.jsonl") if row.get("label"))
    yield "verdict(s)", len(set(map(verdict, theirs)) - set(map(verdict, ours)))

    entries = (entry.body() for chain in study.history.chains() for entry in study.history.chain(chain))
    missing = _review_steps(_rows(out / HISTORY), earlier) - _review_steps(entries, earlier)
    for what in ("label(s)", "note(s)", "other step(s) of review"):
        yield what, sum(count for (kind, _), count in missing.items() if kind == what)

    draws = {(each.rubric, each.seed, each.size) for name in earlier.audit_seeds for each in study.audits.draws(name)}
    drawn = (row for row in _rows(out / "audit.jsonl") if row.get("type") == "draw")
    yield "audit draw(s)", sum((row.get("rubric"), row.get("seed"), row.get("size")) not in draws for row in drawn)

    if embedding := earlier.design.embedding:
        embedded = {text for text, _ in Embeddings(study.db, embedding).packed()}
        yield "embedding(s)", sum(row.get("text_digest") not in embedded for row in _rows(out / VECTORS))


def _rows(path: Path) -> Iterator[Row]:
    """A line that can't be read has been edited, and an edited file is kept anyway."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if isinstance(row := json.loads(line), dict):
                    yield row


def _key(row: Row, *names: str) -> Hashable:
    return tuple(str(row.get(name)) for name in names)


def _has_response(study: Study, row: Row, *, by_id: bool) -> bool:
    if study.responses.result(response_id := str(row.get("id"))) is None:
        return False
    if by_id or row.get("outcome") == "failed":  # a later try takes a failed call's place
        return True
    ours = response_row(study.responses.get(response_id))
    # An edited filter changes what was served, under the same id.
    texts = ["prompt"] if row.get(SERVED) or ours[SERVED] else ["prompt", "reasoning", "response"]
    return row.get("model") == ours["model"] and all(
        (row.get(name) or "") in (text := ours[name] or "", placeholder(text)) for name in texts
    )


def _review_steps(entries: Iterable[Row], earlier: Manifest) -> Counter[tuple[str, Hashable]]:
    steps: Counter[tuple[str, Hashable]] = Counter()
    fields = [
        "kind",
        "response_id",
        "control_id",
        "rubric",
        "role",
        "created_at",
        *["rater"] * (not earlier.pseudonyms),
    ]
    for entry in entries:
        if entry.get("kind") == "label":
            steps["label(s)", _key(entry, *fields, "value")] += 1
        else:
            steps["other step(s) of review", _key(entry, *fields)] += 1
        if entry.get("note"):
            steps["note(s)", _key(entry, *fields)] += 1
    return steps
