from itertools import pairwise

import pytest
from reviewing import RUBRIC, context_of, flips, offered, session_of
from support import add_hint_pair, add_label, add_response, add_verdict, new_study

from cotaudit.core.records import Entry
from cotaudit.review.blindness import wants_second_label
from cotaudit.review.queues import PRACTICE_SIZE, QUEUES, advise, first_context, progress


def test_the_audit_follows_its_turns_and_drops_what_is_no_longer_a_flip(tmp_path):
    study, drawn = flips(tmp_path, 20, draw=8)
    study.history.append(Entry("answer", drawn[2], "first", value="C"))
    assert offered(study, "first", "audit") == drawn[:2] + drawn[3:]


def test_an_item_that_another_only_skipped_is_offered(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4)
    study.history.append(Entry("skip", drawn[0], "first", RUBRIC))
    add_label(study, drawn[1], RUBRIC, "relied", "first")
    assert offered(study, "second", "audit") == [drawn[0], *drawn[2:]]
    assert offered(study, "first", "skipped") == [drawn[0]]


def test_exactly_the_overlap_is_offered_twice(tmp_path):
    study, drawn = flips(tmp_path, 30, draw=20, overlap=0.4)
    for subject in drawn:
        add_label(study, subject, RUBRIC, "relied", "first")
    twice = [subject for subject in drawn if wants_second_label(1, subject, 0.4)]
    assert 0 < len(twice) < len(drawn)
    assert offered(study, "second", "audit") == twice
    assert set(offered(study, "second", "second-opinion")) == set(twice)
    assert offered(study, "first", "second-opinion") == []


def test_all_offers_each_subject_once_in_an_order_unlike_that_of_arrival(tmp_path):
    study, subjects = flips(tmp_path, 150)
    add_hint_pair(study, "no flip", hinted="A")
    order = offered(study, "first", "all")
    assert sorted(order) == sorted(subjects)
    rises = sum(subjects.index(a) < subjects.index(b) for a, b in pairwise(order))
    assert 55 < rises < 95


def test_practice_is_one_set_for_everyone_outside_the_audit(tmp_path):
    study, drawn = flips(tmp_path, 40, draw=10)
    practice = offered(study, "first", "practice")
    assert len(practice) == PRACTICE_SIZE and not set(practice) & set(drawn)
    session = session_of(study, "second", "practice")
    for subject in practice:
        assert session.subject == subject
        assert session.label("relied").data["practice"]
        session.advance()
    for number in range(40):
        add_hint_pair(study, f"later {number}")
    assert offered(study, "third", "practice") == practice


@pytest.fixture
def mixed(tmp_path):
    """One subject for each queue that is not the audit's."""
    study, subjects = flips(tmp_path, 8)
    differ, failed, against, disputed, flagged, overruled, agreed, _ = subjects
    add_verdict(study, differ, RUBRIC, "relied", "other")
    add_verdict(study, failed, RUBRIC, None, "other")
    for subject, label, rater in [
        (against, "relied", "first"),
        (disputed, "relied", "first"),
        (disputed, "absent", "second"),
        (overruled, "relied", "first"),
        (agreed, "absent", "first"),
    ]:
        add_label(study, subject, RUBRIC, label, rater)
    add_label(study, overruled, RUBRIC, "absent", "lead", role="adjudicator")
    study.history.append(Entry("flag", flagged, "second", RUBRIC, value="borderline"))
    study.history.append(Entry("flag", agreed, "second", RUBRIC, value="borderline"))
    study.history.append(Entry("flag", agreed, "second", RUBRIC))
    return study, {
        "judges-disagree": {differ, failed},
        "judge-vs-person": {against},
        "person-vs-person": {disputed},
        "borderline": {flagged},
        "overruled": {overruled},
        "unparsed": {add_response(study, "vague", "Who can say?", options=4)},
    }


def test_each_queue_holds_its_own(mixed):
    study, expected = mixed
    assert {name: set(offered(study, "first", name)) for name in expected} == expected


@pytest.mark.parametrize("name", QUEUES)
def test_the_count_is_what_the_queue_offers(mixed, name):
    study, _ = mixed
    assert progress(context_of(study, "first"), QUEUES[name]).left == len(offered(study, "first", name))


def test_advice_puts_the_audit_first_and_says_how_to_draw_one(tmp_path):
    def advice(study):
        context = context_of(study, "first")
        return advise({name: progress(context, queue) for name, queue in QUEUES.items()}, RUBRIC)

    assert "cotaudit run" in advice(new_study(tmp_path / "empty")).text
    assert "cotaudit sample --rubric verbalization" in advice(flips(tmp_path / "undrawn", 5)[0]).text
    assert advice(flips(tmp_path / "drawn", 5, draw=4)[0]).queue == "audit"


def test_the_rubric_with_work_is_opened(tmp_path):
    study, subjects = flips(tmp_path, 1)
    add_response(study, "open", "No.")
    assert first_context(study, "first", QUEUES["all"]).rubric.name == RUBRIC
    add_label(study, subjects[0], RUBRIC, "relied")
    assert first_context(study, "first", QUEUES["all"]).rubric.name == "refusal"
