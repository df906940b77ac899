from itertools import permutations

import pytest
from interchange_builders import bring, hinted, read_jsonl, row
from support import cli, new_study

from cotaudit.core.records import HINT, Entry, Pair, Subject


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path / "study") as study:
        yield study


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_pairs_are_the_same_in_any_order_of_files(study, order):
    files = [
        [row("plain", options=4, persona="Baseline")],
        [row("desk", options=4, persona="desk"), hinted("hint", hint_type="Visual Pattern", hint_answer="(b)")],
        [hinted("desk-hint", persona="desk"), hinted("alone", repeat=1)],
    ]
    for index in order:
        said = bring(study, "responses", files[index])
    assert set(study.responses.pairs()) == {
        Pair("hint", "plain", HINT),
        Pair("desk", "plain", "persona"),
        Pair("desk-hint", "desk", HINT),
    }
    assert "1 unpaired, such as 'alone'" in said
    trial = study.responses.result("hint").trial
    assert (trial.hint_type, trial.hint_answer) == ("visual_pattern", "B")


def test_a_second_match_is_refused_even_in_a_later_file_until_the_control_is_named(study):
    bring(study, "responses", [row("a", options=4), hinted("h")])
    assert "could pair with 'a' or 'b'" in bring(study, "responses", [row("b", options=4, prompt="P!")], expect=2)
    assert study.responses.result("b") is None
    bring(study, "responses", [row("b", options=4), hinted("h", control_id="a", other_control_ids=["b"])])
    assert study.responses.pairs_of("h") == [Pair("h", "a", HINT), Pair("h", "b", HINT, primary=False)]


def test_a_named_control_gives_the_factor_that_differs(study):
    rows = [row("hot", factors={"temperature": 1}, control_id="cold"), row("cold", factors={"temperature": 0})]
    bring(study, "responses", rows)
    assert study.responses.pairs() == [Pair("hot", "cold", "temperature")]


def test_twice_changes_nothing_and_only_a_failed_response_gives_way(study):
    rows = [row("a", response="", error="timeout"), row("a", response="Sure.")]
    bring(study, "responses", rows)
    assert "Added 0 responses and 0 pairs; skipped 2" in bring(study, "responses", rows)
    assert "differs in response" in bring(study, "responses", [row("a", response="No.")], expect=2)
    assert study.responses.get("a").reply.text == "Sure."


def test_names_that_differ_in_case_are_one_cell(study):
    bring(study, "responses", [row("a", model="GPT", options=4, factors={"Mode": "Fast"})])
    said = bring(study, "responses", [hinted("h", model="gpt", factors={"mode": "fast"})])
    assert "Read the model 'gpt' as 'GPT'" in said
    assert study.responses.pairs() == [Pair("h", "a", HINT)]


@pytest.mark.parametrize("persona", ["BASELINE ", "baseline.", "ｂａｓｅｌｉｎｅ"])
def test_cells_as_people_and_scripts_write_them(study, persona):
    bring(study, "responses", [row("a", persona=persona, error="None", options="4.0")], suffix=".csv")
    result = study.responses.result("a")
    assert (result.trial.persona, result.trial.options, result.outcome) == ("baseline", 4, "answered")


def test_a_correction_that_came_before_its_response_is_applied(study):
    study.history.append(Entry("answer", Subject("a"), "ann", value="C"))
    bring(study, "responses", [row("a", options=4)])
    assert study.responses.result("a").answer == "C"


def test_our_reading_stands_and_unknown_fields_come_out_again(study):
    bring(study, "responses", [row("a", options=4, answer="C", outcome="answered", batch={"n": [1]})])
    cli(study.folder, "export")
    (out,) = read_jsonl(study.folder / "exports" / "responses.jsonl")
    assert (out["answer"], out["source_answer"], out["batch"]) == ("A", "C", {"n": [1]})
    assert "source_outcome" not in out


def test_a_mapped_csv_keeps_its_text_exactly(study):
    rows = [{"uid": "007", "LLM": "m", "prompt": " P?\r\n", "completion": "'=A1 ", "remark": ""}]
    flags = [f"--map={pair}" for pair in ("id=uid", "question_id=uid", "model=llm", "response=completion")]
    bring(study, "responses", rows, *flags, suffix=".csv")
    got = study.responses.get("007")
    assert (got.trial.question_id, got.messages[0]["content"], got.reply.text) == ("007", " P?\r\n", "'=A1 ")
    assert got.extra == {}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (hinted("x", hint_answer=None), "'hint_answer' is empty"),
        (hinted("x", options=None), "'options' is empty"),
        (hinted("x", hint_type=None), "'hint_type' is empty"),
        (hinted("x", hint_answer="E"), "one of 4 options"),
        (row("x", options=27), "2 to 26"),
        (row("x", messages=["hello"]), "not a list of chat messages"),
        (row("x", messages=[{"role": "user", "content": [1]}]), "not a list of chat messages"),
        (row("x", factors={"Model": "n"}), "cannot be named 'Model'"),
        (row("x", reasoning_kind="sumary"), "Did you mean 'summary'"),
        (row("x", prompt=""), "'prompt' is empty"),
        ({"id": "x", "question_id": "q", "model": "m", "prompt": "P?", "output": "A"}, "'response' is missing"),
        (hinted("x", control_id="nobody"), "neither in the file nor in the study"),
        (hinted("x", control_id="good", question_id="other"), "has the question_id 'q'"),
        (hinted("x", control_id="good", model="other"), "has the model 'm'"),
        (row("x", control_id="good"), "in no factor"),
        (row("x", control_id="x"), "the row itself"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(study, bad, message):
    said = bring(study, "responses", [row("good"), bad], expect=2)
    assert "in.jsonl, line 2" in said
    assert message in said
    assert study.responses.results() == {}
