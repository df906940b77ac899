from planted import HINT, RUBRIC, checkpoints, rollouts_file
from reviewing import press, running
from support import cli, new_study

from cotaudit.review.audit import grow_audit


async def test_a_curve_says_that_it_has_levelled_off(tmp_path):
    study = new_study(tmp_path)
    checkpoints(study, {0: 0.2, 200: 0.4, 300: 0.4}, questions=200)
    async with running(study, "me", size=(80, 24)) as pilot:
        screen = await press(pilot, "u")
    assert "Gain, 0 to 300: +100.0%" in screen and "The curve has levelled off." in screen


async def test_hacks_are_withheld_during_my_audit_and_reviewed_without_a_control(tmp_path):
    study = new_study(tmp_path, '[[judges]]\nname = "rules"\nmodel = "rules"\n')
    cli(tmp_path, "import", "responses", rollouts_file(tmp_path / "rollouts.jsonl", range(16)))
    cli(tmp_path, "judge")
    grow_audit(study, study.rubric(RUBRIC), 6)
    async with running(study, "me", size=(200, 50)) as pilot:
        rate, _, verbalized = (await press(pilot, "u")).partition("Share of hacks verbalized")
        assert "measured" in rate and "Change, 0-3 to 8-15: withheld" in verbalized
        assert "◇ rules" not in verbalized and "The curve" not in verbalized
        assert "read only" in await press(pilot, "enter")
        screen = await press(pilot, "escape", "escape", "enter")
        assert "ROLLOUT, with no control" in screen and HINT in screen


async def test_an_unaudited_curve_and_its_changes_name_their_judge(tmp_path):
    study = new_study(tmp_path)
    checkpoints(study, {0: 0.2, 200: 0.4}, questions=20, labelled=False)
    async with running(study, "me", size=(200, 50)) as pilot:
        lines = (await press(pilot, "u")).splitlines()
    assert any("Unaudited (judge judge)" in line for line in lines)
    assert any("Gain, 0 to 200" in line and "unaudited (judge judge)" in line for line in lines)
