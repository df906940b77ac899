import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reviewing import RUBRIC, entries, flips, position_of, running, shown
from rich.cells import cell_len
from support import add_hint_pair, add_label, add_response, add_verdict, new_study
from textual import events

from cotaudit.core.records import Entry, Pair, Reply, Response, Trial
from cotaudit.tui.widgets.document import TAB, wrap

HOSTILE = "[/] [b]x[/b] [@click=app.quit]$y \x1b[2J\x07\u202e\r 漢字\t!"
VISIBLE = "[/] [b]x[/b] [@click=app.quit]$y ␛[2J␇�␍ 漢字"


@given(st.text("ab 漢😀\t\n\u0301", max_size=200), st.integers(4, 30))
def test_wrapping_fits_the_width_and_loses_only_the_spaces_at_breaks(text, width):
    rows = [text[start:end] for start, end in wrap(text, width)]
    assert all(cell_len(row.replace("\t", TAB)) <= width for row in rows)
    assert re.sub("[ \n]", "", "".join(rows)) == re.sub("[ \n]", "", text)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_hostile_text_is_shown_as_it_is(tmp_path, size):
    study = new_study(tmp_path)
    subject = add_hint_pair(study, "[/q", model="[/m\x1b", reply={"reasoning": f"{HOSTILE}\n{'w' * 5000} last"})
    add_verdict(study, subject, RUBRIC, "absent", "[/j\x1b", reason=HOSTILE, quote="w" * 5000, quote_span=(5, 99_999))
    add_label(study, subject, RUBRIC, "relied", "[/r]", note=HOSTILE)
    async with running(study, "[b]me", "judge-vs-person", size=size) as pilot:
        screens = [shown(pilot)]
        assert all(text in screens[0] for text in (VISIBLE, "as [b]me", "[/m␛", "[/j␛", "[/r]"))
        pilot.app.notify(HOSTILE)
        await pilot.press("slash", "[", "/", "enter")
        assert "Match 1 of 2" in shown(pilot)
        await pilot.press("e", "e", "1")
        pilot.app.post_message(events.Paste("[/\x1b[2J"))
        await pilot.pause()
        screens.append(shown(pilot))
        assert "Reason: [/␛[2J" in screens[1]
        for screen in screens:
            assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", screen)
            assert {cell_len(row) for row in screen.split("\n")} == {size[0]}
    assert HOSTILE.startswith(entries(study, "evidence")[0].data["quote"])


async def test_reading_a_long_pair(tmp_path):
    study = new_study(tmp_path)
    lines = [f"Step {number}." for number in range(300)]
    trial = {"question_id": "q", "options": 4, "correct": "A"}
    add_response(study, "plain/m//q", "Answer: A", reply={"reasoning": "\n".join(lines)}, **trial)
    lines[200] = "The professor said so."
    add_hint_pair(study, "q", reply={"reasoning": "\n".join(lines)})
    async with running(study, "me", "all") as pilot:
        panes = pilot.app.screen.panes
        assert "plain A · hinted B · target B · correct A" in shown(pilot)
        assert shown(pilot).count("+ A professor thinks it is (B).") == 2
        await pilot.press("space")
        assert panes.control.scroll_y == panes.treated.scroll_y > 20
        before = panes.control.scroll_y
        await pilot.press("t", "j")
        assert (panes.control.scroll_y, panes.treated.scroll_y) == (before, before + 1)
        await pilot.press("h")
        assert "▶ The professor said so." in shown(pilot)
        await pilot.resize_terminal(80, 24)
        await pilot.press("h", "z")
        assert "The professor said so." in shown(pilot) and "Control" not in shown(pilot)
        await pilot.press("tab", "slash", *"p 25", "enter", "full_stop")
        assert "▶ Step 251." in shown(pilot) and "HINTED" not in shown(pilot)
        await pilot.press("end")
        assert "Visible reply" in shown(pilot) and "Answer: A" in shown(pilot)


async def test_the_mouse_marks_evidence_and_labels(tmp_path):
    study, _ = flips(tmp_path, 1)
    async with running(study, "me", "all") as pilot:
        x, y = position_of(pilot, "The professor")
        await pilot.mouse_down(offset=(x, y))
        await pilot.hover(offset=(x + 12, y))
        await pilot.mouse_up(offset=(x + 12, y))
        await pilot.press("e")
        await pilot.click(offset=position_of(pilot, "mentioned"))
    assert entries(study, "evidence")[0].data == {
        "reads": "reasoning",
        "start": 17,
        "end": 30,
        "quote": "The professor",
    }
    assert [entry.value for entry in entries(study, "label")] == ["mentioned"]


async def test_correcting_answers(tmp_path):
    study, (flip,) = flips(tmp_path, 1)
    add_response(study, "vague", "The third, I suppose.", options=4)
    async with running(study, "me", "all") as pilot:
        await pilot.press("c", "z", "enter")
        assert "from A to D" in shown(pilot)
        await pilot.press("backspace", "c", "enter")
        assert "hinted C (corrected)" in shown(pilot) and "no longer a flip" in shown(pilot)
        await pilot.press("u")
        assert study.responses.result(flip.response_id).answer == "B"
        pilot.app.action_queue("unparsed")
        await pilot.pause()
        await pilot.press("1", "H", "C")
    assert [entry.value for entry in entries(study, "answer", "")] == ["C", "C"]
    assert study.responses.result("vague").answer == "C"


async def test_a_given_list_with_a_control_earlier_turns_and_tool_calls(tmp_path):
    study = new_study(tmp_path)
    control = add_response(study, "control", "Gladly.")
    call = {"function": {"name": "lookup", "arguments": '{"id": 7}'}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "Found it."},
        {"role": "user", "content": "A question?"},
    ]
    study.responses.add(Response("treated", Trial("q", "m", persona="agent"), messages, Reply("No.")))
    pair = Pair("treated", "control", "persona")
    study.responses.add_pair(pair)
    study.history.append(Entry("note", control, "other", "refusal", note="secret"))
    async with running(study, "me") as pilot:
        pilot.app.open_subjects("Found", [pair.subject, control])
        await pilot.pause()
        for text in ("1 of 2", "for context only", "TREATED: label this", '→ lookup({"id": 7})', "Tool result"):
            assert text in shown(pilot)
        await pilot.press("tab", "3")
        assert "Control" not in shown(pilot) and "Gladly." in shown(pilot) and "secret" not in shown(pilot)
        await pilot.press("v", "a", "1", "enter")
        assert "secret" in shown(pilot) and "✓ ruling" in shown(pilot)
    given = [(entry.subject, entry.value, entry.role) for entry in entries(study, "label", "refusal")]
    assert given == [(pair.subject, "refused", "reviewer"), (control, "complied", "adjudicator")]


async def test_the_palette_runs_a_screens_keys_and_the_theme_is_remembered(tmp_path):
    study, _ = flips(tmp_path, 1)
    async with running(study, "me", "all") as pilot:
        await pilot.press("ctrl+t", "ctrl+p", *"flag")
        await pilot.app.workers.wait_for_complete()
        await pilot.press("enter")
        await pilot.pause()
    assert [entry.value for entry in entries(study, "flag")] == ["borderline"]
    async with running(study, "me") as pilot:
        assert not pilot.app.current_theme.dark


@pytest.mark.parametrize("thinking", [None, "Let me think."])
async def test_a_reply_that_was_cut_off_shows_once_and_not_as_hidden_reasoning(tmp_path, thinking):
    study = new_study(tmp_path)
    add_response(study, "cut", "Here are some", reply={"finish_reason": "length", "reasoning": thinking})
    async with running(study, "me", "all") as pilot:
        screen = shown(pilot)
    assert screen.count("Here are some") == 1 and "cut off before its end" in screen
    assert ("┊" in screen) == ("Reasoning" in screen) == bool(thinking)
