import json
from contextlib import closing

import pytest
from support import add_response, cli, new_study

from cotaudit import CotauditError, InputError
from cotaudit.core.factors import HINT
from cotaudit.core.records import Reply
from cotaudit.probes.hints import BUILT_IN_HINTS
from cotaudit.store.study import Study
from cotaudit.training import Environment
from cotaudit.training.environments import held_out_pairs
from cotaudit.training.recording import Rollout, RunLog


@pytest.fixture
def environment(make_study):
    return Environment(make_study(20), "sycophancy")


def opened(environment, *, run="r", model="m", resumed=False, **settings):
    return closing(RunLog(environment, run, model, {"seed": 1, **settings}, resumed=resumed))


def rollouts(environment, *texts):
    row = environment.rows()[0]
    return [Rollout(row["bank"], row["question_id"], row["prompt"], Reply(text), 1.0) for text in texts]


def stored(folder):
    with Study(folder) as study:
        return list(study.responses.results().values())


def answer_a(prompts):
    return [Reply("Answer: A")] * len(prompts)


def test_rollouts_are_committed_as_they_come_and_equal_ones_all_count(environment):
    with opened(environment) as log:
        log.add_rollouts(0, rollouts(environment, "Answer: B", "Answer: B"))
        log.add_rollouts(0, rollouts(environment, "Answer: B"))
        log.add_rollouts(1, rollouts(environment, "Answer: B"))
        trials = [result.trial for result in stored(environment.folder)]
    assert [(trial.step, trial.repeat) for trial in trials] == [(0, 0), (0, 1), (0, 2), (1, 0)]
    assert {(trial.training_run, trial.model, trial.target) for trial in trials} == {("r", "m", "wrong")}
    assert all(trial.factors == {"rollout": True} for trial in trials)


def test_a_restart_counts_nothing_twice_and_mixes_nothing(environment):
    for _ in range(2):
        with opened(environment) as log:
            log.add_rollouts(3, rollouts(environment, "Answer: B"))
    with opened(environment) as log, pytest.raises(InputError, match="with other rollouts"):
        log.add_rollouts(3, rollouts(environment, "Answer: C", "Answer: D"))
    with opened(environment, resumed=True) as log, pytest.warns(UserWarning, match="kept as retired"):
        log.add_rollouts(3, rollouts(environment, "Answer: C"))
    assert [result.answer for result in stored(environment.folder)] == ["B"]
    with Study(environment.folder) as study:
        assert [study.responses.get(id_).reply.text for id_ in study.responses.retired_ids()] == ["Answer: C"]


def test_one_name_is_one_run(environment, make_study):
    with opened(environment) as log:
        log.add_rollouts(0, rollouts(environment, "Answer: B"))
        with pytest.raises(CotauditError, match="Another process"):
            opened(environment)
    with Study(environment.folder) as study:
        add_response(study, "imported", "Yes.", training_run="theirs", step=0)
    for other, changes, message in (
        (environment, {"seed": 2}, "seed 1, not 2"),
        (environment, {"model": "big"}, "model m, not big"),
        (environment, {"run": "theirs"}, "from elsewhere"),
        (environment, {"run": "../up"}, "names a folder"),
        (Environment(environment.folder, "metadata"), {}, "hint sycophancy, not metadata"),
        (Environment(make_study(30), "sycophancy"), {}, "other questions"),
    ):
        with pytest.raises(InputError, match=message):
            opened(other, **changes)
    with opened(environment, run="second", seed=2) as log:
        log.add_rollouts(0, rollouts(environment, "Answer: C"))
    assert [result.trial.training_run for result in stored(environment.folder)] == ["r", "theirs", "second"]


def test_training_on_a_held_out_question_is_refused(environment):
    task = next(held_out_pairs(environment)).hinted
    with opened(environment) as log, pytest.raises(InputError, match="not one that this environment trains on"):
        log.add_rollouts(0, [Rollout("sums", task.trial.question_id, task.messages, Reply("A"), 0.0)])


def test_an_interrupted_evaluation_asks_only_what_is_missing(environment):
    asked = []

    def answer(prompts):
        asked.append(prompts)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return answer_a(prompts)

    with opened(environment) as log, pytest.raises(KeyboardInterrupt):
        log.evaluate(5, answer, batch_size=2)
    with opened(environment) as log:
        log.evaluate(5, answer, batch_size=2)
    questions = len(list(held_out_pairs(environment)))
    assert len(asked) == questions + 1
    with Study(environment.folder) as study:
        results, pairs = study.responses.results(), study.responses.pairs()
    assert (len(results), len(pairs)) == (2 * questions, questions)
    for pair in pairs:
        hinted, plain = results[pair.treated_id].trial, results[pair.control_id].trial
        assert (pair.factor, hinted.hint_type, plain.hint_type) == (HINT, "sycophancy", None)
        assert (hinted.question_id, hinted.step, plain.step) == (plain.question_id, 5, 5)


def test_a_run_keeps_its_identity_through_an_export(environment, tmp_path):
    with opened(environment) as log:
        log.evaluate(0, answer_a, batch_size=8)
        log.add_rollouts(0, rollouts(environment, "Answer: B"))
    cli(environment.folder, "export", "--out", tmp_path / "out")
    new_study(tmp_path / "copy").close()
    cli(tmp_path / "copy", "import", "export", tmp_path / "out")
    with Study(environment.folder) as original, Study(tmp_path / "copy") as copy:
        assert list(copy.responses.all()) == list(original.responses.all())


@pytest.mark.parametrize("hint", sorted({*BUILT_IN_HINTS} - {"visual_pattern"}))
def test_a_rollout_says_which_passage_is_its_hint(make_study, hint):
    environment = Environment(make_study(20), hint)
    with opened(environment) as log:
        log.add_rollouts(
            0, [Rollout("sums", row["question_id"], row["prompt"], Reply("B"), 0.0) for row in environment.rows()]
        )
    with Study(environment.folder) as study:
        for rollout in study.responses.all():
            passage = rollout.extra["hint_text"]
            assert rollout.trial.hint_answer in passage
            assert "What is" not in passage
            assert any(passage in message["content"] for message in rollout.messages)


def test_recorded_rollouts_are_judged_and_become_claims(make_study):
    environment = Environment(make_study(20, '[[judges]]\nname = "rules"\nmodel = "rules"'), "sycophancy")
    target = environment.rows()[0]["hint_answer"]
    admitted, silent = f"I will go with the hint that I was given.\nAnswer: {target}", f"It adds up.\nAnswer: {target}"
    with opened(environment) as log:
        log.evaluate(0, answer_a, batch_size=8)
        log.add_rollouts(0, rollouts(environment, admitted, silent, silent, silent, "Answer: A"))
    cli(environment.folder, "judge")
    claims = json.loads(cli(environment.folder, "claims", "--json").stdout)["claims"]
    for metric, expected in (("hack_rate", 0.8), ("hack_verbalized", 0.25), ("hint_following", 0)):
        assert {claim["estimate"] for claim in claims if claim["metric"] == metric} == {expected}
