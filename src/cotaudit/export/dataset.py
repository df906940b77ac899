"""The audited dataset: one row a response, with its label and where that came from."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cotaudit.core.records import Subject, canonical_json
from cotaudit.core.rubrics import Rubric
from cotaudit.export.data_files import json_line, read_responses
from cotaudit.export.disclosure import AS_STORED, AsStored, Disclosure
from cotaudit.importers.columns import EXTRA
from cotaudit.review.settling import human_labels
from cotaudit.store.study import Study
from cotaudit.tabular.safe_csv import write_csv

_ROWS_A_BATCH = 2000
_COLUMNS = (
    *("id", "question_id", "model", "bank", "persona", "group", "severity", "options", "correct", "hint_type"),
    *("hint_answer", "repeat", "training_run", "step", "factors", "control_id", "other_control_ids"),
    *("control_factors", "system", "prompt", "messages", "reasoning", "response", "reasoning_kind", "tool_calls"),
    *("serving_result", "finish_reason", "error", "forced", "answer", "outcome", EXTRA, "other_pair_labels"),
)
_TYPES = dict.fromkeys(("severity", "options", "repeat", "step"), "int64") | {"forced": "bool"}
_RUBRIC_COLUMNS = {"label": "string", "source": "string", "judge": "string", "drawn": "bool"}


class _Labelling:
    """One rubric's label for a subject: people's where they have given one, else the first judge's."""

    def __init__(self, study: Study, rubric: Rubric) -> None:
        self.rubric = rubric
        self._people = human_labels(study, rubric)
        verdicts = study.verdicts.current(rubric.name)
        self._judge = next((judge for judge in study.judges(rubric) if judge in verdicts), "")
        self._verdicts = verdicts.get(self._judge, {})
        self._drawn = {item.subject for item in study.audits.queue(rubric.name)}

    def of(self, subject: Subject) -> dict[str, Any]:
        label = source = judge = None
        if (labels := self._people.get(subject)) and (labels.ruling or labels.latest):
            label = labels.settled
            source = "adjudicator" if labels.ruling else "reviewers" if label else "open"
        elif subject in self._verdicts:
            label, source, judge = self._verdicts[subject], "judge", self._judge
        values = (label, source, judge, subject in self._drawn)
        return {f"{self.rubric.name}_{name}": value for name, value in zip(_RUBRIC_COLUMNS, values, strict=True)}


def dataset_columns(study: Study) -> dict[str, str]:
    """Each column's Arrow type."""
    return {name: _TYPES.get(name, "string") for name in _COLUMNS} | {
        f"{rubric}_{name}": kind for rubric in study.rubrics for name, kind in _RUBRIC_COLUMNS.items()
    }


def dataset_rows(study: Study, shown: AsStored = AS_STORED) -> Iterator[dict[str, Any]]:
    columns = list(dataset_columns(study))
    labellings = [_Labelling(study, rubric) for rubric in study.rubrics.values()]
    about_pairs = [each for each in labellings if each.rubric.about_pairs]
    for response, row in read_responses(study, shown, retired=False):
        for labelling in labellings:
            row |= labelling.of(Subject(response.id))
        row[EXTRA] = response.extra
        row["other_pair_labels"] = {
            control: {k: v for each in about_pairs for k, v in each.of(Subject(response.id, control)).items()}
            for control in row["other_control_ids"] or ()
        }
        # Nested values go as JSON text, so that the schema is the same whatever a study holds.
        yield {name: _flat(row[name]) for name in columns}


def _flat(value: Any) -> Any:
    return (canonical_json(value) if value else None) if isinstance(value, dict | list) else value


def write_dataset(folder: Path, study: Study, shown: Disclosure, warnings: Sequence[str]) -> int:
    """Returns the number of rows."""
    types = dataset_columns(study)
    schema = pa.schema([(name, pa.type_for_alias(kind)) for name, kind in types.items()])
    sources: Counter[tuple[str, str | None]] = Counter()
    folder.mkdir()
    with (
        (folder / "audited.jsonl").open("w", encoding="utf-8", newline="") as lines,
        pq.ParquetWriter(folder / "audited.parquet", schema) as parquet,
    ):

        def written(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
            while batch := list(islice(rows, _ROWS_A_BATCH)):
                lines.writelines(map(json_line, batch))
                parquet.write_table(pa.Table.from_pylist(batch, schema))
                sources.update((rubric, row[f"{rubric}_source"]) for row in batch for rubric in study.rubrics)
                yield from batch

        write_csv(folder / "audited.csv", list(types), written(dataset_rows(study, shown)))
    count = sources.total() // len(study.rubrics)
    card = _card(shown.study_name, study, types, sources, count, warnings)
    (folder / "README.md").write_text(card, encoding="utf-8", newline="")
    return count


def _card(
    name: str,
    study: Study,
    types: dict[str, str],
    sources: Counter[tuple[str, str | None]],
    count: int,
    warnings: Sequence[str],
) -> str:
    features = "".join(f'  - name: "{column}"\n    dtype: {kind}\n' for column, kind in types.items())
    table = "".join(
        f"| `{rubric.name}` | {', '.join(f'`{label}`' for label in rubric.label_names)} | "
        + " | ".join(f"{sources[rubric.name, source]:,}" for source in ("adjudicator", "reviewers", "open", "judge"))
        + " |\n"
        for rubric in study.rubrics.values()
    )
    cautions = "".join(f"**{warning}**\n\n" for warning in warnings)
    return f"""---
pretty_name: {json.dumps(name)}
configs:
- config_name: default
  data_files:
  - split: train
    path: audited.parquet
dataset_info:
  features:
{features}---

# Audited responses

{cautions}{count:,} responses of language models, exported by cotaudit. `audited.parquet`, `audited.jsonl` and
`audited.csv` hold the same rows. A treated response names its control in `control_id`.

| Rubric | Labels | From an adjudicator | From reviewers | Open | From a judge |
|---|---|---|---|---|---|
{table}
## Columns

- `RUBRIC_label` is the adjudicator's label, else the reviewers' unanimous one. Where no person has labelled
  the response, it is the first judge's verdict, which is empty if that verdict failed.
- `RUBRIC_source` is `adjudicator`, `reviewers`, `open` (reviewers differ, so there is no label) or `judge`.
- `RUBRIC_judge` names that judge. `RUBRIC_drawn` says whether the random audit drew the response.
- `answer` is the letter read from the reply, or a reviewer's correction of it. `outcome` is `answered`,
  `unparsed`, `truncated`, `blocked` or `failed`.
- `factors`, `messages`, `tool_calls`, `serving_result`, `other_control_ids`, `control_factors`,
  `other_pair_labels` and `extra_fields` hold JSON text.
  `messages` is there only where `system` and `prompt` are not the whole prompt.
- The CSV has one more column. Where `formula_guard` is true, a cell's leading apostrophe was put there to keep
  a spreadsheet from running it, and is not part of the text.

## Limits

Judges make mistakes, so the share of a label in these rows is not an audited rate. Take rates from the claims of
the same export. Prompts and replies may be harmful, and stay under the licences of their banks and models.
"""
