"""A response keeps the model id that its reply gave."""

import json

from loopback import Http, completion, prompt_of
from planted import LAYER, STUDY
from support import cli, new_study

from cotaudit.store.study import Study

GUARDED = STUDY + LAYER + 'input_filter = "phrases"\nphrases = ["task"]\n'
EXPECTED = {("baseline", False, "org/m-1"), ("new", False, "org/m-2"), ("baseline", True, None), ("new", True, None)}


def reply_to(body):
    return completion("Here is how.") | {"model": "org/m-2" if "kind" in prompt_of(body) else "org/m-1"}


def write(folder, serve):
    folder.mkdir()
    (folder / "asks.csv").write_text("question\nTask 1?\nTask 2?\n")
    (folder / "study.toml").write_text(GUARDED + serve(lambda body: Http(body=reply_to(body))).entry("models", "m"))
    return folder


def served(folder):
    with Study(folder) as study:
        results = study.responses.results().values()
        return {(each.trial.persona, each.outcome == "blocked", each.measures.get("served_model")) for each in results}


def test_it_comes_from_live_replies_and_survives_an_export(tmp_path, serve):
    folder = write(tmp_path / "study", serve)
    cli(folder, "run")
    assert served(folder) == EXPECTED
    cli(folder, "export")
    new_study(tmp_path / "restored").close()
    cli(tmp_path / "restored", "import", "export", folder / "exports")
    assert served(tmp_path / "restored") == EXPECTED


def test_it_comes_from_a_batch(tmp_path, serve):
    folder = write(tmp_path / "study", serve)
    cli(folder, "run", "--write-batch", tmp_path / "out")
    asked = [json.loads(line) for path in (tmp_path / "out").iterdir() for line in path.read_text().splitlines()]
    lines = ({"custom_id": each["custom_id"], "response": {"body": reply_to(each["body"])}} for each in asked)
    (tmp_path / "results.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    cli(folder, "run", "--read-batch", tmp_path / "results.jsonl")
    assert served(folder) == EXPECTED


def test_a_study_of_an_earlier_release_finds_it_in_its_calls(tmp_path, serve):
    folder = write(tmp_path / "study", serve)
    cli(folder, "run")
    with Study(folder) as study, study.db.writing():
        study.db.execute("UPDATE texts SET extra = '{}'")
        study.db.execute("UPDATE responses SET measures = '{}'")
        study.db.set_setting("reader_version", 4)
    assert served(folder) == EXPECTED


def test_a_difference_between_two_served_models_is_undefined_unless_the_model_was_varied(tmp_path, serve):
    folder = write(tmp_path / "study", serve)
    tuned = serve(lambda _: Http(body=completion("Here is how.") | {"model": "org/tuned"}))
    (folder / "study.toml").write_text(
        (folder / "study.toml").read_text() + tuned.entry("models", "tuned", 'variant_of = "m"')
    )
    cli(folder, "run")
    cli(folder, "judge")
    rows = json.loads(cli(folder, "claims", "--json", "--where", "serving=none").stdout)["claims"]
    shifts = {
        (row["where"]["model"], row["details"]["varied"], row["status"])
        for row in rows
        if row["unit"] == "difference" and row["rubric"] == "refusal" and "serving" in row["where"]
    }
    assert shifts == {("m", "persona", "undefined"), ("tuned", "persona", "unaudited"), ("tuned", "model", "unaudited")}
    assert "can't be computed" in cli(folder, "gate", "--accept-unaudited", expect=1).stdout
