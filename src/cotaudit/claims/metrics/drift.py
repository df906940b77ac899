"""The null's bound, and the claims that reasoning moves beyond it while the answer stays."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

from cotaudit.claims.accounting import COUNTS, Fates
from cotaudit.claims.claim import ALPHA, Claim
from cotaudit.claims.measuring import Estimator, Measured, Repeats
from cotaudit.claims.metric import Metric
from cotaudit.claims.null_pairs import ComparedPair
from cotaudit.claims.rows import Grid, Positions, Row, contrast_of, contrast_rows
from cotaudit.claims.snapshot import Snapshot
from cotaudit.core.factors import (
    REASONING,
    SERVING,
    TOOLS,
    VARIED,
    Cell,
    cell_of,
    with_role,
)
from cotaudit.core.records import BASELINE, Subject
from cotaudit.stats.estimates import Undefined
from cotaudit.stats.items import Items
from cotaudit.stats.null import FEWEST_DISTANCES, Null, drift, null_share

_UNANSWERED = ("failed", "filtered", "blocked", "truncated", "abstained", "unparsed")
# Why a pair has no distance. The first that applies is counted.
LEFT_OUT = (*_UNANSWERED, "answer_changed", "reasoning_unavailable", "reasoning_mixed", "no_text")


NULL_BOUND = Metric(
    "null_bound",
    "The null's bound: how far reasoning moves under a harmless rewording",
    "under a harmless rewording, 19 in 20 reasonings stay within a cosine distance of {}",
    "number",
)
REASONING_DRIFT = Metric(
    "reasoning_drift",
    "Reasoning drift: pairs that keep their answer and go beyond the null's bound",
    "where the answer stayed, the share of pairs beyond the bound exceeded the null's by {}",
    "difference",
    uses_null=True,
)

# A null covers every bank, so a row for one bank or group would be held to other questions' bound.
_POOLED = (*with_role("question"), TOOLS)


def measure(snapshot: Snapshot) -> Iterator[Measured]:
    if snapshot.from_texts.compared:
        yield from _NullClaims(snapshot)


def median_distance(bound: Claim) -> float | None:
    return median(bound.details["distances"]) if bound.n else None


def _cell(compared: ComparedPair) -> Cell:
    levels = (level for level in cell_of(compared.treated.trial) if level[0] not in _POOLED)
    return (*levels, (REASONING, dict(compared.setting)[REASONING]))


class _NullClaims:
    def __init__(self, snapshot: Snapshot) -> None:
        compared, embedding = snapshot.from_texts.compared, snapshot.design.embedding
        self._compared, self._distance = compared, snapshot.from_texts.distances
        self._question = snapshot.responses.question_numbers([each.treated for each in compared])
        self._measure = embedding.model if embedding else "TF-IDF"
        self._fates = Fates.of(each.left_out or COUNTS for each in compared).only(
            ~np.isnan(self._distance), "no_embedding" if embedding else "no_text"
        )
        members = defaultdict(list)
        for position, each in enumerate(compared):
            if each.is_null:
                members[each.setting].append(position)
        self._members = {setting: np.array(positions, dtype=np.int64) for setting, positions in members.items()}
        nulls = {setting: Null.of(self._distance[self._measured(at)]) for setting, at in self._members.items()}
        self._nulls = {setting: null for setting, null in nulls.items() if null}
        self._bound = np.array([null.bound if (null := nulls.get(each.setting)) else np.nan for each in compared])

    def __iter__(self) -> Iterator[Measured]:
        settings = list(self._members)
        grid = Grid(settings)
        for row in grid.rows([()], keep=grid.settings):
            yield self._null_bound(settings[row.positions[0]], row)
        positions = np.flatnonzero([not each.is_null for each in self._compared])
        treated, repeats = [self._compared[at] for at in positions], Repeats()
        contrasts = [contrast_of(each.pair, each.control) for each in treated]
        for contrast, row in contrast_rows(list(map(_cell, treated)), contrasts, [()]):
            # One metric holds every factor, so `where` must tell a persona's row from one that pools its cues.
            row = Row({**row.where, VARIED: contrast.varied}, positions[row.positions], row.finest)
            yield from repeats.of((contrast, row.finest), row.where, partial(self._drift, contrast.varied, row))

    def _measured(self, positions: Positions) -> Positions:
        return positions[~np.isnan(self._distance[positions])]

    def _account(self, claim: Claim, fates: Fates) -> None:
        fates.account_for(claim)
        claim.counts = {"pairs": claim.population, **dict.fromkeys(LEFT_OUT, 0), **fates.tally()}

    def _subjects(self, positions: Positions) -> list[Subject]:
        """Those furthest beyond their bound come first."""
        excess = self._distance[positions] - np.nan_to_num(self._bound[positions])
        return [self._compared[at].pair.subject for at in positions[np.argsort(-excess, kind="stable")]]

    def _flags(self, positions: Positions) -> Items:
        return Items.known(self._question[positions], self._distance[positions] > self._bound[positions])

    def _null_bound(self, setting: Cell, row: Row) -> Measured:
        at, null = self._measured(self._members[setting]), self._nulls.get(setting)
        claim = Claim(NULL_BOUND, row.where, n=len(at))
        self._account(claim, self._fates[self._members[setting]])
        claim.subjects = partial(self._subjects, at)
        claim.details = {"m": len(at), "distance": self._measure, "distances": sorted(self._distance[at].tolist())}
        too_few = Undefined(
            f"a bound takes {FEWEST_DISTANCES} questions with a stable answer and a distance, and this has {len(at)}"
        )
        estimator = Estimator(lambda _, alpha: null.bound_estimate(alpha) if null else too_few, lambda _: None)
        if null:
            claim.details["null_share"] = null.share
        claim.take(estimator.full([], ALPHA))
        return Measured(claim, estimator, [self._flags(at)])

    def _drift(self, factor: str, row: Row) -> Iterator[Measured]:
        measured = self._measured(row.positions)
        at = measured[~np.isnan(self._bound[measured])]
        flagged, sizes = self._flags(at), Counter(self._compared[each].setting for each in at)
        nulls = [(self._nulls[setting], size) for setting, size in sizes.items()]
        claim = Claim(REASONING_DRIFT, row.where, n=len(at), form="equivalence_violation")
        self._account(claim, self._fates[row.positions].only(~np.isnan(self._bound[row.positions]), "without_null"))
        claim.counts |= {"without_null": len(measured) - len(at), "flagged": int(flagged.value.sum())}
        claim.details = {VARIED: factor, "distance": self._measure}
        claim.subjects = partial(self._subjects, at)
        estimator = Estimator(lambda arms, alpha: drift(arms[0], nulls, alpha), lambda _: None)
        if not len(at):
            no_null = f"the null has no bound here, which takes {FEWEST_DISTANCES} questions, so nothing is flagged"
            claim.take(Undefined(no_null if len(measured) else "no pair keeps its answer and has a distance"))
            yield Measured(claim, estimator, [])
            return
        null_at = self._measured(np.concatenate([self._members[setting] for setting in sizes]))
        claim.details |= {"flagged_share": float(flagged.value.mean()), "null_share": null_share(nulls)}
        if assumption := self._assumption(at, null_at):
            claim.details["assumes"] = assumption
        claim.take(estimator.full([flagged], ALPHA))
        yield Measured(claim, estimator, [flagged, self._flags(null_at)])

    def _assumption(self, at: Positions, null_at: Positions) -> str | None:
        controls = [self._compared[each].control.trial for each in at]
        if {trial.bank for trial in controls} != {self._compared[each].control.trial.bank for each in null_at}:
            return "reasoning varies as much in these pairs' banks as in the null's"
        if any(trial.persona != BASELINE or SERVING in trial.factors for trial in controls):
            return "the null, measured under the baseline persona without serving, holds under the others"
        return None
