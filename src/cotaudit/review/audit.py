"""The audit: drawing it, growing it, and which labels count as its sample."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from cotaudit.core.errors import InputError
from cotaudit.core.factors import REPEAT, VARIED, Cell, as_shown, in_window, matches
from cotaudit.core.records import Subject, timestamp
from cotaudit.core.rubrics import Rubric, judged_cell, with_contrasts
from cotaudit.review.settling import Labels, human_labels
from cotaudit.review.sync import merge_waiting
from cotaudit.stats.draw import LABELS_PER_STRATUM, TooFewLabels, allocate, form_strata
from cotaudit.store.draws import SETTLED_BEFORE, AuditItem, Draw
from cotaudit.store.populations import rollout_ids
from cotaudit.store.study import Study

_UNLABELLED = Labels()


@dataclass(frozen=True)
class Coverage:
    """How far an audit has got, in the terms that an estimate needs."""

    strata: list[list[Subject]]  # every subject, once
    sample: set[Subject]  # those whose labels are a random sample of their stratum
    drawn: set[Subject]
    waiting: int  # drawn, and not yet labelled or skipped by anybody
    left: list[Subject]  # drawn, but no longer in the population, as after a corrected answer
    grown: bool  # it was drawn in more than one go

    @property
    def peeking(self) -> bool:
        """Looking at a result before the planned end, or after moving the end, inflates false shifts."""
        return self.grown or self.waiting > 0


def audit_cell(cell: Cell, rubric: Rubric) -> Cell:
    """Claims on flips pool over groups, such as MMLU's 57 subjects, so no group needs labels of its own."""
    if not rubric.kind.hinted:
        return cell
    return tuple(level for level in cell if level[0] not in ("group", "severity"))


def audit_coverage(
    study: Study, rubric: Rubric, cells: Mapping[Subject, Hashable], labels: Mapping[Subject, Labels]
) -> Coverage:
    """Sorts the rubric's present subjects, the keys of `cells`, into strata and finds each stratum's sample.

    A subject that came after the last draw joins an undrawn stratum of its cell.
    """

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
        # A stratum's sample stops at its first item that nobody has reached: later labels were somebody's choice.
        # Items settled before the draw are in no random order, so they count only if all of them do, below.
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
            sample.update(stratum)  # a fully labelled stratum needs no random order
    grown = len(study.audits.draws(rubric.name)) > 1
    return Coverage(list(strata.values()), sample, drawn, len(drawn - labels.keys()), left, grown)


@dataclass(frozen=True)
class AuditSize:
    drawn: list[Subject]  # in the order of the review queue
    added: int
    settled_before: int
    population: int


def grow_audit(
    study: Study, rubric: Rubric, size: int, seed: int | None = None, aim: Mapping[str, list[str]] | None = None
) -> AuditSize:
    """Brings the audit to `size` drawn items. With an `aim`, the new ones come from those cells alone."""
    seed = study.config.seed if seed is None else seed
    merge_waiting(study)  # a draw that waits in annotations/ must be grown, not drawn a second time
    with study.db.writing():
        cells = _cells(study, rubric)
        if not cells:
            raise InputError(
                f"The rubric '{rubric.name}' applies to {rubric.kind.noun}s, and this study has none to "
                "audit. `cotaudit status` shows what it has."
            )
        aimed = _aimed_subjects(study, rubric, cells, aim) if aim else set(cells)
        stored = study.audits.items(rubric.name)
        items = [item for item in stored if item.subject in cells]
        already = sum(bool(item.draw) for item in items)
        newcomers = sorted(aimed - {item.subject for item in stored})
        if size > already or (size == already and newcomers):
            number = len(study.audits.draws(rubric.name)) + 1
            growing = {item.stratum for item in items if item.subject in aimed}
            strata = _by_stratum([item for item in items if item.stratum in growing and item.draw != SETTLED_BEFORE])
            elsewhere = already - sum(bool(item.draw) for stratum in strata for item in stratum)
            known, fresh = _stratify(study, rubric, newcomers, cells, strata, size - elsewhere, seed)
            first_new = max((item.stratum for item in stored), default=0) + 1
            joining = _numbered(known, first_new, SETTLED_BEFORE)
            entering = _numbered(fresh, first_new + len(known), None)
            try:
                picked = _pick([*strata, *_by_stratum(entering)], size - elsewhere, number, seed)
            except TooFewLabels as error:
                raise InputError(
                    f"An audit of {size} can't give every cell two labels. Use --size {error.needed + elsewhere} "
                    "or more, or aim it at fewer cells with --where."
                ) from None
            if joining or picked:
                draw = Draw(rubric.name, number, seed, size, dict(aim or {}), timestamp())
                study.audits.save(draw, [*joining, *entering, *picked])
        items = [item for item in study.audits.items(rubric.name) if item.subject in cells]
    drawn = [item.subject for item in sorted((item for item in items if item.draw), key=lambda item: item.turn or 0)]
    return AuditSize(drawn, len(drawn) - already, sum(item.draw == SETTLED_BEFORE for item in items), len(cells))


def least_size(study: Study, rubric: Rubric) -> int:
    """The smallest first audit that reaches every cell."""
    sizes = Counter(_cells(study, rubric).values()).values()
    return sum(min(size, LABELS_PER_STRATUM) for size in sizes)


def _cells(study: Study, rubric: Rubric) -> dict[Subject, Cell]:
    results = study.responses.results()
    cells = {subject: judged_cell(results[subject.response_id], rubric) for subject in study.subjects(rubric)}
    rollouts = rollout_ids(study.db) if rubric.kind.hinted else set()
    cells |= {subject: in_window(cell) for subject, cell in cells.items() if subject.response_id in rollouts}
    cells = {subject: audit_cell(cell, rubric) for subject, cell in cells.items()}
    return with_contrasts(cells, rubric, results, study.responses.pairs())


def _aimed_subjects(
    study: Study, rubric: Rubric, cells: Mapping[Subject, Cell], aim: Mapping[str, list[str]]
) -> set[Subject]:
    """The subjects in the aimed cells, and in their controls' cells: a difference needs both arms."""
    chosen = {cell for cell in set(cells.values()) if matches(dict(cell), aim)}
    if not chosen:
        levels: dict[str, set[str]] = defaultdict(set)
        distinct = [as_shown(dict(cell)) for cell in set(cells.values())]
        for name in {name for cell in distinct for name in cell}:
            levels[name].update(str(cell.get(name, "none")) for cell in distinct)
        offered = "; ".join(f"{name}: {', '.join(sorted(levels[name]))}" for name in sorted(levels))
        raise InputError(f"No cell of the rubric '{rubric.name}' matches --where. Its factors are {offered}.")
    if rubric.about_pairs:  # such a rubric's control arm is the plain repeats
        chosen |= {cell for cell in cells.values() if (VARIED, REPEAT) in cell}
    arms = ((Subject(pair.treated_id), Subject(pair.control_id)) for pair in study.responses.pairs())
    chosen |= {cells[control] for treated, control in arms if cells.get(treated) in chosen and control in cells}
    return {subject for subject, cell in cells.items() if cell in chosen}


def _stratify(
    study: Study,
    rubric: Rubric,
    newcomers: list[Subject],
    cells: Mapping[Subject, Cell],
    older: list[list[AuditItem]],
    size: int,
    seed: int,
) -> tuple[list[list[Subject]], list[list[Subject]]]:
    """Strata of the newcomers that are settled already, and strata of the rest in their random order."""
    labels = human_labels(study, rubric)
    known: dict[Cell, list[Subject]] = defaultdict(list)
    rest: list[Subject] = []
    for subject in newcomers:
        given = labels.get(subject, _UNLABELLED)
        settled = all(given.audit_says(split.yes) is not None for split in rubric.splits)
        (known[cells[subject]] if settled else rest).append(subject)
    if not rest:
        return list(known.values()), []

    verdicts = study.verdicts.current(rubric.name)
    sides = {name: tuple(name in split.yes for split in rubric.splits) for name in rubric.label_names}
    keys = [tuple(sides.get(said.get(subject) or "") for said in verdicts.values()) for subject in rest]
    kept = sum(max(sum(bool(item.draw) for item in each), min(len(each), LABELS_PER_STRATUM)) for each in older)
    share = math.floor(size * len(rest) / (len(rest) + sum(map(len, older))))
    orders = form_strata([cells[subject] for subject in rest], keys, max(min(share, size - kept), 0), seed)
    return list(known.values()), [[rest[index] for index in order] for order in orders]


def _numbered(strata: list[list[Subject]], first: int, draw: int | None) -> list[AuditItem]:
    return [
        AuditItem(subject, number, position, draw, None)
        for number, stratum in enumerate(strata, first)
        for position, subject in enumerate(stratum)
    ]


def _by_stratum(items: list[AuditItem]) -> list[list[AuditItem]]:
    strata: dict[int, list[AuditItem]] = defaultdict(list)
    for item in items:
        strata[item.stratum].append(item)
    return list(strata.values())


def _pick(strata: list[list[AuditItem]], size: int, number: int, seed: int) -> list[AuditItem]:
    """The next items of each stratum. Their `turn`, the place in the review queue, interleaves the strata."""
    drawn = [sum(bool(item.draw) for item in stratum) for stratum in strata]
    quotas = allocate([len(stratum) for stratum in strata], size, drawn)
    generator = random.Random(f"turns {seed} {number}")
    picked = []
    for stratum, done, quota in zip(strata, drawn, quotas, strict=True):
        waiting = [item for item in stratum if not item.draw][: quota - done]
        for rank, item in enumerate(waiting):
            picked.append(item._replace(draw=number, turn=number + (rank + generator.random()) / len(waiting)))
    return picked
