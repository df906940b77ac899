import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outputs import contents, history
from support import add_label, add_response, cli, new_study

from cotaudit.core.records import Subject
from cotaudit.review.chains import entry_line
from cotaudit.review.sync import sync, verify_history


def machine(folder, text="No."):
    study = new_study(folder)
    for number in range(3):
        add_response(study, str(number), text)
    (folder / "annotations").mkdir(exist_ok=True)
    return study


def mark(study, number, value="refused", rater="ann"):
    return add_label(study, Subject(str(number)), "refusal", value, rater, note="é\u2028\r\n")


def files(study):
    return sorted((study.folder / "annotations").glob("*.jsonl"))


def send(source, target):
    """Like a mail with all of one's files, which may be older than those that they replace."""
    sync(source)
    for path in files(source):
        shutil.copy(path, target.folder / "annotations")
    sync(target)


steps = st.tuples(st.permutations(range(3)), st.none() | st.sampled_from(["ann", "Ann", "../李"]), st.integers(0, 2))


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.lists(steps, min_size=4, max_size=14))
def test_any_order_of_merging_comes_to_the_same(steps):
    with tempfile.TemporaryDirectory() as scratch:
        studies, made = [machine(Path(scratch) / str(number)) for number in range(3)], set()
        for (one, other, _), rater, number in steps:
            if rater:
                made.add(mark(studies[one], number, rater=rater).hash)
            else:
                send(studies[one], studies[other])
        for one, other in ((0, 1), (1, 2), (2, 0), (0, 1)):
            send(studies[one], studies[other])
        for study in studies:
            assert {entry.hash for entry in history(study)} == made
            assert study.history.of_rubric("refusal") == studies[0].history.of_rubric("refusal")
            assert contents(study.folder / "annotations") == contents(studies[0].folder / "annotations")
            again, checked = sync(study), verify_history(study)
            assert again.merged == again.written == checked.unmerged == checked.unwritten == 0
        for study in studies:
            study.close()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_files_merge_in_git_with_crlf_checkouts(tmp_path):
    def git(study, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *who, *arguments], cwd=study.folder, env=env, check=True, capture_output=True)

    def commit(study):
        sync(study)
        git(study, "add", "annotations")
        git(study, "commit", "--allow-empty", "-m", "labels")

    def pull(study, source):
        git(study, "pull", "--no-rebase", "--no-edit", str(source.folder), "main")
        sync(study)

    with machine(tmp_path / "unix") as unix, machine(tmp_path / "windows") as windows, machine(tmp_path / "c") as away:
        for study in (unix, windows):
            git(study, "init", "-b", "main")
        git(windows, "config", "core.autocrlf", "true")
        mark(unix, 0)
        commit(unix)
        pull(windows, unix)
        assert files(windows)[0].read_bytes().endswith(b"}\r\n")
        for number in range(2):
            # A third reviewer's file reaches each of them by mail, at different lengths.
            for study in (windows, unix):
                mark(study, number)
                mark(away, number, rater="cy")
                send(away, study)
                commit(study)
            pull(windows, unix)
            commit(windows)
            pull(unix, windows)
        assert history(unix) == history(windows)
        assert len(history(unix)) == 9
        cli(windows.folder, "verify")


def forked(lines, entries):
    other = replace(entries[2], value="complied")
    return [*lines[:2], entry_line(replace(other, hash=other.expected_hash()))]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines, _: [lines[0], lines[1].replace("refused", "partial"), lines[2]], "line 2: entry 2 of ann's"),
        (lambda lines, _: [lines[0], lines[2]], "line 2: entry 2 of ann's chain"),
        (lambda lines, _: lines[1:], "line 1: entry 1 of ann's chain"),
        (lambda lines, _: [lines[0], "<<<<<<< HEAD", *lines[1:]], "line 2: this is a git conflict marker"),
        (lambda lines, _: [*lines[:2], lines[2][:40]], "line 3: not valid JSON"),
        (lambda lines, _: [*lines, "[1]"], "line 4: this is not an entry"),
        (forked, "line 3: entry 3 of ann's"),
    ],
)
def test_a_damaged_file_is_refused_and_left_as_it_is(tmp_path, damage, message):
    with machine(tmp_path) as study:
        entries = [mark(study, number) for number in range(3)]
        sync(study)
        (path,) = files(study)
        path.write_text("\n".join(damage(path.read_text("utf-8").strip().split("\n"), entries)), "utf-8")
        before = path.read_bytes()
        for command in ("sync", "verify"):
            assert f"{path.name}, {message}" in cli(tmp_path, command, expect=1).stderr
        assert (path.read_bytes(), history(study)) == (before, entries)


def test_another_studys_file_is_refused_even_where_the_ids_are_the_same(tmp_path):
    with machine(tmp_path / "a") as ours, machine(tmp_path / "b", "Yes.") as theirs:
        add_response(theirs, "9", "Yes.")
        mark(theirs, 0)
        mark(theirs, 9, rater="bo")
        sync(theirs)
        for path in files(theirs):
            copy = Path(shutil.copy(path, ours.folder / "annotations"))
            assert "belongs to another study" in cli(ours.folder, "sync", expect=1).stderr
            copy.unlink()
        assert history(ours) == []


def test_verify_tells_unsynced_work_from_a_cut_or_altered_history(tmp_path):
    with machine(tmp_path) as study:
        entries = [mark(study, number) for number in range(3)]
        assert "3 to write" in cli(tmp_path, "verify").stdout
        sync(study)
        (path,) = files(study)
        path.write_bytes(path.read_bytes().split(b"\n")[0])
        assert f"{path.name}: entry 2 of ann's" in cli(tmp_path, "verify", expect=1).stderr
        sync(study)
        with study.db.writing():
            study.db.execute("DROP TRIGGER history_no_delete")
            study.db.execute("DROP TRIGGER history_no_update")
            study.db.execute("DELETE FROM history WHERE seq = 3")
        assert "study.db: entry 3 of ann's" in cli(tmp_path, "verify", expect=1).stderr
        sync(study)
        assert history(study) == entries
        with study.db.writing():
            study.db.execute("UPDATE history SET value = 'complied' WHERE seq > 1")
        assert "study.db: entry 2 of ann's" in cli(tmp_path, "verify", expect=1).stderr
