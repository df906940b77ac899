"""Claims on whole pairs, such as how often their replies contradict, beside what plain repeats show."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np

from cotaudit.report.accounting import Fates, first_of, why_unlike
from cotaudit.report.claim import Claim, Form
from cotaudit.report.evidence import Mask, Responses
from cotaudit.report.grouping import Positions, Row
from cotaudit.report.measuring import MEAN, Measured, shift
from cotaudit.report.repeats import Repeats
from cotaudit.report.response_claims import OVER_GROUPS
from cotaudit.report.sweep.contrasts import Contrast, contrast_of, contrast_rows
from cotaudit.report.sweep.names import VARIANTS, metric_for, shift_of
from cotaudit.report.sweep.readings import Readings
from cotaudit.study.factors import cell_of
from cotaudit.study.records import Pair, Result
from cotaudit.study.sweep import LAYERS, REPEAT


class PairClaims:
    """`pairs` are all that the readings are meant for, so that those without one are counted."""

    def __init__(
        self,
        responses: Responses,
        readings: Readings,
        pairs: list[Pair],
        form: Form,
        *,
        beside_repeats: bool = False,
        name_factor: bool = True,
    ) -> None:
        self._responses, self._readings, self._form = responses, readings, form
        self._beside_repeats, self._name_factor = beside_repeats, name_factor
        self._treated = [responses.asked[pair.treated_id] for pair in pairs]
        self._control = [responses.asked[pair.control_id] for pair in pairs]
        self._contrasts = list(map(contrast_of, pairs, self._control))
        self._position = np.array([readings.position.get(pair.subject, -1) for pair in pairs], dtype=np.int64)
        placed = zip(pairs, self._treated, self._control, self._position.tolist(), strict=True)
        self._fates = Fates.of(
            first_of(
                why_unlike(treated, control, pair.factor),
                *(readings.why_unread(responses, side) for side in (treated, control) if at < 0),
            )
            for pair, treated, control, at in placed
        )
        self._repeats: dict[Hashable, list[int]] = defaultdict(list)
        for number, (pair, control) in enumerate(zip(pairs, self._control, strict=True)):
            if pair.factor == REPEAT:
                self._repeats[plain_place(control)].append(number)

    def __iter__(self) -> Iterator[Measured]:
        repeats = Repeats()
        cells = self._responses.cells(self._treated, self._readings.cell)
        for contrast, row in contrast_rows(cells, self._contrasts, OVER_GROUPS):
            yield from repeats.of((contrast, row.finest), row.where, partial(self._claims, contrast, row))

    def _claims(self, contrast: Contrast, row: Row) -> Iterator[Measured]:
        fates = self._fates[row.positions]
        arm = self._position[row.positions[fates.counted]]
        compared = self._beside_repeats and LAYERS.get(contrast.varied) == "context"
        has_repeat, repeats = self._repeats_of(row.positions, look=compared)
        matched, repeated = fates.only(has_repeat, "without_repeat"), self._fates[repeats]
        arms = [self._position[row.positions[matched.counted]], self._position[repeats[repeated.counted]]]
        why = f"no pair has {self._readings.needs}"

        def claim(metric: str, fates: Fates, shown: Positions) -> Claim:
            name = metric_for(metric, contrast.varied) if self._name_factor else metric
            made = self._readings.claim(name, row.where, fates, {"pairs": len(row.positions)}, shown)
            made.form = self._form
            return contrast.mark(made)

        for metric, measure in self._readings.metrics.items():
            rate = measure(claim(metric, fates, arm), [arm], MEAN, why)
            if compared:
                floor = measure(Claim(metric, {}), arms[1:], MEAN, why).claim if len(arms[1]) else None
                rate.claim.details["repeat_rate"] = floor.estimate if floor else None
            yield rate
            if len(arms[1]):
                beyond = claim(shift_of(metric), matched + repeated, arms[0])
                beyond.unit = "difference"
                beyond.counts.setdefault("without_repeat", 0)
                measured = measure(beyond, arms, shift(paired=False), why)
                measured.sizes = [int((each.counted | each.unknown).sum()) for each in (matched, repeated)]
                yield measured

    def _repeats_of(self, pairs: Positions, *, look: bool) -> tuple[Mask, Positions]:
        """Which pairs' controls were also asked again with nothing changed, and the pairs of those repeats."""
        look = look and bool(self._repeats)
        found = [self._repeats.get(plain_place(self._control[at]), []) if look else [] for at in pairs]
        repeats = {number for at, each in zip(pairs, found, strict=True) if self._fates.counted[at] for number in each}
        return np.array(list(map(bool, found)), dtype=np.bool_), np.array(sorted(repeats), dtype=np.int64)


def plain_place(result: Result) -> Hashable:
    """What a response shares with its plain repeats."""
    return result.trial.question_id, tuple(level for level in cell_of(result.trial) if level[0] not in VARIANTS)
