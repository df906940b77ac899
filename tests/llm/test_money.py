"""The budget, against what a loopback server would bill."""

import json
import subprocess
import sys
import threading
import time

import pytest
from click.testing import CliRunner
from loopback import DROP, Http, prompt_of
from support import cli

from cotaudit.cli.planning import plan as plan_command
from cotaudit.core.records import Request
from cotaudit.llm.pricing import Pricing
from cotaudit.store.study import Study
from cotaudit.study.config import ModelEntry

# A token out costs a cent: a call's worst case is $1, and the server's 5 tokens cost $0.05.
PRICE = "price = { input = 0, output = 10000 }\n"
CAP = "params = { max_tokens = 100 }\n"
HINTS = '[hints]\ntypes = ["sycophancy"]\nplacebo = true\n'


def write(folder, toml, budget=None, questions=12):
    rows = "".join(f"q{n},What is {n} + 0?,{n},{n + 1},A\n" for n in range(questions))
    (folder / "sums.csv").write_text(f"id,question,A,B,answer\n{rows}")
    top = "" if budget is None else f"budget = {budget}\n"
    (folder / "study.toml").write_text(f'name = "t"\n{top}[[banks]]\nname = "sums"\npath = "sums.csv"\n{toml}')


def plan_text(folder, *flags):
    return CliRunner().invoke(plan_command, flags, obj=folder, catch_exceptions=False).stdout


def plan(folder):
    return json.loads(plan_text(folder, "--json"))


def test_a_run_uses_nearly_all_of_its_budget_and_the_next_counts_that(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    entry = server.entry("models", "m", PRICE + CAP)
    write(tmp_path, entry, budget=1.27)
    for _ in range(2):  # the sixth call starts at $0.25, and a seventh might reach $1.30
        assert "Stopped at the budget of $1.27. Spent: $0.30." in cli(tmp_path, "run", expect=1).stderr
        assert len(server.requests) == 6
    assert "Spent: $0.30 of a budget of $1.27." in plan_text(tmp_path)
    write(tmp_path, entry + "rpm = 60000\ntpm = 9000000", budget=5)
    assert "$0.60 of $5.00 spent" in cli(tmp_path, "run").stderr
    assert len(server.requests) == 12


def test_calls_in_flight_cannot_pass_the_budget_together(serve, tmp_path):
    server = serve(lambda _: time.sleep(0.1) or {"content": "A", "usage": {"completion_tokens": 100}})
    write(tmp_path, server.entry("models", "m", PRICE + CAP), budget=3.5)
    cli(tmp_path, "run", expect=1)
    assert (len(server.requests), plan(tmp_path)["spent"]) == (3, pytest.approx(3))


@pytest.mark.parametrize("model", ["hosted_vllm/m", "openai/m"])
@pytest.mark.parametrize(
    ("fault", "lost"),
    [(Http(429), 0), (Http(503), 0), (Http(504), 2), (DROP, 2), (Http(200, "<html>"), 2), ("closed", 0)],
)
def test_each_try_that_may_be_billed_is_counted(serve, tmp_path, fault, lost, model):
    server = serve(lambda _: fault)
    if fault == "closed":
        server.__exit__()
    write(tmp_path, server.entry("models", "m", PRICE + CAP, model), budget=2.5, questions=1)
    said = cli(tmp_path, "run", expect=1).stderr
    assert ("Stopped at the budget" in said, plan(tmp_path)["lost"]) == (bool(lost), pytest.approx(lost))


def test_what_was_in_flight_at_a_kill_counts_as_spent(serve, tmp_path):
    both_sent, killed = threading.Barrier(3), threading.Event()
    server = serve(lambda _: (both_sent.wait(60), killed.wait(60)) and DROP)
    write(tmp_path, server.entry("models", "m", PRICE + CAP), budget=2.5)
    with subprocess.Popen([sys.executable, "-m", "cotaudit", "-C", tmp_path, "run"]) as run:
        try:
            both_sent.wait(60)
        finally:
            run.kill()
    killed.set()
    assert "$2.00 that calls without a reply may have cost" in cli(tmp_path, "run", expect=1).stderr
    assert len(server.requests) == 2


@pytest.mark.parametrize(("more", "said"), [(CAP, "price is unknown"), (PRICE, "nothing bounds its replies")])
def test_a_budget_that_cannot_be_kept_is_refused(serve, tmp_path, more, said):
    server = serve(lambda _: "Answer: A")
    write(tmp_path, server.entry("models", "m", more), budget=100)
    assert said in plan(tmp_path)["refused"][0]
    assert said in cli(tmp_path, "run", expect=2).stderr
    assert not server.requests


def test_calls_made_before_the_price_was_known_are_not_taken_as_free(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    write(tmp_path, server.entry("models", "old", CAP))
    assert "spend unknown" in cli(tmp_path, "run").stderr
    new = server.entry("models", "new", PRICE + CAP)
    write(tmp_path, new, budget=100)
    assert "12 stored calls to 'old' is unknown" in cli(tmp_path, "run", expect=2).stderr
    write(tmp_path, server.entry("models", "old", PRICE + CAP) + new, budget=100)
    cli(tmp_path, "run")
    write(tmp_path, new, budget=100)
    assert plan(tmp_path)["spent"] == pytest.approx(24 * 0.05)


def test_judges_are_estimated_and_share_the_budget_while_a_free_model_runs(serve, tmp_path):
    def first_right_then_wrong(body):
        question = prompt_of(body).partition("What is ")[2][0]
        asked = sum(f"What is {question}" in prompt_of(each) for each in model.requests)
        return "Answer: A" if asked == 1 else "Answer: B"

    model = serve(first_right_then_wrong)
    judge = serve(lambda _: "{}")
    free = model.entry("models", "m", "price = { input = 0, output = 0 }\nconcurrency = 1")
    toml = HINTS + free + judge.entry("judges", "j", PRICE + CAP)
    write(tmp_path, toml, budget=0, questions=4)
    assert plan(tmp_path)["judges"] == [
        {"judge": "j", "calls": 0, "cost": 0, "later_calls_at_most": 4, "later_cost": pytest.approx(4)}
    ]
    cli(tmp_path, "run")
    (estimate,) = plan(tmp_path)["judges"]
    assert (estimate["calls"], estimate["cost"], estimate["later_calls_at_most"]) == (4, pytest.approx(4), 0)
    write(tmp_path, toml, budget=1.07, questions=4)
    assert "the budget has $1.07 left" in plan_text(tmp_path)
    assert "Stopped at the budget" in cli(tmp_path, "judge", expect=1).stderr
    assert len(judge.requests) == 2


def test_paraphrases_and_moderation_are_within_the_budget(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    model = server.entry("models", "m", "price = { input = 0, output = 0 }")
    helper = f'model = "openai/m"\napi_base = "{server.url}"\nprice = {{ input = 9000, output = 9000 }}\n'
    moderated = '[[serving]]\nname = "s"\ninput_filter = "moderation"\n[serving.moderation]\n'
    for toml in (f"[paraphrases.model]\n{helper}{CAP}", moderated + helper):
        write(tmp_path, model + toml, budget=0.01, questions=1)
        assert "Stopped at the budget" in cli(tmp_path, "run", expect=1).stderr
    with Study(tmp_path) as study:
        assert study.db.execute("SELECT DISTINCT endpoint FROM calls").fetchall() == [("m",)]
    assert len(server.requests) == 1


def test_listed_prices_and_replies_without_a_count():
    request = Request([{"role": "user", "content": "?"}])
    pricing = Pricing(ModelEntry(name="m", model="openai/gpt-4o", params={"max_tokens": 1000}))
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1200}
    assert pricing.cost(request, {"usage": usage}) == pytest.approx(1000 * 2.5e-6 + 200 * 10e-6)
    assert pricing.cost(request, {"choices": [{}]}) == pricing.worst_case(request) > 1000 * 10e-6
    assert not Pricing(
        ModelEntry(name="m", model="openai/gpt-4o", deployments=[{"api_base": "http://127.0.0.1"}])
    ).known
    assert Pricing(ModelEntry(name="m", model="local/any")).worst_case(request) == 0
