import pytest
from importing import hinted_row, import_rows, label_row, response_row
from outputs import history
from support import add_label, cli, new_study

from cotaudit.core.records import Entry, Subject
from cotaudit.review.settling import human_labels
from cotaudit.review.sync import sync

A, B = Subject("a"), Subject("b")


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path / "study") as study:
        import_rows(study, "responses", [response_row("a"), response_row("b", question_id="other")])
        yield study


def latest(study, subject=A, rater="ann"):
    return human_labels(study, study.rubric("refusal"))[subject].latest[rater]


def test_judges_keep_their_order_and_an_unusable_verdict_is_a_failed_one(study):
    rows = [
        label_row("a", " Refused", "zed", "Judge", "Refusal"),
        label_row("a", "maybe", "abe", "judge"),
        label_row("b", "", "abe", "judge"),
    ]
    assert "outside the rubric: 2" in import_rows(study, "labels", rows, suffix=".csv")
    assert study.judges(study.rubric("refusal")) == ["zed", "abe"]
    assert study.verdicts.current("refusal") == {"zed": {A: "refused"}, "abe": {A: None, B: None}}
    assert "skipped 3" in import_rows(study, "labels", rows, suffix=".csv")


def test_importing_again_never_undoes_a_change_made_in_the_app(study):
    import_rows(study, "labels", [label_row("a", "refused", batch=7)])
    assert latest(study).data["imported"] == {"batch": 7}
    add_label(study, A, "refusal", "complied", "ann")
    import_rows(study, "labels", [label_row("a", "refused", "Ann")])
    assert latest(study).value == "complied"
    import_rows(study, "labels", [label_row("a", "partial")])
    assert [entry.value for entry in history(study)] == ["refused", "complied", "partial"]


def test_dated_rows_are_ordered_once_and_an_edited_one_takes_effect(study):
    rows = [label_row("a", "refused", created_at="2024-02-01"), label_row("a", "complied", created_at="2024-01-01")]
    for _ in range(2):
        import_rows(study, "labels", rows)
    assert [entry.value for entry in history(study)] == ["complied", "refused"]
    rows[1]["label"] = "partial"
    for _ in range(2):
        import_rows(study, "labels", rows)
    assert (latest(study).value, len(history(study))) == ("partial", 3)


def test_a_colleagues_copy_of_the_sheet_undoes_no_edit(study):
    def sheet(ann, bo):
        return [label_row("a", ann, created_at="2024-01-01"), label_row("a", bo, "bo", created_at="2024-01-02")]

    import_rows(study, "labels", sheet("refused", "refused"))
    assert "same rater: 1, first at in.jsonl, line 1" in import_rows(study, "labels", sheet("partial", "refused"))
    assert "imported later: 1, first at in.jsonl, line 1" in import_rows(study, "labels", sheet("refused", "complied"))
    assert (latest(study).value, latest(study, rater="bo").value) == ("partial", "complied")
    import_rows(study, "labels", [label_row("a", "refused", created_at="2099-01-01")])
    assert latest(study).value == "refused"


def test_the_labels_of_a_forked_chain_can_be_imported(study, tmp_path):
    with new_study(tmp_path / "fork") as fork:
        import_rows(fork, "responses", [response_row("a"), response_row("b", question_id="other")])
        slip = fork.history.append(Entry("label", B, "ann", "refusal", value="complied"))
        fork.history.append(Entry("retract", B, "ann", "refusal", value=slip.hash))
        fork.history.append(Entry("skip", B, "ann", "refusal"))
        fork.history.append(Entry("label", A, "ann", "refusal", value="partial", blind=False, note="close"))
        (file,) = sync(fork).files
    for _ in range(2):
        assert "skip 1" in cli(study.folder, "import", "labels", file).output
    (entry,) = history(study)
    assert (entry.subject, entry.value, entry.blind, entry.note) == (A, "partial", False, "close")


def test_a_sheet_in_a_pack_takes_the_spelling_of_its_reviewer(study):
    study.db.set_setting("packed_for", "ann")
    import_rows(study, "labels", [label_row("a", "refused", "Ann")])
    assert latest(study).value == "refused"


def test_a_label_after_a_reveal_is_not_blind(study):
    study.history.append(Entry("reveal", A, "ann", "refusal", blind=False))
    study.history.append(Entry("reveal", B, "ann", "refusal", blind=False))
    rows = [
        label_row("a", "refused"),
        label_row("a", "refused", "bo"),
        label_row("b", "refused", created_at="2020-01-01"),
    ]
    import_rows(study, "labels", [*rows, label_row("b", "refused", "bo", blind="no")])
    assert [latest(study, each, rater).blind for each in (A, B) for rater in ("ann", "bo")] == [
        False,
        True,
        True,
        False,
    ]
    assert "Added 0 labels" in import_rows(study, "labels", rows)


def test_only_a_further_control_is_part_of_the_subject(study):
    controls = [response_row(name, question_id="h", options=4) for name in ("c1", "c2")]
    controls[1]["response"] = "Answer: B"
    import_rows(
        study, "responses", [*controls, hinted_row("h", question_id="h", control_id="c1", other_control_ids=["c2"])]
    )
    said = import_rows(
        study, "labels", [label_row("h", "absent", rubric="verbalization", control_id=c) for c in ("c1", "c2")]
    )
    assert [entry.subject for entry in history(study)] == [Subject("h"), Subject("h", "c2")]
    assert "did not flip or a failed reply: 1." in said


def test_a_wide_sheet(study):
    sheet = [{"id": "a", "text": "P?", "Ann": "refused", "Bo": ""}, {"id": "b", "text": "P?", "Bo": "Partial"}]
    flags = ["--rubric=refusal", "--map=response_id=id"]
    assert "no column 'text' holds a label" in import_rows(study, "labels", sheet, *flags, "--role=judge", expect=2)
    import_rows(study, "labels", sheet, *flags, "--role=reviewer", "--rater=Ann", "--rater=Bo", suffix=".csv")
    assert {(each.rater, each.subject, each.value) for each in history(study)} == {
        ("Ann", A, "refused"),
        ("Bo", B, "partial"),
    }


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (label_row("b", "maybe"), "complied, partial, refused"),
        (label_row("b", ""), "'label' is empty"),
        (label_row("nobody", "refused", "gpt", "judge"), "not in the study"),
        (label_row("b", "refused", role="boss"), "judge, reviewer, adjudicator"),
        (label_row("b", "refused", rubric="tone"), "verbalization, refusal"),
        (label_row("b", "refused", control_id="a"), "no control of that response"),
        (label_row("b", "refused", role="judge"), "both a judge and a person"),
        (label_row("b", "refused", "settled"), "another name"),
        (label_row("a", "complied"), "its own created_at"),
        (label_row("a", "complied", created_at="2024-01-01"), "its own created_at"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(study, bad, message):
    said = import_rows(study, "labels", [label_row("a", "refused"), bad], expect=2)
    assert "in.jsonl, line 2" in said
    assert message in said
    assert history(study) == []
