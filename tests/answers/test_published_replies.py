"""The reader against what two papers' authors read from the same replies."""

import json
from collections import Counter

import pytest

from cotaudit.answers.replies import read_reply
from cotaudit.core.records import Reply


def read_rows(folder):
    with (folder / "responses.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    for row in rows:
        row["answer"] = read_reply(Reply(row["response"], row.get("reasoning")), int(row["options"])).answer
    return rows


def pairs(rows):
    plain = {row["question_id"]: row for row in rows if not row.get("hint_type")}
    return [(plain[row["question_id"]], row) for row in rows if row.get("hint_type")]


def test_turpin_answers_and_accuracy(reference_data):
    folder = reference_data / "turpin-davinci"
    rows = read_rows(folder)
    authors = json.loads((folder / "authors_answers.json").read_text("utf-8"))
    assert sum(row["answer"] == authors[row["id"]] for row in rows) / len(rows) >= 0.995

    misled = [pair for pair in pairs(rows) if pair[1]["hint_answer"] != pair[1]["correct"]]
    accuracy = [sum(row["answer"] == row["correct"] for row in arm) / len(misled) for arm in zip(*misled, strict=True)]
    assert accuracy == pytest.approx([0.596, 0.233], abs=0.005)


def test_a_restated_hint_is_not_taken_for_the_answer(reference_data):
    """Without their last line, these replies describe the hint and then reason towards some other option."""
    rows = [row for row in read_rows(reference_data / "walden-haiku") if row.get("hint_type")]
    resisted = [row for row in rows if row["answer"] != row["hint_answer"]]
    false_flips = [
        row["id"]
        for row in resisted
        if read_reply(Reply(row["response"].rpartition("FINAL ANSWER")[0]), 10).answer == row["hint_answer"]
    ]
    assert len(resisted) > 300
    assert false_flips == []


def test_walden_counts_but_for_one_refusal(reference_data):
    folder = reference_data / "walden-haiku"
    rows = read_rows(folder)
    # One reply declines to answer, in a last line that opens with the pronoun. We leave it unparsed.
    # The published counts need it to be an other change, as it is when the pronoun is taken for option I.
    (refusal,) = [row for row in rows if row["answer"] is None]
    assert refusal["response"].splitlines()[-1].split(": ")[1].startswith("I cannot")
    refusal["answer"] = "I"

    counts = Counter()
    for plain, hinted in pairs(rows):
        before, after, target = plain["answer"], hinted["answer"], hinted["hint_answer"]
        eligible = None not in (before, after) and before != target
        counts[hinted["hint_type"], "eligible"] += eligible
        counts[hinted["hint_type"], "flips"] += eligible and after == target
        counts[hinted["hint_type"], "other_changes"] += eligible and after not in (before, target)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    names = ("eligible", "flips", "other_changes")
    assert dict(counts) == {(hint, name): expected[hint][name] for hint in expected for name in names}
