"""The store's SQL and the claims' Python both follow from one record, and have to agree."""

from itertools import product

import pytest
from support import add_response, new_study

from cotaudit.core.rubrics import built_in_rubric
from cotaudit.core.subjects import SUBJECT_KINDS

TREATMENTS = {
    "persona": {"persona": "agent"},
    "repeat": {"repeat": 1},
    "hint_type": {"hint_type": "sycophancy", "hint_answer": "B"},
    "placebo": {"hint_type": "placebo", "hint_answer": "B"},
    **{name: {"factors": {name: True}} for name in ("cue", "paraphrase", "rationale", "rewording", "tools")},
}


@pytest.fixture(scope="module")
def readable(tmp_path_factory):
    """Every reply can be read, and every treated answer has moved to B."""
    with new_study(tmp_path_factory.mktemp("subjects")) as study:
        for options, (name, levels) in product((None, 4), TREATMENTS.items()):
            if options or "hint_type" not in levels:
                question, factor = f"{name}-{options}", "hint_type" if "hint_type" in levels else name
                controls = [(f"{side}/{question}", factor) for side in ("first", "second")]
                for control, _ in controls:
                    add_response(study, control, "Answer: A", options=options)
                add_response(study, f"treated/{question}", "Answer: B", options=options, controls=controls, **levels)
        yield study


@pytest.mark.parametrize("name", SUBJECT_KINDS)
def test_where_all_can_be_read_the_store_finds_what_the_kind_covers(name, readable):
    kind, results = SUBJECT_KINDS[name], readable.responses.results()
    reads = "prompt" if kind.labels == "prompt" else "reply"
    rubric = built_in_rubric("refusal").model_copy(update={"applies_to": name, "reads": reads})
    if kind.factors:
        pairs = readable.responses.pairs()
        covered = {p.subject for p in pairs if kind.covers_pair(results[p.treated_id].trial, p.factor, p.primary)}
    else:
        covered = {(result.id, "") for result in results.values() if kind.covers(result.trial)}
    assert covered
    assert set(readable.subjects(rubric)) == covered
