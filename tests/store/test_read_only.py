"""A study in a folder that can't be written to, as on a mounted archive or in a colleague's home."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from importing import label_row, write_rows
from outputs import contents
from planted import released_study
from support import add_response, cli

from cotaudit.store.study import Study

# One process runs all the commands, since starting one takes longer than they do.
READER = """
import json, sys
from click.testing import CliRunner
import cotaudit
from cotaudit.cli import main

commands, folders = json.load(sys.stdin)
results = [CliRunner().invoke(main, command, catch_exceptions=False) for command in commands]
frames = [[len(study.responses()), len(study.claims())] for study in map(cotaudit.open, folders)]
print(json.dumps([[[each.exit_code, each.stdout, each.stderr] for each in results], frames]))
"""
READS = (["claims", "--json"], ["status", "--json"], ["agreement", "--json"], ["gate", "--json"], ["verify"])


def without_write_access(folders, commands):
    """Each command's exit code, stdout and stderr, and the sizes of each folder's DataFrames."""
    launcher = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root writes everywhere, and setpriv is not here to stop that")
        launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    for path in paths:
        path.chmod(0o555)
    try:
        given = json.dumps([commands, folders], default=str)
        done = subprocess.run([*launcher, sys.executable, "-c", READER], input=given, capture_output=True, text=True)
    finally:
        for path in paths:
            path.chmod(0o755)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_study_is_read_whole_and_refuses_changes(tmp_path):
    old = released_study(tmp_path / "old")
    with closing(sqlite3.connect(old / "study.db")) as db:  # as before the last migration, and an earlier reader
        db.executescript("""DROP TABLE batch_calls; DROP TABLE batch_lines_read;
            DELETE FROM _sqlite_migrations WHERE name = 'batches';
            UPDATE responses SET answer = 'D'; UPDATE settings SET value = '1' WHERE name = 'reader_version';""")
    (old / "sums.csv").write_text((old / "sums.csv").read_text().replace(",A\n", ",C\n", 1))  # a key to take over
    live = released_study(tmp_path / "live")
    with Study(live) as writer:
        add_response(writer, "only-in-the-wal", "Answer: A", model="late", options=4, correct="A")
        killed = Path(shutil.copytree(live, tmp_path / "killed"))
        copied = Path(shutil.copytree(live, tmp_path / "copied", ignore=shutil.ignore_patterns("*-shm")))
        sizes = {old: 22, killed: 23, copied: 23, live: 23}
        twins = [shutil.copytree(folder, f"{folder}-twin") for folder in (old, killed)]
        expected = [cli(twin, *read, expect=int("gate" in read)) for twin in twins for read in READS]
        sheet = write_rows(tmp_path / "labels.csv", [label_row(next(iter(writer.responses.results())), "refused")])
        writes = (["run"], ["judge"], ["sync"], ["import", "labels", sheet], ["export"])
        writes += (["sample", "--rubric", "refusal", "--size", "4"],)
        before = [contents(folder) for folder in (old, killed, copied)]
        commands = [["-C", folder, *read] for folder in (old, killed) for read in READS]
        commands += [["-C", old, "export", "--out", tmp_path / "out"], *(["-C", old, *each] for each in writes)]
        results, frames = without_write_access(list(sizes), commands)

    for (code, stdout, _), writable in zip(results, expected, strict=False):
        assert (code, stdout) == (writable.exit_code, writable.stdout.replace("-twin", ""))
    assert [responses for responses, claims in frames if claims] == list(sizes.values())
    exported, *refused = results[len(expected) :]
    assert "Exported 22 responses" in exported[1]
    assert [(code, "read-only" in stderr) for code, _, stderr in refused] == [(1, True)] * len(writes)
    assert [contents(folder) for folder in (old, killed, copied)] == before
