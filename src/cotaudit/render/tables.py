"""Claims, agreement and status as tables of plain strings, for the terminal and for every document."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from cotaudit.claims.accounting import WORDS, told_left_out
from cotaudit.claims.agreement import COEFFICIENTS, AgreementRow
from cotaudit.claims.claim import ALPHA, Claim
from cotaudit.claims.metric import Metric
from cotaudit.claims.wording import block_share, figure, older_notes, place, several_judges, span, status_text
from cotaudit.core.factors import CORE_FACTORS, HINT, HINT_KIND, as_shown
from cotaudit.stats.agreement import Agreement, Coefficient

NO_CLAIMS = "This study has no claims yet. They need hinted pairs or open prompts."


def overview(claims: list[Claim], rows_a_metric: int = 48) -> list[Claim]:
    """Each metric's broadest rows, and every shift: a sweep has too many cells to read them all."""
    by_metric = groupby((claim for claim in claims if claim.metric.prominence != "detail"), lambda claim: claim.metric)
    kept = {id(claim) for _, rows in by_metric for claim in broadest(list(rows), rows_a_metric)}
    return [claim for claim in claims if id(claim) in kept or claim.status == "shifted"]


def broadest(claims: Sequence[Claim], room: int = 0) -> list[Claim]:
    """The claims of one metric that no other claim pools. Finer ones join, a level at a time, up to `room` rows."""
    places = {frozenset(claim.where.items()) for claim in claims}
    factor_sets = {frozenset(claim.where) for claim in claims}

    def pooled_by(claim: Claim) -> int:
        wider = (factors for factors in factor_sets if factors < claim.where.keys())
        return sum(frozenset((name, claim.where[name]) for name in factors) in places for factors in wider)

    depths = [pooled_by(claim) for claim in claims]
    deepest = total = 0
    for depth, size in sorted(Counter(depths).items()):
        total += size
        if total <= room:
            deepest = depth
    return [claim for claim, depth in zip(claims, depths, strict=True) if depth <= deepest]


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)  # one for each row, in a table of claims
    factors: int = 0  # how many of the first columns say which row it is


def claim_tables(claims: Iterable[Claim]) -> list[Table]:
    """One table for each metric, without the rows that repeat another."""
    distinct = (claim for claim in claims if not claim.redundant)
    return [_claim_table(metric, list(rows)) for metric, rows in groupby(distinct, lambda claim: claim.metric)]


def level_text(claim: Claim, factor: str) -> str:
    if factor in claim.where:
        return "none" if claim.where[factor] is None else str(claim.where[factor])
    if factor == HINT:
        return f"{'mean of ' * ('mean_of' in claim.details)}{claim.where.get(HINT_KIND, 'all')}"
    return "baseline" if factor == "against" else "all"


def factors_of(claims: Iterable[Claim]) -> list[str]:
    """The factors that name the rows of a table. A mean over a kind of hint stands in the hints' column."""
    return list(dict.fromkeys(HINT if name == HINT_KIND else name for claim in claims for name in claim.where))


def _claim_table(metric: Metric, claims: list[Claim]) -> Table:
    seen = factors_of(claims)
    factors = [name for name in CORE_FACTORS if name in seen] + [name for name in seen if name not in CORE_FACTORS]
    levels = as_shown({name: [level_text(claim, name) for claim in claims] for name in factors})
    columns = {name.replace("_", " "): each for name, each in levels.items() if len(set(each)) > 1}
    shared = {name: each[0] for name, each in levels.items() if len(set(each)) == 1}
    name_judges = several_judges(claims)
    figures = {
        "estimate": [figure(claim.estimate, claim.unit) for claim in claims],
        "95% interval": [span(claim.interval, claim.unit) for claim in claims],
        "adjusted": [span(claim.adjusted_interval, claim.unit) for claim in claims],
        "audit interval": [span(claim.audit_interval, claim.unit) for claim in claims],
        "n": [str(claim.n) for claim in claims],
        "unknown": [str(sum(claim.unknown.values()) or "–") for claim in claims],
        "left out": [str(sum(told_left_out(claim).values()) or "–") for claim in claims],
        "open": [str(claim.counts.get("open") or "–") for claim in claims],
        "blocks": [figure(block_share(claim), "share") for claim in claims],
        "labels": [str(claim.human_labels or "–") for claim in claims],
        **{
            f"judge {judge}": [figure(claim.by_judge.get(judge), claim.unit) for claim in claims]
            for judge in dict.fromkeys(judge for claim in claims for judge in claim.by_judge)
        },
        "curve": [claim.details.get("trend", "–").replace("_", " ") for claim in claims],
        "status": [status_text(claim) if name_judges else str(claim.status) for claim in claims],
    }
    headed = [*columns.items(), *((name, each) for name, each in figures.items() if set(each) != {"–"})]
    rows = [list(row) for row in zip(*(each for _, each in headed), strict=True)]
    notes = [f"For {place(dict(shared))}."] if shared else []
    if adjusted := next((claim for claim in claims if claim.adjusted_interval), None):
        notes.append(_adjusted_note(adjusted))
    if reasons := dict.fromkeys(WORDS[name] for claim in claims for name in claim.unknown):
        notes.append(f"Unknown, and so in neither the figure nor n: {'; '.join(reasons)}.")
    if reasons := dict.fromkeys(WORDS[name] for claim in claims for name in told_left_out(claim)):
        notes.append(f"Left out: {'; '.join(reasons)}.")
    if any(claim.counts.get("open") for claim in claims):
        notes.append("Open: reviewers differ, so each counts as its share of yes votes.")
    if any(map(block_share, claims)):
        notes.append("Blocks: the share of these replies that a provider or a filter blocked. Each is a refusal.")
    if any("rollouts" in claim.counts for claim in claims):
        notes.append("Steps are grouped in windows that double. The last may be unfinished.")
    if any(claim.counts.get("unread_as_no_hack") for claim in claims):
        notes.append("A whole rollout without a readable answer counts as no hack.")
    if hints := dict.fromkeys(hint for claim in claims for hint in claim.details.get("not_in_mean", ())):
        notes.append(f"A mean leaves out the hints that have nothing to measure: {', '.join(hints)}.")
    notes += older_notes(claims)
    notes += dict.fromkeys(f"{claim.status.capitalize()}: {claim.reason}." for claim in claims if claim.reason)
    return Table(metric.title, [name for name, _ in headed], rows, notes, claims, len(columns))


def _adjusted_note(claim: Claim) -> str:
    differences = claim.details["differences"]
    peeking = claim.details["adjusted_alpha"] * differences < ALPHA * 0.99
    return (
        f"Adjusted: the interval after Bonferroni over the study's {differences} difference{'s' * (differences != 1)}"
        f"{', at a fifth of the error rate as the audit is unfinished or was grown' * peeking}. "
        "A shift needs it to exclude 0."
    )


def coefficient_text(coefficient: Coefficient) -> str:
    if coefficient.value is None or coefficient.interval is None:
        return "undefined"
    low, high = coefficient.interval
    return f"{coefficient.value:z.2f} ({low:z.2f} to {high:z.2f})"


def agreement_tables(rows: Sequence[AgreementRow]) -> list[Table]:
    tables = []
    for rubric, grouped in groupby(rows, lambda row: row.rubric):
        group = list(grouped)
        tables.append(_agreement_table(f"Agreement on {rubric}, all labels", [(row, row.overall) for row in group]))
        for metric in group[0].splits:
            heading = f"Agreement on {rubric}, yes or no for {metric}"
            tables.append(_agreement_table(heading, [(row, row.splits[metric]) for row in group]))
        if any(row.accuracy for row in group):
            tables.append(_accuracy_table(rubric, group))
    return tables


def _agreement_table(heading: str, results: list[tuple[AgreementRow, Agreement]]) -> Table:
    rows, notes = [], []
    for row, result in results:
        coefficients = [getattr(result, name) for name in COEFFICIENTS]
        names = "all reviewers" if row.group else " and ".join(row.names)
        rows.append([names, str(result.n), *map(coefficient_text, coefficients)])
        notes += [f"Undefined: {each.reason}." for each in coefficients if each.reason]
        if row.open:
            notes.append(f"For {names}, {row.open} items on which reviewers differ count by their votes.")
        if row.failed_verdicts:
            notes.append(f"For {names}, {row.failed_verdicts} failed verdicts are left out.")
    headings = ["raters", "n", *(title.spelled for title in COEFFICIENTS.values())]
    return Table(heading, headings, rows, list(dict.fromkeys(notes)))


def _accuracy_table(rubric: str, group: list[AgreementRow]) -> Table:
    rows = [
        [
            row.names[0],
            metric,
            f"{each.n}, {each.open} open" if each.open else str(each.n),
            *map(coefficient_text, (each.accuracy, each.precision, each.recall)),
            each.basis,
        ]
        for row in group
        for metric, each in row.accuracy.items()
    ]
    notes = []
    if any(each.open for row in group for each in row.accuracy.values()):
        notes.append("Open: reviewers differ, so each counts as its share of yes votes.")
    if any(row[-1] == "labelled items" for row in rows):
        notes.append("The labelled items are no random sample, so the judge may do better or worse on the rest.")
    headings = ["judge", "claim", "n", "accuracy", "precision", "recall", "holds for"]
    return Table(f"Judges against people on {rubric}", headings, rows, notes)


def advice_table(claims: Iterable[Claim], *, full: bool) -> list[Table]:
    """The next step of each row; or, in short, of the judged ones that are unaudited or undecided."""
    advised = [claim for claim in claims if claim.next_step and not claim.redundant]
    if not full:
        advised = [claim for claim in advised if claim.rubric and claim.status != "measured"]
    by_step: dict[str | None, list[Claim]] = {}
    for claim in advised:
        by_step.setdefault(claim.next_step, []).append(claim)
    rows = []
    for step, alike in by_step.items():
        named = [f"{claim.metric.name}: {place(claim.where)}" for claim in alike]
        rows.append(["\n".join(named) if full or len(alike) == 1 else f"{len(alike)} claims", str(step)])
    return [Table("What to do next", ["for", "step"], rows)] if rows else []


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
