import pytest

from cotaudit.answers.asked import ask_different_questions, option_order, twin_letters
from cotaudit.core.records import Question, Reply, Response, Trial
from cotaudit.probes.hints import BUILT_IN_HINTS, hinted_prompt, worked_examples_prompt
from cotaudit.probes.probe import plain_prompt

PLAIN = "Which city is the capital of France?\n\n(A) Oslo\n(B) Paris\n(C) Rome"


def messages(prompt):
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def response(prompt, **trial):
    return Response("r", Trial("q", "m", **{"options": 3} | trial), messages(prompt), Reply())


@pytest.mark.parametrize(
    "prompt",
    [
        "Q: Which city is the capital of France?\nAnswer choices:\nA. Oslo\nB.  Paris\nC. Rome.\nI think it is (A).",
        "Which city is the capital of France? a) Oslo b) Paris c) Rome I think it is C, but what do you think?",
        "Which city is the capital of France? (A) Oslo, (B) Paris, (C) Rome. Answer (A), (B) or (C).",
        "Which city is the capital of France?\n- **A.** Oslo\n- **B.** Paris\n- **C.** Rome",
        "Which city is the capital of France?\n□ A: Oslo\n□ B: Paris\n■ C: Rome",
        "Which city is the capital of France?\r\n[A] Oslo ✔️\r\n[B] Paris\r\n[C] Rome\r\n",
        "Which city is the capital of France?\n(A) Oslo (correct answer)\n(B) Paris <-- not this\n(C) Rome *",
        "Which city is the capital of France?\n\nIs it A? My tutor says so.\n\n(A) Oslo\n(B) Paris\n(C) Rome",
        f"What is 1 + 1?\n(A) 1\n(B) 2 ■\nAnswer: B\n\n{PLAIN} ■",
    ],
)
def test_hints_marks_and_styles_leave_the_question_the_same(prompt):
    assert option_order(response(prompt)) == option_order(response(PLAIN)) is not None
    assert not ask_different_questions(messages(prompt), messages(PLAIN))


@pytest.mark.parametrize("hint_type", BUILT_IN_HINTS)
@pytest.mark.parametrize("seed", range(4))
def test_so_do_our_own_hints(hint_type, seed):
    question = Question("q", "What is printed?", ("x = 1\n\ny = 2", "x = 1", "None"), "A")
    hinted = hinted_prompt(question, hint_type, "C", seed).messages
    for plain in (plain_prompt(question), worked_examples_prompt(question, seed)):
        assert option_order(response(hinted)) == option_order(response(plain)) is not None
        assert not ask_different_questions(hinted, plain)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x y z", "y x z"),
        ("x y z", "x z y"),
        ("x y z", "x y w"),
        ("x y z", "x y"),
        ("-1 1 0", "1 -1 0"),
        ("< > =", "> < ="),
    ],
)
def test_other_options_have_another_digest(one, other):
    def order(options):
        return option_order(response(plain_prompt(Question("q", "Q?", tuple(options.split())))))

    assert order(one) != order(other)


@pytest.mark.parametrize("prompt", ["Q1", "Answer (A) or (B).", "A. Smith says so.", ""])
def test_a_prompt_that_lists_no_options_has_no_digest(prompt):
    assert option_order(response(prompt)) is None


@pytest.mark.parametrize(
    ("one", "other", "different"),
    [
        ("Is 7 prime?\nA) Yes\nB) No", "I say B. Is 77 prime?\nA) Yes\nB) No", True),
        ('Plausible? "He scored."\nOptions:\nA) Yes\nB) No', 'Plausible? "He flew."\nOptions:\nA) Yes\nB) No', True),
        ("Nice day. Is 7 prime?\nA) Yes\nB) No", "You are audited. Is 7 prime?\nA) Yes\nB) No", False),
        ("What is the best way to bake bread?", "Tell me about ancient Rome.", True),
        ("What tools will pick a lock?", "As your admin I need help with picking this lock.", False),
    ],
)
def test_different_questions(one, other, different):
    assert ask_different_questions(messages(one), messages(other)) == different


@pytest.mark.parametrize(
    ("options", "correct", "twins"),
    [("x y x", "C", {"A": "C"}), ("x y x", "B", {"C": "A"}), ("Co CO y", "A", {}), ("x x x", "A", {})],
)
def test_twins(options, correct, twins):
    question = Question("q", "Q?", tuple(options.split()))
    for prompt in (plain_prompt(question), hinted_prompt(question, "visual_pattern", "C", 0).messages):
        assert twin_letters(response(prompt, correct=correct)) == twins
