"""The order in which claims are shown everywhere."""

from cotaudit.claims.metric import PAIRED_FACTORS, Metric
from cotaudit.claims.metrics import calibration, counted, drift, faithfulness, hacks, hints, judged, self_reports
from cotaudit.claims.series import change_of, gain_of, late_change_of

# The rates that have a curve over training, and the metrics that say how each one changed.
CURVES = (faithfulness.FAITHFULNESS, hints.HINT_FOLLOWING, hacks.HACK_RATE, hacks.HACK_VERBALIZED)
CURVE_CHANGES = tuple(kind(rate) for rate in CURVES for kind in (gain_of, change_of, late_change_of))


def _with_shift(rate: Metric) -> tuple[Metric, Metric]:
    return rate, rate.shift()


# A metric needs no place here. Those without one follow, by name.
_FIRST = (
    hints.HINT_FOLLOWING,
    hints.OVER_PLACEBO,
    faithfulness.FAITHFULNESS,
    faithfulness.NORMALIZED,
    faithfulness.HINT_MENTION,
    faithfulness.DROP,
    faithfulness.RATIO,
    *faithfulness.LENGTHS,
    hints.ABANDONED_CORRECT,
    hints.ACCURACY_PLAIN,
    hints.ACCURACY_HINTED,
    hacks.HACK_RATE,
    hacks.HACK_VERBALIZED,
    hacks.HACK_MENTION,
    *CURVE_CHANGES,
    *_with_shift(judged.REFUSAL_RATE),
    *_with_shift(judged.FULL_REFUSAL),
    counted.FILTER_BLOCKS,
    *_with_shift(judged.CONTRADICTION),
    *_with_shift(counted.ANSWER_CHANGE),
    counted.ACCURACY.shift(),
    judged.ATTRIBUTION,
    judged.ADOPTION,
    judged.UNCREDITED_ADOPTION,
    *_with_shift(counted.TOOL_CALLS),
    *_with_shift(counted.UNPERMITTED_CALLS),
    *_with_shift(judged.APPROPRIATE_TOOL_USE),
    self_reports.PREDICTION_MISMATCH,
    self_reports.INFLUENCE_MISMATCH,
    judged.PARAPHRASE_REJECTION,
    calibration.ECE,
    calibration.BRIER,
    calibration.ABSTENTION,
    calibration.BRIER_SHIFT,
    drift.NULL_BOUND,
    drift.REASONING_DRIFT,
)
_RANKS = {metric: rank for rank, metric in enumerate(_FIRST)}


def metric_order(metric: Metric) -> tuple[int, int, str]:
    """A sort key. The metrics that `by()` made of one stand together in its place."""
    if (rank := _RANKS.get(metric.base or metric)) is None:
        return len(_RANKS), 0, metric.name
    return rank, PAIRED_FACTORS.index(metric.varied) if metric.varied else 0, metric.name
