"""Claims and agreement as tables of plain strings, for the terminal and for every document."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from cotaudit.report.accounting import WORDS, not_counted
from cotaudit.report.agreement import COEFFICIENTS, AgreementRow
from cotaudit.report.claim import ALPHA, Claim
from cotaudit.report.hint_rows import HINT_KIND
from cotaudit.report.wording import block_share, figure, older_notes, place, span, status_text, title
from cotaudit.stats.agreement import Agreement, Coefficient
from cotaudit.study.factors import CORE_FACTORS
from cotaudit.study.records import HINT

_DETAIL_PREFIXES = ("accuracy_plain", "accuracy_hinted", "length_", "abandoned_", "full_refusal_")


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)  # one for each row, in a table of claims
    factors: int = 0  # how many of the first columns say which row it is


def is_detail(claim: Claim) -> bool:
    return claim.metric.startswith(_DETAIL_PREFIXES)


def _told_left_out(claim: Claim) -> dict[str, int]:
    return {reason: count for reason, count in not_counted(claim).items() if reason in claim.left_out}


def claim_tables(claims: Iterable[Claim]) -> list[Table]:
    """A table a metric, without the rows that repeat another."""
    distinct = (claim for claim in claims if not claim.redundant)
    return [_claim_table(metric, list(rows)) for metric, rows in groupby(distinct, lambda claim: claim.metric)]


def level_text(claim: Claim, factor: str) -> str:
    if factor in claim.where:
        return "none" if claim.where[factor] is None else str(claim.where[factor])
    if factor == HINT:
        return f"{'mean of ' * ('mean_of' in claim.details)}{claim.where.get(HINT_KIND, 'all')}"
    return "baseline" if factor == "against" else "all"


def _claim_table(metric: str, claims: list[Claim]) -> Table:
    seen = dict.fromkeys(HINT if name == HINT_KIND else name for claim in claims for name in claim.where)
    factors = [name for name in CORE_FACTORS if name in seen] + [name for name in seen if name not in CORE_FACTORS]
    levels = {name: [level_text(claim, name) for claim in claims] for name in factors}
    columns = {name.replace("_", " "): each for name, each in levels.items() if len(set(each)) > 1}
    shared = {name: each[0] for name, each in levels.items() if len(set(each)) == 1}
    judges = {claim.judge for claim in claims if claim.status == "unaudited"}
    figures = {
        "estimate": [figure(claim.estimate, claim.unit) for claim in claims],
        "95% interval": [span(claim.interval, claim.unit) for claim in claims],
        "adjusted": [span(claim.adjusted_interval, claim.unit) for claim in claims],
        "audit interval": [span(claim.audit_interval, claim.unit) for claim in claims],
        "n": [str(claim.n) for claim in claims],
        "unknown": [str(sum(claim.unknown.values()) or "–") for claim in claims],
        "left out": [str(sum(_told_left_out(claim).values()) or "–") for claim in claims],
        "open": [str(claim.counts.get("open") or "–") for claim in claims],
        "blocks": [figure(block_share(claim), "share") for claim in claims],
        "labels": [str(claim.human_labels or "–") for claim in claims],
        **{
            f"judge {judge}": [figure(claim.by_judge.get(judge), claim.unit) for claim in claims]
            for judge in dict.fromkeys(judge for claim in claims for judge in claim.by_judge)
        },
        "curve": [claim.details.get("trend", "–").replace("_", " ") for claim in claims],
        "status": [status_text(claim) if len(judges) > 1 else str(claim.status) for claim in claims],
    }
    headed = [*columns.items(), *((name, each) for name, each in figures.items() if set(each) != {"–"})]
    rows = [list(row) for row in zip(*(each for _, each in headed), strict=True)]
    notes = [f"For {place(dict(shared))}."] if shared else []
    if adjusted := next((claim for claim in claims if claim.adjusted_interval), None):
        notes.append(_adjusted_note(adjusted))
    if reasons := dict.fromkeys(WORDS[name] for claim in claims for name in claim.unknown):
        notes.append(f"Unknown, and so in neither the figure nor n: {'; '.join(reasons)}.")
    if reasons := dict.fromkeys(WORDS[name] for claim in claims for name in _told_left_out(claim)):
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
    return Table(title(metric), [name for name, _ in headed], rows, notes, claims, len(columns))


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
        coefficients = [result.observed_agreement, *(getattr(result, name) for name in COEFFICIENTS)]
        names = "all reviewers" if row.group else " and ".join(row.names)
        rows.append([names, str(result.n), *map(coefficient_text, coefficients)])
        notes += [f"Undefined: {each.reason}." for each in coefficients if each.reason]
        if row.open:
            notes.append(f"For {names}, {row.open} items on which reviewers differ count by their votes.")
        if row.failed_verdicts:
            notes.append(f"For {names}, {row.failed_verdicts} failed verdicts are left out.")
    headings = ["raters", "n", "raw", "Cohen's kappa", "Fleiss' kappa", "Krippendorff's alpha", "Gwet's AC1"]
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
        named = [f"{claim.metric}: {place(claim.where)}" for claim in alike]
        rows.append(["\n".join(named) if full or len(alike) == 1 else f"{len(alike)} claims", str(step)])
    return [Table("What to do next", ["for", "step"], rows)] if rows else []
