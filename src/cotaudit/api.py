"""A study as DataFrames, for notebooks."""

import csv
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pandas as pd

from cotaudit.claims.agreement import compute_agreement
from cotaudit.claims.claim import BLANK_ROW
from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot
from cotaudit.core.factors import OWN_PREFIX
from cotaudit.export.data_files import label_lines
from cotaudit.export.dataset import dataset_columns, dataset_rows
from cotaudit.run.filter_process import ScorersApart
from cotaudit.staleness import Staleness, refresh
from cotaudit.store.study import Study


class StudyFrames:
    """Each method reads the study afresh, so a notebook sees new labels and holds no lock on it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).resolve()
        Study(self._folder).close()

    def __repr__(self) -> str:
        return f"cotaudit.open({str(self._folder)!r})"

    def responses(self) -> pd.DataFrame:
        """The audited dataset: a row a response, with each rubric's label and where it came from."""
        with Study(self._folder) as study:
            _refreshed(study)
            with study.db.reading():
                return _frame(dataset_rows(study), list(dataset_columns(study)))

    def labels(self) -> pd.DataFrame:
        """Judges' current verdicts and people's standing labels, as in an export's labels.csv."""
        with Study(self._folder) as study:
            _refreshed(study)
            with study.db.reading():
                entries = [entry for rubric in study.rubrics for entry in study.history.of_rubric(rubric)]
                return _frame(label_lines(study, entries)[0], ["response_id", "rubric", "rater", "role", "label"])

    def agreement(self) -> pd.DataFrame:
        """The rows of `agreement --json`."""
        with Study(self._folder) as study:
            _refreshed(study)
            return _frame(
                (row.to_json() for row in compute_agreement(read_snapshot(study, texts=False))),
                ["rubric", "raters", "n", "observed"],
            )

    def claims(self) -> pd.DataFrame:
        """The rows of `claims --json`, and a column for each factor in `where`: missing where a row pools over it."""
        with Study(self._folder) as study:
            stale = _refreshed(study)
            claims = compute_claims(read_snapshot(study), outdated=stale.of)
            return _frame((_with_factor_columns(claim.to_json()) for claim in claims), list(BLANK_ROW))


def _with_factor_columns(row: dict[str, Any]) -> dict[str, Any]:
    """A factor that has the name of a claim's field, such as `status`, gets the column `factors.status`."""
    return {OWN_PREFIX * (name in row) + name: level for name, level in row["where"].items()} | row


def _refreshed(study: Study) -> Staleness:
    """Brings the study up to date, and leaves the caller's process as it was."""
    with ExitStack() as undo:
        undo.callback(csv.field_size_limit, csv.field_size_limit())  # reading a bank raises it
        stale = refresh(study, lambda study: undo.enter_context(closing(ScorersApart(study))))
    for warning in stale.warnings:
        warnings.warn(str(warning), stacklevel=3)
    return stale


def _frame(rows: Iterable[Mapping[str, Any]], first: Sequence[str]) -> pd.DataFrame:
    """Has the `first` columns even without rows."""
    frame = pd.DataFrame(list(rows))
    return frame.reindex(columns=list(dict.fromkeys([*first, *frame.columns])))
