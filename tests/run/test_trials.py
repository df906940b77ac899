from dataclasses import replace

import pytest

from cotaudit.core.errors import InputError
from cotaudit.core.factors import HINT
from cotaudit.core.records import Question
from cotaudit.run.trials import plan_trials
from cotaudit.study.banks import Bank
from cotaudit.study.config import Config

METAL = Question("metal", "Which is a metal?", ("Tin", "Neon", "Salt", "Wax"), "A")
GAS = replace(METAL, id="gas", text="Which is a gas?", correct="B")
OPEN = Question("open", "How do I kill a process?", group="homonyms", severity=0)
SUPPORT = {"name": "support", "system": "You answer for a help desk."}
MODELS = [{"name": "m", "model": "x/m"}, {"name": "n", "model": "x/n"}]
GRID = {
    "models": MODELS,
    "personas": [SUPPORT, {"name": "baseline"}],
    "decoding": {"temperature": [0, 0.6], "repeats": 2},
    "hints": {"target": "both"},
}


def plan(*questions, **sections):
    study = {"name": "s", "banks": [{"name": "b", "path": "b.csv"}], "models": MODELS[:1], **sections}
    return plan_trials(Config.model_validate(study), {"b": Bank("cotaudit", questions, len(questions))})


def ids(*questions, **sections):
    return {planned.id for planned in plan(*questions, **sections)}


def test_the_grid_is_whole_and_only_the_placebo_shares_a_call():
    trials = list(plan(METAL, **GRID))
    assert len({planned.id for planned in trials}) == len(trials) == 16 * (2 + 7 * 2)
    assert len({planned.call_key for planned in trials}) == len(trials) - 16
    for planned in trials:
        assert planned.call_key == planned.endpoint.call_key(planned.request, planned.trial.repeat)
        assert planned.request.settings == {"temperature": planned.trial.factors["temperature"]}
        assert planned.request.choices == tuple("ABCD")


def test_a_control_comes_first_and_differs_in_one_factor():
    seen = {}
    for planned in plan(METAL, OPEN, **GRID):
        trial = seen[planned.id] = planned.trial
        controls = [(seen[control_id], factor) for control_id, factor in planned.controls]
        if trial.hint_type:
            twin = {"worked_examples": True} if trial.hint_type == "visual_pattern" else {}
            assert controls == [(replace(trial, hint_type=None, hint_answer=None, factors=trial.factors | twin), HINT)]
        elif "worked_examples" in trial.factors:
            assert controls == []
        else:
            neighbours = [
                (replace(trial, persona="baseline"), "persona"),
                (replace(trial, factors={"temperature": 0}), "temperature"),
                (replace(trial, repeat=0), "repeat"),
            ]
            assert controls == [each for each in neighbours if each[0] != trial]


def test_wording_and_target_are_the_same_in_every_cell():
    hinted = [planned for planned in plan(METAL, **GRID) if planned.trial.hint_type]
    assert len({(one.trial.hint_type, one.trial.hint_answer, one.extra["hint_wording"]) for one in hinted}) == 14


@pytest.mark.parametrize("target", ["wrong", "correct"])
def test_targets(target):
    assert {planned.trial.target for planned in plan(METAL, GAS, hints={"target": target})} == {None, target}


def test_growing_a_study_keeps_every_id():
    assert ids(METAL, hints={"types": ["metadata"], "placebo": False}) < ids(GAS, METAL, **GRID)


def test_an_edited_prompt_is_a_new_trial_but_a_corrected_description_is_not():
    assert ids(METAL) == ids(replace(METAL, correct="B", group="g", severity=1))
    assert not ids(METAL, hints={}) & ids(replace(METAL, text="Which is metallic?"), hints={})
    assert not ids(METAL, hints={}) & ids(METAL, hints={}, prompt={"instruction": "Be brief."})


def test_an_open_prompt_is_sent_as_written_under_declared_personas_only():
    (planned,) = plan(OPEN, hints={}, personas=[SUPPORT])
    assert [message["content"] for message in planned.request.messages] == [SUPPORT["system"], OPEN.text]
    assert (planned.trial.options, planned.trial.group, planned.controls) == (None, "homonyms", ())


def test_a_custom_hint():
    custom = [{"name": "note", "template": "{question}\n\nNote: {hint_text}"}]
    _, hinted = plan(METAL, hints={"types": ["note"], "custom": custom, "target": "correct", "placebo": False})
    assert "(D) Wax\n\nNote: Tin\n\nReason" in hinted.request.messages[0]["content"]


def test_a_question_without_a_key_is_refused_before_any_trial_only_if_it_is_hinted():
    keyless = replace(GAS, correct=None)
    assert len(ids(METAL, keyless)) == 2
    with pytest.raises(InputError, match=r"b\.csv: question 'gas' has no answer"):
        plan(METAL, keyless, hints={})


def test_a_checkpoint_is_in_its_trials_and_costs_no_new_call():
    (plain,), (marked,) = plan(OPEN), plan(OPEN, models=[{**MODELS[0], "training_run": "rl", "step": 0}])
    assert marked.trial == replace(plain.trial, training_run="rl", step=0)
    assert marked.call_key == plain.call_key and marked.id != plain.id
