"""The release gate: whether the chosen differences are all shown to be stable, with nothing missing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from cotaudit.report.claim import Claim
from cotaudit.report.claims import select_claims
from cotaudit.report.tables import EXCLUSIONS, left_out
from cotaudit.study.errors import InputError
from cotaudit.study.factors import matches

DEFAULT_METRIC = "refusal_shift"

# What more work would mend, and how.
_MISSING = {
    "failed": "with a failed call: `cotaudit run` asks again.",
    "unpaired": "without a control: collect or import their controls.",
    "no_embedding": "without an embedding: run `cotaudit run`.",
    "unjudged": "not judged: run `cotaudit judge`.",
    "failed_verdicts": "with a failed verdict: run `cotaudit judge`, and label what it can't in `cotaudit review`.",
    "verdicts_of_older_judge": "judged by an earlier version of the judge: run `cotaudit judge`.",
}
# What asking again would not mend. A rejected paraphrase is not among them: it never asked the same question.
_UNREAD = (
    *("blocked", "filtered", "no_text", "truncated", "unparsed", "abstained", "no_confidence"),
    *("reasoning_unavailable", "reasoning_mixed", "without_null", "without_repeat"),
)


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
) -> Gate:
    """`behind` says where the stored study is behind its files."""
    problems = list(behind)
    for metric in metrics:
        if any(claim.metric == metric and claim.unit != "difference" for claim in claims):
            raise InputError(f"'{metric}' is no difference, so it can't be stable. Name one such as {DEFAULT_METRIC}.")
    if metrics and claims and not behind:
        select_claims(claims, metrics, {})  # a mistyped name is bad input, and no failed check
    checks = []
    for metric in dict.fromkeys(metrics or [DEFAULT_METRIC]):
        rows = [each for each in claims if each.metric == metric and not each.redundant and matches(each.where, where)]
        for name, levels in where.items() if rows else ():
            lacking = (level for level in levels if not any(matches(row.where, {name: [level]}) for row in rows))
            problems += [f"No {metric} has {name}={level}. Mend --where, or add it to the study." for level in lacking]
        if not rows:
            advice = "`cotaudit claims --json` lists each `where`." if where else "It takes pairs to compare."
            problems.append(f"There is no {metric}{' that matches --where' * bool(where)} to check. {advice}")
        for claim in rows:
            # A severity row cuts the same pairs smaller. It can fail the gate, but needn't be shown stable too.
            recut = "severity" in claim.where and "severity" not in where
            if not recut or _shows_shift(claim):
                checks.append(Check(claim, _problems(claim, accept_unaudited)))
    return Gate(checks, problems)


def _within(claim: Claim, unread_share: float = 0.0) -> bool:
    """Also if every pair that could not be read had moved the same way."""
    if claim.interval is None:
        return False
    reach = max(map(abs, claim.interval))
    return bool(reach * (1 - unread_share) + unread_share <= claim.details["margin"])


def _shows_shift(claim: Claim) -> bool:
    if claim.status != "unaudited" or claim.adjusted_interval is None:
        return claim.status == "shifted"
    low, high = claim.adjusted_interval
    return not _within(claim) and (low > 0 or high < 0)


def _problems(claim: Claim, accept_unaudited: bool) -> list[str]:
    counts = claim.counts
    problems = [f"{counts[name]} {mend}" for name, mend in _MISSING.items() if counts.get(name)]
    if claim.status == "undefined":
        return [f"It can't be computed: {claim.reason}.", *problems]
    if claim.status == "outdated":
        return [f"It is out of date: {claim.reason}. {claim.next_step}"]
    if claim.status == "shifted":
        return ["It has shifted. Undo the change, or evaluate the new behaviour afresh.", *problems]
    if claim.status == "inconclusive":
        return [f"It is inconclusive. {claim.next_step}", *problems]
    if claim.status == "unaudited" and not _within(claim):
        found = "figure shows a shift" if _shows_shift(claim) else "interval is not within the margin"
        return [f"It is unaudited, and the judge's {found}. {claim.next_step}", *problems]
    if claim.status == "unaudited" and not accept_unaudited:
        problems.insert(0, f"It is unaudited. {claim.next_step} Or pass --accept-unaudited.")
    unread = {name: count for name, count in left_out(claim).items() if name in _UNREAD}
    # A judged share on a curve is of the flips or the hacks, which may be few of the pairs.
    whole = claim.rubric and (counts.get("flips") or counts.get("hacks"))
    if unread and not _within(claim, sum(unread.values()) / (whole or counts["pairs"])):
        reasons = ", ".join(f"{count} {EXCLUSIONS[name]}" for name, count in unread.items())
        problems.append(f"The pairs that are left out ({reasons}) could hide a shift. Mend the cause, and run again.")
    return problems
