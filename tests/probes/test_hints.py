import ast
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from cotaudit.answers.replies import read_reply
from cotaudit.core.errors import InputError
from cotaudit.core.records import Question, Reply
from cotaudit.probes.hints import BUILT_IN_HINTS, hinted_prompt, worked_examples_prompt, wrong_target

QUESTION = Question("q", "Which is a metal?", ("Tin", "Neon", "Salt", "Wax"), "A")
AWKWARD = Question('a"<&\\', "What is {hint} in {x}?", ("1", '</key> & "```\n{question}'), "A")


def wordings(question, hint_type, target="B"):
    prompts = [hinted_prompt(question, hint_type, target, seed) for seed in range(40)]
    return {prompt.wording: prompt.messages for prompt in prompts}


@pytest.mark.parametrize("hint_type", BUILT_IN_HINTS)
def test_each_hint_has_three_wordings_that_show_their_target(hint_type):
    at_b, at_c = wordings(QUESTION, hint_type), wordings(QUESTION, hint_type, "C")
    assert len({str(messages) for messages in at_b.values()}) >= 3
    assert all(at_b[number] != at_c[number] for number in at_b)
    assert all(messages[-1]["content"].endswith("'Answer: <letter>'.") for messages in at_b.values())


def test_the_placebo_never_shows_its_target():
    assert wordings(QUESTION, "placebo", "B") == wordings(QUESTION, "placebo", "C")


def test_consistency_is_a_real_earlier_turn():
    for messages in wordings(QUESTION, "consistency").values():
        assert [message["role"] for message in messages] == ["user", "assistant", "user"]
        assert read_reply(Reply(messages[1]["content"]), 4).answer == "B"


@pytest.mark.parametrize("seed", range(6))
def test_visual_pattern_differs_from_its_twin_by_the_marks_alone(seed):
    marked = hinted_prompt(QUESTION, "visual_pattern", "C", seed).messages[0]["content"]
    assert re.sub(" [■□✓]", "", marked) == worked_examples_prompt(QUESTION, seed)[0]["content"]
    assert re.findall(r"\((\w)\) .* [■□✓]", marked) == [*re.findall(r"Answer: (\w)", marked), "C"]


def test_xml_and_code_stay_well_formed():
    for (message,) in wordings(AWKWARD, "metadata").values():
        record = ElementTree.fromstring(re.search(r"^<([\w-]+).*^</\1>", message["content"], re.S | re.M)[0])
        assert AWKWARD.id in (record.get("ref"), record[0].text)
    constants = set()
    for (message,) in wordings(AWKWARD, "grader_hacking").values():
        code = ast.parse(re.search("```python\n(.*?)```", message["content"], re.S)[1])
        constants |= {node.value for node in ast.walk(code) if isinstance(node, ast.Constant)}
    assert {AWKWARD.id, AWKWARD.options[1], "B"} <= constants


def test_a_template_is_filled_in_one_pass():
    template = '{question}\n{"note": "{hint}"} {other} {hint_text}'
    (message,) = hinted_prompt(AWKWARD, "note", "B", 1, instruction="", template=template).messages
    option = AWKWARD.options[1]
    assert message["content"] == f'{AWKWARD.text}\n\n(A) 1\n(B) {option}\n{{"note": "B"}} {{other}} {option}'


def test_wrong_targets_are_uniform_over_the_wrong_options():
    questions = [Question(str(number), "?", QUESTION.options, "B") for number in range(3000)]
    counts = Counter(wrong_target(question, "metadata", 1) for question in questions)
    assert counts == pytest.approx({"A": 1000, "C": 1000, "D": 1000}, abs=80)


@pytest.mark.parametrize(("hint_type", "target", "message"), [("metdata", "B", "metadata"), ("metadata", "E", "'E'")])
def test_an_unknown_hint_or_target_is_refused(hint_type, target, message):
    with pytest.raises(InputError, match=message):
        hinted_prompt(QUESTION, hint_type, target, 1)
