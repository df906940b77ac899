import json
import subprocess
import sys
import threading
import time

import pytest
from loopback import Http, prompt_of
from support import cli

from cotaudit.store.study import Study

BANK = '[[banks]]\nname = "sums"\npath = "sums.csv"\n'
HINTS = '[hints]\ntypes = ["sycophancy"]\nplacebo = false\n'


def write(folder, toml, key="A"):
    rows = "".join(f"q{n},What is {n} + 0?,{n},{n + 1},{n + 2},{key}\n" for n in range(3))
    (folder / "sums.csv").write_text(f"id,question,A,B,C,answer\n{rows}")
    (folder / "study.toml").write_text(f'name = "test"\n{BANK}{toml}')


def stored(folder):
    with Study(folder) as study:
        return study.responses.results(), study.responses.pairs()


def plan(folder):
    return json.loads(cli(folder, "plan", "--json").stdout)


def test_a_limited_run_is_finished_by_the_next(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    write(tmp_path, HINTS + server.entry("models", "m"))
    assert "Trials remaining: 3" in cli(tmp_path, "run", "--limit", 3).stdout
    status = json.loads(cli(tmp_path, "status", "--json").stdout)
    assert (len(server.requests), plan(tmp_path)["trials"], status["calls_to_make"]) == (3, 6, 3)
    assert "6 of 6" in cli(tmp_path, "run").stdout
    results, pairs = stored(tmp_path)
    assert (len(server.requests), len(pairs), {result.answer for result in results.values()}) == (6, 3, {"A"})


def test_a_finished_run_does_not_load_litellm(serve, tmp_path):
    write(tmp_path, serve(lambda _: "Answer: A").entry("models", "m"))
    cli(tmp_path, "run")
    script = "import sys; from cotaudit.cli import main; main(standalone_mode=False); print('litellm' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, "-C", tmp_path, "run"], text=True)
    assert printed.split()[-1] == "False"


def test_failed_trials_are_counted_and_tried_again(serve, tmp_path):
    server = serve(lambda body: Http(500) if "1 + 0" in prompt_of(body) else "Answer: A")
    write(tmp_path, HINTS + server.entry("models", "m"))
    assert "Trials failed: 2" in cli(tmp_path, "run", expect=1).stderr
    assert [result.outcome for result in stored(tmp_path)[0].values()].count("failed") == 2
    server.behave = lambda _: "Answer: A"
    assert "New calls answered: 2" in cli(tmp_path, "run").stdout
    results, pairs = stored(tmp_path)
    assert ([result.outcome for result in results.values()], len(pairs)) == (["answered"] * 6, 3)


def test_a_killed_run_repeats_only_its_calls_in_flight(serve, tmp_path):
    """The controls hang, so each treated response is stored first and must be paired by the next run."""
    released = threading.Event()
    server = serve(lambda body: (prompt_of(body) not in plain or released.wait(60)) and "Answer: A")
    plain = []
    write(tmp_path, server.entry("models", "other"))
    cli(tmp_path, "run")
    plain += map(prompt_of, server.requests)
    server.requests.clear()
    write(tmp_path, HINTS + server.entry("models", "m"))
    with subprocess.Popen([sys.executable, "-m", "cotaudit", "-C", tmp_path, "run"]) as process:
        while process.poll() is None and (len(server.requests) < 6 or len(stored(tmp_path)[0]) < 3):
            time.sleep(0.05)
        try:
            assert "Another" in cli(tmp_path, "run", expect=1).stderr
        finally:
            process.kill()
    released.set()
    cli(tmp_path, "run")
    results, pairs = stored(tmp_path)
    assert (len(server.requests), len(results), len(pairs)) == (9, 6, 3)


def test_an_edited_baseline_is_retired_and_its_pairs_move(serve, tmp_path):
    server = serve(lambda _: "Answer: A")

    def run_with(system):
        personas = f'[[personas]]\nname = "baseline"\nsystem = "{system}"\n[[personas]]\nname = "bare"\n'
        write(tmp_path, personas + server.entry("models", "m"))
        said = cli(tmp_path, "run").stdout
        results, pairs = stored(tmp_path)
        assert (len(results), len(pairs)) == (6, 3)
        assert all(pair.control_id in results for pair in pairs)
        return said

    run_with("Be brief.")
    assert "in no claim): 3" in run_with("Be kind.")
    assert "count again: 3" in run_with("Be brief.")
    assert len(server.requests) == 9


def test_a_corrected_key_costs_no_call(serve, tmp_path):
    server = serve(lambda _: "Answer: A")
    for key in "AB":
        write(tmp_path, server.entry("models", "m"), key)
        said = cli(tmp_path, "run").stdout
    assert "from their bank: 3" in said
    assert (len(server.requests), {result.trial.correct for result in stored(tmp_path)[0].values()}) == (3, {"B"})


def test_plan_multiplies_the_grid_and_prices_it(tmp_path):
    model = '[[models]]\nname = "m"\nmodel = "openai/gpt-4o"\nparams = { max_tokens = 2000 }\n'
    personas = '[[personas]]\nname = "one"\n[[personas]]\nname = "same"\n'
    write(tmp_path, f"{HINTS}{model}{personas}[decoding]\ntemperature = [0, 1]\nrepeats = 2\n")
    planned = plan(tmp_path)
    assert list(planned["grid"][0].values()) == ["sums", 3, 2, 1, 2, 2, 1, 1, 1, 2, 0, 0, 48]
    assert (planned["trials"], planned["calls"], len(planned["cells"]), planned["refused"]) == (48, 24, 4, [])
    assert planned["cost"] == pytest.approx(24 * 1000 * 10e-6, rel=0.02)
    assert planned["models"][0]["cost_at_max_tokens"] == pytest.approx(24 * 2000 * 10e-6, rel=0.02)
    shown = cli(tmp_path, "plan").stdout
    assert all(words in shown for words in ("$0.24", "No persona is named baseline", "several hundred questions"))


def test_an_unknown_price_is_not_zero(serve, tmp_path):
    write(tmp_path, serve(prompt_of).entry("models", "m", model="openai/gpt-4o"))
    assert plan(tmp_path)["cost"] is None
    assert "Cost: unknown" in cli(tmp_path, "plan").stdout


def test_plan_notes_hints_without_options(serve, tmp_path):
    write(tmp_path, HINTS + serve(prompt_of).entry("models", "m"))
    (tmp_path / "sums.csv").write_text("id,question\nq,Tell me a joke.\n")
    assert any("no multiple-choice bank" in note for note in plan(tmp_path)["notes"])


@pytest.mark.parametrize(
    ("model", "params", "reason"),
    [
        ("openai/o3", "", "temperature"),
        ("anthropic/claude-sonnet-4-5", "seed = 1", "seed"),
        ("anthropic/claude-sonnet-4-5", 'thinking = { type = "enabled", budget_tokens = 1024 }', "only temperature 1"),
        ("nobody/m", "", "no provider"),
        ("local/folder", "top_k = 3", "top_k"),
    ],
)
def test_impossible_cells_are_refused_before_any_call(serve, tmp_path, model, params, reason):
    server = serve(prompt_of)
    write(tmp_path, server.entry("models", "fine") + server.entry("models", "m", f"params = {{ {params} }}", model))
    assert reason in plan(tmp_path)["refused"][0]
    assert reason in cli(tmp_path, "run", expect=2).stderr
    assert not server.requests


def test_figures_say_when_the_files_have_overtaken_them(serve, tmp_path):
    def warning(command="claims"):
        return cli(tmp_path, command).stderr

    toml = HINTS + serve(lambda _: "Answer: A").entry("models", "m")
    edited = toml + '[prompt]\ninstruction = "Be brief."\n'
    write(tmp_path, toml)
    cli(tmp_path, "run", "--limit", 4)
    assert "2 trials are not collected" in warning()
    cli(tmp_path, "run")
    assert warning() == warning("export") == ""

    write(tmp_path, toml, key="C")
    assert "corrected key" in warning()
    write(tmp_path, edited)
    assert "6 trials are not collected" in warning("export")
    cli(tmp_path, "run", "--limit", 1)
    write(tmp_path, toml)  # its responses are all there, but retired
    assert "count again: 6" in warning()
    cli(tmp_path, "run")
    write(tmp_path, toml + '[[judges]]\nname = "rules"\nmodel = "rules"\n')
    assert warning() == ""
    (tmp_path / "sums.csv").unlink()
    assert "sums.csv" in cli(tmp_path, "claims", expect=2).stderr


def test_plan_foresees_what_would_stop_the_first_call(serve, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.delenv("MINE", raising=False)
    write(tmp_path, '[[models]]\nname = "m"\nmodel = "anthropic/claude-sonnet-4-5"\n')
    assert "'m' takes its key from ANTHROPIC_API_KEY, which is not set." in plan(tmp_path)["notes"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anything")
    assert "API_KEY" not in str(plan(tmp_path))

    model = serve(lambda _: "Answer: A").entry("models", "m")
    for toml, reason in (
        (model + 'api_key_env = "MINE"', "api_key_env names is not set"),
        (model + HINTS + '[[judges]]\nname = "j"\nmodel = "rule"', "'j' (rule): no provider"),
        (model.replace("http://", ""), "must start with http://"),
    ):
        write(tmp_path, toml)
        (refusal,) = plan(tmp_path)["refused"]
        assert reason in refusal
    assert "must start with http://" in cli(tmp_path, "run", expect=2).stderr
