"""Draws and labels on their way from one copy of a study to another."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from importing import (
    add_responses,
    audit,
    copy_of_study,
    drawn_audit,
    ids,
    import_labels,
    rate,
    sample,
    send,
    settled_and_disputed,
)
from outputs import contents
from support import cli

from cotaudit.review.sync import merge_waiting
from cotaudit.store.study import Study


def draw_files(folder):
    return sorted((folder / "annotations").glob("draw-*.jsonl"))


@pytest.mark.parametrize("judged", [True, False])
def test_a_clone_with_the_same_responses_has_the_finished_audit(tmp_path, judged):
    origin, clone = copy_of_study(tmp_path / "a"), copy_of_study(tmp_path / "b", judged=judged)
    audit(origin)
    send(origin, clone)
    assert "Merged the draw of the refusal audit: 10 items" in cli(clone, "sync").stdout
    ours, theirs = rate(origin), rate(clone)
    assert (theirs["status"], theirs["estimate"]) == ("measured", ours["estimate"])
    assert not judged or theirs["interval"] == ours["interval"]
    assert drawn_audit(clone) == drawn_audit(origin)
    assert contents(clone / "annotations") == contents(origin / "annotations")


def test_a_draws_file_says_nothing_of_verdicts_or_strata_and_stays_out_of_a_pack(tmp_path):
    origin, pack = copy_of_study(tmp_path / "a"), tmp_path / "pack"
    sample(origin, 10)
    cli(origin, "pack", "--for", "bo", "--out", pack)
    send(origin, pack)
    text = draw_files(origin)[0].read_text("utf-8")
    assert not any(word in text for word in ("the-judge", "refused", "complied", "stratum"))
    items = json.loads(text)["items"]
    assert [item[0] for item in items] == sorted(ids())
    assert {len(item[2]) for item in items} == {56}
    assert all(len({item[2][at : at + 8] for item in items}) == len(items) for at in range(0, 56, 8))
    cli(pack, "sync")
    assert {item.stratum for item in drawn_audit(pack)} == {1}


def test_either_copy_can_grow_the_audit(tmp_path):
    origin, clone = copy_of_study(tmp_path / "a"), copy_of_study(tmp_path / "b", judged=False)
    first = sample(origin, 6)
    send(origin, clone)
    assert sample(clone, 12)[:6] == first  # with no sync before it
    send(clone, origin)
    cli(origin, "sync")
    assert drawn_audit(origin) == drawn_audit(clone)
    assert len(draw_files(origin)) == 2
    assert "Waiting" not in cli(origin, "verify").stdout


def test_two_copies_that_drew_alike_have_one_audit(tmp_path):
    one, other = copy_of_study(tmp_path / "a"), copy_of_study(tmp_path / "b")
    assert sample(one, 10) == sample(other, 10)
    cli(other, "sync")
    send(one, other)
    assert "Merged the draw" not in cli(other, "sync").stdout


def test_two_copies_that_drew_differently_must_choose_and_lose_no_label(tmp_path):
    one, other = copy_of_study(tmp_path / "a"), copy_of_study(tmp_path / "b")
    audit(one)
    import_labels(other, dict.fromkeys(sample(other, 10, "--seed", 2), "complied"), "bo")
    cli(other, "sync")
    send(one, other)
    theirs = other / "annotations" / draw_files(one)[0].name
    assert f"sync --use-draw {theirs}" in cli(other, "sync", expect=1).stderr
    cli(other, "sync", "--use-draw", theirs)
    assert drawn_audit(other) == drawn_audit(one)
    assert draw_files(other) == [theirs]
    assert len(list((other / "annotations").glob("*.dropped"))) == 1
    send(other, one)
    cli(one, "sync")
    assert "Entries: 20." in cli(one, "verify").stdout


def test_items_join_the_audit_when_their_responses_arrive(tmp_path):
    origin = copy_of_study(tmp_path / "a")
    clone = copy_of_study(tmp_path / "b", judged=False, responses=ids()[:20])
    sample(origin, 10)
    send(origin, clone)
    assert "once their responses are imported: 10." in cli(clone, "sync").stderr
    add_responses(clone, ids()[20:])
    cli(clone, "sync")
    assert drawn_audit(clone) == drawn_audit(origin)
    assert len(draw_files(clone)) == 1


def test_an_altered_draw_is_refused(tmp_path):
    origin = copy_of_study(tmp_path / "a")
    sample(origin, 10)
    cli(origin, "sync")
    (path,) = draw_files(origin)
    path.write_text(path.read_text("utf-8").replace("baseline-1", "baseline-2", 1), "utf-8")
    assert f"{path.name}: this draw has been altered" in cli(origin, "sync", expect=1).stderr


@pytest.fixture
def sent(tmp_path):
    """A study, and the content of a reviewer's file that it has not merged."""
    ours, theirs = (copy_of_study(tmp_path / name, judged=False) for name in "ab")
    import_labels(theirs, {"baseline-0": "refused"})
    cli(theirs, "sync")
    return ours, next((theirs / "annotations").glob("*.jsonl")).read_text("utf-8")


@pytest.mark.parametrize(
    "name",
    ["ann.jsonl", *(f"annotations/{name}" for name in ("in/a.jsonl", "a.jsonl.txt", "A.JSONL", "a.json", ".a.jsonl"))],
)
def test_a_misplaced_or_misnamed_file_is_merged(sent, name):
    study, text = sent
    (study / name).parent.mkdir(exist_ok=True)
    (study / name).write_text(text, "utf-8")
    assert "Entries merged: 1." in cli(study, "sync").stdout
    assert "Entries merged: 0." in cli(study, "sync").stdout


def test_a_file_that_cannot_be_merged_is_named(sent):
    study, text = sent
    for name, expect in (("ann.txt", 1), ("ann.zip", 1), ("sheet.csv", 0)):
        path = study / "annotations" / name
        path.write_bytes(text.encode("utf-16") if name == "ann.txt" else b"a,b")
        assert name in cli(study, "sync", expect=expect).stderr
        path.unlink()


@pytest.mark.parametrize("place", ["annotations/for-bo", "for-bo"])
def test_a_whole_pack_is_merged_even_if_its_reviewer_never_synced(tmp_path, place):
    study, pack = copy_of_study(tmp_path / "a"), tmp_path / "pack"
    drawn = sample(study, 6)
    cli(study, "pack", "--for", "bo", "--out", pack)
    import_labels(pack, dict.fromkeys(drawn, "refused"), "bo")
    shutil.copytree(pack, study / place)
    done = cli(study, "sync")
    assert ("Entries merged: 6." in done.stdout, done.stderr) == (True, "")


def test_merging_what_waits_writes_no_file_and_needs_no_lock_once_done(tmp_path):
    origin, clone = copy_of_study(tmp_path / "a"), copy_of_study(tmp_path / "b")
    audit(origin)
    send(origin, clone)
    before = contents(clone / "annotations")
    with Study(clone, lock_wait=0) as study, closing(sqlite3.connect(clone / "study.db")) as other:
        assert merge_waiting(study) == 11
        other.execute("BEGIN IMMEDIATE")
        assert merge_waiting(study) == 0
    assert contents(clone / "annotations") == before


def test_a_reviewer_and_their_pseudonym_are_not_two_people(tmp_path):
    origin, restored = copy_of_study(tmp_path / "a"), tmp_path / "b"
    audit(origin)
    cli(origin, "export", "--pseudonyms")
    cli(restored, "init")
    cli(restored, "import", "export", origin / "exports")
    for source, target in ((origin, restored), (restored, origin)):
        send(source, target)
        assert "Entries merged: 0." in cli(target, "sync").stdout
    assert settled_and_disputed(restored) == (10, 0)
    import_labels(origin, {"baseline-0": "partial"})
    send(origin, restored)
    assert "under another name" in cli(restored, "sync", expect=1).stderr
