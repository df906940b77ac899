"""How far people have got through an audit: which labels count as its sample."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from cotaudit.review.settling import Labels
from cotaudit.store.audits import SETTLED_BEFORE
from cotaudit.store.study import Study
from cotaudit.study.factors import Cell
from cotaudit.study.records import Subject
from cotaudit.study.rubrics import Rubric


@dataclass(frozen=True)
class Coverage:
    strata: list[list[Subject]]  # every subject, once
    sample: set[Subject]  # those that speak for their stratum
    drawn: set[Subject]
    waiting: int  # drawn, and reached by nobody
    left: list[Subject]  # drawn, but no longer in the population, as after a corrected answer
    grown: bool

    @property
    def peeking(self) -> bool:
        """Looking at a result before the planned end, or after moving the end, inflates false shifts."""
        return self.grown or self.waiting > 0


def audit_cell(cell: Cell, rubric: Rubric) -> Cell:
    """Claims on flips pool over groups, such as MMLU's 57 subjects, so no group needs labels of its own."""
    if rubric.applies_to != "flips":
        return cell
    return tuple(level for level in cell if level[0] not in ("group", "severity"))


def audit_coverage(
    study: Study, rubric: Rubric, cells: Mapping[Subject, Hashable], labels: Mapping[Subject, Labels]
) -> Coverage:
    """`cells` has the present population. A subject that no draw has seen joins its cell's undrawn stratum."""

    def audited(subject: Subject) -> bool:
        return subject in labels and labels[subject].audited

    strata: dict[Hashable, list[Subject]] = defaultdict(list)
    sample, drawn, stopped, left = set(), set(), set(), []
    for item in study.audits.items(rubric.name):
        if item.subject not in cells:
            left += [item.subject] if item.draw else []
            continue
        strata[item.stratum].append(item.subject)
        if item.draw or (item.draw == SETTLED_BEFORE and not audited(item.subject)):
            drawn.add(item.subject)
        # Past the first item that nobody has reached, the labelled ones are those that somebody chose.
        # Those settled before the draw are in no random order, so they count only all together, below.
        if not item.draw or item.subject not in labels:
            stopped.add(item.stratum)
        if item.stratum not in stopped:
            sample.add(item.subject)
    placed = {subject for stratum in strata.values() for subject in stratum}
    for subject, cell in cells.items():
        if subject not in placed:
            strata["undrawn", cell].append(subject)
    for stratum in strata.values():
        if all(map(audited, stratum)):
            sample.update(stratum)  # nobody chose among them
    grown = len(study.audits.draws(rubric.name)) > 1
    return Coverage(list(strata.values()), sample, drawn, len(drawn - labels.keys()), left, grown)
