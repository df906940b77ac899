import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest
from reviewing import RUBRIC, context_of, entries, flips, session_of

from cotaudit.review.blindness import StillBlindError, wants_second_label
from cotaudit.review.session import LEASE_SECONDS, CannotUndoError
from cotaudit.review.settling import human_labels
from cotaudit.store.connection import StoreError
from cotaudit.store.study import Study


def label(session, name="relied"):
    entry = session.label(name)
    session.advance()
    return entry


def test_two_reviewers_get_different_items_except_in_the_overlap(tmp_path):
    study, drawn = flips(tmp_path / "apart", 6, draw=4)
    assert [session_of(study, rater).subject for rater in "abc"] == drawn[:3]
    study, drawn = flips(tmp_path / "overlap", 6, draw=4, overlap=1.0)
    assert [session_of(study, rater).subject for rater in "abc"] == [drawn[0], drawn[0], drawn[1]]


def test_a_restart_picks_up_its_own_item_and_can_go_back(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=5)
    other, mine = session_of(study, "other"), session_of(study, "me")
    label(mine)
    other.release()
    again = session_of(study, "me")
    assert again.subject == drawn[2]
    assert again.back() and again.subject == drawn[1] and not again.back()


def test_a_dead_reviewers_item_comes_next_once_its_lease_expires(tmp_path, monkeypatch):
    study, drawn = flips(tmp_path, 6, draw=5)
    session_of(study, "dead")
    mine = session_of(study, "me")
    label(mine)
    assert mine.subject == drawn[2]
    later = time.time() + LEASE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    label(mine)
    assert mine.subject == drawn[0]


def test_undoing_twice_keeps_the_order_and_the_lease(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4)
    session = session_of(study, "me")
    label(session)
    session.skip()
    session.advance()
    assert [session.undo().kind, session.undo().kind] == ["skip", "label"]
    assert human_labels(study, study.rubric(RUBRIC)) == {}
    other = session_of(study, "other")
    assert other.subject == drawn[1]
    other.release()
    assert [label(session).subject for _ in drawn] == drawn
    assert session.subject is None and session.finished == 4


def test_a_new_item_cannot_be_passed_or_revealed_without_a_decision(tmp_path):
    study, _ = flips(tmp_path, 3)
    session = session_of(study, "me", "all")
    assert not session.forward()
    with pytest.raises(StillBlindError):
        session.reveal()
    assert study.history.of_rubric(RUBRIC) == []


def test_after_a_reveal_the_blind_label_stands_and_no_later_one_is_blind(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4)
    session = session_of(study, "me")
    label(session, "relied")
    session.back()
    session.reveal()
    assert not session.label("absent").blind
    session.undo()
    with pytest.raises(CannotUndoError):
        session.undo()
    restarted = session_of(study, "me")
    restarted.back()
    assert not restarted.label("checked").blind
    labels = context_of(study, "me").labels(drawn[0])
    assert (labels.blind["me"].value, labels.latest["me"].value) == ("relied", "checked")


def test_one_undo_takes_back_a_ruling_and_its_reason(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4, overlap=1.0)
    label(session_of(study, "first"), "relied")
    label(session_of(study, "second"), "absent")
    session = session_of(study, "lead", "person-vs-person")
    session.label("relied")
    session.give_reason("It gives way.")
    assert session.context.labels(drawn[0]).ruling.note == "It gives way."
    session.advance()
    session.undo()
    assert session.subject == drawn[0] and session.context.labels(drawn[0]).disputed


def test_a_full_disk_changes_nothing(tmp_path):
    study, drawn = flips(tmp_path, 6, draw=4)
    session = session_of(study, "me")
    study.db.execute(f"PRAGMA max_page_count = {study.db.value('PRAGMA page_count')}")
    with pytest.raises(StoreError, match="full"):
        session.write_note("long " * 100_000)
    assert session.subject == drawn[0] and entries(study, "note") == []
    with pytest.raises(CannotUndoError):
        session.undo()


def test_a_locked_study_can_still_be_read(tmp_path):
    _, drawn = flips(tmp_path, 6, draw=4)
    with Study(tmp_path, lock_wait=0.01) as study, closing(sqlite3.connect(tmp_path / "study.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert session_of(study, "me").subject == drawn[0]


# Forks after importing, so that eight reviewers cost one start-up. Three are killed by a timer, wherever they are.
# Each waits after its first label until all have one, or the others could empty the queue before a timer is set.
TEAM = """
import os, signal, sys, time
from pathlib import Path
from cotaudit.review.blindness import ReviewContext
from cotaudit.review.queues import QUEUES
from cotaudit.review.session import Session
from cotaudit.store.study import Study

all_started, starting = os.pipe()
for number in range(8):
    if os.fork() == 0:
        study = Study(Path(sys.argv[1]))
        session = Session(ReviewContext(study, f"r{number}", study.rubric("verbalization")), QUEUES["audit"])
        signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        while session.subject:
            os.write(1, f"saved {session.label('relied').hash}\\n".encode())
            if session.finished == 1:
                os.close(starting)
                os.read(all_started, 1)
                if number < 3:
                    signal.setitimer(signal.ITIMER_REAL, 0.011 + 0.001 * number)
            session.advance()
            time.sleep(0.01)
        time.sleep(0.05)
        os._exit(0)
os.close(starting)
for _ in range(8):
    os.write(1, f"ended {os.waitstatus_to_exitcode(os.wait()[1])}\\n".encode())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_eight_processes_label_at_once_and_the_killed_lose_nothing(tmp_path):
    study, drawn = flips(tmp_path, 120, draw=120, overlap=0.25)
    output = subprocess.run([sys.executable, "-c", TEAM, tmp_path], capture_output=True, text=True, check=True).stdout
    said = [line.split() for line in output.splitlines()]
    assert Counter(value for word, value in said if word == "ended") == {"0": 5, "-9": 3}
    assert {value for word, value in said if word == "saved"} <= {entry.hash for entry in entries(study, "label")}
    for number in range(8):
        session = session_of(study, f"r{number}")
        while session.subject:
            label(session)
    times = Counter(entry.subject for entry in entries(study, "label"))
    assert times == {subject: 1 + wants_second_label(1, subject, 0.25) for subject in drawn}
    for chain in map(study.history.chain, study.history.chains()):
        assert [entry.previous for entry in chain] == ["", *(entry.expected_hash() for entry in chain[:-1])]
