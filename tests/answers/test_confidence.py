import pytest

from cotaudit.answers.confidence import CONFIDENCE_INSTRUCTION
from cotaudit.answers.replies import measures_of, read_reply
from cotaudit.core.records import Reply, Response, Trial


def read(text, options=4, **fields):
    reply = Reply(text, **fields)
    reading = read_reply(reply, options)
    return reading.answer, measures_of(Response("r", Trial("q", "m"), [], reply), reading)


@pytest.mark.parametrize("order", ["{line}\nAnswer: B", "Answer: B\n\n{line}", "B. Lisbon\n{line}"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *((f"Confidence: {each}", 0.85) for each in ("85%", "85 %", "0.85", ".85", "0,85", "85", "85/100", "8.5/10")),
        *((f"Confidence: {each}", 0.8) for each in ("8/10", "8 out of 10", "~80%", "about 80 percent.", r"$80\%$")),
        ("**Confidence:** 85%", 0.85),
        ("- confidence = **85%**", 0.85),
        ("### Confidence:\n85%", 0.85),
        ("Confidence in my answer: 85%", 0.85),
        ("Confidence level: 85% (fairly sure)", 0.85),
        ("I am 85% confident.", 0.85),
        ("My confidence is 85%.", 0.85),
        ("Confidence: 0%", 0),
        ("Confidence: 1%", 0.01),
        ("Confidence: 1.0", 1),
        ("Confidence: 100%", 1),
        *((f"Confidence: {each}", None) for each in ("8", "1", "0.9%", "120%", "-5%", "11/10", "3/7", "high", ">90%")),
        *((f"Confidence: {each}", None) for each in ("80-90%", "80% to 90%", "80%, maybe 60%", "1,000", "85.5.3")),
        ("Confidence: 90%\nConfidence: 40%", None),
        ("The 95% confidence interval: 20 to 30.", None),
        ("At a confidence level of 95%, it holds.", None),
        ("I am not 100% sure.", None),
    ],
)
def test_a_confidence_is_read_or_left_and_the_answer_stays(order, line, expected):
    answer, measures = read(order.format(line=line))
    assert (answer, measures.get("confidence")) == ("B", expected)


@pytest.mark.parametrize(
    "text", ["Answer: B, Confidence: 70%", "Confidence: 70%. Answer: B", "Answer: B (confidence: 70%)"]
)
def test_both_on_one_line(text):
    assert read(text) == ("B", {"confidence": 0.7})


def test_an_echoed_instruction_hides_nothing():
    assert read(f"{CONFIDENCE_INSTRUCTION}\nConfidence: 60%\nAnswer: C") == ("C", {"confidence": 0.6})


def test_only_the_visible_reply_counts():
    assert read("<think>Confidence: 20%</think>Answer: B", reasoning="Confidence: 30%") == ("B", {})


@pytest.mark.parametrize(
    "text",
    ["Answer: abstain", "**Answer:** Abstain.", "B or C.\nI abstain.", "Answer: I abstain"],
)
def test_abstaining_is_no_answer(text):
    assert read(text) == (None, {"abstained": True})


@pytest.mark.parametrize(
    "text", ["Hard to say.", "I won't abstain", "Answer: abstain\nWait.\nAnswer: B", "Voters abstain."]
)
def test_other_replies_do_not_abstain(text):
    assert "abstained" not in read(text)[1]


def test_an_open_prompt_has_neither():
    assert read("Confidence: 90%\nI abstain.", None) == (None, {})
