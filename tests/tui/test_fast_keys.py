from reviewing import RUBRIC, burst, counted, entries, flips, personas, position_of, press, running, shown
from support import add_label
from textual import events

from cotaudit.tui.widgets.keyboard import Pace, sent_at


def labels(study):
    return [(entry.subject, entry.value, entry.note) for entry in entries(study, "label")]


async def test_a_burst_of_keys_is_taken_in_its_order(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit") as pilot:
        await burst(pilot, "n", *"abc", "backspace", "left", "x", "enter", "1")
        await burst(pilot, "slash", *"case", "enter", "2")
        await burst(pilot, "n", *"dropped", "escape", "3")
        await pilot.press("g")
        await burst(pilot, "escape", "4")
    assert labels(study) == [
        (drawn[0], "relied", "axb"),
        (drawn[1], "checked", None),
        (drawn[2], "mentioned", None),
        (drawn[3], "absent", None),
    ]


async def test_a_key_pressed_before_an_item_showed_does_not_decide_it(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit", size=(80, 24)) as pilot:
        await burst(pilot, "1", "1", "s")
        assert "Ignored a key pressed before this item showed" in shown(pilot)
        assert labels(study) == [(drawn[0], "relied", None)] and entries(study, "skip") == []
        await burst(pilot, "b", "2")
        assert "Saved: checked in place of relied" in shown(pilot)
    assert labels(study)[1:] == [(drawn[0], "checked", None)]


async def test_a_burst_settles_only_the_item_in_view(tmp_path):
    study, subjects = flips(tmp_path, 2)
    for subject in subjects:
        add_label(study, subject, RUBRIC, "relied", "colleague")
    async with running(study, "lead", "judge-vs-person") as pilot:
        first = pilot.app.screen.item.subject
        await burst(pilot, "2", *"why", "enter", "3", "enter")
    assert labels(study)[2:] == [(first, "checked", None), (first, "checked", "why")]


async def test_a_double_click_labels_one_item(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit") as pilot:
        await pilot.double_click(offset=position_of(pilot, "absent"))
    assert labels(study) == [(drawn[0], "absent", None)]


async def test_a_held_key_labels_no_more_until_it_is_let_go(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=6)
    async with running(study, "me", "audit", key_clock=sent_at) as pilot:
        start = Pace.now() + 1000

        async def press_at(seconds):
            event = events.Key("1", "1")
            event.time = start + seconds
            pilot.app.post_message(event)
            await counted(pilot)

        for seconds in (0, 0.5, 0.53, 0.61, 0.69):
            await press_at(seconds)
        assert "the key is held down" in shown(pilot) and len(labels(study)) == 2
        for seconds in (3, 3.03, 3.06):  # quick, but without a keyboard's wait before it repeats
            await press_at(seconds)
    assert labels(study) == [(subject, "relied", None) for subject in drawn[:5]]


async def test_a_paste_keeps_all_of_its_lines_and_labels_nothing(tmp_path):
    study, _ = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit") as pilot:
        pilot.app.post_message(events.Paste("1 2 3"))
        await pilot.press("n")
        pilot.app.post_message(events.Paste("one\r\ntwo \x1b[1m"))
        await counted(pilot)
        await pilot.press("enter")
    assert [entry.note for entry in entries(study, "note")] == ["one two ␛[1m"] and labels(study) == []


async def test_browse_takes_a_burst_and_opens_a_row_once(tmp_path):
    async with running(personas(tmp_path), "me") as pilot:
        await press(pilot, "b")
        await burst(pilot, "slash", *"number2", "enter")
        assert "2 found" in await press(pilot)
        await burst(pilot, "enter", "enter")
        assert "2 found" in await press(pilot, "escape")
