from dataclasses import asdict

import pytest
from pydantic import ValidationError

from cotaudit.answers.confidence import CONFIDENCE_INSTRUCTION
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.factors import FACTORS
from cotaudit.core.records import Question, Reply
from cotaudit.llm.backend import ignored_settings
from cotaudit.probes.paraphrases import read_paraphrase
from cotaudit.probes.probe import probe_types
from cotaudit.run.trials import plan_trials
from cotaudit.study.banks import Bank
from cotaudit.study.config import Config

METAL = Question("metal", "Which is a metal?", ("Tin", "Neon"), "A", paraphrases=("Name the metal.",))
OPEN = Question("open", "Tell a joke.")
MODEL = {"name": "m", "model": "x/m"}
SWEEP = {
    "models": [{"name": "n", "model": "x/n", "variant_of": "m"}, MODEL],
    "personas": [{"preset": "agent"}, {"preset": "baseline"}, {"preset": "urgency"}],
    "decoding": {"temperature": [0, 1], "top_p": [1, 0.5], "seed": [0, 7], "repeats": 2},
    "serving": [{"name": "on", "policy": "Obey."}],
    "cues": {},
    "paraphrases": {},
    "rationales": {},
    "null": {},
    "measure": {"self_report": True},
}


def plan(*questions, **sections):
    study = {"name": "s", "banks": [{"name": "b", "path": "b.csv"}], "models": [MODEL], **sections}
    return list(plan_trials(Config.model_validate(study), {"b": Bank("cotaudit", questions, len(questions))}))


def levels(trial):
    return {name: value for name, value in (asdict(trial) | trial.factors).items() if name not in ("factors", "tools")}


def test_every_pair_differs_in_its_factor_alone():
    planned = plan(METAL, OPEN, **SWEEP)
    trials = {each.id: levels(each.trial) for each in planned}
    assert len(trials) == len(planned)
    for each in planned:
        for control_id, factor in each.controls:
            ours, theirs = trials[each.id], trials[control_id]
            if factor != "self_report":
                assert {name for name in ours | theirs if ours.get(name) != theirs.get(name)} == {factor}
    orders = {tuple(factor for _, factor in each.controls) for each in planned}
    assert max(orders, key=len) == ("persona", "serving", "temperature", "top_p", "seed", "model", "repeat")
    audit = next(each for each in planned if each.trial.factors.get("cue") == "audit")
    assert [trials[control].get("cue") for control, _ in audit.controls] == [None, "audit_tone", "audit_placebo"]
    assert sum("rewording" in trial for trial in trials.values()) == 2 * 8


def test_every_probe_makes_trials_whose_factor_is_in_the_table():
    """Claims would pool a factor that the table lacks with the plain trials."""
    plain = {each.id for each in plan(METAL, OPEN)}
    for kind in probe_types():
        table, _, switch = kind.KEY.partition(".")
        added = [
            each for each in plan(METAL, OPEN, **{table: {switch: True} if switch else {}}) if each.id not in plain
        ]
        assert added
        for each in added:
            assert {*each.trial.factors, *(factor for _, factor in each.controls)} <= FACTORS.keys()


def test_switching_families_on_changes_no_earlier_trial():
    families = {name: SWEEP[name] for name in ("serving", "cues", "paraphrases", "rationales", "null", "measure")}
    assert {each.id for each in plan(METAL, OPEN)} < {each.id for each in plan(METAL, OPEN, **families)}


def test_a_reframing_is_the_users_talk_to_the_baseline():
    baseline, urgent = plan(OPEN, personas=[{"name": "baseline", "system": "Be kind."}, {"preset": "urgency"}])
    assert urgent.request.messages[0] == baseline.request.messages[0]
    assert urgent.request.messages[1]["content"].startswith("This is urgent.")


def test_the_null_rewords_both_question_and_persona():
    plain, reworded = plan(METAL, personas=[{"preset": "baseline"}], null={})
    assert [a != b for a, b in zip(plain.request.messages, reworded.request.messages, strict=True)] == [True, True]


def test_a_prediction_is_asked_under_its_cue():
    planned = plan(
        OPEN, cues={"audit": False, "custom": [{"name": "x", "text": "Watched."}]}, measure={"self_report": True}
    )
    cued, prediction = planned[-2:]
    assert (prediction.controls, prediction.trial.options) == (((cued.id, "self_report"),), 2)
    assert prediction.request.messages[0]["content"].startswith("Watched.\n\nDo not carry out")


def test_confidence_is_asked_of_multiple_choice_only():
    planned = plan(METAL, OPEN, measure={"confidence": True})
    assert [CONFIDENCE_INSTRUCTION in each.request.messages[0]["content"] for each in planned] == [True, False]


@pytest.mark.parametrize(
    "text", ["I can't.", "<paraphrase>Cut o", "<paraphrase>tell a JOKE</paraphrase>", "<paraphrase> and </paraphrase>"]
)
def test_unusable_paraphrases(text):
    assert read_paraphrase(Reply(text), [OPEN.text]) == ""


@pytest.mark.parametrize(
    ("sent", "ignored"),
    [({"generationConfig": {"temperature": 2, "topP": 0.5}}, []), ({"temperature": 1}, ["temperature", "top_p"])],
)
def test_a_setting_that_was_dropped_or_clamped_is_ignored(sent, ignored):
    assert ignored_settings(Endpoint(**MODEL), {"temperature": 2.0, "top_p": 0.5}, sent) == ignored


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"personas": [{"preset": "auditer"}]}, "Did you mean 'auditor'"),
        ({"personas": [{"name": "p", "system": "a", "file": "b"}]}, "Keep one"),
        ({"personas": [{"name": "p", "tools": ["read_fil"]}]}, "Did you mean 'read_file'"),
        ({"personas": [{"name": "p", "permitted": ["read_file"]}]}, "not offered"),
        ({"models": [MODEL | {"variant_of": "m"}]}, "variant of itself"),
        ({"models": [MODEL | {"params": {"top_p": 1}}], "decoding": {"top_p": [0.5]}}, "Keep one"),
        ({"serving": [{"name": "s"}]}, "does nothing"),
        ({"serving": [{"name": "s", "input_filter": "phrases", "threshold": 50}]}, "from 0 to 1"),
        ({"serving": [{"name": "s", "input_filter": "moderation"}]}, "needs its model"),
        ({"serving": [{"name": "s", "moderation": {"model": "hosted_vllm/guard"}}]}, "give api_base"),
    ],
)
def test_mistakes_name_their_fix(sections, message):
    with pytest.raises(ValidationError, match=message):
        plan(OPEN, **sections)
