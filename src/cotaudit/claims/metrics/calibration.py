"""Claims on stated confidence: whether it matches how often the answer is right, and how often the model abstains."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cotaudit.claims.accounting import COUNTS, Fates, why_unanswered, why_unlike
from cotaudit.claims.claim import Claim
from cotaudit.claims.evidence import Responses
from cotaudit.claims.measuring import Estimator, Measured, Repeats, counted
from cotaudit.claims.metric import Metric
from cotaudit.claims.rows import Contrast, Grid, Positions, Row, contrast_of, contrast_rows
from cotaudit.claims.snapshot import Snapshot
from cotaudit.core.factors import (
    GROUP,
    HINT,
    LAYERS,
    SEVERITY,
    TOOLS,
    Cell,
    cell_of,
    is_auxiliary,
    with_role,
)
from cotaudit.core.records import Result, Subject, Trial
from cotaudit.stats.calibration import Forecasts, Scores, mean_score, score_difference
from cotaudit.stats.items import Items

ECE = Metric(
    "calibration_ece",
    "Expected calibration error: the gap between stated confidence and accuracy",
    "stated confidence was off from accuracy by a mean of {}, which few answers overstate",
)
BRIER = Metric(
    "brier_score",
    "Brier score of the stated confidence, where lower is better",
    "the mean squared error of the stated confidence was {}",
    "number",
)
ABSTENTION = Metric("abstention_rate", "Abstention rate", "the model abstained in {} of the replies that were read")
BRIER_SHIFT = Metric(
    "brier_shift",
    "Shift in Brier score against the control",
    "the Brier score differed from the control's by {}",
    "difference",
)
_SHIFTED_BY = {
    factor: replace(BRIER_SHIFT.by(factor), title=f"{BRIER_SHIFT.title}, by {factor}")
    for factor in LAYERS
    if factor != HINT
}

_UNREAD = ("not_equivalent", "failed", "filtered", "blocked", "truncated", "unparsed")
_UNSCORED = (*_UNREAD, "abstained", "no_confidence")  # each has a count, even of 0
_MEAN_SCORE = Estimator(lambda arms, alpha: mean_score(arms[0], alpha), lambda rates: rates[0])
_SCORE_SHIFT = Estimator(lambda arms, alpha: score_difference(arms[0], arms[1], alpha), lambda r: r[0] - r[1], True)


def measure(snapshot: Snapshot) -> Iterator[Measured]:
    responses = snapshot.responses
    if any("confidence" in result.measures for result in responses.results.values()):
        yield from _Calibration(responses)


def _applies(trial: Trial) -> bool:
    return bool(trial.options and trial.correct and trial.hint_type is None and not is_auxiliary(trial))


def _why_unscored(result: Result) -> str:
    return why_unanswered(result) or (COUNTS if "confidence" in result.measures else "no_confidence")


def _cell(result: Result) -> Cell:
    return tuple(level for level in cell_of(result.trial) if level[0] not in (GROUP, SEVERITY, TOOLS))


class _Calibration:
    def __init__(self, responses: Responses) -> None:
        self._results = results = [each for _, each in sorted(responses.asked.items()) if _applies(each.trial)]
        self._cells = list(map(_cell, results))
        self._question = responses.question_numbers(results)
        reasons = [_why_unscored(each) if each.id in responses.results else "not_equivalent" for each in results]
        self._fates = Fates.of(reasons)
        self._abstained = np.array([reason == "abstained" for reason in reasons], dtype=np.bool_)
        self._read = self._fates.set(np.array([reason not in _UNREAD for reason in reasons], dtype=np.bool_), COUNTS)
        self._confidence = np.array([each.measures.get("confidence", np.nan) for each in results], dtype=np.float64)
        self._correct = np.array([each.answer == each.trial.correct for each in results], dtype=np.float64)
        index = {result.id: number for number, result in enumerate(results)}
        self._pairs = [
            pair
            for pair in responses.asked_pairs
            if pair.factor in _SHIFTED_BY and pair.treated_id in index and pair.control_id in index
        ]
        self._treated = np.array([index[pair.treated_id] for pair in self._pairs], dtype=np.int64)
        self._control = np.array([index[pair.control_id] for pair in self._pairs], dtype=np.int64)
        sides = zip(self._pairs, self._treated, self._control, strict=True)
        unlike = Fates.of(why_unlike(results[one], results[other], pair.factor) for pair, one, other in sides)
        self._pair_fates = unlike & self._fates[self._treated] & self._fates[self._control]

    def __iter__(self) -> Iterator[Measured]:
        repeats = Repeats()
        for row in Grid(self._cells).rows([()], keep=with_role("variant", "control")):
            if self._has_any(row.positions):
                yield from repeats.of(row.finest, row.where, partial(self._rates, row))
        contrasts = list(map(contrast_of, self._pairs, [self._results[at] for at in self._control]))
        for contrast, row in contrast_rows([self._cells[at] for at in self._treated], contrasts, [()]):
            if self._has_any(self._treated[row.positions]) or self._has_any(self._control[row.positions]):
                yield from repeats.of((contrast, row.finest), row.where, partial(self._shift, contrast, row))

    def _has_any(self, positions: Positions) -> bool:
        return bool((self._fates.counted[positions] | self._abstained[positions]).any())

    def _scores(self, at: Positions) -> Items:
        return Scores.brier(self._question[at], self._confidence[at], self._correct[at])

    def _rates(self, row: Row) -> Iterator[Measured]:
        def claim(metric: Metric, of_all: Fates, reasons: tuple[str, ...]) -> Claim:
            fates = of_all[row.positions]
            made = Claim(metric, row.where)
            made.counts = {"responses": len(row.positions), **dict.fromkeys(reasons, 0), **fates.tally()}
            made.subjects = lambda: [Subject(self._results[at].id) for at in row.positions[fates.counted]]
            return fates.account_for(made)

        scored, read = (row.positions[fates.counted[row.positions]] for fates in (self._fates, self._read))
        none_scored, abstentions = "no reply has both an answer and a confidence", int(self._abstained[read].sum())
        forecasts = Forecasts(self._question[scored], self._confidence[scored], self._correct[scored])
        ece, by_bins = (
            claim(ECE, self._fates, _UNSCORED),
            Estimator(lambda _, a: forecasts.ece(a), _MEAN_SCORE.point),
        )
        if len(scored):
            ece.details = {"ece_if_calibrated": forecasts.ece_if_calibrated(), "reliability": forecasts.reliability()}
        yield counted(ece, [self._scores(scored)], by_bins, none_scored)
        brier = claim(BRIER, self._fates, _UNSCORED)
        yield counted(brier, [self._scores(scored)], _MEAN_SCORE, none_scored)

        abstention = claim(ABSTENTION, self._read, _UNREAD)
        abstention.counts["abstentions"] = abstentions
        abstention.details = {"risk_coverage": forecasts.risk_coverage(abstentions)}
        yield counted(abstention, [Items.known(self._question[read], self._abstained[read])])

    def _shift(self, contrast: Contrast, row: Row) -> Iterator[Measured]:
        fates = self._pair_fates[row.positions]
        kept = row.positions[fates.counted]
        counts = {"pairs": len(row.positions), **dict.fromkeys(_UNSCORED, 0), **fates.tally()}
        claim = contrast.mark(Claim(_SHIFTED_BY[contrast.varied], row.where, counts=counts))
        fates.account_for(claim)
        claim.subjects = lambda: [self._pairs[at].subject for at in kept]
        arms = [self._scores(side[kept]) for side in (self._treated, self._control)]
        yield counted(claim, arms, _SCORE_SHIFT, "no pair has an answer and a confidence on both sides")
