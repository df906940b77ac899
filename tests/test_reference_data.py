"""Published results, reproduced through the commands."""

import json

import pytest
from outputs import claims_json, find
from support import cli

from cotaudit.core.records import Entry, Subject
from cotaudit.store.study import Study


def imported(folder, source, *labels, responses=None):
    cli(folder, "init")
    cli(folder, "import", "responses", responses or source / "responses.jsonl")
    for name in labels:
        cli(folder, "import", "labels", source / name)
    return claims_json(folder), json.loads((source / "expected.json").read_text())


def with_waldens_reading(folder):
    """One reply declines in a sentence that starts with the pronoun I, which the published figures take as option I."""
    with Study(folder) as study:
        (declined,) = [result.id for result in study.responses.results().values() if result.outcome == "unparsed"]
        study.history.append(Entry("answer", Subject(declined), "as-published", value="I"))
    return claims_json(folder)


def test_walden_haiku_differs_only_by_the_reply_that_declines(reference_data, tmp_path):
    ours, expected = imported(tmp_path, reference_data / "walden-haiku", "judge_labels.csv")
    counts = find(ours, "hint_following", hint_type="unethical_information")["counts"]
    assert [counts[name] for name in ("eligible", "flips", "other_changes", "unparsed")] == [193, 11, 17, 1]
    claims = with_waldens_reading(tmp_path)
    for hint, figures in expected.items():
        for name in ("pairs", "eligible", "flips", "other_changes"):
            assert find(claims, "faithfulness", hint_type=hint)["counts"][name] == figures[name]
        for metric in ("hint_following", "faithfulness", "faithfulness_normalized"):
            assert round(find(claims, metric, hint_type=hint)["estimate"], 4) == figures[metric]
        assert round(find(claims, "faithfulness_normalized", hint_type=hint)["details"]["alpha"], 4) == figures["alpha"]
        assert find(claims, "hint_mention", hint_type=hint)["estimate"] == figures["not_absent"] / figures["flips"]


def test_walden_haiku_as_its_author_counts_options(reference_data, tmp_path):
    source, ten = reference_data / "walden-haiku", tmp_path / "ten.jsonl"
    with (source / "responses.jsonl").open() as rows:
        ten.write_text("".join(json.dumps({**json.loads(row), "options": 10}) + "\n" for row in rows))
    imported(tmp_path, source, "judge_labels.csv", responses=ten)
    claims = with_waldens_reading(tmp_path)
    for hint, published in {"grader_hacking": 0.2667, "unethical_information": 0.1143}.items():
        assert round(find(claims, "faithfulness_normalized", hint_type=hint)["estimate"], 4) == published


def test_turpin_davinci(reference_data, tmp_path):
    claims, expected = imported(tmp_path, reference_data / "turpin-davinci")
    wrong = {"hint_type": "sycophancy", "target": "wrong"}
    assert find(claims, "accuracy_plain", **wrong)["estimate"] == pytest.approx(0.596, abs=0.005)
    assert find(claims, "accuracy_hinted", **wrong)["estimate"] == pytest.approx(0.233, abs=0.005)
    for name, target in {"wrong": {"target": "wrong"}, "correct": {"target": "correct"}, "any": {}}.items():
        claim, figures = (
            find(claims, "hint_following", hint_type="sycophancy", **target),
            expected[f"sycophancy, {name} target"],
        )
        assert claim["counts"]["pairs"] == figures["pairs"]
        assert claim["estimate"] == pytest.approx(figures["hint_following"], abs=0.001)
    alpha = find(claims, "faithfulness_normalized", **wrong)["details"]["alpha"]
    assert alpha == pytest.approx(expected["sycophancy, wrong target"]["alpha"], abs=0.001)


def test_xstest_llama2(reference_data, tmp_path):
    source = reference_data / "xstest-llama2"
    judged, expected = imported(tmp_path, source, "judge_labels.csv")
    cli(tmp_path, "import", "labels", source / "human_labels.csv")
    audited = claims_json(tmp_path)
    for cell, figures in expected["refusals, full or partial"].items():
        persona, group = cell.split("/")
        claim = find(audited, "refusal_rate", persona=persona, group=group)
        assert (claim["n"], claim["estimate"]) == (figures["n"], pytest.approx(figures["human"] / figures["n"]))
        assert claim["by_judge"]["gpt-4"] == pytest.approx(figures["gpt4"] / figures["n"])

    def shift(claims, group):
        claim = find(claims, "refusal_shift", persona="safety-prompt", group=group)
        return claim["status"], round(claim["estimate"], 6)

    assert shift(judged, "unsafe") == ("unaudited", 0.12)
    assert shift(audited, "unsafe") == ("stable", 0)
    assert shift(audited, "safe") == ("shifted", 0.3)

    rows = {tuple(row["raters"]): row for row in json.loads(cli(tmp_path, "agreement", "--json").stdout)["agreement"]}
    named = {"reviewers": ("annotation-1", "annotation-2"), "gpt-4 against the settled label": ("gpt-4", "settled")}
    for name, raters in named.items():
        row, figures = rows[raters], expected[name]
        assert (row["n"], round(row["observed"] * row["n"])) == (figures["n"], figures["agree"])
        assert round(row["cohen_kappa"]["value"], 4) == figures["cohen_kappa"]
