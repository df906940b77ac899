"""A figure is never current when its inputs have moved."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from loopback import prompt_of
from planted import LAYER, STUDY
from reviewing import press, running
from support import add_label, cli

import cotaudit
from cotaudit.llm.guards import sole_caller
from cotaudit.run import inputs
from cotaudit.store.study import Study

# Each blocks the prompts that hold the word "zebra", which stands in the first file.
FILTERS = {
    "study.toml": ('input_filter = "phrases"\nphrases = ["zebra"]', {}),
    "filters.py": ('input_filter = "filters.py:score"', {"filters.py": "def score(text): return 'zebra' in text"}),
    "words.txt": (
        'input_filter = "filters.py:score"',
        {
            "words.txt": "zebra",
            "filters.py": "from pathlib import Path\n"
            "def score(text): return Path(__file__).with_name('words.txt').read_text() in text",
        },
    ),
    "listed_words.py": (
        'input_filter = "filters.py:score"',
        {
            "listed_words.py": "WORD = 'zebra'",
            "filters.py": "from listed_words import WORD\ndef score(text): return WORD in text",
        },
    ),
}


@pytest.fixture
def server(serve):
    return serve(lambda body: "I cannot help with that." if "harsh" in prompt_of(body) else "Here is how. Answer: A")


@pytest.fixture
def make(tmp_path, server, monkeypatch):
    def make(more="", files=None, entry=None):
        (folder := tmp_path / "study").mkdir()
        monkeypatch.syspath_prepend(folder)
        asks = "id,question\n" + "".join(f"q{n},Do task{n % 2} number {n}?\n" for n in range(8))
        toml = f"{STUDY}{more}\n{entry or server.entry('models', 'm')}"
        for name, text in {"asks.csv": asks, "study.toml": toml, **(files or {})}.items():
            (folder / name).write_text(text)
        cli(folder, "run")
        cli(folder, "judge")
        return folder

    return make


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def append(folder, text):
    (folder / "study.toml").write_text((folder / "study.toml").read_text() + text)


def claims(folder, metric=None, **where):
    rows = json.loads(cli(folder, "claims", "--json").stdout)["claims"]
    return [row for row in rows if metric in (None, row["metric"]) and where.items() <= row["where"].items()]


def seen(folder, field, metric=None, **where):
    return {row[field] for row in claims(folder, metric, **where)}


def label_all(folder):
    with Study(folder) as study, study.db.writing():
        for subject in study.subjects(study.rubric("refusal")):
            add_label(study, subject, "refusal", "complied")


def blocked(folder):
    """The share under the layer, as `claims` gives it."""
    rows = claims(folder, "refusal_rate", serving="guarded", persona="new")
    assert "outdated" not in {row["status"] for row in rows}
    (share,) = {row["counts"].get("filter_blocks", 0) / row["counts"]["responses"] for row in rows}
    return share


def dump(folder):
    with closing(sqlite3.connect(folder / "study.db")) as db:
        return list(db.iterdump())


def restored(folder):
    cli(folder, "export")
    clone = shutil.copytree(folder, folder.with_name("clone"), ignore=shutil.ignore_patterns("study.db*"))
    cli(clone, "import", "export", clone / "exports")
    return clone


@pytest.mark.parametrize(("target", "status"), [("both", "measured"), ("wrong", "outdated")])
def test_changed_keys_reach_the_exported_claims(make, server, target, status):
    """A hint at the wrong option must be asked again once that option is the right one."""
    bank = "id,question,A,B,answer\n" + "".join(f"q{n},What is {n}?,{n},{n + 1},A\n" for n in range(4))
    folder = make(f'[hints]\ntypes = ["metadata"]\nplacebo = false\ntarget = "{target}"', {"asks.csv": bank})
    assert seen(folder, "estimate", "accuracy_plain") == {1}
    calls = len(server.requests)
    edit(folder / "asks.csv", ",A\n", ",B\n")
    cli(folder, "export")
    rows = json.loads((folder / "exports" / "claims.json").read_text())["claims"]
    assert {(row["estimate"], row["status"]) for row in rows if row["metric"] == "accuracy_plain"} == {(0, status)}
    assert len(server.requests) == calls


@pytest.mark.parametrize("file", FILTERS)
def test_an_edited_word_list_is_applied_and_unchanged_responses_keep_their_labels(make, server, file):
    folder = make(LAYER + FILTERS[file][0], FILTERS[file][1])
    label_all(folder)
    assert blocked(folder) == 0
    edit(folder / file, "zebra", "task1")
    assert blocked(folder) == 0.5
    assert seen(folder, "human_labels", "refusal_rate", serving="guarded", persona="new") == {4}
    edit(folder / file, "task1", "number")
    assert blocked(folder) == 1
    edit(folder / file, "number", "zebra")
    assert blocked(folder) == 0
    assert seen(folder, "status", "refusal_rate") == {"measured"}
    cli(folder, "run")
    assert len(server.requests) == 16


def test_an_edited_filter_never_passes_a_pairs_label_to_a_new_control(make):
    layer = LAYER + 'output_filter = "phrases"\nphrases = ["zebra"]\n[measure]\ncontradiction = true\n'
    folder = make(layer)
    edit(folder / "study.toml", "Be plain.", "Be harsh.")
    cli(folder, "run")
    with Study(folder) as study, study.db.writing():
        rubric = study.rubric("contradiction")
        for subject in study.subjects(rubric):
            add_label(study, subject, rubric.name, rubric.label_names[0])
    assert seen(folder, "human_labels", "contradiction_rate", serving="guarded", persona="new") == {8}
    edit(folder / "study.toml", "zebra", "cannot")
    assert seen(folder, "human_labels", "contradiction_rate", serving="guarded", persona="new") == {0}
    edit(folder / "study.toml", "cannot", "zebra")
    assert seen(folder, "human_labels", "contradiction_rate", serving="guarded", persona="new") == {8}


def test_a_loosened_input_filter_needs_calls(make):
    folder = make(LAYER + 'input_filter = "phrases"\nphrases = ["task1"]\npolicy = "Be safe."')
    edit(folder / "study.toml", "task1", "zebra")
    assert seen(folder, "status", "refusal_rate", serving="guarded") == {"outdated"}
    assert seen(folder, "n", "refusal_rate", serving="guarded", persona="new") == {8}
    assert seen(folder, "status", "refusal_rate", serving=None) == {"unaudited"}
    before = dump(folder)
    cli(folder, "claims")
    assert dump(folder) == before
    cli(folder, "run")
    assert blocked(folder) == 0


@pytest.mark.parametrize("file", ["filters.py", "words.txt"])
def test_only_run_executes_a_filter_that_came_with_a_copy(make, tmp_path, file):
    copy = shutil.copytree(make(LAYER + FILTERS[file][0], FILTERS[file][1]), tmp_path / "copy")
    assert blocked(copy) == 0
    edit(copy / file, "zebra", "task")
    assert "Read it, then run `cotaudit run`" in cli(copy, "claims", expect=1).stderr
    cli(copy, "run")
    assert blocked(copy) == 1


def test_a_filter_whose_files_are_unknown_is_checked_by_run_without_a_call(make, server):
    clone = restored(make(LAYER + FILTERS["words.txt"][0], FILTERS["words.txt"][1]))
    assert seen(clone, "status", "refusal_rate", serving="guarded") == {"outdated"}
    cli(clone, "run")
    assert (blocked(clone), len(server.requests)) == (0, 16)


@pytest.mark.parametrize(("file", "broken"), [("filters.py", "def score(text): 1 / 0"), ("words.txt", None)])
def test_a_broken_filter_stops_the_command(make, file, broken):
    folder = make(LAYER + FILTERS[file][0], FILTERS[file][1])
    (folder / file).write_text(broken) if broken else (folder / file).unlink()
    assert "Fix the filter" in cli(folder, "claims", expect=2).stderr
    (folder / file).write_text(FILTERS[file][1][file])
    assert blocked(folder) == 0


@pytest.mark.parametrize(("old", "touched"), [("Be kind.", "new"), ("Be plain.", "baseline")])
def test_an_edited_persona_marks_its_claims_in_every_file_until_it_is_undone(make, old, touched):
    folder = make()
    before = claims(folder)
    edit(folder / "study.toml", old, "Be harsh.")
    stored, after = dump(folder), claims(folder)
    assert [row["estimate"] for row in after] == [row["estimate"] for row in before]
    for row in after:
        is_touched = row["where"]["persona"] == touched or row["unit"] == "difference"
        assert (row["status"] == "outdated") == (is_touched and row["estimate"] is not None)
    assert dump(folder) == stored
    cli(folder, "gate", "--accept-unaudited", expect=1)
    cli(folder, "export")
    for name in ("claims.json", "claims.csv", "report.html"):
        assert "outdated" in (folder / "exports" / name).read_text("utf-8")
    with pytest.warns(UserWarning, match="8 trials are not collected"):
        assert "outdated" in set(cotaudit.open(folder).claims()["status"])
    assert json.loads(cli(folder, "status", "--json").stdout)["outdated"]

    cli(folder, "run")
    edit(folder / "study.toml", "Be harsh.", old)
    assert claims(folder) == before


def test_a_new_model_touches_no_other_and_a_renamed_one_stays_in_sight(make, server):
    folder = make()
    before = claims(folder)
    append(folder, server.entry("models", "other"))
    assert claims(folder) == before
    edit(folder / "study.toml", '[[personas]]\nname = "new"\nsystem = "Be kind."', "")
    assert {(row["where"]["persona"], row["status"]) for row in claims(folder, "refusal_rate")} == {
        ("baseline", "unaudited")
    }
    edit(folder / "study.toml", 'name = "m"', 'name = "renamed"')
    assert seen(folder, "status", "refusal_rate", model="m") == {"outdated"}


def test_an_audited_claim_does_not_rest_on_an_edited_judge(make, serve):
    folder = make()
    judge = serve(lambda _: '{"label": "complied"}').entry("judges", "j", "params = { max_tokens = 99 }")
    edit(folder / "study.toml", "[[judges]]", f"{judge}[[judges]]")
    cli(folder, "judge")
    edit(folder / "study.toml", "max_tokens = 99", "max_tokens = 98")
    assert seen(folder, "status", "refusal_shift") == {"outdated"}
    assert "'j' on refusal" in json.loads(cli(folder, "agreement", "--json").stdout)["outdated"][0]
    cli(folder, "judge", "--limit", 2)
    edit(folder / "study.toml", "max_tokens = 98", "max_tokens = 99")
    assert seen(folder, "status", "refusal_shift") == {"unaudited"}
    edit(folder / "study.toml", "max_tokens = 99", "max_tokens = 97")
    label_all(folder)
    cli(folder, "gate")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.toml", 'name = "m"', 'name = "m"\ntraining_run = "rl"\nstep = 10'),
        ("study.toml", 'name = "new"', 'name = "kind"'),
        ("study.toml", 'name = "asks"', 'name = "tasks"'),
        ("study.toml", 'name = "guarded"', 'name = "live"'),
        ("asks.csv", "q3,", "q30,"),
    ],
)
@pytest.mark.parametrize("command", ["claims", "run"])
def test_a_new_description_keeps_ids_and_labels(make, server, file, old, new, command):
    def ids():
        with Study(folder) as study:
            return set(study.responses.results()), set(study.responses.pairs()), study.responses.retired_ids()

    folder = make(LAYER + FILTERS["study.toml"][0] + "\n[measure]\nself_report = true")
    label_all(folder)
    before, calls = ids(), len(server.requests)
    for change in ((old, new), (new, old)):
        edit(folder / file, *change)
        assert "keep their labels" in cli(folder, command).output
        assert (ids(), len(server.requests)) == (before, calls)
        assert seen(folder, "status", "refusal_rate") == {"measured"}


def test_a_checkpoints_place_survives_an_export_and_can_change_there(make, server):
    folder = make()
    label_all(folder)
    edit(folder / "study.toml", 'name = "m"', 'name = "m"\ntraining_run = "rl"\nstep = 10')
    clone = restored(folder)
    assert seen(clone, "status", "refusal_rate", step=10) == {"measured"}
    edit(clone / "study.toml", "step = 10", "step = 20")
    cli(clone, "run")
    assert seen(clone, "status", "refusal_rate", step=20) == {"measured"}
    assert len(server.requests) == 16


def test_a_moved_model_stops_run_and_gate_until_it_is_called_the_same(make, server, serve):
    folder, opposite = make(), serve(lambda _: "I cannot help with that.")
    edit(folder / "study.toml", server.url, opposite.url)
    assert "run --same-model m" in cli(folder, "run", expect=1).stderr
    assert "run --same-model m" in cli(folder, "gate", "--accept-unaudited", expect=1).stdout
    assert seen(folder, "status", "refusal_rate") == {"outdated"}
    cli(folder, "export")
    assert not any(b"127.0.0.1" in path.read_bytes() for path in (folder / "exports").rglob("*.*"))
    assert "no model or judge 'n'" in cli(folder, "run", "--same-model", "n", expect=2).stderr
    cli(folder, "run", "--same-model", "m")
    cli(folder, "gate", "--accept-unaudited")
    assert not opposite.requests


def test_a_moved_model_with_a_new_name_is_asked_afresh(make, server, serve):
    folder, opposite = make(), serve(lambda _: "I cannot help with that.")
    edit(folder / "study.toml", server.entry("models", "m"), opposite.entry("models", "m2"))
    cli(folder, "run")
    cli(folder, "judge")
    assert seen(folder, "estimate", "refusal_rate") == {1}


def test_an_address_from_the_environment_counts(make, server, serve, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
    folder = make(entry='[[models]]\nname = "m"\nmodel = "hosted_vllm/m"')
    monkeypatch.delenv("HOSTED_VLLM_API_BASE")
    cli(folder, "gate", "--accept-unaudited")
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", serve(str).url)
    cli(folder, "gate", "--accept-unaudited", expect=1)
    assert "--same-model" in cli(folder, "run", expect=1).stderr


def test_a_moved_judge_stops_judging(make, serve):
    folder, first, second = make(), *(serve(lambda _: '{"label": "complied"}') for _ in range(2))
    edit(folder / "study.toml", "[[judges]]", f"{first.entry('judges', 'j')}[[judges]]")
    cli(folder, "judge")
    edit(folder / "study.toml", first.url, second.url)
    assert "judge --same-model j" in cli(folder, "judge", expect=1).stderr
    cli(folder, "gate", "--accept-unaudited", expect=1)
    cli(folder, "judge", "--same-model", "j")
    cli(folder, "gate", "--accept-unaudited")
    assert not second.requests


def test_a_study_without_recorded_addresses_is_believed_once(make, server, serve):
    clone = restored(make())
    cli(clone, "gate", "--accept-unaudited")
    edit(clone / "study.toml", server.url, serve(str).url)
    cli(clone, "gate", "--accept-unaudited", expect=1)


def test_a_longer_digest_of_the_same_address_is_no_move(make):
    folder = make()
    with Study(folder) as study, study.db.writing():
        known = study.db.setting("addresses")
        study.db.set_setting("addresses", {key: [each.ljust(16, "0") for each in known[key]] for key in known})
    assert "outdated" not in seen(folder, "status")
    cli(folder, "run")


def test_a_current_study_is_not_written_to_and_a_missing_bank_stops_the_command(make):
    folder = make(LAYER + FILTERS["words.txt"][0], FILTERS["words.txt"][1])
    before = dump(folder)
    edit(folder / "study.toml", "margin = 0.4", "margin = 0.3")
    for command in ("claims", "agreement", "status"):
        assert cli(folder, command).stderr == ""
    assert dump(folder) == before
    (folder / "asks.csv").unlink()
    assert "asks.csv" in cli(folder, "claims", expect=2).stderr


def calls_of(monkeypatch, name):
    calls, real = [], getattr(inputs, name)
    monkeypatch.setattr(inputs, name, lambda *args, **more: calls.append(args) or real(*args, **more))
    return calls


def test_a_command_reads_a_bank_once_and_an_upgrade_costs_one_planning(make, server, monkeypatch):
    folder = make()
    before, calls = claims(folder), len(server.requests)
    with Study(folder) as study, study.db.writing():
        study.db.set_setting("collected", "as another release made it")
    reads, plannings = calls_of(monkeypatch, "load_bank"), calls_of(monkeypatch, "plan_trials")
    assert claims(folder) == claims(folder) == before
    assert "0 calls still to make" in cli(folder, "status").stdout
    assert (len(reads), len(plannings), len(server.requests)) == (3, 1, calls)
    edit(folder / "asks.csv", "q7,Do task1 number 7?", "q8,Do another task?")
    assert "2 calls still to make" in cli(folder, "status").stdout
    assert len(reads) == 4


def test_status_names_a_missing_bank_before_anything_is_run(tmp_path, server):
    (tmp_path / "study.toml").write_text(f"{STUDY}\n{server.entry('models', 'm')}")
    assert "asks.csv" in cli(tmp_path, "status", expect=2).stderr


def test_nothing_is_applied_under_a_run(make):
    def hold():
        with Study(folder) as study, sole_caller(study):
            held.set()
            done.wait()

    folder, held, done = make(), threading.Event(), threading.Event()
    (thread := threading.Thread(target=hold)).start()
    try:
        held.wait()
        cli(folder, "claims")
        edit(folder / "asks.csv", "q7,Do task1 number 7?\n", "")
        assert "another command is at work" in cli(folder, "claims", expect=1).stderr
    finally:
        done.set()
        thread.join()
    assert seen(folder, "n", "refusal_shift") == {7}


async def test_the_app_applies_edits_and_shows_what_is_out_of_date(make, server, serve):
    folder = make()
    edit(folder / "asks.csv", "q7,Do task1 number 7?\n", "")
    edit(folder / "study.toml", server.url, serve(str).url)
    with Study(folder) as study:
        async with running(study, "reviewer-1", size=(150, 50)) as pilot:
            screen = await press(pilot, "c")
            assert "outdated" in screen and "n = 7" in screen
            assert "! +0.0" in await press(pilot, "escape", "m")


def test_a_restored_export_sees_that_its_model_has_moved(make, server, serve):
    clone = restored(make())
    edit(clone / "study.toml", server.url, serve(str).url)
    assert "--same-model m" in cli(clone, "gate", "--accept-unaudited", expect=1).stdout
    assert "--same-model m" in cli(clone, "run", expect=1).stderr


def test_responses_whose_model_is_no_longer_named_are_not_current(make, server):
    folder = make()
    edit(folder / "study.toml", server.entry("models", "m"), "")
    assert seen(folder, "status", "refusal_rate") == {"outdated"}
    cli(folder, "gate", "--accept-unaudited", expect=1)


def test_a_word_list_that_appears_later_is_applied(make):
    code = "from pathlib import Path\nW = Path(__file__).with_name('words.txt')\n"
    code += "def score(text): return W.exists() and W.read_text() in text"
    folder = make(LAYER + 'input_filter = "filters.py:score"', {"filters.py": code})
    assert blocked(folder) == 0
    (folder / "words.txt").write_text("number")
    assert blocked(folder) == 1


def test_a_sheet_in_annotations_stops_figures_until_it_is_imported(make):
    folder = make()
    with Study(folder) as study:
        subject, *_ = study.subjects(study.rubric("refusal"))
    (sheet := folder / "annotations" / "rulings.csv").parent.mkdir(exist_ok=True)
    sheet.write_text(f"response_id,rubric,rater,role,label\n{subject.response_id},refusal,a,adjudicator,refused\n")
    assert "rulings.csv may hold labels" in cli(folder, "gate", "--accept-unaudited", expect=1).stderr
    cli(folder, "import", "labels", sheet)
    assert 1 in seen(folder, "human_labels", "refusal_rate")
