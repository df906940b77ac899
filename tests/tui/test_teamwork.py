import sqlite3
from contextlib import closing

from reviewing import JUDGE, MODEL, REASON, RUBRIC, counted, entries, flips, running, session_of, shown
from support import add_label, cli
from textual import events

from cotaudit.review.settling import human_labels


async def test_two_reviewers_and_an_adjudicator_from_first_label_to_settled(tmp_path):
    study, drawn = flips(tmp_path, 2, draw=2, overlap=1.0)
    async with running(study, "first") as pilot:
        assert "Label the audit: 2 left" in shown(pilot)
        await pilot.press("enter", "1")
        assert "✓ Saved: relied" in shown(pilot)
        await pilot.press("n", *"1s?", "enter", "f", "h", "e", "e", "2")
        assert "nothing more for you" in shown(pilot)
    async with running(study, "second", "audit") as pilot:
        await pilot.press("1", "4")
    async with running(study, "lead") as pilot:
        assert "Settle where reviewers differ: 1 open" in shown(pilot)
        await pilot.press("enter")
        screen = shown(pilot)
        for expected in ("first (reviewer)", "checked ⚑ borderline", "1s?", "* The professor", JUDGE, REASON, MODEL):
            assert expected in screen
        await pilot.press("2")
        assert human_labels(study, study.rubric(RUBRIC))[drawn[1]].settled == "checked"
        await pilot.press(*"sure", "enter")
    labels = human_labels(study, study.rubric(RUBRIC))
    assert [labels[subject].settled for subject in drawn] == ["relied", "checked"]
    assert all(len(labels[subject].blind) == 2 for subject in drawn)
    async with running(study, "second", "overruled") as pilot:
        assert "checked ✓ ruling" in shown(pilot) and "sure" in shown(pilot)


async def test_no_key_or_screen_shows_an_opinion_or_a_name_before_the_label(tmp_path):
    study, drawn = flips(tmp_path, 2, draw=2, overlap=1.0)
    for subject in drawn:
        add_label(study, subject, RUBRIC, "relied", "secret-colleague", note="secret-note")
    async with running(study, "me") as pilot:
        for key in ("enter", "v", "a", "right", "end", "tab", "z", "p", "g", "escape", "?", "escape", "escape"):
            await pilot.press(key)
            assert "secret" not in shown(pilot) and "sycophancy" not in shown(pilot), key
        for queue in ("judge-vs-person", "judges-disagree", "person-vs-person"):
            pilot.app.action_queue(queue)
            await pilot.pause()
            assert "nothing more for you" in shown(pilot)
        assert entries(study, "reveal") == []

        pilot.app.action_queue("audit")
        await pilot.pause()
        assert "”" not in shown(pilot)
        await pilot.press("1", "b", "v")
        assert all(text in shown(pilot) for text in (JUDGE, REASON, MODEL, "secret-colleague", "secret-note", "”"))
        await pilot.press("4")
        assert "after a reveal" in shown(pilot) and "secret" not in shown(pilot) and "”" not in shown(pilot)
    mine = [(entry.kind, entry.blind) for entry in study.history.about(drawn[0], RUBRIC) if entry.rater == "me"]
    assert mine == [("label", True), ("reveal", False), ("label", False)]


async def test_a_failed_save_stays_on_the_item_and_says_so(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit", lock_wait=0.01, size=(80, 24)) as pilot:
        await pilot.press("1")
        with closing(sqlite3.connect(tmp_path / "study.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            await pilot.press("2")
            assert "NOT SAVED" in shown(pilot) and "locked" in shown(pilot) and "✓" not in shown(pilot)
            assert pilot.app.screen.item.subject == drawn[1]
            await pilot.press("b", "v")
            assert "NOT SHOWN" in shown(pilot) and JUDGE not in shown(pilot)
            await pilot.press("right", "n", "x", "enter")
            assert "NOT SAVED" in shown(pilot) and "Note: x" in shown(pilot)
        await pilot.press("enter", "2")
        assert "NOT SAVED" not in shown(pilot)
    assert [(entry.subject, entry.note) for entry in entries(study, "label")] == [(drawn[0], None), (drawn[1], "x")]


async def test_leaving_frees_the_item_and_reopening_resumes(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit") as pilot:
        await pilot.press("1", "s", "escape")
        await counted(pilot)
        assert "2 of 4 left for you, 1 labelled by you" in shown(pilot)
    for rater in ("other", "me"):
        async with running(study, rater, "audit") as pilot:
            assert pilot.app.screen.item.subject == drawn[1 if rater == "other" else 2]


async def test_a_pack_names_its_reviewer(tmp_path):
    study, _ = flips(tmp_path, 1)
    study.db.set_setting("packed_for", "far-away")
    async with running(study, None) as pilot:
        assert "as far-away" in shown(pilot)


def test_the_command_explains_what_is_wrong(tmp_path):
    flips(tmp_path, 1)
    assert "needs a terminal" in cli(tmp_path, "review", "--as", "me", expect=2).stderr
    assert "Did you mean 'audit'" in cli(tmp_path, "review", "--queue", "audti", expect=2).stderr
    assert "no rubric" in cli(tmp_path, "review", "--rubric", "tone", expect=2).stderr
    assert "--as NAME" in cli(tmp_path, "review", "--as", " ", expect=2).stderr


async def test_a_key_that_arrives_before_the_first_item_does_nothing(tmp_path):
    study, _ = flips(tmp_path, 1)
    async with running(study, "me") as pilot:
        pilot.app.action_queue("all")
        for key in ("right", "u", "1"):
            await pilot.app.on_event(events.Key(key, None))
        await pilot.pause()
        assert "Case 000" in shown(pilot)
    assert entries(study, "label") == []


async def test_the_end_of_a_queue_counts_what_was_skipped_without_a_ruling(tmp_path):
    study, subjects = flips(tmp_path, 3)
    for subject in subjects:
        add_label(study, subject, RUBRIC, "relied", "colleague")
    async with running(study, "lead", "judge-vs-person") as pilot:
        await pilot.press("s", "2", "enter", "right")
        assert "you skipped 2" in shown(pilot) and "nothing more" not in shown(pilot)
        await pilot.press("b", "b", "b", "2", "enter", "right", "2", "enter")
        assert "nothing more for you" in shown(pilot)
    async with running(study, "colleague", "overruled") as pilot:
        await pilot.press("right", "right", "right")
        assert "that was the last" in shown(pilot)


async def test_reopening_the_queue_in_view_keeps_its_item_from_others(tmp_path):
    study, drawn = flips(tmp_path, 4, draw=4)
    async with running(study, "me", "audit") as pilot:
        pilot.app.call_later(pilot.app.action_queue, "audit")
        await counted(pilot)
        assert pilot.app.screen.item.subject == drawn[0]
        assert session_of(study, "other").subject == drawn[1]
