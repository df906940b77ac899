"""What would make a claim firmer."""

import numpy as np

from cotaudit.claims.claim import ALPHA, PEEKING_SHARE
from cotaudit.claims.measuring import MEAN, Measured
from cotaudit.stats.draw import LABELS_PER_STRATUM
from cotaudit.stats.estimates import Estimate
from cotaudit.stats.inputs import distinct
from cotaudit.stats.items import Items
from cotaudit.stats.sample_sizes import growth_for_width, labels_for_decision, labels_for_width, questions_for_width

_REVIEW = "`cotaudit review --queue audit`"


def next_step(measured: Measured, width: float, margin: float, differences: int) -> str | None:
    """Rough figures, which assume that the rates seen so far hold."""
    claim, arms = measured.claim, measured.audit_arms
    if claim.status == "undefined":
        if "other_model" in claim.unknown:
            return "Collect both sides from one model: give it a new `name` in study.toml, and run again."
        lacks_verdicts = arms and (not all(measured.arms) or "unjudged" in claim.unknown)
        return "Get verdicts with `cotaudit judge`, or labels with `cotaudit review`." if lacks_verdicts else None
    if claim.status == "unaudited":
        return _to_audit(measured, arms) if arms else None
    if claim.status == "inconclusive" and claim.reason:
        again = " `cotaudit run` makes failed calls again." * ("failed" in claim.unknown)
        return f"Fix what left those items unknown: more labels or questions won't settle it.{again}"
    if claim.status == "inconclusive":
        return _to_decide(measured, margin, differences)
    if claim.unit == "share" and claim.interval and claim.interval[1] - claim.interval[0] > width:
        return _to_narrow(measured, width)
    return None


def _to_decide(measured: Measured, margin: float, differences: int) -> str:
    arms, paired = measured.audit_arms, measured.estimator.paired
    if measured.unfinished:
        return f"Finish the audit, as until then a status uses a fifth of the error rate: {_REVIEW}."
    # Taking the advice grows the audit, so it must hold at the stricter rate.
    alpha = ALPHA * PEEKING_SHARE if arms and (measured.peeking or any(map(np.any, measured.drawn))) else ALPHA
    adjusted = alpha / differences
    if len(measured.arms) > 2:  # a difference of means over hints, for which there is no plan
        return f"It needs more {'labels or more ' * bool(arms)}questions. Each hint's own row says about how many."
    if arms and (labels := labels_for_decision(arms[0], arms[1], margin, adjusted, alpha, paired)):
        return f"About {labels} more labels in this row should decide it. {_get_labels(measured)}"
    # It is decided once its interval fits between the estimate and either zero or the margin.
    size = round(abs(measured.claim.estimate or 0), 9)
    targets = [(room, level) for room, level in ((size, adjusted), (margin - size, alpha)) if room > 0]
    growth = min(_growth(measured, 2 * room, level) for room, level in targets)
    return f"{_needs_questions(measured, growth)} to decide it."


def _to_narrow(measured: Measured, width: float) -> str:
    claim, arms = measured.claim, measured.audit_arms
    if measured.estimator is MEAN and len(measured.arms) == 1:
        labels = labels_for_width(arms, width) if arms else None
        growth = 1.0 if labels else _growth(measured, width, ALPHA)
    else:
        assert claim.estimate is not None and claim.interval
        now = Estimate(claim.estimate, claim.interval, claim.audit_interval or (claim.estimate, claim.estimate))
        labels, growth = growth_for_width(now, claim.counts.get("audit_settled", 0), claim.n, width)
    goal = f"narrow it to {width * 100:g} points"
    if labels:
        return f"About {labels} more labels in this row would {goal}. {_get_labels(measured)}"
    return f"{_needs_questions(measured, growth)} to {goal}."


def _growth(measured: Measured, width: float, alpha: float) -> float:
    """How many times as many questions the study needs. A count would mislead, as an arm may hold only the flips."""
    present = len(distinct(np.concatenate([arm.question for arm in measured.arms]))[0])
    return (questions_for_width(measured.arms, width, alpha, measured.estimator.paired) or 0) / present


def _needs_questions(measured: Measured, growth: float) -> str:
    opening = "More labels won't do; it needs" if measured.audit_arms else "It needs"
    return f"{opening} more questions: about {max(growth, 1.1):,.{int(growth < 10)}f} times as many"


def _get_labels(measured: Measured) -> str:
    counts = measured.claim.counts
    if counts["audit_waiting"]:
        return f"Start with the {counts['audit_waiting']} that are drawn and waiting."
    if counts["audit_open"]:
        return f"Start with the {counts['audit_open']} skipped or open."
    return "Aim `cotaudit sample` at it with --where."


def _to_audit(measured: Measured, arms: list[Items]) -> str:
    claim = measured.claim
    if claim.counts["audit_waiting"]:
        return f"Label the drawn items that are waiting: {_REVIEW}."
    for arm, drawn in zip(arms, measured.drawn, strict=True):
        strata = arm.strata
        in_reach = np.bincount(arm.position, drawn | arm.sampled)
        if (~strata.exact & (in_reach < strata.size.clip(max=LABELS_PER_STRATUM))).any():
            verb = "Grow the" if claim.counts["audit_drawn"] else "Draw an"
            return f"{verb} audit: `cotaudit sample --rubric {claim.rubric} --size N`."
    if measured.unfinished and not claim.counts["audit_open"]:
        return f"Label the drawn items that are waiting: {_REVIEW}."
    return "Settle the audit's skipped and open items. Each needs a blind label that stands, or an adjudicator's."
