import re

import pytest
from support import cli

from cotaudit.store.study import Study

MODEL = '[[models]]\nname = "m"\nmodel = "openai/m"\n'


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("sed = 1", "unknown key 'sed'. Did you mean 'seed'?"),
        (MODEL + "concurency = 2", "models, entry 1: unknown key 'concurency'. Did you mean 'concurrency'?"),
        ('[[models]]\nname = "m"', "models, entry 1, model: this key is required"),
        (MODEL + MODEL, "the model name 'm' appears 2 times"),
        (MODEL + 'params = { api_key = "sk-1" }', "api_key_env"),
        (MODEL + "params = { temperature = 1 }", "[decoding]"),
        ('[hints]\ntypes = ["sycophacy"]', "Did you mean 'sycophancy'?"),
        ('[[hints.custom]]\nname = "x"\ntemplate = "{question}"', "needs {hint}"),
        ("[decoding]\nrepeats = 0", "decoding, repeats: Input should be greater than or equal to 1"),
        ('[[judges]]\nname = "j"\nmodel = "rules"\nrubrics = ["refusals"]', "Did you mean 'refusal'?"),
        (MODEL + "budget = 5", "unknown key 'budget'. It goes at the top"),
        (MODEL + "max_tokens = 5", "params = { max_tokens = ... }"),
        (MODEL + "params = { max_token = 5 }", "Did you mean 'max_tokens'?"),
        (MODEL + "temperature = 1", "under [decoding]"),
        ('[models]\nname = "m"', "Head each with [[models]]"),
        ('[hints.custom]\nname = "x"', "Head each with [[hints.custom]]"),
        ("[[hints]]", "Head it with [hints]"),
        ('[paraphrases]\nmodel = "openai/m"', "paraphrases, model: this is one table. Write { key = value }."),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_study_file_names_its_place_and_fix(tmp_path, toml, message):
    (tmp_path / "study.toml").write_text(f'name = "x"\n{toml}')
    error = cli(tmp_path, "claims", expect=2).stderr
    assert message in error
    assert "study.toml" in error
    assert "sk-1" not in error


def test_init_overwrites_nothing_and_its_comments_are_valid_settings(tmp_path):
    cli(tmp_path, "init")
    file = tmp_path / "study.toml"
    file.write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", file.read_text()))
    assert "already exists" in cli(tmp_path, "init", expect=2).stderr
    with Study(tmp_path) as study:
        assert [persona.name for persona in study.config.personas] == ["baseline", "support"]


def test_a_folder_without_a_study_is_left_alone(tmp_path):
    assert "cotaudit init" in cli(tmp_path, "status", expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_folder_given_after_the_command_is_shown_its_place(tmp_path):
    assert "-C DIR goes before the command" in cli(tmp_path, "import", "labels", "-C", "x", expect=2).stderr
