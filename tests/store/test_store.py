import shutil
import sqlite3

import pytest
from support import add_label, add_response, add_verdict, cli, new_study

from cotaudit.core.errors import InputError
from cotaudit.core.records import Entry, Verdict
from cotaudit.store.connection import StoreError
from cotaudit.store.study import Study


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path / "study") as study:
        yield study


@pytest.mark.parametrize("sql", ["UPDATE history SET value = 'x'", "DELETE FROM history", "DELETE FROM verdicts"])
def test_labels_and_verdicts_are_append_only(study, sql):
    subject = add_response(study, "r", "No.")
    add_label(study, subject, "refusal", "refused")
    add_verdict(study, subject, "refusal", "refused")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        study.db.execute(sql)


def test_responses_that_share_a_commit_share_one_write_of_the_search_index(study):
    with study.db.writing():
        for number in range(30):
            add_response(study, f"r{number}", f"Reply {number}.")
    assert study.db.value("SELECT count(DISTINCT segid) FROM texts_search_idx") == 1


def test_a_copied_study_starts_its_own_chain(study, tmp_path):
    subject = add_response(study, "r", "No.")
    first, second = (add_label(study, subject, "refusal", label) for label in ("refused", "partial"))
    assert (second.chain, second.seq, second.previous) == (first.chain, 2, first.hash)
    with Study(shutil.copytree(study.folder, tmp_path / "copy")) as copy:
        assert add_label(copy, subject, "refusal", "complied").chain != first.chain


def test_a_change_follows_an_entry_from_a_fast_clock(study):
    subject = add_response(study, "r", "No.")
    add_label(study, subject, "refusal", "refused", created_at="2999-01-01T00:00:00.000000+00:00")
    add_label(study, subject, "refusal", "partial")
    assert [entry.value for entry in study.history.about(subject, "refusal")] == ["refused", "partial"]


def test_a_locked_database_is_an_expected_error_and_saves_nothing(study):
    subject = add_response(study, "r", "No.")
    with Study(study.folder, lock_wait=0.01) as second, study.db.writing(), pytest.raises(StoreError, match="locked"):
        add_label(second, subject, "refusal", "refused")
    assert study.history.of_rubric("refusal") == []


def test_a_better_reader_rereads_all_but_corrected_answers(study):
    add_response(study, "read", "Answer: B", options=4)
    study.history.append(Entry("answer", add_response(study, "corrected", "Answer: B", options=4), "me", value="C"))
    study.db.execute("UPDATE responses SET answer = NULL, outcome = 'unparsed' WHERE id = 'read'")
    study.db.set_setting("reader_version", 0)
    with Study(study.folder) as reopened:
        assert [result.answer for result in reopened.responses.results().values()] == ["B", "C"]


def test_going_back_to_a_judges_earlier_version_restores_its_verdicts(study):
    subject = add_response(study, "r", "No.")
    for prompt, label in (("first", "refused"), ("second", "complied")):
        version = study.verdicts.use_version("judge", "refusal", {"prompt": prompt})
        study.verdicts.add(Verdict(subject, "refusal", 1, "judge", version, label))
    assert study.verdicts.current("refusal") == {"judge": {subject: "complied"}}
    assert study.verdicts.use_version("judge", "refusal", {"prompt": "first"}) == 1
    assert study.verdicts.current("refusal") == {"judge": {subject: "refused"}}


def test_a_study_from_a_later_release_is_refused(study):
    study.db.execute(
        "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('cotaudit', 'later', '')"
    )
    with pytest.raises(InputError, match="newer cotaudit"):
        Study(study.folder)


def test_a_damaged_database_gets_one_message(tmp_path):
    (tmp_path / "study.toml").write_text('name = "x"')
    (tmp_path / "study.db").write_text("This is no database. " * 20)
    assert "study.db: file is not a database" in cli(tmp_path, "claims", expect=1).stderr
