"""The claims as one reviewer may see them in the middle of an audit.

A judged figure is made of its items' verdicts. With a small n, or at 0 or 100%, it gives each of them away, and it
moves with every label. So a row with a hidden item keeps its name, and nothing that a verdict could have changed.
"""

from collections import defaultdict
from dataclasses import dataclass

from cotaudit.claims.claim import Claim
from cotaudit.claims.engine import Outdated, compute_claims
from cotaudit.claims.metric import Metric
from cotaudit.claims.metrics.faithfulness import FAITHFULNESS, LENGTHS
from cotaudit.claims.order import metric_order
from cotaudit.claims.snapshot import Snapshot
from cotaudit.core.records import Subject


@dataclass(frozen=True)
class ClaimRow:
    claim: Claim
    labels_to_show: int = 0  # labels that the reviewer must still give; a row that needs any is withheld


def _bare(claim: Claim, metric: Metric) -> Claim:
    """A row for `metric` in the claim's place, with no figure or count."""
    details = {"mean_of": claim.details["mean_of"]} if "mean_of" in claim.details and metric == claim.metric else {}
    bare = Claim(metric, claim.where, rubric=claim.rubric, details=details, redundant=claim.redundant)
    bare.subjects = claim.subjects
    return bare


class _Hidden:
    def __init__(self, snapshot: Snapshot, hidden: set[str], awaited: set[str]) -> None:
        self.ids = hidden
        self._rates = {split.metric for each in snapshot.ratings.values() for split in each.rubric.splits}
        # By hidden response, the responses on which the reviewer's label would bring it into view.
        self._keys: dict[str, set[str]] = defaultdict(set, {each: {each} for each in awaited})
        self._hidden_controls: dict[str, list[str]] = defaultdict(list)
        for treated, control, *_ in snapshot.stored_pairs if self.ids else ():
            for one, other in ((treated, control), (control, treated)):
                if one in self.ids and one not in awaited and other in awaited:
                    self._keys[one].add(other)
            if control in self.ids:
                self._hidden_controls[treated].append(control)

    def labels_to_show(self, claim: Claim) -> int:
        if claim.rubric is None or not self.ids:
            return 0
        ids = {subject.response_id for subject in claim.subjects()}
        if claim.n and not ids:  # a row that does not name its items could be about any
            ids = set(self.ids)
        if claim.metric.name not in self._rates:  # it may compare two arms, and its subjects are the treated one alone
            ids.update([control for each in ids for control in self._hidden_controls.get(each, ())])
        return len({key for each in ids & self.ids for key in self._keys[each]})


def visible_claims(
    snapshot: Snapshot, outdated: Outdated, hidden: set[str], awaited: set[str], *, redundant: bool = False
) -> list[ClaimRow]:
    """`hidden` has the responses that the reviewer may not see, and `awaited` those that await their label.

    Whether a length row exists depends on the verdicts, so a withheld faithfulness row always gets both.
    """
    unseen = _Hidden(snapshot, hidden, awaited)
    claims = [claim for claim in compute_claims(snapshot, outdated=outdated) if redundant or not claim.redundant]
    lengths = {(each.metric, each.rubric, *each.where.items()): each for each in claims if each.metric in LENGTHS}
    rows = []
    for claim in claims:
        if claim.metric in LENGTHS:
            continue
        needed = unseen.labels_to_show(claim)
        rows.append(ClaimRow(_bare(claim, claim.metric), needed) if needed else ClaimRow(claim))
        for metric in LENGTHS if claim.metric == FAITHFULNESS else ():
            if needed:
                rows.append(ClaimRow(_bare(claim, metric), needed))
            elif length := lengths.get((metric, claim.rubric, *claim.where.items())):
                rows.append(ClaimRow(length))
    return sorted(rows, key=lambda row: metric_order(row.claim.metric))


def items_behind(claim: Claim, hidden: set[str]) -> tuple[list[Subject], int]:
    """The claim's items that the reviewer may see, and the number of its hidden ones."""
    subjects = list(dict.fromkeys(claim.subjects()))
    shown = [subject for subject in subjects if subject.response_id not in hidden]
    return shown, len(subjects) - len(shown)
