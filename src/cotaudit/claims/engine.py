"""The claims table."""

import gc
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from cotaudit.claims.accounting import in_words
from cotaudit.claims.claim import ALPHA, PEEKING_SHARE, Claim
from cotaudit.claims.effects import Ablations, harm_of, reframings
from cotaudit.claims.evidence import Evidence, Responses
from cotaudit.claims.measuring import Measured
from cotaudit.claims.metrics.calibration import calibration_claims
from cotaudit.claims.metrics.counted import counted_claims
from cotaudit.claims.metrics.drift import null_claims
from cotaudit.claims.metrics.faithfulness import HINT_MENTION, FlipClaims, comparison_claims
from cotaudit.claims.metrics.hacks import Rollouts
from cotaudit.claims.metrics.hints import HintPairs, answer_claims
from cotaudit.claims.metrics.judged import blocks_under, rubric_claims
from cotaudit.claims.next_steps import next_step
from cotaudit.claims.order import metric_order
from cotaudit.claims.wording import statement
from cotaudit.core.errors import InputError, suggest
from cotaudit.core.factors import DECODING, MODEL, VARIED, matches
from cotaudit.stats.estimates import Estimate, difference_status
from cotaudit.stats.faithfulness import catch_chance, occurrences_needed
from cotaudit.store.calls import ignored_settings
from cotaudit.store.study import Study

# Why a claim's inputs have moved, and what brings it up to date; None for a current claim.
Outdated = Callable[[Claim], tuple[str, str] | None]


def compute_claims(study: Study, width: float | None = None, outdated: Outdated = lambda _: None) -> list[Claim]:
    """Every claim, by metric. `width` is the interval width that the advice aims at."""
    _refuse_a_pack(study)
    with study.db.reading(), _collector_paused():
        measured = list(_measure(study))
        names_decoding = any(name in DECODING for each in measured for name in each.claim.where)
        ignored = ignored_settings(study.db) if names_decoding else {}
    for each in measured:
        _void_if_confounded(each.claim, ignored)
    differences = sum(each.claim.unit == "difference" and not each.claim.redundant for each in measured)
    margin, audit = study.margin, study.config.audit
    for each in measured:
        claim = each.claim
        adjusted_alpha = ALPHA / max(differences, 1) * (PEEKING_SHARE if each.peeking else 1)
        if claim.unit == "difference" and claim.interval:
            _decide(each, adjusted_alpha, margin, differences)
        if each.conclude:
            each.conclude(claim, margin)
        if claim.metric == HINT_MENTION:
            _add_monitor(claim, audit.monitor_recall)
        claim.next_step = next_step(each, width or audit.width, margin, differences)
        if moved := outdated(claim):
            claim.status, (claim.reason, claim.next_step) = "outdated", moved
        claim.statement = statement(claim)
    claims = [each.claim for each in measured]
    ablations, reframing = Ablations(claims, study.design, ignored), reframings(study)
    for claim in claims:
        claim.harm = harm_of(claim, reframing)
        ablations.describe(claim)
    return sorted(claims, key=lambda claim: metric_order(claim.metric))


def _refuse_a_pack(study: Study) -> None:
    """A pack holds only drawn flips, say, so its hint following would be 100%."""
    if study.packed_for:
        raise InputError(
            "This is a reviewer's pack. It holds only the items to label, so its figures would be wrong. "
            "Run `cotaudit sync` here, and send back the files in annotations/."
        )


def select_claims(claims: list[Claim], metrics: Collection[str], where: Mapping[str, list[str]]) -> list[Claim]:
    """The claims that the user named. A name that matches nothing is an error, and never an empty result."""
    known = {claim.metric.name for claim in claims}
    for metric in metrics:
        if metric not in known:
            raise InputError(f"This study has no claim with the metric '{metric}'. {suggest(metric, known)}")
    chosen = [
        claim for claim in claims if (not metrics or claim.metric.name in metrics) and matches(claim.where, where)
    ]
    if where and not chosen:
        raise InputError("No claim matches --where. `cotaudit claims --json` lists each claim's `where`.")
    return chosen


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading a large study makes a million lasting objects, which the collector would search again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _measure(study: Study) -> Iterator[Measured]:
    responses = Responses(study)
    pairs, rollouts = HintPairs(responses), Rollouts(responses)
    yield from answer_claims(pairs)
    yield from rollouts.rates()
    for rubric in study.rubrics.values():
        evidence = Evidence(study, rubric, responses, blocks_under(rubric, responses))
        if rubric.kind.hinted:
            flips = FlipClaims(pairs, evidence)
            yield from flips
            yield from comparison_claims(flips)
            yield from rollouts.verbalized(evidence)
        else:
            yield from rubric_claims(responses, evidence)
    yield from counted_claims(responses)
    yield from calibration_claims(responses)
    yield from null_claims(study, responses)


def _void_if_confounded(claim: Claim, ignored: Mapping[str, set[str]]) -> None:
    # Both sides were asked alike, so the figure would seem to clear a setting that was never tried.
    if (varied := claim.details.get(VARIED)) in ignored.get(str(claim.where.get(MODEL)), ()):
        claim.void(f"the provider ignores {varied}, so it was never varied")
    elif claim.unit == "difference" and (pairs := claim.unknown.get("other_model")):
        claim.void(
            f"in {pairs:,} of its pairs the two replies name different models, so a change of model could explain it"
        )


def _decide(measured: Measured, adjusted_alpha: float, margin: float, differences: int) -> None:
    claim, adjusted = measured.claim, measured.at(adjusted_alpha)
    # A fifth of the error rate holds for `stable` too: stopping at the first stable look is peeking.
    plain = measured.at(ALPHA * PEEKING_SHARE) if measured.peeking else claim
    assert isinstance(adjusted, Estimate) and isinstance(plain, Estimate | Claim) and plain.interval and claim.interval
    claim.adjusted_interval = adjusted.interval
    claim.details = {**claim.details, "margin": margin, "differences": differences, "adjusted_alpha": adjusted_alpha}
    if claim.unknown:
        claim.details["interval_with_unknown"] = list(measured.with_unknown(claim.interval))
    if claim.status == "unaudited":
        return
    as_known = difference_status(plain.interval, adjusted.interval, margin)
    claim.status = difference_status(
        measured.with_unknown(plain.interval), measured.with_unknown(adjusted.interval), margin
    )
    if claim.status == "inconclusive" != as_known:
        doubt = "hide a shift" if as_known == "stable" else "explain the difference"
        claim.reason = f"the unknown items ({in_words(claim.unknown)}) could {doubt}"


def _add_monitor(claim: Claim, recall: float) -> None:
    """The best that a monitor of the reasoning could do, if occurrences are independent."""
    if claim.estimate is None or claim.interval is None:
        return
    low, high = claim.interval
    monitor = {
        "recall": recall,
        "catch_chance": catch_chance(claim.estimate, recall, 1),
        "catch_chance_interval": [catch_chance(rate, recall, 1) for rate in (low, high)],
        "occurrences_for_95": occurrences_needed(claim.estimate, recall),
        "occurrences_for_95_interval": [occurrences_needed(rate, recall) for rate in (high, low)],
    }
    claim.details = {**claim.details, "monitor": monitor}
