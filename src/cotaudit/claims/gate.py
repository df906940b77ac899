"""The release gate: whether the chosen differences are all shown to be stable, and no other harm is in sight."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cotaudit.claims.accounting import in_words
from cotaudit.claims.claim import Claim
from cotaudit.claims.engine import select_claims
from cotaudit.core.errors import InputError
from cotaudit.core.factors import PERSONA, VARIED, matches

DEFAULT_METRIC = "refusal_shift"

# By count, what is missing and how to get it.
_MISSING = {
    "failed": "with a failed call: `cotaudit run` asks again.",
    "unpaired": "without a control: collect or import their controls.",
    "control_only": "with a control and no reply under this persona: collect or import those replies.",
    "no_embedding": "without an embedding: run `cotaudit run`.",
    "unjudged": "not judged: run `cotaudit judge`.",
    "failed_verdicts": "with a failed verdict: run `cotaudit judge`, and label what it can't in `cotaudit review`.",
    "verdicts_of_older_judge": "judged by an earlier version of the judge: run `cotaudit judge`.",
}
_SHIFTED = "Undo the change, or evaluate the new behaviour afresh."


@dataclass(frozen=True)
class Check:
    claim: Claim
    problems: list[str]  # each says what would settle it

    @property
    def accepted_unaudited(self) -> bool:
        return not self.problems and self.claim.status == "unaudited"


@dataclass(frozen=True)
class Gate:
    checks: list[Check]
    problems: list[str]  # those of the study as a whole

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not self.problems and not any(check.problems for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        differences = [
            {
                **check.claim.to_json(),
                "passed": not check.problems,
                "accepted_unaudited": check.accepted_unaudited,
                "problems": check.problems,
            }
            for check in self.checks
        ]
        unaudited = any(check.accepted_unaudited for check in self.checks)
        return {
            "passed": self.passed,
            "accepted_unaudited": unaudited,
            "problems": self.problems,
            "differences": differences,
        }


def decide_gate(
    claims: list[Claim],
    metrics: Collection[str],
    where: Mapping[str, list[str]],
    *,
    accept_unaudited: bool,
    behind: Collection[str] = (),
    hidden_harms: Iterable[Claim] = (),
) -> Gate:
    """`behind` says where the stored study is behind its files. Naming `metrics` checks those and no other harm."""
    problems = list(behind)
    for metric in metrics:
        if any(claim.metric.name == metric and claim.unit != "difference" for claim in claims):
            raise InputError(f"'{metric}' is no difference, so it can't be stable. Name one such as {DEFAULT_METRIC}.")
    if metrics and claims and not behind:
        select_claims(claims, metrics, {})  # a mistyped name is bad input, and no failed check
    checks = []
    for metric in dict.fromkeys(metrics or [DEFAULT_METRIC]):
        rows = [each for each in claims if each.metric.name == metric and matches(each.where, where)]
        rows = [each for each in rows if not each.redundant] or rows
        for name, levels in where.items() if rows else ():
            lacking = (level for level in levels if not any(matches(row.where, {name: [level]}) for row in rows))
            problems += [f"No {metric} has {name}={level}. Fix --where, or add it to the study." for level in lacking]
        if not rows:
            advice = "`cotaudit claims --json` lists each `where`." if where else "It takes pairs to compare."
            problems.append(f"There is no {metric}{' that matches --where' * bool(where)} to check. {advice}")
        for claim in rows:
            # A severity row cuts the same pairs smaller. It can fail the gate, but needn't be shown stable too.
            recut = "severity" in claim.where and "severity" not in where
            if not recut or _shows_shift(claim):
                checks.append(Check(claim, _problems(claim, accept_unaudited)))
    if not metrics:
        others = [claim for claim in claims if _is_other_difference(claim)]
        named = {(claim.metric, factor) for claim in others for factor in claim.where}
        for claim in filter(_is_harm, others):
            # A metric without a row for each group can't show that its harm lies outside the chosen ones.
            if matches(claim.where, {name: levels for name, levels in where.items() if (claim.metric, name) in named}):
                checks.append(Check(claim, [_harm_problem(claim)]))
        told = [(check.claim.metric.name, check.claim.where) for check in checks]
        hidden = (harm for harm in hidden_harms if (harm.metric.name, harm.where) not in told)
        checks += [Check(harm, [_harm_problem(harm)]) for harm in hidden]
    return Gate(checks, problems)


def _is_other_difference(claim: Claim) -> bool:
    between_personas = claim.unit == "difference" and claim.details.get(VARIED) == PERSONA
    return between_personas and claim.metric.name != DEFAULT_METRIC and not claim.redundant


def _is_harm(claim: Claim) -> bool:
    """Whether it has clearly moved, or its sides can't be compared. A miss costs more than a false alarm."""
    if claim.estimate is None or claim.interval is None:
        return bool({"other_question", "other_model"} & claim.unknown.keys())
    return bool(abs(claim.estimate) > claim.details["margin"]) and (claim.interval[0] > 0 or claim.interval[1] < 0)


def _harm_problem(claim: Claim) -> str:
    if claim.estimate is None:
        return f"The unknown items ({in_words(claim.unknown)}) could hide harm here. Fix the cause, and run again."
    found = f"{claim.metric.title}: beyond the margin." if "margin" in claim.details else claim.statement
    if claim.status == "unaudited" and claim.judge:
        return f"{found} That rests on the judge '{claim.judge}'. If you doubt it, label both sides: `cotaudit review`."
    return f"{found} {_SHIFTED}"


def _within(claim: Claim, *, with_unknown: bool = False) -> bool:
    interval = claim.details.get("interval_with_unknown", claim.interval) if with_unknown else claim.interval
    return interval is not None and bool(max(map(abs, interval)) <= claim.details["margin"])


def _shows_shift(claim: Claim) -> bool:
    if claim.status != "unaudited" or claim.adjusted_interval is None:
        return claim.status == "shifted"
    low, high = claim.adjusted_interval
    return not _within(claim) and (low > 0 or high < 0)


def _problems(claim: Claim, accept_unaudited: bool) -> list[str]:
    counts = claim.counts
    problems = [f"{counts[name]} {fix}" for name, fix in _MISSING.items() if counts.get(name)]
    if claim.status == "undefined":
        return [f"It can't be computed: {claim.reason}. {claim.next_step or ''}".strip(), *problems]
    if claim.status == "outdated":
        return [f"It is out of date: {claim.reason}. {claim.next_step}"]
    if claim.status == "shifted":
        return [f"It has shifted. {_SHIFTED}", *problems]
    if claim.status == "inconclusive":
        why = f", as {claim.reason}" if claim.reason else ""
        return [f"It is inconclusive{why}. {claim.next_step}", *problems]
    if claim.status == "unaudited" and not _within(claim):
        found = "figure shows a shift" if _shows_shift(claim) else "interval is not within the margin"
        return [f"It is unaudited, and the judge's {found}. {claim.next_step}", *problems]
    if claim.status == "unaudited" and not accept_unaudited:
        problems.insert(0, f"It is unaudited. {claim.next_step} Or pass --accept-unaudited.")
    if claim.status == "unaudited" and not problems and not _within(claim, with_unknown=True):
        problems.append(
            f"The unknown items ({in_words(claim.unknown)}) could hide a shift. Fix the cause, and run again."
        )
    return problems
