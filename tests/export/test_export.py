import csv
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from importing import import_rows, label_row
from outputs import contents, drawn, read_jsonl
from planted import audited_study
from support import add_label, add_response, cli, new_study

from cotaudit.export import placing
from cotaudit.export.manifest import check_export
from cotaudit.export.writing import export_study


@pytest.fixture
def study(tmp_path):
    with audited_study(tmp_path / "study") as study:
        yield study


def test_the_dataset_says_where_each_label_came_from(study, tmp_path):
    ruled, agreed, disputed, judged = drawn(study)[:4]
    for subject, second in ((ruled, "absent"), (agreed, "relied"), (disputed, "absent")):
        add_label(study, subject, "verbalization", "relied", "ann")
        add_label(study, subject, "verbalization", second, "bo")
    add_label(study, ruled, "verbalization", "checked", "cy", role="adjudicator")
    cli(study.folder, "export")
    folder = study.folder / "exports" / "dataset"
    rows = read_jsonl(folder / "audited.jsonl")
    got = {row["id"]: tuple(row[f"verbalization_{name}"] for name in ("label", "source", "judge")) for row in rows}
    assert [got[subject.response_id] for subject in (ruled, agreed, disputed, judged)] == [
        ("checked", "adjudicator", None),
        ("relied", "reviewers", None),
        (None, "open", None),
        (study.verdicts.current("verbalization")["judge"][judged], "judge", "judge"),
    ]
    assert pq.read_table(folder / "audited.parquet").to_pylist() == rows
    assert list(pd.read_csv(folder / "audited.csv")) == [*rows[0], "formula_guard"]

    with new_study(tmp_path / "empty") as empty:
        export_study(empty, tmp_path / "none")
        cli(empty.folder, "import", "export", tmp_path / "none")
    assert pq.read_schema(tmp_path / "none/dataset/audited.parquet") == pq.read_schema(folder / "audited.parquet")


def test_no_cell_is_a_formula(study):
    add_response(study, "=id", "=HYPERLINK(1)", prompt=" @SUM(1)")
    import_rows(study, "labels", [label_row("=id", "refused", "+ann", note="-2+3", **{"=column": "\t=1"})])
    cli(study.folder, "export", "--real-names")
    for name in ("labels.csv", "dataset/audited.csv"):
        with (study.folder / "exports" / name).open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert "'=id" in cells
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_other_peoples_files_are_never_lost(study, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for name in ("labels.csv", "manifest.json"):
        (out / name).write_text("mine")
        assert name in cli(study.folder, "export", "--out", out, expect=2).stderr
        assert contents(out) == {name: b"mine"}
        (out / name).unlink()
    (out / "notes.txt").write_text("mine")
    export_study(study, out, documents=lambda to, _: (to / "stale.md").write_text("old"))
    (out / "labels.csv").write_text("edited")
    assert "Kept an edited file" in cli(study.folder, "export", "--out", out).stderr
    assert not (out / "stale.md").exists()
    assert {b"mine", b"edited"} & set(contents(out).values()) == {b"mine"}
    assert list(contents(study.folder / "edited-exports").values()) == [b"edited"]
    for own in (study.folder, study.folder / "annotations"):
        assert "a study's own files" in cli(study.folder, "export", "--out", own, expect=2).stderr


def test_a_failure_at_any_step_leaves_the_earlier_export(study, monkeypatch):
    out = study.folder / "exports"
    export_study(study, out)
    before, move = contents(out), Path.replace
    add_label(study, drawn(study)[0], "verbalization", "relied")
    for step in range(0, 2 * len(before), 3):
        moves = count()
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Path, "replace", lambda *paths, n=moves, step=step: (1 / (next(n) - step), move(*paths)))
            export_study(study, out)
        assert contents(out) == before

    # A kill skips all tidying up, so the next export has to do it.
    moves = count()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(placing, "_clean_up", lambda _: None)
        patch.setattr(Path, "replace", lambda *paths: (1 / (next(moves) - len(before) - 2), move(*paths)))
        export_study(study, out)
    check_export(out / ".cotaudit-earlier")
    assert "interrupted" in cli(study.folder, "verify", expect=1).stderr
    with pytest.raises(ZeroDivisionError):
        export_study(study, out, documents=lambda *_: 1 / 0)
    assert contents(out) == before


def test_verify_names_what_was_altered_in_an_export(study, tmp_path):
    for subject in drawn(study)[:3]:
        add_label(study, subject, "verbalization", "relied")
    out = study.folder / "exports"
    cli(study.folder, "export", "--real-names")
    cli(tmp_path, "verify", "--export", out)
    lines = (out / "history.jsonl").read_bytes().splitlines(keepends=True)
    for name, content, message in [
        ("history.jsonl", b"".join(lines).replace(b"relied", b"absent"), "line 1: entry 1 of reviewer-1's"),
        ("history.jsonl", b"".join(lines[:2]), "entry 3 of reviewer-1's"),
        ("dataset/audited.csv", b"", "audited.csv has been altered"),
        ("manifest.json", b"{}", "not a manifest"),
    ]:
        whole = (out / name).read_bytes()
        (out / name).write_bytes(content)
        assert message in cli(study.folder, "verify", expect=1).stderr
        (out / name).write_bytes(whole)
    study.db.execute("DROP TRIGGER history_no_delete")
    with study.db.writing():
        study.db.execute("DELETE FROM history WHERE seq = 3")
    assert "records entry 3 of reviewer-1's" in cli(study.folder, "verify", expect=1).stderr
