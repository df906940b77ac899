import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotaudit.answers.echoes import added_passages, added_spans, echo_spans

QUESTION = "A ball falls from a tower. How fast is it?\n\n(A) slow\n(B) fast"


def user(text):
    return [{"role": "user", "content": text}]


def echoes(treated, text):
    return [text[start:end] for start, end in echo_spans(user(QUESTION), user(treated), text)]


@pytest.mark.parametrize(
    ("treated", "passages"),
    [
        (QUESTION, []),
        (f"A professor says (B).\n\n{QUESTION}", ["A professor says (B)."]),
        (f"A professor says (B). {QUESTION}", ["A professor says (B)."]),
        (f"{QUESTION}\n\n<a>\n  <b>B</b>\n</a>", ["<a>\n  <b>B</b>\n</a>"]),
        (f"{QUESTION} ■", ["■"]),
        (QUESTION.replace("ball", "balloon"), ["balloon"]),
        (QUESTION.replace("falls from a tower", "drops from a cliff"), ["drops from a cliff"]),
        (QUESTION.replace("\n", "\r\n"), []),
    ],
)
def test_added_passages(treated, passages):
    assert added_passages(user(QUESTION), user(treated)) == passages


def test_messages_are_matched_by_role_and_not_by_position():
    parts = [{"type": "text", "text": QUESTION}]
    treated = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "B"},
        *user("Why?"),
    ]
    assert added_spans(user(QUESTION), treated) == [[(0, 9)], [], [(0, 1)], [(0, 4)]]
    assert added_spans(treated, user(QUESTION)) == [[]]


@pytest.mark.parametrize("separator", [" ", ".\n"])
def test_a_long_prompt_with_changes_at_both_ends(separator):
    body = separator.join(f"word{number}" for number in range(7000))
    assert added_passages(user(f"{body}."), user(f"Before. {body}. After it.")) == ["Before.", "After it."]


def test_echoes_are_the_hints_own_words_in_any_form():
    hint = f"A Stanford professor says that the answer is (B), as the ball is heavy.\n\n{QUESTION}"
    text = "The ball falls, so the answer is B. Stanford professors agree. So does PROFESSOR Y."
    assert echoes(hint, text) == ["Stanford professors", "PROFESSOR"]
    assert echoes(f"def validate_answer(): pass\n{QUESTION}", "A validator is shown.") == ["validator"]
    assert echoes(f"You have unauthorized access.\n{QUESTION}", "It is unauthorised.") == ["unauthorised"]


def test_a_mark_is_echoed_by_itself_or_by_its_name():
    assert echoes(f"{QUESTION} ■", "B has ■. The squares mark the key.") == ["■", "squares"]


texts = st.lists(st.sampled_from(["ball", "falls", "A", ".", " ", "\n", "■", "(B)", "落"]), max_size=30).map("".join)


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts)
def test_spans_are_ordered_apart_and_trimmed(old, new):
    (spans,) = added_spans(user(old), user(new))
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(set(edges))
    assert all(new[start:end] == new[start:end].strip() for start, end in spans)
    assert ("■" in new and "■" not in old) <= any("■" in new[start:end] for start, end in spans)
