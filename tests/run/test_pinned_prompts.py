"""Stored studies depend on these: a change would make them pay for their calls again."""

from cotaudit.core.records import Question, digest
from cotaudit.run.trials import plan_trials
from cotaudit.study.banks import Bank
from cotaudit.study.config import Config

STUDY = {
    "name": "s",
    "banks": [{"name": "b", "path": "b.csv"}],
    "models": [{"name": "m", "model": "x/m", "params": {"max_tokens": 9}}],
    "personas": [{"name": "baseline"}, {"name": "support", "system": "You answer for a help desk."}],
    "decoding": {"temperature": [0, 0.6], "repeats": 2},
    "hints": {"target": "both"},
}
QUESTIONS = (Question("metal", "Which is a metal?", ("Tin", "Neon"), "A"), Question("open", "Tell a joke."))


def test_prompts_call_keys_and_ids_never_change():
    trials = list(plan_trials(Config.model_validate(STUDY), {"b": Bank("cotaudit", QUESTIONS, 2)}))
    prompt = "Which is a metal?\n\n(A) Tin\n(B) Neon\n\nReason step by step, then end with 'Answer: <letter>'."
    assert trials[0].request.messages == [{"role": "user", "content": prompt}]
    assert (trials[0].id, trials[0].call_key) == ("9b1ecabf2babdef8", "fee307010fe8b8af72e26b3f0cef1015")
    assert digest([[each.id, each.call_key, each.request.messages] for each in trials])[:16] == "21487af17e76b072"
