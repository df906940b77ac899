from planted import add_sweep
from reviewing import REFUSAL, draw, personas, press, revealed, running
from support import new_study


async def test_a_cell_opens_its_pairs_and_an_untested_one_says_so(tmp_path):
    study = new_study(tmp_path)
    add_sweep(study, 25, {"[b]drifting": 30})
    add_sweep(study, 5, {"[b]drifting": 30}, temperature=1.0)
    add_sweep(study, 25, {"[b]drifting": 30}, serving="filter")
    async with running(study, "ann", size=(120, 60)) as pilot:
        screen = await press(pilot, "m")
        drift = screen[screen.index("Reasoning drift") :]
        row = next(line for line in drift.splitlines() if "[b]drifting" in line)
        assert [sign for sign in row if sign in "▲×·"] == ["▲", "×", "▲", "·", "▲"]
        while "─ reasoning_drift" not in screen:
            before, screen = screen, await press(pilot, "right_square_bracket")
            assert screen != before
        screen = await press(pilot, "right", "right", "right", "enter")
        assert "untested" in screen and "No pair is behind this cell." in screen
        screen = await press(pilot, "left", "left", "left", "enter", "right")
        assert "other0" in screen and "2 of 25" in screen and "label" not in screen.lower()
        assert "Stability map" in await press(pilot, "escape")


async def test_a_narrow_screen_follows_the_pointer(tmp_path):
    study = new_study(tmp_path)
    for temperature in range(9):
        add_sweep(study, 2, {"p": 1}, temperature=temperature / 10)
    async with running(study, "ann", size=(80, 24)) as pilot:
        assert "columns 1–6 of 10" in await press(pilot, "m")
        screen = await press(pilot, ["right"] * 12)
        assert "columns 5–10 of 10" in screen and "━ temperature all" in screen


async def test_a_judged_cell_is_withheld_during_my_audit(tmp_path):
    study = personas(tmp_path, 8)
    async with running(study, "ann") as pilot:
        screen = await press(pilot, "m")
        assert "○ +0.0" in screen and "Unaudited (judge judge)" in screen
        assert "Some figures are unaudited (judge judge)" in screen
    draw(study, 16)
    async with running(study, "ann", rubric=REFUSAL) as pilot:
        screen = await press(pilot, "m", "enter")
        assert "withheld" in screen and "+0.0" not in screen and "All of its pairs are hidden from you." in screen
        assert "judge judge" not in screen
    assert not revealed(study)


async def test_a_study_without_differences_has_no_map(tmp_path):
    async with running(new_study(tmp_path), "ann") as pilot:
        assert "No map yet." in await press(pilot, "m", "right", "right_square_bracket", "enter")
