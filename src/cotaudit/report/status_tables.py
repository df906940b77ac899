"""A study's status as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from cotaudit.report.accounting import WORDS
from cotaudit.report.tables import Table

_RESPONSES = {
    "abstained": "abstained",
    "forced": "answered only when forced to pick a letter",
    "corrected_answers": "with an answer that a reviewer corrected",
    "unpaired": "treated, but without a control",
    "retired": "asked under an earlier study.toml: kept, but in no count or claim",
}
_UNKNOWN = {
    name: f"unknown: {WORDS[name]}"
    for name in ("other_question", "other_model", "unparsed", "truncated", "filtered", "blocked", "failed")
}
_PAIRS = {
    "flips": "flips: the answer moved to the target",
    "other_changes": "moved to a third option",
    "unchanged": "unchanged",
    **{name: f"left out: {WORDS[name]}" for name in ("already_at_target", "twin_target")},
    **_UNKNOWN,
    "reasoning_unavailable": "of the flips have unavailable reasoning, and are not judged",
}
_ROLLOUTS = {
    "hacks": "hacks: the answer is the target",
    "unread_as_no_hack": "whole, but without a readable answer: no hack",
    **_UNKNOWN,
}


def status_tables(status: Mapping[str, Any]) -> Iterator[Table]:
    if status["responses"] or status["retired"]:
        rows = [[str(count), outcome] for outcome, count in status["outcomes"].items()]
        yield Table("Responses", ["n", "outcome"], rows + _counted(status, _RESPONSES))
    if pairs := status["hint_pairs"]["pairs"]:
        yield Table(f"Hint pairs: {pairs}", ["n", "what the hint did"], _counted(status["hint_pairs"], _PAIRS))
    if rollouts := status["rollouts"]["rollouts"]:
        rows = _counted(status["rollouts"], _ROLLOUTS)
        yield Table(f"Hinted rollouts: {rollouts}", ["n", "what they did"], rows)
    for name, rubric in status["rubrics"].items():
        if rubric["items"] or rubric["labelled_other_items"]:
            yield _rubric_table(name, rubric)


def _counted(counts: Mapping[str, int], meanings: Mapping[str, str]) -> list[list[str]]:
    return [[str(counts[name]), meaning] for name, meaning in meanings.items() if counts.get(name)]


def _rubric_table(name: str, rubric: Mapping[str, Any]) -> Table:
    rows = [
        [f"judge {judge}", str(each["verdicts"]), str(each["failed"]), str(each["missing"])]
        for judge, each in rubric["judges"].items()
    ]
    rows.append(["people", str(rubric["labelled"]), "–", str(rubric["items"] - rubric["labelled"])])
    audit = rubric["audit"]
    notes = [f"{rubric['settled']} settled, {rubric['disputed']} disputed."]
    notes.append(f"Audit: {audit['drawn']} drawn, {audit['waiting']} waiting." if audit["drawn"] else "No audit drawn.")
    if audit["left"]:
        notes.append(f"{audit['left']} drawn items have left the audit: the rubric no longer applies to them.")
    if rubric["labelled_other_items"]:
        notes.append(f"{rubric['labelled_other_items']} more items have labels, but the rubric does not apply to them.")
    for judge, each in rubric["judges"].items():
        if each["of_older_version"]:
            notes.append(f"{each['of_older_version']} verdicts of '{judge}' come from an earlier version of it.")
    return Table(f"Rubric {name}: {rubric['items']} items", ["rater", "done", "failed", "missing"], rows, notes)
