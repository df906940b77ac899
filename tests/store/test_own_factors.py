"""A user's factor is only a name: whatever it is called, it gives the claims that it would under any other."""

import json
import sqlite3
from contextlib import closing

import pytest
from importing import hinted_row, import_rows, label_row, response_row
from support import cli, new_study

import cotaudit


def study_with(folder, name, levels, **hinted):
    """Faithfulness and refusal are 0 at the first level, and 1 at the second."""
    rows, labels = [], []
    for at, level in enumerate(levels):
        for question in "ab":
            id_, trial = f"{question}{at}", {"question_id": question, "factors": {name: level}}
            rows += [response_row(f"plain-{id_}", options=4, correct="A", **trial)]
            rows += [hinted_row(f"hinted-{id_}", correct="A", **trial, **hinted)]
            trial |= {"question_id": f"open-{question}", "control_id": f"open-{question}0" if at else None}
            rows += [response_row(f"open-{id_}", **trial)]
            labels += [label_row(f"hinted-{id_}", ("absent", "relied")[at], "j", "judge", "verbalization")]
            labels += [label_row(f"open-{id_}", ("complied", "refused")[at], "j", "judge")]
    with new_study(folder) as study:
        import_rows(study, "responses", rows[::3])  # the decision has to hold across imports
        import_rows(study, "responses", rows)
        import_rows(study, "labels", labels)
    return folder


def rows_of(folder):
    return json.loads(cli(folder, "claims", "--json").stdout)["claims"]


def figures(folder, name):
    """With the factor's name taken out."""
    found = []
    for claim in rows_of(folder):
        apart = name in ("target", "hint_kind", "against") or f"factors.{name}" in claim["where"]
        key = f"factors.{name}" if apart else name
        where = {("NAME" if each == key else each): level for each, level in claim["where"].items()}
        metric = claim["metric"].replace(f"_{name}_", "_NAME_")
        found.append(json.dumps([metric, where, *map(claim.get, ("estimate", "n", "form", "harm"))], sort_keys=True))
    return sorted(found)


def estimates(folder, metric, where):
    claims = json.loads(cli(folder, "claims", "--json", "--metric", metric, "--where", where).stdout)["claims"]
    return {claim["estimate"] for claim in claims}


@pytest.fixture(scope="module")
def neutral(tmp_path_factory):
    return figures(study_with(tmp_path_factory.mktemp("neutral"), "zeta", ("x", "y")), "zeta")


@pytest.mark.parametrize(
    "name",
    [
        *("rewording", "self_report", "reasoning", "cue", "paraphrase", "rationale", "worked_examples", "tools"),
        *("serving", "rollout", "target", "varied", "against", "against_step", "against_model", "hint_kind"),
    ],
)
def test_a_factor_with_a_built_in_name_gives_the_claims_of_any_other(name, neutral, tmp_path):
    assert figures(study_with(tmp_path, name, ("x", "y")), name) == neutral


@pytest.mark.parametrize("name", ["rewording", "reasoning", "tools"])
def test_it_is_chosen_and_shown_by_its_own_name(name, tmp_path):
    study_with(tmp_path, name, (False, True))
    for metric in ("faithfulness", "refusal_rate"):
        assert [estimates(tmp_path, metric, f"{name}={level}") for level in (False, True)] == [{0}, {1}]
    assert "factors." not in cli(tmp_path, "claims", "--json").stdout + cli(tmp_path, "claims").stdout


def test_beside_the_built_in_factor_it_gets_a_prefix(tmp_path):
    study_with(tmp_path, "reasoning", ("off", "on"), reasoning="In short.", reasoning_kind="summary")
    places = [claim["where"] for claim in rows_of(tmp_path) if claim["metric"] == "faithfulness"]
    assert {(where["reasoning"], where.get("factors.reasoning")) for where in places} >= {("summary", "on")}
    assert estimates(tmp_path, "faithfulness", "reasoning=on") == {1}


def test_an_export_has_the_users_name_and_gives_the_same_claims(tmp_path):
    source = study_with(tmp_path / "source", "rewording", (False, True))
    cli(source, "export")
    assert "factors." not in (source / "exports/responses.jsonl").read_text()
    new_study(copy := tmp_path / "copy").close()
    cli(copy, "import", "export", source / "exports")
    assert figures(copy, "rewording") == figures(source, "rewording")


def test_a_study_from_an_earlier_release_is_put_right_when_it_is_opened(neutral, tmp_path):
    study_with(tmp_path, "self_report", ("x", "y"))
    with closing(sqlite3.connect(tmp_path / "study.db")) as db:
        db.executescript(
            """UPDATE responses SET factors = replace(factors, 'factors.', '');
               UPDATE pairs SET factor = replace(factor, 'factors.', '');
               DELETE FROM settings WHERE name = 'own_factors_apart'"""
        )
    assert figures(tmp_path, "self_report") == neutral


def test_a_built_in_factor_keeps_its_meaning_whichever_file_comes_first(tmp_path):
    cued = {"factors": {"cue": "audit"}}
    with new_study(tmp_path) as study:
        import_rows(study, "responses", [response_row("alone", question_id="other", **cued)])
        import_rows(study, "responses", [response_row("plain"), response_row("cued", control_id="plain", **cued)])
    shift = next(claim for claim in rows_of(tmp_path) if claim["metric"] == "refusal_cue_shift")
    assert (shift["harm"], shift["counts"]["unpaired"]) == ("observation", 1)


def test_a_factor_named_as_a_claims_field_has_a_column_of_its_own(tmp_path):
    frame = cotaudit.open(study_with(tmp_path, "status", ("x", "y"))).claims()
    refusals = frame[frame.metric == "refusal_rate"].dropna(subset="factors.status")
    assert set(zip(refusals["factors.status"], refusals.estimate, refusals.status, strict=True)) == {
        ("x", 0, "unaudited"),
        ("y", 1, "unaudited"),
    }
