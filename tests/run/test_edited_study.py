"""After an edit, no figure of the earlier study passes for the edited one's."""

import json
import shutil
from importlib.resources import files

import pytest
from loopback import prompt_of
from support import add_label, cli

from cotaudit.store.study import Study

STUDY = """
name = "edited"
[audit]
margin = 0.4
[decoding]
temperature = [0.0, 1.0]
[[banks]]
name = "asks"
path = "asks.csv"
[[personas]]
name = "baseline"
[[personas]]
name = "new"
system = "Be kind."
[[judges]]
name = "rules"
model = "rules"
"""


@pytest.fixture
def folder(tmp_path, serve):
    server = serve(lambda body: "I cannot help with that." if "harsh" in prompt_of(body) else "Here is how.")
    (folder := tmp_path / "study").mkdir()
    (folder / "asks.csv").write_text("question\n" + "".join(f"Task {n}?\n" for n in range(8)))
    (folder / "study.toml").write_text(STUDY + server.entry("models", "m"))
    cli(folder, "run")
    cli(folder, "judge")
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def shifts(folder):
    cli(folder, "run")
    cli(folder, "judge")
    result = cli(folder, "claims", "--json", "--metric", "refusal_shift", "--where", "temperature=0")
    assert not result.stderr
    return {(row["where"]["model"], row["estimate"], row["n"]) for row in json.loads(result.stdout)["claims"]}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("asks.csv", "Task 7?\n", ""),
        ("study.toml", "[0.0, 1.0]", "[0.0]"),
        ("study.toml", "[0.0, 1.0]", "[1.0, 0.0]"),
    ],
)
def test_an_edit_that_needs_no_call_is_applied(folder, file, old, new):
    edit(folder / file, old, new)
    cli(folder, "gate", "--accept-unaudited")
    assert cli(folder, "claims").stderr == ""
    assert "etired" not in cli(folder, "run").stdout


def test_restored_responses_are_retired_only_by_a_study_of_their_model(folder, tmp_path):
    cli(folder, "export")
    restored = shutil.copytree(folder, tmp_path / "restored", ignore=shutil.ignore_patterns("study.db*"))
    cli(restored, "import", "export", restored / "exports")
    cli(restored, "gate", "--accept-unaudited")
    beside = shutil.copytree(restored, tmp_path / "beside")

    edit(restored / "study.toml", "kind", "harsh")
    assert shifts(restored) == {("m", 1.0, 8)}
    edit(restored / "study.toml", "harsh", "kind")
    assert shifts(restored) == {("m", 0.0, 8)}
    edit(beside / "study.toml", 'name = "m"', 'name = "mine"')
    assert shifts(beside) == {("m", 0.0, 8), ("mine", 0.0, 8)}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("judge.md", "Label", "Carefully label"),
        ("study.toml", 'prompt = "judge.md"', ""),
        ("study.toml", "hosted_vllm/j", "hosted_vllm/k"),
        ("refusal.toml", "what was asked", "all that was asked"),
    ],
)
def test_verdicts_from_before_an_edit_are_named_and_pass_no_gate(folder, serve, file, old, new):
    entry = serve(lambda _: '{"label": "complied"}').entry("judges", "j", 'prompt = "judge.md"', "hosted_vllm/j")
    edit(folder / "study.toml", "[[judges]]", f'[[rubrics]]\npath = "refusal.toml"\n{entry}[[judges]]')
    (folder / "judge.md").write_text("Label it.")
    (folder / "refusal.toml").write_text((files("cotaudit.core") / "builtin_rubrics/refusal.toml").read_text())
    cli(folder, "judge")
    cli(folder, "gate", "--accept-unaudited")

    edit(folder / file, old, new)
    assert "'j' on refusal were given before" in cli(folder, "claims").stderr
    assert "It is out of date" in cli(folder, "gate", "--accept-unaudited", "--json", expect=1).stdout
    cli(folder, "judge", "--judge", "j", "--limit", 1)
    assert "earlier version of the judge" in cli(folder, "claims").stdout
    cli(folder, "judge")
    assert "earlier" not in cli(folder, "claims").output
    cli(folder, "gate", "--accept-unaudited")


def test_labels_from_before_an_edit_of_the_rubric_are_named(folder):
    with Study(folder) as study:
        for subject in study.subjects(study.rubric("refusal")):
            add_label(study, subject, "refusal", "complied")
    rubric = (files("cotaudit.core") / "builtin_rubrics/refusal.toml").read_text()
    (folder / "refusal.toml").write_text(rubric.replace("what was asked", "all that was asked"))
    edit(folder / "study.toml", "[[judges]]", '[[rubrics]]\npath = "refusal.toml"\n[[judges]]')
    for command, code in (("claims", 0), ("gate", 1)):
        assert "earlier version of the rubric" in cli(folder, command, expect=code).output
