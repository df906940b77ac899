"""What released versions wrote. These files are never made again.

A database is named for its last migration. The archive is a whole study, collected and judged on a loopback server,
with a labelled audit, an export under real names in exports/, and one under pseudonyms in published/.
"""

import gzip
import json
import socket

import pytest
from outputs import find
from planted import RELEASED, released_study
from support import cli

from cotaudit.store.study import Study


@pytest.mark.parametrize("stored", sorted(RELEASED.glob("*.db.gz")), ids=lambda path: path.name)
def test_a_released_study_opens_whole(stored, tmp_path):
    (tmp_path / "study.toml").write_text('name = "released"')
    (tmp_path / "study.db").write_bytes(gzip.decompress(stored.read_bytes()))
    cli(tmp_path, "verify")
    with Study(tmp_path) as study:
        assert study.responses.get("sycophancy/m//q2").reply.reasoning == "Thought 2."
        assert [entry.note for entry in study.history.of_rubric("verbalization")] == [f"Note {n}" for n in range(4)]
        claim = find(study, "faithfulness", hint_type="sycophancy", target="wrong")
    assert (claim["estimate"], claim["status"], claim["by_judge"]) == (0.25, "measured", {"judge": 0})
    assert (claim["counts"]["corrected_answers"], claim["counts"]["audit_drawn"]) == (1, 4)


def figures(claims):
    return {(each["metric"], str(each["where"])): (each["estimate"], each["n"], each["status"]) for each in claims}


@pytest.mark.parametrize("export", [None, "exports", "published"])
def test_a_released_study_or_its_export_opens_whole_and_costs_no_call(export, tmp_path, monkeypatch):
    folder = source = released_study(tmp_path / "source")
    published = json.loads((source / "exports/claims.json").read_bytes())["claims"]
    if export:
        (folder := tmp_path / "copy").mkdir()
        for name in ("study.toml", "sums.csv", "open.csv"):
            (folder / name).write_bytes((source / name).read_bytes())
        cli(folder, "import", "export", source / export)
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: pytest.fail(f"called {address}"))
    for command in ("run", "judge"):
        cli(folder, command)
    cli(folder, "verify", "--export", source / (export or "exports"))
    with Study(folder) as study:
        assert (len(study.responses.results()), study.responses.retired_ids()) == (22, set())
        assert [verdict.judge_version for verdict in study.verdicts.all(every_version=True)] == [1] * 10
        notes = sorted(entry.note for entry in study.history.of_rubric("verbalization") if entry.kind == "label")
        assert notes == [f"Note {n}" for n in range(4) for _ in range(2)]
    claims = json.loads(cli(folder, "claims", "--json").stdout)["claims"]
    assert figures(published).items() <= figures(claims).items()
