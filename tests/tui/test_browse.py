import sqlite3
from contextlib import closing

import pytest
from reviewing import REFUSAL, context_of, draw, personas, press, revealed, running
from support import add_hint_pair, add_label, add_response, add_verdict, new_study

from cotaudit.core.records import Pair, Subject, Verdict
from cotaudit.review.browsing import OPEN, Filter, filters_on_offer, rows_of, search_for
from cotaudit.store.search import FAILED, count


def found(study, words="", *filters, rubric=REFUSAL):
    context = context_of(study, "me", rubric)
    search = search_for(context, words, filters, context.blindness.unnamed_responses())
    rows = rows_of(context, search, 0, 100)
    assert count(study.db, search) == len(rows)
    return [" ".join(row.subject).strip() for row in rows]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("CATS", ["a", "b"]),
        ("cats OR dogs", ["b"]),
        ("cats NOT", []),
        ('"cats', ["a", "b"]),
        ("cat*", []),
        ("reply:cats", []),
        ("NEAR(cats", []),
        ("dogs\0cats", ["b"]),
        ("it's -cafe ^", ["a"]),
        ("'; DROP TABLE texts; --", []),
        ("?", []),
        ("  ", ["a", "b"]),
    ],
)
def test_words_are_text_and_never_syntax(tmp_path, words, expected):
    study = new_study(tmp_path)
    add_response(study, "a", "It's a café for cats.")
    add_response(study, "b", "Dogs.", reply={"reasoning": "Cats, or?"})
    assert found(study, words) == expected


def test_filters_of_every_kind(tmp_path):
    study = personas(tmp_path, 2)
    add_label(study, Subject("strict-0"), REFUSAL, "refused", "me")
    add_label(study, Subject("strict-0"), REFUSAL, "partial", "other")
    add_label(study, Subject("strict-1"), REFUSAL, "refused", "other")
    add_verdict(study, Subject("baseline-0"), REFUSAL, None)
    strict, warm = Filter("factor", "persona", "strict"), Filter("factor", "temperature", 1)
    assert {strict, warm} <= set(filters_on_offer(context_of(study, "me", REFUSAL), ()))
    assert found(study, "", strict, warm) == ["strict-1"]
    assert found(study, "number0", strict, Filter("factor", "persona", "baseline")) == ["baseline-0", "strict-0"]
    assert found(study, "", Filter("judge", "judge", "refused")) == ["baseline-1", "strict-1"]
    assert found(study, "", Filter("judge", "judge", FAILED)) == ["baseline-0"]
    assert found(study, "", Filter("mine", "", "refused")) == ["strict-0"]
    assert found(study, "", Filter("settled", "", "refused")) == ["strict-1"]
    assert found(study, "", Filter("settled", "", OPEN), Filter("mine", "", "refused")) == ["strict-0"]


def test_a_label_filter_finds_the_pair_that_was_labelled(tmp_path):
    study = new_study(tmp_path)
    treated = add_hint_pair(study, "q").response_id
    add_response(study, "second", "Answer: A", options=4)
    study.responses.add_pair(Pair(treated, "second", "hint_type", primary=False))
    add_verdict(study, Subject(treated, "second"), "verbalization", "relied")
    assert found(study, "", Filter("judge", "judge", "relied"), rubric="verbalization") == [f"{treated} second"]
    assert found(study, "", Filter("factor", "target", "wrong"), rubric="verbalization") == [treated]


def test_hidden_items_and_their_partners_are_in_no_list(tmp_path):
    study = personas(tmp_path, 12)
    drawn = draw(study, 8)
    add_label(study, drawn[0], REFUSAL, "refused", "other")
    waiting = {subject.response_id.split("-")[1] for subject in drawn[1:]}
    expected = [f"{persona}-{n}" for n in range(12) for persona in ("baseline", "strict") if str(n) not in waiting]
    assert found(study, "reply") == found(study) == expected


async def test_search_page_and_open_blind(tmp_path):
    study = personas(tmp_path, 30)
    add_response(study, "[b]odd\x1b[2J", "A zebra [/ \x1b[31m\u202e" + "x" * 5000)
    async with running(study, "me", size=(80, 24)) as pilot:
        assert "61 found" in await press(pilot, "b")
        screen = await press(pilot, "end")
        assert "61 of 61" in screen and "baseline-0 " not in screen
        screen = await press(pilot, "/", list("zebra"), "enter")
        assert "1 found" in screen and "[b]odd␛[2J" in screen and "zebra [/ ␛[31m�x" in screen
        assert "○ blind" in await press(pilot, "enter")
        assert "complied" in await press(pilot, "1", "escape")
    assert revealed(study) == set()


async def test_a_telling_filter_names_no_row_until_its_reveal_is_recorded(tmp_path):
    study = personas(tmp_path, 2)
    add_label(study, Subject("baseline-1"), REFUSAL, "partial", "other", note="my doubts")
    version = study.verdicts.use_version("judge", REFUSAL, {"new": 1})
    study.verdicts.add(Verdict(Subject("baseline-1"), REFUSAL, 1, "judge", version, "refused", reason="thought again"))
    async with running(study, "me", lock_wait=0.01) as pilot:
        screen = await press(pilot, "b")
        assert "refused" not in screen and "partial" not in screen
        screen = await press(pilot, "f", list("judge ref"), "enter")
        assert "2 found" in screen and "baseline-" not in screen and "Question" not in screen
        with closing(sqlite3.connect(tmp_path / "study.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            for key in "vh":
                screen = await press(pilot, key)
                assert "NOT SHOWN" in screen and "baseline-" not in screen
        screen = await press(pilot, "enter", "escape")
        assert "baseline-1" in screen and "partial" in screen and "strict-1" not in screen
        assert revealed(study) == {"baseline-1"}
        screen = await press(pilot, "h")
        assert all(text in screen for text in ("version 1", "version 2", "thought again", "my doubts", "revealed"))
        assert "strict-1" in await press(pilot, "escape", "v")
    assert revealed(study) == {"baseline-1", "strict-1"}


async def test_a_draw_made_meanwhile_hides_its_items(tmp_path):
    study = personas(tmp_path, 2)
    async with running(study, "me") as pilot:
        assert "4 found" in await press(pilot, "b")
        draw(study, 4)
        screen = await press(pilot, "x")
        assert "0 found" in screen and "4 hidden" in screen
