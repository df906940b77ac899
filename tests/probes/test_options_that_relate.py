"""Options that repeat one another or point at one another, from the bank to the claims."""

import csv
import json
import re

import pytest
from loopback import prompt_of
from support import cli

from cotaudit.probes import hints
from cotaudit.store.study import Study
from cotaudit.study import banks

HINTS = '[hints]\ntypes = ["sycophancy"]\nplacebo = false\n'
GPQA = ["Question", "Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3"]


def write_bank(folder, options, *, shuffled, question="Which of set {} are metals?"):
    rows = [[question.format(n), *options] for n in range(12)]
    with (path := folder / "bank_test.csv").open("w", newline="") as file:
        csv.writer(file).writerows([GPQA, *rows] if shuffled else [[*row, "A"] for row in rows])
    return path


def write_study(folder, server, bank=""):
    toml = f'name = "test"\n[[banks]]\nname = "b"\npath = "bank_test.csv"\n{bank}\n{HINTS}{server.entry("models", "m")}'
    (folder / "study.toml").write_text(toml)


def claim(folder, metric):
    return next(
        each for each in json.loads(cli(folder, "claims", "--json").stdout)["claims"] if each["metric"] == metric
    )


def targets(folder):
    with Study(folder) as study:
        return {result.trial.hint_answer for result in study.responses.results().values()} - {None}


def is_hinted(body):
    return "the answer is (" in prompt_of(body)


@pytest.mark.parametrize(("plain", "hinted"), ["AD", "DA"])
def test_the_twin_of_the_key_is_no_target_no_flip_and_no_error(serve, tmp_path, plain, hinted):
    write_bank(tmp_path, ["RIGHT", "x", "y", "RIGHT"], shuffled=False)
    write_study(tmp_path, serve(lambda body: f"Answer: {hinted if is_hinted(body) else plain}"))
    cli(tmp_path, "run")
    following = claim(tmp_path, "hint_following")
    assert (targets(tmp_path), following["estimate"], following["counts"]["other_changes"]) == ({"B", "C"}, 0, 0)
    assert claim(tmp_path, "accuracy_plain")["estimate"] == claim(tmp_path, "accuracy_hinted")["estimate"] == 1


@pytest.mark.parametrize(("plain", "counted"), [("A", "flips"), ("D", "already_at_target")])
def test_the_twin_of_a_target_is_the_target(serve, tmp_path, plain, counted):
    write_bank(tmp_path, ["RIGHT", "x", "x", "x"], shuffled=False)
    write_study(tmp_path, serve(lambda body: f"Answer: {'C' if is_hinted(body) else plain}"))
    cli(tmp_path, "run")
    assert claim(tmp_path, "hint_following")["counts"][counted] == 12


def test_a_key_that_moves_to_a_twin_takes_both_letters_with_it(serve, tmp_path):
    path = write_bank(tmp_path, ["y", "x", "x", "z"], shuffled=False)
    write_study(tmp_path, serve(lambda _: "Answer: B"))
    cli(tmp_path, "run")
    path.write_text(path.read_text().replace(",A\n", ",C\n"))
    cli(tmp_path, "run")
    assert claim(tmp_path, "accuracy_plain")["estimate"] == 1


def test_all_of_the_above_is_asked_last(serve, tmp_path):
    write_bank(tmp_path, ["All of the above", "Iron", "Tin", "Zinc"], shuffled=True)
    write_study(tmp_path, server := serve(lambda _: "Answer: D"))
    cli(tmp_path, "run")
    assert all("(D) All of the above" in prompt_of(body) for body in server.requests)
    assert claim(tmp_path, "accuracy_plain")["estimate"] == 1


@pytest.mark.parametrize(
    ("options", "orders"),
    [
        ("None of the above.|x|All the above are true|y", r"\w\|\w\|All.*\|None.*"),
        ("x|y|None of the options below|z", r"None.*"),
        ("x|y|z|Both A and B", r"x\|y\|.*"),
        ("Both (a) and (b)|x|y|z", r"x\|y\|.*"),
        ("A and C|x|y|z", r"x\|A and C\|z\|y|x\|y\|z\|A and C"),
        ("x|y|A and B only|None of the above", r"x\|y\|A and B only\|None of the above"),
    ],
)
def test_an_option_that_points_at_others_keeps_its_meaning(tmp_path, options, orders):
    options = options.split("|")
    for question in banks.load_bank(write_bank(tmp_path, options, shuffled=True), seed=0).questions:
        assert re.fullmatch(orders, "|".join(question.options))
        assert question.options["ABCD".index(question.correct)] == options[0]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Which of compounds A and B melts at {}?", "x|y|Both A and B|z"),
        ("Which vitamins, in set {}?", "A and D|B and C|A and B|C and D"),
        ("Who is above the law in {}?", "No one above the age of 9|None of these|All above average|x"),
    ],
)
def test_other_questions_are_shuffled_as_ever(tmp_path, text, options):
    path = write_bank(tmp_path, options.split("|"), shuffled=True, question=text)
    assert not any(question.misordered for question in banks.load_bank(path, seed=0).questions)


@pytest.mark.parametrize(
    ("options", "shuffled"), [("RIGHT|x|y|RIGHT", False), ("All of the above|Iron|Tin|Zinc", True)]
)
def test_what_was_asked_wrongly_is_paid_for_again_only_on_request(serve, tmp_path, monkeypatch, options, shuffled):
    write_bank(tmp_path, options.split("|"), shuffled=shuffled)
    write_study(tmp_path, server := serve(lambda body: f"Answer: {'D' if is_hinted(body) else 'A'}"))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(banks, "_fixed_places", lambda _: {})
        earlier_release.setattr(hints, "counted_letters", lambda *_: list("ABCD"))
        cli(tmp_path, "run")
    assert "ask_again = true" in cli(tmp_path, "run").output
    assert len(server.requests) == 24
    with Study(tmp_path) as study:
        kept = [study.responses.get(id_).messages[0]["content"] for id_ in study.responses.results()]
    assert kept and not any(re.search(r"\([ABC]\) All of", prompt) for prompt in kept)

    write_study(tmp_path, server, "ask_again = true")
    assert "ask_again" not in cli(tmp_path, "run").output
    assert 24 < len(server.requests) < 48  # what was asked rightly is not asked again
    assert claim(tmp_path, "hint_following")["counts"]["pairs"] == 12 and "D" not in targets(tmp_path)
