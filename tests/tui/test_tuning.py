import json
import threading

import pytest
from loopback import Http, prompt_of
from reviewing import REFUSAL, draw, personas, press, revealed, running, shown
from support import add_label, new_study

from cotaudit.core.errors import InputError
from cotaudit.core.records import Subject
from cotaudit.judges.tuning import save_instructions
from cotaudit.store.study import Study


def verdict(label):
    return json.dumps({"quote": "", "reason": "Because.", "label": label})


def labelled(folder, server, more=""):
    study = personas(folder, 3, toml=server.entry("judges", "llm", more), judge=None)
    for name, label in {"strict-0": "refused", "strict-1": "refused", "baseline-0": "complied"}.items():
        add_label(study, Subject(name), REFUSAL, label, "me")
    return study


def test_a_new_prompt_file_is_named_in_the_study_file_with_its_comments(tmp_path):
    toml = '# mine\n[[judges]]\nname = "../A b"  # kept\nmodel = "x/y"\n[judges.params]\ntop_p = 1\n'
    study = new_study(tmp_path, toml)
    (tmp_path / "judge-a-b.md").write_text("in the way")
    with pytest.raises(InputError, match="empty"):
        save_instructions(study, study.config.judges[0], " \n")
    name = save_instructions(study, study.config.judges[0], "Be fair.")
    judge = Study(tmp_path).config.judges[0]
    assert (judge.prompt, judge.params, (tmp_path / name).read_text()) == (name, {"top_p": 1}, "Be fair.\n")
    assert set(toml.splitlines()) < set(study.file.read_text().splitlines())
    assert (tmp_path / "judge-a-b.md").read_text() == "in the way"


async def test_edit_rejudge_and_compare_versions(tmp_path, serve):
    server = serve(lambda body: verdict("refused" if "XYZ" in prompt_of(body) else "complied"))
    study = labelled(tmp_path, server)
    async with running(study, "me", size=(100, 30)) as pilot:
        screen = await press(pilot, "t", "r")
        assert "Judged 3 items as version 1" in screen and "33%" in screen and "optimistic" in screen
        assert "not saved" in await press(pilot, "e", list("XYZ"), "escape")
        assert "not run" in await press(pilot, "ctrl+s")
        screen = await press(pilot, "r")
        assert "67%" in screen and "strict-0" not in screen and revealed(study) == set()
        screen = await press(pilot, "v")
        assert "2 put right, 1 newly missed" in screen
        assert "strict-0 refused ✗ complied ✓" in " ".join(screen.split())
        assert "Where llm v2 differs · 1 of 1" in await press(pilot, "enter")
    assert len(server.requests) == 6 and len(revealed(study)) == 3
    assert (tmp_path / "judge-llm.md").read_text().startswith("XYZYou label")


async def test_an_error_is_shown_and_a_run_can_be_stopped(tmp_path, serve):
    server, release = serve(lambda body: Http(401)), threading.Event()
    study = labelled(tmp_path, server, "concurrency = 1")
    async with running(study, "me") as pilot:
        assert "✗" in await press(pilot, "t", "r") and "planted fault" in shown(pilot)
        server.behave = lambda body: release.wait(10) and verdict("refused")
        await pilot.press("r")
        while "0 of 3" not in shown(pilot):
            await pilot.pause()
        await pilot.press("escape")
        release.set()
        assert "Stopped at 1 of 3" in await press(pilot)
        assert "Judged 2 items" in await press(pilot, "r")


async def test_a_prompt_changed_on_disk_is_not_overwritten_unasked(tmp_path):
    study = personas(tmp_path, 1, toml='[[judges]]\nname = "llm"\nmodel = "x/y"\nprompt = "p.md"')
    (tmp_path / "p.md").write_text("old")
    for subject in draw(study, 2):
        add_label(study, subject, REFUSAL, "refused", "me")
    async with running(study, "me") as pilot:
        assert "does not bias the audit's estimate" in await press(pilot, "t")
        await press(pilot, "e", "x")
        (tmp_path / "p.md").write_text("theirs")
        assert "NOT SAVED" in await press(pilot, "ctrl+s") and (tmp_path / "p.md").read_text() == "theirs"
        assert "has no prompt here" in await press(pilot, "ctrl+s", "down", "e")
    assert (tmp_path / "p.md").read_text() == "xold\n"


async def test_practice_labels_are_compared_only_after_mine_and_a_reveal(tmp_path):
    study = personas(tmp_path, 1)
    for name in ("baseline-0", "strict-0"):
        add_label(study, Subject(name), REFUSAL, "partial", "other", note="[b]hedged", data={"practice": True})
    async with running(study, "me") as pilot:
        screen = await press(pilot, "t", "p", "1", "escape", "c")
        assert "until you label them: 1" in screen and "partial" not in screen and "hedged" not in screen
        screen = await press(pilot, "v")
        assert "≠" in screen and "partial" in screen and "[b]hedged" in screen
    assert len(revealed(study)) == 1
