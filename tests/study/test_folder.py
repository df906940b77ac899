"""`init` and `demo` in a folder that is not empty."""

import errno
import os
import shutil
import subprocess

import pytest
from outputs import contents
from planted import released_study
from support import cli


@pytest.fixture
def whole(tmp_path):
    cli(tmp_path / "a" / "study", "init", "--template", "prompt-change")
    return own_files(tmp_path / "a" / "study")


def own_files(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith("study.db")}


def test_init_leaves_no_cut_file_on_a_full_disk(whole, tmp_path, monkeypatch):
    def full(descriptor):
        if os.fstat(descriptor).st_size > 20_000:
            os.ftruncate(descriptor, 4096)
            raise OSError(errno.ENOSPC, "No space left on device")

    folder = tmp_path / "study"
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space" in cli(folder, "init", "--template", "prompt-change", expect=1).stderr
    assert own_files(folder).items() < whole.items()
    cli(folder, "init", "--template", "prompt-change")
    assert own_files(folder) == whole


def test_init_completes_cut_files_and_keeps_a_shortened_one(whole, tmp_path):
    folder = tmp_path / "study"
    (folder / "datasets").mkdir(parents=True)
    mine = b"".join(whole["datasets/hard.csv"].splitlines(keepends=True)[:3])
    (folder / "datasets/hard.csv").write_bytes(mine)
    for name, size in {"datasets/easy.csv": 4096, "candidate.txt": 0, "study.toml": 1024, ".gitignore": 0}.items():
        (folder / name).write_bytes(whole[name][:size])
    said = cli(folder, "init", "--template", "prompt-change").stderr
    assert own_files(folder) == whole | {"datasets/hard.csv": mine}
    assert (said.count("Completed"), said.count("Kept your")) == (3, 1)
    assert "already exists" in cli(folder, "init", "--template", "prompt-change", expect=2).stderr


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_init_adds_the_database_to_an_existing_gitignore(tmp_path):
    (tmp_path / ".gitignore").write_text("*.log")
    cli(tmp_path, "init")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    names = ["a.log", "study.db", "study.db-wal"]
    ignored = subprocess.run(["git", "check-ignore", *names], cwd=tmp_path, capture_output=True, text=True)
    assert ignored.stdout.split() == names


def test_the_demo_leaves_a_received_export_alone(tmp_path):
    shutil.copytree(released_study(tmp_path / "theirs") / "exports", tmp_path / "mine" / "exports")
    before = contents(tmp_path / "mine")
    assert "another study's export" in cli(tmp_path / "mine", "demo", "--recorded", expect=2).stderr
    assert contents(tmp_path / "mine") == before
