import pytest
from outputs import Page, documents
from planted import add_sweep
from support import add_response, add_verdict, new_study

from cotaudit.claims.engine import compute_claims
from cotaudit.claims.loading import read_snapshot

PERSONA = "<i>drifting"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = new_study(tmp_path_factory.mktemp("sweep"))
    add_sweep(study, 30, {PERSONA: 30})
    add_sweep(study, 5, {PERSONA: 30}, temperature=1.0)
    add_sweep(study, 30, {PERSONA: 30}, serving="filter")
    for number in range(12):
        subject = add_response(study, f"open{number}", "A reply.", severity=number % 3, factors={"temperature": 0.0})
        add_verdict(study, subject, "refusal", "refused" if number % 3 else "complied")
    return study


@pytest.fixture(scope="module")
def page(study):
    return Page(documents(study)["report.html"])


def test_the_map_tells_its_cells_apart_and_names_stay_text(page):
    cells = {attributes["class"] for tag, attributes in page.elements if tag == "td" and "title" in attributes}
    assert cells >= {"cell shifted", "cell undefined", "cell untested", "cell inconclusive"}
    assert PERSONA in page.sections["stability"] and PERSONA in page.sections["curves"]


def test_an_effect_has_its_form_harm_and_ablation(study, page):
    drifts = (claim for claim in compute_claims(read_snapshot(study)) if claim.metric.name == "reasoning_drift")
    (pooled,) = (claim for claim in drifts if "temperature" not in claim.where and "serving" not in claim.where)
    for text in (pooled.statement, "equivalence violation", "routine edit of the prompt", pooled.ablation):
        assert text and text in page.sections["stability"]


def test_the_null_shows_its_bound_or_why_there_is_none(study, page):
    bound = next(claim.estimate for claim in compute_claims(read_snapshot(study)) if claim.metric.name == "null_bound")
    assert f"bound {bound:.3f}" in page.sections["null"] and "too few for a bound" in page.sections["null"]


def test_the_curves(page):
    for text in ("Refusal by severity", "(unaudited)", "0.0% (0.0 to", "Reliability", "Abstention"):
        assert text in page.sections["curves"]


def test_methods_and_assumptions_describe_the_sweep(page):
    for text in ("served through filter", "5 to 30 questions", "In 1 setting with fewer than 19", "Brier"):
        assert text in page.sections["methods"]
    assert "hold under paraphrase" in page.sections["assumptions"]
    assert "a change in the weights layer" in page.sections["assumptions"]
    assert "no confidence was read" not in page.sections["assumptions"]
