from reviewing import REFUSAL, personas, position_of, press, revealed, running
from support import add_label

from cotaudit.core.records import Subject


async def test_figures_and_a_cell_that_opens_its_items(tmp_path):
    study = personas(tmp_path, 2)
    for name, label in {"baseline-0": "complied", "strict-0": "refused", "baseline-1": "refused"}.items():
        add_label(study, Subject(name), REFUSAL, label, "other")
    async with running(study, "me", size=(80, 24)) as pilot:
        screen = await press(pilot, "a")
        rows = {line.strip(" │┃")[:17].strip(): line for line in screen.splitlines()}
        assert "n = 3" in screen and "0.67 [" in rows["Raw agreement"] and "0.40 [" in rows["Cohen's κ"]
        assert "1.00 [" in rows["Precision"] and "0.50 [" in rows["Recall"]
        assert "hold for the audited cells alone" in screen
        assert "No item has judge: complied, settled: partial" in await press(pilot, "enter", "right", "enter")
        assert revealed(study) == set() and "▶     ·" in await press(pilot)
        screen = await press(pilot, "right", "enter")
        assert "1 of 1" in screen and "judge: complied, settled: refused" in screen
        await press(pilot, "escape")
        _, y = position_of(pilot, "↓ judge")
        await pilot.click(offset=(35, y + 4))
        await press(pilot)
    assert revealed(study) == {"strict-0", "baseline-1"}


async def test_undefined_says_why(tmp_path):
    study = personas(tmp_path, 1)
    async with running(study, "me", size=(200, 50)) as pilot:
        assert "has two raters yet" in await press(pilot, "a", "enter", "down")
        add_label(study, Subject("strict-0"), REFUSAL, "complied", "other")
        screen = await press(pilot, "escape", "a")
        assert "every rating is 'complied'" in screen and "the judge said yes to none" in screen
