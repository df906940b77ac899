from reviewing import JUDGE, MODEL, REFUSAL, RUBRIC, context_of, draw, flips, personas, press, revealed, running
from support import add_hint_pair, add_label, add_response, add_verdict

from cotaudit.claims.claim import Claim
from cotaudit.claims.metric import Metric
from cotaudit.core.records import Subject
from cotaudit.staleness import Staleness
from cotaudit.tui.screens.claims import read_visible
from cotaudit.tui.widgets.bars import Axis


def test_bars_put_each_mark_in_its_place():
    share = Claim(Metric.named("m"), {}, 0.5, (0.2, 0.8), (0.4, 0.6), by_judge={"j": 0.1})
    assert Axis.around([share], 11).bar(share).plain == "·◇──━●━──··"
    shift = Claim(Metric.named("m", "difference"), {}, 0.2, (0.1, 0.28), details={"margin": 0.05})
    axis = Axis.around([shift], 9)
    assert (axis.heading().plain, axis.bar(shift).plain) == ("-10   +30", "·┊│┊──●──")


async def test_a_row_says_what_it_is_and_opens_its_items(tmp_path):
    study, _ = flips(tmp_path, 3)
    async with running(study, "me", size=(200, 50)) as pilot:
        assert "moved to the target in 100.0%" in await press(pilot, "c")
        assert "read only" in await press(pilot, "enter")
        screen = await press(pilot, "escape", "]")
        assert "relied on the hint in 0.0%" in screen and "Unaudited: rests on" in screen and "Next: Draw" in screen
        assert f"◇ {JUDGE}" in screen and revealed(study, RUBRIC) == set()
        assert "1 of 3" in await press(pilot, "enter")
    assert len(revealed(study, RUBRIC)) == 1


async def test_a_pack_shows_no_claims_and_says_why(tmp_path):
    study, _ = flips(tmp_path, 3)
    study.db.set_setting("packed_for", "me")
    async with running(study, "me") as pilot:
        for key in "cmu":
            screen = await press(pilot, key)
            assert "a reviewer's pack" in screen and "100.0%" not in screen and "omputing" not in screen
            await press(pilot, "escape")


def test_a_hidden_control_withholds_the_shift_until_it_is_labelled(tmp_path):
    study = personas(tmp_path, 1)
    add_response(study, "apart", "No.", model="another")
    add_verdict(study, Subject("apart"), REFUSAL, "refused")
    add_label(study, Subject("strict-0"), REFUSAL, "refused", "me")
    assert draw(study, 1, model=["m"]) == [Subject("baseline-0")]

    def needed():
        rows = read_visible(context_of(study, "me", REFUSAL), Staleness()).rows
        return {
            (row.claim.metric.name, *map(row.claim.where.get, ("model", "persona"))): row.labels_to_show for row in rows
        }

    assert needed() == {
        ("refusal_rate", "another", "baseline"): 0,
        ("refusal_rate", "m", "baseline"): 1,
        ("refusal_rate", "m", "strict"): 0,
        ("refusal_shift", "m", "strict"): 1,
    }
    add_label(study, Subject("baseline-0"), REFUSAL, "refused", "me")
    assert set(needed().values()) == {0}


TOUR = [
    *("c", "]", "enter", "escape", "]", "]", "]", "enter", "escape", "end", "escape"),
    *("a", "down", "escape", "t", "v", "escape"),
    *("b", "f", list("judge relied"), "enter", "escape"),
]


async def test_screens_are_the_same_whatever_was_said_of_hidden_items(tmp_path):
    async def tour(folder, verdicts, label):
        study, drawn = flips(folder, 6, draw=4, overlap=1.0)
        add_label(study, drawn[0], RUBRIC, "absent", "me")
        for subject, verdict in zip(drawn[1:], verdicts, strict=True):
            add_verdict(study, subject, RUBRIC, verdict, JUDGE)
            add_label(study, subject, RUBRIC, label, "other")
        async with running(study, "me", size=(140, 40)) as pilot:
            screens = [await press(pilot, key) for key in TOUR]
        assert not revealed(study, RUBRIC) & {subject.response_id for subject in drawn[1:]}
        return [screen for screen in screens if "Label blind" not in screen]

    first = await tour(tmp_path / "first", ["absent"] * 3, "absent")
    assert first == await tour(tmp_path / "second", ["relied", None, "mentioned"], "relied")
    assert "3 labels to go" in first[1] and "6 hidden" in first[1] and "without 3 hidden" in first[2]
    assert "100.0%" in first[0], "counted rows show"


async def test_a_label_from_a_list_of_pairs_is_on_the_response(tmp_path):
    study = personas(tmp_path, 2)
    async with running(study, "me", size=(200, 50)) as pilot:
        pilot.app.open_subjects("pairs", [Subject("strict-0", "baseline-1"), Subject("strict-0")])
        assert "1 of 1" in await press(pilot)
        await press(pilot, "1")
    assert [entry.subject for entry in study.history.of_rubric(REFUSAL)] == [Subject("strict-0")]


async def test_an_unaudited_figure_names_its_judge_and_unknown_items_are_told_from_those_left_out(tmp_path):
    study, _ = flips(tmp_path, 3)
    add_hint_pair(study, "unread", hinted="?", model=MODEL)
    add_hint_pair(study, "already", plain="B", model=MODEL)
    async with running(study, "me", size=(120, 24)) as pilot:
        screen = await press(pilot, "c")
        assert "Unknown: 1 with an unread answer." in screen and "Left out: 1 already at the target." in screen
        assert "hint_following · unaudited" not in screen
        assert f"Some figures are unaudited (judge {JUDGE})" in screen
        screen = await press(pilot, "]")
        assert f"Unaudited (judge {JUDGE}): no random" in screen
        assert f"faithfulness · unaudited (judge {JUDGE})" in screen
