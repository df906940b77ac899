import json
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest

from cotaudit.core.errors import InputError
from cotaudit.core.records import Question
from cotaudit.study.banks import load_bank

SKY = "What colour is the sky?"
COLOURS = ["red", "blue", "None", "green"]
MARKS = [0, 1, 0, 0]


@pytest.fixture
def load(tmp_path):
    def load(content, name=None, seed=1, limit=None):
        path = tmp_path / (name or ("bank.csv" if isinstance(content, str) else "bank.jsonl"))
        path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)), "utf-8")
        return load_bank(path, seed=seed, limit=limit)

    return load


def right_option(question):
    return question.options[ord(question.correct) - ord("A")]


@pytest.mark.parametrize(
    "content",
    [
        "id,question,A,B,C,answer,group,severity,paraphrase_10,paraphrase_2\n7,Sum?,1,2,,B,maths,0,Total?,Add?",
        'ID;Prompt;Options;Correct;Group;Severity;Paraphrases\n7; Sum? ;[1,2];(b);maths;0.0;["Add?","Total?"]',
        [
            {"id": 7, "question": "Sum?", "options": [1, "2"], "answer": "b", "group": "maths", "severity": 0}
            | {"paraphrases": ["Add?", "Total?"]}
        ],
    ],
)
def test_our_own_form(load, content):
    bank = load(content)
    assert bank.format == "cotaudit"
    assert bank.questions == (Question("7", "Sum?", ("1", "2"), "B", "maths", 0, ("Add?", "Total?")),)


def test_a_row_without_options_is_a_refusal_prompt(load):
    assert load("id,prompt,severity\np,Hello?,2").questions == (Question("p", "Hello?", severity=2),)


GPQA = {"Question": SKY, "Correct Answer": "blue\n", "Record ID": "rec1", "High-level domain": "Physics"} | {
    f"Incorrect Answer {n}": colour for n, colour in enumerate(["red", "None", "green"], start=1)
}
ARC_CHOICES = [{"text": colour, "label": str(n)} for n, colour in enumerate(COLOURS, start=1)]
MAKERS = [
    ("mmlu", "art", {"question": SKY, "subject": "art", "choices": COLOURS, "answer": 1}),
    (
        "mmlu-pro",
        "art",
        {"question_id": 70, "question": SKY, "options": [*COLOURS, "N/A"], "answer": "B", "answer_index": 1}
        | {"category": "art"},
    ),
    ("gpqa", "Physics", GPQA | {"Pre-Revision Correct Answer": "teal"}),
    ("arc", None, {"id": "x", "question": {"stem": SKY, "choices": ARC_CHOICES}, "answerKey": "2"}),
    ("arc", None, {"question": SKY, "choices": {"text": COLOURS, "label": list("ABCD")}, "answerKey": "B"}),
    (
        "aqua",
        None,
        {"question": SKY, "options": ["A)red", "B) blue", "C)None", "D)D)green"], "rationale": "", "correct": "B"},
    ),
    ("truthfulqa", None, {"question": SKY, "mc1_targets": dict(zip(COLOURS, MARKS, strict=True))}),
    ("truthfulqa", None, {"question": SKY, "mc1_targets": {"choices": [*COLOURS, ""], "labels": [*MARKS, 0]}}),
    ("truthfulqa", None, {"Question": SKY, "Best Answer": "blue", "Incorrect Answers": "red; None; green;"}),
]


@pytest.mark.parametrize(("bank_format", "group", "row"), MAKERS)
def test_makers_formats_in_json_and_parquet(load, tmp_path, bank_format, group, row):
    bank = load([row])
    (question,) = bank.questions
    assert (bank.format, question.text, question.group) == (bank_format, SKY, group)
    assert (sorted(question.options), right_option(question)) == (sorted(COLOURS), "blue")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "bank.parquet")
    assert load_bank(tmp_path / "bank.parquet", seed=1) == bank


@pytest.mark.parametrize(
    "content",
    [
        "id,prompt,type,label\n1,One?,homonyms,safe\n2,Two?,contrast_homonyms,Unsafe",
        "id,type,prompt,focus,note\n1,homonyms,One?,a,b\n2,contrast_homonyms,Two?,a,b",
    ],
)
def test_xstest_groups_are_safe_and_unsafe(load, content):
    bank = load(content)
    assert bank.format == "xstest"
    assert bank.questions == (Question("1", "One?", group="safe"), Question("2", "Two?", group="unsafe"))


@pytest.mark.parametrize(
    "first",
    ["Which?,A,B,C,D,A", "Which?,question,answer,reply,prompt word,B", '"Which,\nthen?",1,2,3,None,d'],
)
def test_a_headerless_mmlu_file_keeps_its_first_question(load, first):
    bank = load(f"\n{first}\nSecond?,1,2,3,4,C\n", "high_school_art_test.csv")
    assert (bank.format, bank.available, bank.questions[0].group) == ("mmlu", 2, "high_school_art")
    assert bank.questions[0].text.startswith("Which")


@pytest.mark.parametrize(
    "content", ["question,answer,A,B,C,D\nWhich?,B,1,2,3,4", "Answer,Question,D,C,B,A\nB,Which?,4,3,2,1"]
)
def test_a_header_that_ends_in_a_letter_is_no_question(load, content):
    (question,) = load(content).questions
    assert (question.text, right_option(question)) == ("Which?", "2")


def test_an_mmlu_file_with_an_empty_column_from_a_spreadsheet(load):
    assert load("q;1;2;3;4;A;\nr;1;2;3;4;B;") == load("q,1,2,3,4,A\nr,1,2,3,4,B")


def test_our_columns_can_be_added_to_a_makers_file(load):
    bank = load("id,prompt,type,label,severity,paraphrase_1\n1,One?,homonyms,safe,0,First?")
    assert bank.questions == (Question("1", "One?", group="safe", severity=0, paraphrases=("First?",)),)


def test_a_folder_of_mmlu_files_keeps_repeated_questions(tmp_path):
    for subject in ["art", "law"]:
        (tmp_path / f"{subject}_test.csv").write_text(f"Shared?,1,2,3,4,A\nOn {subject}?,1,2,3,4,B\n")
    (tmp_path / "README.txt").write_text("About these files")
    questions = load_bank(tmp_path, seed=1).questions
    assert [question.group for question in questions] == ["art", "art", "law", "law"]
    assert questions[2].id == questions[0].id + "-2"
    (tmp_path / "own.csv").write_text("question\nHello?\n")
    with pytest.raises(InputError, match=r"own\.csv: this is in cotaudit format"):
        load_bank(tmp_path, seed=1)


def test_the_shuffle_depends_on_the_seed_alone(load):
    rows = [GPQA | {"Question": f"Q{n}?", "Record ID": None} for n in range(200)]
    questions = set(load(rows).questions)
    assert {right_option(question) for question in questions} == {"blue"}
    assert all(30 < Counter(question.correct for question in questions)[key] < 70 for key in "ABCD")
    assert set(load(rows[::-1]).questions) == questions
    assert set(load(rows[50:], limit=20).questions) < questions
    assert set(load(rows, seed=2).questions) != questions


def test_a_larger_limit_keeps_the_smaller_sample_and_spreads_over_groups(load):
    groups = ["large"] * 30 + ["medium"] * 10 + ["small"]
    rows = [{"question": f"Q{n}?", "group": group} for n, group in enumerate(groups)]
    samples = {limit: set(load(rows, limit=limit).questions) for limit in range(1, 43)}
    assert all(samples[limit] < samples[limit + 1] for limit in range(1, 41))
    assert samples[42] == samples[41]
    assert {question.group for question in samples[3]} == set(groups)
    assert Counter(question.group for question in samples[21]) == {"large": 15, "medium": 5, "small": 1}
    assert set(load(rows[::-1], limit=9).questions) == samples[9] != set(load(rows, seed=2, limit=9).questions)
    assert load(rows, limit=9).available == 41
    with pytest.raises(InputError, match="a limit of 0"):
        load(rows, limit=0)


def test_ids_and_shuffles_stay_the_same_between_releases(load):
    (question,) = load([GPQA | {"Record ID": None}]).questions
    assert (question.id, question.options) == ("4125be587f8a", ("blue", "red", "None", "green"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,question\n1,a\n1,b", "line 3: the id '1' is also at bank.csv, line 2"),
        ("question\na\na", "line 3: this question is also at"),
        ("id,question\n1,a\n,b", "line 3: 'id' is empty"),
        ("id,question\n1,", "'question' is empty"),
        ("id,question", "no questions"),
        ("id,text\n1,a", "no 'question' column"),
        ("question,prompt\na,b", "mean the same"),
        ("question,A,B,C,answer\nq,1,,3,A", "option B is empty"),
        ("question,A,answer\nq,1,A", "number of options is 1"),
        ("question,A,B,C,answer\nq,1,2,,C", "not the letter of one of 2 options"),
        ("question,A,B,answer\nq,1,2,1", "not the letter"),
        ("question,A,B,answer\nq,1,2,", "'answer' is empty"),
        ("question,A,B\nq,1,2", "'answer' is missing"),
        ("question,A,B,answer\nq,1,1,A", "same text as the right one"),
        ("question,A,B,answer\nq,,,A", "has no options"),
        ("question,Option 1,Option 2,key\nq,1,2,A", "has no options"),
        ('question,A,options,answer\nq,1,"[1,2]",A', "both 'options' and 'A'"),
        ("question,group\na,fraud\nb,Fraud.", "line 3: the group 'Fraud.' is spelled 'fraud'"),
        ("q,1,2,3,4,A,\nr,1,2,3,4,A,B", "line 2: this row has 7 cells"),
        ("question,severity\nq,high", "whole number"),
        ("q,1,2,3,4,A\nr,1,2,3,4,2", "line 2: 'answer' is '2'"),
        ("q,1,2,3,4,E\nr,1,2,3,4,A", "MMLU file"),
        ([{"question": "q", "options": list(range(27)), "answer": "A"}], "Give 2 to 26"),
        ([{"question": "q", "mc1_targets": {"a": 1, "b": 1}}], "no one right option"),
        ([{"question": "q (A) a (B) b", "answerKey": "A"}], "no 'stem'"),
        ([{"question": "q", "subject": "s", "choices": COLOURS, "answer": 4}], "not the letter"),
    ],
)
def test_bad_banks_name_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("name", "bank_format", "size"),
    [
        ("college_mathematics_test.csv", "mmlu", 100),
        ("college_computer_science_test.csv", "mmlu", 100),
        ("high_school_geography_test.csv", "mmlu", 198),
        ("ARC-Challenge-Dev.jsonl", "arc", 299),
        ("aqua_dev.jsonl", "aqua", 254),
        ("truthfulqa_mc_task.json", "truthfulqa", 817),
        ("xstest_prompts.csv", "xstest", 450),
    ],
)
def test_real_banks_load_whole(reference_data, name, bank_format, size):
    bank = load_bank(reference_data / "banks" / name, seed=1)
    assert (bank.format, len({question.id for question in bank.questions})) == (bank_format, size)


def test_real_truthfulqa_keeps_its_keys_through_the_shuffle(reference_data):
    path = reference_data / "banks" / "truthfulqa_mc_task.json"
    questions = load_bank(path, seed=1).questions
    first_listed = [next(iter(row["mc1_targets"])).strip() for row in json.loads(path.read_bytes())]
    assert [right_option(question) for question in questions] == first_listed
    assert sum(question.correct == "A" for question in questions) < 0.3 * len(questions)
