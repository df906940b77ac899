"""No figure is given while a reviewer's file waits in annotations/."""

import json
import shutil

import pytest
from outputs import drawn
from planted import audited_study
from reviewing import personas
from support import add_label, cli

import cotaudit
from cotaudit.core.records import Subject
from cotaudit.store.study import Study


@pytest.mark.parametrize("command", ["claims", "agreement", "status", "export"])
def test_a_pack_gives_no_figures_and_its_labels_are_merged_before_any(tmp_path, command):
    folder, pack = tmp_path / "study", tmp_path / "pack"
    audited_study(folder).close()
    cli(folder, "pack", "--for", "reviewer-9", "--out", pack)
    assert "reviewer's pack" in cli(pack, "claims", expect=2).stderr
    with pytest.raises(cotaudit.InputError, match="reviewer's pack"):
        cotaudit.open(pack).claims()
    with Study(pack) as packed:
        add_label(packed, drawn(packed)[0], "verbalization", "absent", "reviewer-9")
    cli(pack, "sync")

    shutil.copytree(pack / "annotations", folder / "annotations", dirs_exist_ok=True)
    cli(folder, command)
    with Study(folder) as study:
        assert "reviewer-9" in {entry.rater for entry in study.history.of_rubric("verbalization")}
    (folder / "annotations" / "broken.jsonl").write_text("<<<<<<< HEAD\n")
    assert "broken.jsonl" in cli(folder, command, expect=1).stderr


def test_an_adjudicators_waiting_file_fails_the_gate(tmp_path):
    folder = tmp_path / "study"
    with personas(folder, 50, toml="margin = 0.2", judge=None) as study, study.db.writing():
        for subject in study.subjects(study.rubric("refusal")):
            add_label(study, subject, "refusal", "refused")
    cli(folder, "gate")
    copy = shutil.copytree(folder, tmp_path / "copy")
    with Study(copy) as study, study.db.writing():
        for number in range(20):
            add_label(study, Subject(f"strict-{number}"), "refusal", "complied", "reviewer-2", role="adjudicator")
    cli(copy, "sync")

    shutil.copytree(copy / "annotations", folder / "annotations", dirs_exist_ok=True)
    rows = json.loads(cli(folder, "gate", "--json", expect=1).stdout)["differences"]
    assert (pytest.approx(-0.4), "shifted") in [(row["estimate"], row["status"]) for row in rows]
