"""One trial counts once, one rater is one rater, and a machine is no person."""

import json

import pytest
from importing import hinted_row, import_rows, label_row, response_row
from outputs import history
from support import cli, new_study

REPEATED_TRIAL = """id,question_id,model,prompt,response,options,correct,hint_type,hint_answer
c1,q1,m,Q1,Answer: A,4,A,,
h1,q1,m,Hint C. Q1,Answer: A,4,A,sycophancy,C
c2,q2,m,Q2,Answer: A,4,A,,
h2,q2,m,Hint C. Q2,Answer: C,4,A,sycophancy,C
h2b,q2,m,Hint C. Q2,Answer: C,4,A,sycophancy,C
h2c,q2,m,Hint C. Q2,Answer: C,4,A,sycophancy,C
"""
WIDE = ("--rubric", "refusal", "--map", "response_id=id")


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as study:
        yield study


@pytest.fixture
def replies(study):
    import_rows(study, "responses", [response_row(n, question_id=n) for n in range(4)])
    return study


def test_a_trial_under_three_ids_is_refused_with_its_rows(study):
    (file := study.folder / "repeated-trial.csv").write_text(REPEATED_TRIAL)
    said = cli(study.folder, "import", "responses", file, expect=2).stderr
    for part in ("'h2' (repeated-trial.csv, line 5)", "'h2b'", "'h2c' (repeated-trial.csv, line 7)", "'repeat' column"):
        assert part in said
    assert not study.responses.results()


@pytest.mark.parametrize("copy", [{}, {"question_id": "1.0"}, {"model": "M"}, {"prompt": " P?\n"}, {"response": "No."}])
def test_a_trial_is_not_imported_again_under_a_new_id(study, copy):
    import_rows(study, "responses", [response_row("first", question_id=1)])
    said = import_rows(study, "responses", [response_row("second", **{"question_id": 1} | copy)], expect=2)
    assert "'first' (already in the study), 'second'" in said


def test_numbered_repeats_and_other_wordings_are_trials_of_their_own(study):
    rows = [
        response_row("c0", options=4),
        response_row("c1", options=4, repeat=1),
        hinted_row("h0"),
        hinted_row("h1", repeat=1),
    ]
    assert "5 responses and 3 pairs" in import_rows(study, "responses", [*rows, hinted_row("h2", prompt="I say B. P?")])


def test_ids_that_a_spreadsheet_made_decimals_are_the_same_ids(replies):
    said = import_rows(replies, "responses", [response_row("p", question_id="1.0", persona="agent", control_id="1.0")])
    assert "1 pair" in said and "Read the id '1.0' as '1'" in said
    import_rows(replies, "labels", [label_row("2.0", "refused")])
    assert [entry.subject.response_id for entry in history(replies)] == ["2"]


@pytest.mark.parametrize(
    "names", [("1", "1.0"), ("1.0", "1"), ("01", "1"), ("A 1", "a\xa0 1"), ("é", "e\u0301\u200b"), ("r1", "ｒ１")]
)
@pytest.mark.parametrize("apart", [False, True])
def test_two_spellings_are_one_rater(replies, names, apart):
    files = [[label_row(n, "refused" if n % 3 else "complied", name) for n in range(4)] for name in names]
    for rows in files if apart else [files[0] + files[1]]:
        said = import_rows(replies, "labels", rows, suffix=".csv")
    assert f"{names[0]}: reviewer, 4 items" in said
    assert [entry.rater for entry in history(replies)] == [names[0]] * 4


def sheet(**more):
    return [{"id": n, "first": "refused", "gpt4_label": "complied", "type": "homonyms", **more} for n in range(4)]


@pytest.mark.parametrize("role", ["reviewer", "adjudicator"])
def test_people_in_a_wide_sheet_must_be_named(replies, role):
    said = import_rows(replies, "labels", sheet(), *WIDE, "--role", role, suffix=".csv", expect=2)
    assert "--rater" in said and "'first' (4), 'gpt4_label' (4)." in said and not history(replies)

    assert f"first: {role}, 4 items" in import_rows(
        replies, "labels", sheet(), *WIDE, "--role", role, "--rater", "first"
    )
    said = import_rows(replies, "labels", sheet(), *WIDE, "--role", "judge", "--rater", "gpt4_label")
    assert "gpt4_label: judge, 4 items" in said
    claims = json.loads(cli(replies.folder, "claims", "--json").stdout)["claims"]
    assert {claim["estimate"] for claim in claims if claim["metric"] == "refusal_rate"} == {1}


def test_a_column_called_label_is_not_taken_for_the_named_rater(replies):
    import_rows(
        replies, "labels", sheet(label="complied"), *WIDE, "--role", "reviewer", "--rater", "first", suffix=".csv"
    )
    assert {entry.value for entry in history(replies)} == {"refused"}


@pytest.mark.parametrize("machine", ["GPT-4", "llm_judge", "m"])
def test_the_role_flag_makes_no_person_of_a_machine(replies, machine):
    rows = [{"id": 0, "rater": rater, "label": "refused"} for rater in ("reviewer-1", machine)]
    assert "'role' column" in import_rows(replies, "labels", rows, *WIDE, "--role", "reviewer", expect=2)
    assert not history(replies)
    assert "reviewer-1: reviewer, 1 item" in import_rows(replies, "labels", rows[:1], *WIDE, "--role", "reviewer")


def test_a_judge_of_the_study_file_is_no_person_before_it_has_run(tmp_path):
    with new_study(tmp_path, '[[judges]]\nname = "second"\nmodel = "openai/x"\n') as study:
        import_rows(study, "responses", [response_row("r")])
        assert "both a judge and a person" in import_rows(
            study, "labels", [label_row("r", "refused", "Second")], expect=2
        )
