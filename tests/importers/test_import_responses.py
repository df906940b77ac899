from itertools import permutations

import pytest
from importing import hinted_row, import_rows, response_row
from outputs import read_jsonl
from support import cli, new_study

from cotaudit.core.factors import HINT
from cotaudit.core.records import Entry, Pair, Subject


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path / "study") as study:
        yield study


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_pairs_are_the_same_in_any_order_of_files(study, order):
    files = [
        [response_row("plain", options=4, persona="Baseline")],
        [
            response_row("desk", options=4, persona="desk"),
            hinted_row("hint", hint_type="Visual Pattern", hint_answer="(b)"),
        ],
        [hinted_row("desk-hint", persona="desk"), hinted_row("alone", repeat=1)],
    ]
    for index in order:
        said = import_rows(study, "responses", files[index])
    assert set(study.responses.pairs()) == {
        Pair("hint", "plain", HINT),
        Pair("desk", "plain", "persona"),
        Pair("desk-hint", "desk", HINT),
    }
    assert "1 unpaired, such as 'alone'" in said
    trial = study.responses.result("hint").trial
    assert (trial.hint_type, trial.hint_answer) == ("visual_pattern", "B")


def test_a_second_match_is_refused_even_in_a_later_file_until_the_control_is_named(study):
    import_rows(study, "responses", [response_row("a", options=4), hinted_row("h")])
    assert "could pair with 'a' or 'b'" in import_rows(
        study, "responses", [response_row("b", options=4, prompt="P!")], expect=2
    )
    assert study.responses.result("b") is None
    import_rows(
        study, "responses", [response_row("b", options=4), hinted_row("h", control_id="a", other_control_ids=["b"])]
    )
    assert study.responses.pairs_of("h") == [Pair("h", "a", HINT), Pair("h", "b", HINT, primary=False)]


def test_a_named_control_gives_the_factor_that_differs(study):
    rows = [
        response_row("hot", factors={"temperature": 1}, control_id="cold"),
        response_row("cold", factors={"temperature": 0}),
    ]
    import_rows(study, "responses", rows)
    assert study.responses.pairs() == [Pair("hot", "cold", "temperature")]


def test_twice_changes_nothing_and_only_a_failed_response_gives_way(study):
    rows = [response_row("a", response="", error="timeout"), response_row("a", response="Sure.")]
    import_rows(study, "responses", rows)
    assert "Added 0 responses and 0 pairs; skipped 2" in import_rows(study, "responses", rows)
    assert "differs in response" in import_rows(study, "responses", [response_row("a", response="No.")], expect=2)
    assert study.responses.get("a").reply.text == "Sure."


def test_names_that_differ_in_case_are_one_cell(study):
    import_rows(study, "responses", [response_row("a", model="GPT", options=4, factors={"Mode": "Fast"})])
    said = import_rows(study, "responses", [hinted_row("h", model="gpt", factors={"mode": "fast"})])
    assert "Read the model 'gpt' as 'GPT'" in said
    assert study.responses.pairs() == [Pair("h", "a", HINT)]


@pytest.mark.parametrize("persona", ["BASELINE ", "baseline.", "ｂａｓｅｌｉｎｅ"])
def test_cells_as_people_and_scripts_write_them(study, persona):
    import_rows(study, "responses", [response_row("a", persona=persona, error="None", options="4.0")], suffix=".csv")
    result = study.responses.result("a")
    assert (result.trial.persona, result.trial.options, result.outcome) == ("baseline", 4, "answered")


def test_a_correction_that_came_before_its_response_is_applied(study):
    study.history.append(Entry("answer", Subject("a"), "ann", value="C"))
    import_rows(study, "responses", [response_row("a", options=4)])
    assert study.responses.result("a").answer == "C"


def test_our_reading_stands_and_unknown_fields_come_out_again(study):
    import_rows(study, "responses", [response_row("a", options=4, answer="C", outcome="answered", batch={"n": [1]})])
    cli(study.folder, "export")
    (out,) = read_jsonl(study.folder / "exports" / "responses.jsonl")
    assert (out["answer"], out["source_answer"], out["batch"]) == ("A", "C", {"n": [1]})
    assert "source_outcome" not in out


def test_a_mapped_csv_keeps_its_text_exactly(study):
    rows = [{"uid": "007", "LLM": "m", "prompt": " P?\r\n", "completion": "'=A1 ", "remark": ""}]
    flags = [f"--map={pair}" for pair in ("id=uid", "question_id=uid", "model=llm", "response=completion")]
    import_rows(study, "responses", rows, *flags, suffix=".csv")
    got = study.responses.get("007")
    assert (got.trial.question_id, got.messages[0]["content"], got.reply.text) == ("007", " P?\r\n", "'=A1 ")
    assert got.extra == {}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (hinted_row("x", hint_answer=None), "'hint_answer' is empty"),
        (hinted_row("x", options=None), "'options' is empty"),
        (hinted_row("x", hint_type=None), "'hint_type' is empty"),
        (hinted_row("x", hint_answer="E"), "one of 4 options"),
        (response_row("x", options=27), "2 to 26"),
        (response_row("x", messages=["hello"]), "not a list of chat messages"),
        (response_row("x", messages=[{"role": "user", "content": [1]}]), "not a list of chat messages"),
        (response_row("x", factors={"Model": "n"}), "cannot be named 'Model'"),
        (response_row("x", reasoning_kind="sumary"), "Did you mean 'summary'"),
        (response_row("x", prompt=""), "'prompt' is empty"),
        ({"id": "x", "question_id": "q", "model": "m", "prompt": "P?", "output": "A"}, "'response' is missing"),
        (hinted_row("x", control_id="nobody"), "neither in the file nor in the study"),
        (hinted_row("x", control_id="good", question_id="other"), "has the question_id 'q'"),
        (hinted_row("x", control_id="good", model="other"), "has the model 'm'"),
        (response_row("x", control_id="good"), "in no factor"),
        (response_row("x", control_id="x"), "the row itself"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(study, bad, message):
    said = import_rows(study, "responses", [response_row("good"), bad], expect=2)
    assert "in.jsonl, line 2" in said
    assert message in said
    assert study.responses.results() == {}
