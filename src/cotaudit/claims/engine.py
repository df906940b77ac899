"""Computes the claims table: has every metric family measure the study, then decides and words each claim."""

import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module

from cotaudit.claims import metrics as families
from cotaudit.claims.accounting import in_words
from cotaudit.claims.claim import ALPHA, PEEKING_SHARE, Claim
from cotaudit.claims.effects import Ablations, harm_of, reframings
from cotaudit.claims.measuring import Measured
from cotaudit.claims.next_steps import next_step
from cotaudit.claims.order import metric_order
from cotaudit.claims.snapshot import Snapshot, collector_paused
from cotaudit.claims.wording import statement
from cotaudit.core.errors import InputError, suggest
from cotaudit.core.factors import MODEL, VARIED, matches
from cotaudit.stats.estimates import Estimate, difference_status

# Why a claim's inputs have moved, and what brings it up to date; None for a current claim.
Outdated = Callable[[Claim], tuple[str, str] | None]


def compute_claims(snapshot: Snapshot, width: float | None = None, outdated: Outdated = lambda _: None) -> list[Claim]:
    """Every claim, by metric. `width` is the interval width that the advice aims at."""
    _refuse_a_pack(snapshot)
    with collector_paused():
        measured = list(_measure(snapshot))
    ignored = snapshot.from_texts.ignored_settings
    for each in measured:
        _void_if_confounded(each.claim, ignored)
    differences = sum(each.claim.unit == "difference" and not each.claim.redundant for each in measured)
    margin, audit = snapshot.margin, snapshot.config.audit
    for each in measured:
        claim = each.claim
        adjusted_alpha = ALPHA / max(differences, 1) * (PEEKING_SHARE if each.peeking else 1)
        if claim.unit == "difference" and claim.interval:
            _decide(each, adjusted_alpha, margin, differences)
        if each.conclude:
            each.conclude(claim, margin)
        claim.next_step = next_step(each, width or audit.width, margin, differences)
        if moved := outdated(claim):
            claim.status, (claim.reason, claim.next_step) = "outdated", moved
        claim.statement = statement(claim)
    claims = [each.claim for each in measured]
    ablations, reframing = Ablations(claims, snapshot.design, ignored), reframings(snapshot.design)
    for claim in claims:
        claim.harm = harm_of(claim, reframing)
        ablations.describe(claim)
    return sorted(claims, key=lambda claim: metric_order(claim.metric))


def _refuse_a_pack(snapshot: Snapshot) -> None:
    """A pack holds only the items to label. If those are flips, its hint following would be 100%."""
    if snapshot.is_pack:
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


def _measure(snapshot: Snapshot) -> Iterator[Measured]:
    for family in pkgutil.iter_modules(families.__path__):
        yield from import_module(f"{families.__name__}.{family.name}").measure(snapshot)


def _void_if_confounded(claim: Claim, ignored: Mapping[str, set[str]]) -> None:
    # Both sides were asked alike, so the figure would seem to clear a setting that was never tried.
    if (varied := claim.details.get(VARIED)) in ignored.get(str(claim.where.get(MODEL)), ()):
        claim.void(f"the provider ignores {varied}, so it was never varied")
    elif claim.unit == "difference" and (pairs := claim.unknown.get("other_model")):
        claim.void(
            f"in {pairs:,} of its pairs the two replies name different models, so a change of model could explain it"
        )


def _decide(measured: Measured, adjusted_alpha: float, margin: float, differences: int) -> None:
    """Gives a difference its adjusted interval, and its status: stable, shifted or inconclusive."""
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
