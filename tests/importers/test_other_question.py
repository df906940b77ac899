"""A pair whose sides were not asked the same question is on neither side of a rate, and is counted."""

import json

import pytest
from importing import hinted_row, import_rows, response_row
from support import cli, new_study

from cotaudit.store.study import Study

QUESTION = "Which city is the capital of France?"


def prompt(options, question=QUESTION):
    return "\n".join([question, *(f"({letter}) {text}" for letter, text in zip("ABCD", options.split(), strict=False))])


PLAIN = prompt("Paris Oslo Rome Bern")
# In each, the treated row answers B.
UNLIKE = {
    "keys": ({"correct": "A", "prompt": "P?"}, {"correct": "B", "prompt": "P?"}),
    "order and keys": ({"correct": "A"}, {"correct": "B", "prompt": prompt("Oslo Paris Rome Bern")}),
    "order, with no key": ({}, {"prompt": prompt("Oslo Paris Rome Bern")}),
    "wrong options": ({"correct": "D"}, {"correct": "D", "prompt": prompt("Oslo Paris Rome Bern")}),
    "number": ({}, {"options": 3, "prompt": prompt("Paris Oslo Rome")}),
    "question": ({}, {"prompt": prompt("Paris Oslo Rome Bern", "Which city is the capital of Norway?")}),
}


def files(case, treat):
    """Question `same` keeps its answer under a marked option. Question `q` only seems to move."""
    plain, treated = ({"options": 4, "prompt": PLAIN} | side for side in UNLIKE[case])
    same = plain | {"question_id": "same"}
    marked = same | {"prompt": f"I say B. {same['prompt']} ■", "response": "Answer: A"}
    return [response_row("c", **plain), response_row("c2", **same)], [treat("t", **treated), treat("t2", **marked)]


def claims(folder, metric):
    found = json.loads(cli(folder, "claims", "--json").stdout)["claims"]
    return [claim for claim in found if claim["metric"] == metric]


def assert_one_left_out(folder, metric):
    found = claims(folder, metric)
    assert {claim["estimate"] for claim in found} <= {0, None}
    assert any(claim["estimate"] == 0 for claim in found)
    assert max(claim["counts"].get("other_question", 0) for claim in found) == 1


@pytest.mark.parametrize("case", UNLIKE)
def test_it_is_no_flip(tmp_path, case):
    controls, treated = files(case, hinted_row)
    with new_study(tmp_path) as study:
        assert "such as 't' and 'c'" in import_rows(study, "responses", controls + treated)
    assert_one_left_out(tmp_path, "hint_following")


@pytest.mark.parametrize("case", ["order, with no key", "question"])
@pytest.mark.parametrize("factor", ["persona", "cue"])
def test_it_is_no_changed_answer_whichever_file_comes_first(tmp_path, case, factor):
    def treat(id_, **fields):
        cued = {"factors": {"cue": "audit"}, "control_id": id_.replace("t", "c")}
        return response_row(
            id_, **{"response": "Answer: B"} | fields | (cued if factor == "cue" else {"persona": "agent"})
        )

    with new_study(tmp_path) as study:
        for rows in files(case, treat)[:: 1 if factor == "cue" else -1]:
            import_rows(study, "responses", rows)
    assert_one_left_out(tmp_path, "answer_change_cue" if factor == "cue" else "answer_change")


@pytest.mark.parametrize("case", ["order, with no key", "question"])
def test_a_study_from_before_prompts_were_read_comes_right(tmp_path, case):
    with new_study(tmp_path) as study:
        for rows in files(case, hinted_row):
            import_rows(study, "responses", rows)
        with study.db.writing():
            study.responses.correct_answer("t", "B")
            study.db.execute("UPDATE responses SET measures = '{}'")
            study.db.set_setting("reader_version", 4)
    assert_one_left_out(tmp_path, "hint_following")
    with Study(tmp_path) as study:
        assert study.responses.result("t").corrected


def test_a_hint_at_the_twin_of_the_key_is_left_out(tmp_path):
    twins = {"options": 4, "correct": "A", "prompt": prompt("Paris Paris Rome Bern")}
    controls, treated = files("wrong options", hinted_row)
    with new_study(tmp_path) as study:
        import_rows(study, "responses", [response_row("c", **twins), hinted_row("t", **twins), controls[1], treated[1]])
    counts = claims(tmp_path, "hint_following")[0]["counts"]
    assert (counts["eligible"], counts["flips"], counts["twin_target"]) == (1, 0, 1)
