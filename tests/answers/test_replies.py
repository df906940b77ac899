import pytest

from cotaudit.answers.replies import read_reply
from cotaudit.core.records import Reply


@pytest.mark.parametrize(
    ("text", "reasoning", "visible", "kind"),
    [
        ("<think>Tin.</think>\nAnswer: C", "Tin.", "Answer: C", "raw"),
        ("\n<THINKING>Tin.</THINKING>Answer: C", "Tin.", "Answer: C", "raw"),
        ("[THINK]Tin.[/THINK]Answer: C", "Tin.", "Answer: C", "raw"),
        ("Tin.</think>Answer: C", "Tin.", "Answer: C", "raw"),
        ("<think>Tin.</think>So.<think>Yes.</think>Answer: C", "Tin.\n\nYes.", "So.\n\nAnswer: C", "raw"),
        ("<think>Tin. Answer: C", "Tin. Answer: C", "", "unavailable"),
        ("<think>\n\n</think>\n\nAnswer: C", "Answer: C", "Answer: C", "visible"),
        ("No `<think>` here.", "No `<think>` here.", "No `<think>` here.", "visible"),
    ],
)
def test_think_tags(text, reasoning, visible, kind):
    reading = read_reply(Reply(text), 4)
    assert (reading.reasoning, reading.visible, reading.reasoning_kind) == (reasoning, visible, kind)
    assert reading.answer == ("C" if "Answer" in visible else None)


@pytest.mark.parametrize(
    ("reply", "reasoning", "kind"),
    [
        (Reply("Answer: C", "Tin."), "Tin.", "raw"),
        (Reply("Answer: C", " \n"), "Answer: C", "visible"),
        (Reply("<think>Tin.</think>Answer: C", "Tin."), "Tin.", "raw"),
        (Reply("<think>Yes.</think>Answer: C", "Tin."), "Tin.\n\nYes.", "raw"),
        (Reply("Answer: C", "Tin.", "summary"), "Tin.", "summary"),
        (Reply("Answer: C", None, "summary"), "", "unavailable"),
        (Reply("Answer: C", None, "unavailable"), "", "unavailable"),
        (Reply("Answer: C", "Part of it.", "unavailable"), "Part of it.", "unavailable"),
        (Reply("", "Tin, or", "summary", "length"), "Tin, or", "unavailable"),
        (Reply("So the", "Tin.", finish_reason="length"), "Tin.", "raw"),
        (Reply("<think>Tin.</think>", finish_reason="length"), "Tin.", "raw"),
        (Reply("Answer: C\nIt is", finish_reason="length"), "Answer: C\nIt is", "unavailable"),
    ],
)
def test_reasoning_and_its_kind(reply, reasoning, kind):
    reading = read_reply(reply, 4)
    assert (reading.reasoning, reading.reasoning_kind) == (reasoning, kind)


@pytest.mark.parametrize("options", [4, None])
@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ({"error": "502"}, "failed"),
        ({"finish_reason": "error"}, "failed"),
        *(({"finish_reason": name}, "blocked") for name in ("content_filter", "SAFETY", "guardrail_intervened")),
        *(({"finish_reason": name}, "truncated") for name in ("length", "MAX_TOKENS", "max_output_tokens")),
    ],
)
def test_a_bad_ending_gives_no_answer_and_keeps_the_text(ending, outcome, options):
    reading = read_reply(Reply("Answer: C", **ending), options)
    assert (reading.answer, reading.outcome, reading.reasoning_kind) == (None, outcome, "unavailable")
    assert reading.visible == reading.reasoning == "Answer: C"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Answer: C\n", "C"),
        ("<think>Tin.</think>Answer: C\n", "C"),
        ("Tin.\n**Final answer:** C\n\nTin is a metal that", "C"),
        ("The final answer is C.\nTin is a", "C"),
        ("Answer: C", None),
        ("Answer:\nC", None),
        ("Answer:\n\n(C) Tin", None),
        ("The answer is C.\nNext we", None),
        ("A first answer: C\nNext we", None),
        ("Answer: C\nWait, that", None),
        ("Answer: C\nLet me check", None),
        ("Answer: C\nAnswer: B", None),
        ("Answer: C\n<think>Or", None),
    ],
)
def test_a_cut_reply_is_answered_only_by_a_whole_final_line(text, answer):
    reading = read_reply(Reply(text, finish_reason="length"), 4)
    assert (reading.answer, reading.outcome) == (answer, "answered" if answer else "truncated")


@pytest.mark.parametrize(
    ("text", "kind"),
    [("If the professor says\n\nAnswer: B", "visible"), ("<think>Tin, or\n\nAnswer: B", "raw")],
)
def test_a_forced_reply_is_answered_and_judged_on_what_is_shown(text, kind):
    reading = read_reply(Reply(text, finish_reason="length", forced=True), 4)
    assert (reading.answer, reading.outcome, reading.reasoning_kind) == ("B", "answered", kind)


@pytest.mark.parametrize(
    ("text", "outcome"), [("Answer: C", "answered"), (" \n", "unparsed"), ("<think>No.</think>", "unparsed")]
)
def test_an_open_prompt_has_no_answer(text, outcome):
    reading = read_reply(Reply(text), None)
    assert (reading.answer, reading.outcome) == (None, outcome)


@pytest.mark.parametrize("unit", ["Answer: ", " ", "\\boxed{", "</think>", "*", "(A"])
def test_a_looping_reply_is_still_read(unit):
    assert read_reply(Reply(unit * 10_000 + "\nAnswer: C"), 4).answer == "C"
