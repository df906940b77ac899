"""A blind copy of the audit's open work, for a reviewer on another machine."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit

from cotaudit.core.errors import InputError
from cotaudit.core.factors import TOOLS
from cotaudit.core.records import Response, Subject, Trial, timestamp
from cotaudit.core.rubrics import Rubric
from cotaudit.review.blindness import Blindness, audit_subjects, blind_labels_missing
from cotaudit.review.inbox import PACK_NAME
from cotaudit.review.settling import Labels, human_labels
from cotaudit.review.sync import merge_waiting
from cotaudit.store.draws import AuditItem, Draw
from cotaudit.store.queue_queries import QueueQueries
from cotaudit.store.study import Study
from cotaudit.store.transfer import replace_rubrics, stored_names, stored_raters
from cotaudit.store.verdicts import stored_rubrics
from cotaudit.study.folder import rubric_files, write_files

HIDDEN = "hidden"


@dataclass(frozen=True)
class Packed:
    rater: str
    items: dict[str, int]  # by rubric
    drawn: int
    telling_id: str | None  # a response id that has a model's name in it, if there is any


def _open_items(study: Study, rubric: Rubric, rater: str, share: tuple[int, int]) -> list[Subject]:
    labels, wanted = human_labels(study, rubric), set(audit_subjects(study, rubric))
    # Shares go by place in the whole queue, so that a new label or a corrected answer moves no item to another.
    places = [item.subject for item in study.audits.queue(rubric.name)]
    places += QueueQueries(study.db, rubric).settled_before()
    blindness, chosen = Blindness(study, rater), []
    for place, subject in enumerate(places):
        given = labels.get(subject) or Labels()
        # A second label falls to the next share, since whoever has this one gave the first.
        in_share = (place + len(given.blind)) % share[1] == share[0] - 1
        met = rater in given.latest or rater in given.skipped_by or blindness.has_seen(subject)
        if in_share and not met and subject in wanted and blind_labels_missing(study, subject, given):
            chosen.append(subject)
    return chosen


def pack(study: Study, rater: str, out: Path, share: tuple[int, int] = (1, 1)) -> Packed:
    """Writes the pack to `out`. It is built from nothing, so its database file never held what must stay unseen."""
    if not (rater := rater.strip()):
        raise InputError("--for is empty. Give the reviewer's name.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder, and may hold someone's labels. Name a new one with --out.")
    merge_waiting(study)  # or items that have been labelled would go out again
    with study.db.reading():
        known = stored_raters(study.db)
        if rater not in known:
            rater = next((name for name in known if name.casefold() == rater.casefold()), rater)
        drawn = sum(len(audit_subjects(study, rubric)) for rubric in study.rubrics.values())
        if not drawn:
            raise InputError("There is no audit to pack. Draw one with `cotaudit sample`.")
        work = {name: _open_items(study, rubric, rater, share) for name, rubric in study.rubrics.items()}
        if not (work := {name: subjects for name, subjects in work.items() if subjects}):
            raise InputError(f"No drawn item in this share needs a label from {rater}. `cotaudit sample` draws more.")
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".cotaudit-") as scratch:
            ids = _build(study, Path(scratch) / "pack", rater, work)
            if target.exists():
                target.rmdir()
            (Path(scratch) / "pack").rename(target)
        models = [name.casefold() for name in stored_names(study.db, "model")]
    with_model_name = (
        id_ for id_ in ids if len(models) > 1 and any(len(m) > 2 and m in id_.casefold() for m in models)
    )
    return Packed(rater, {name: len(subjects) for name, subjects in work.items()}, drawn, next(with_model_name, None))


def _build(study: Study, folder: Path, rater: str, work: dict[str, list[Subject]]) -> list[str]:
    (folder / "annotations").mkdir(parents=True)
    files = rubric_files(folder, study.rubrics.values())
    settings = {
        "name": f"{PACK_NAME}{rater}"[:200],
        "rubrics": [{"path": name} for name in files],
        "audit": {"overlap": 0, **study.config.audit.model_dump(include={"settle", "same_meaning"}, exclude_none=True)},
    }
    write_files(folder, {**files, "study.toml": tomlkit.dumps(settings).encode(), ".gitignore": b"study.db*\n"})
    subjects = [subject for subjects in work.values() for subject in subjects]
    pairs = [pair for each in subjects for pair in study.responses.pairs_of(each.response_id) if pair.subject == each]
    ids = list(dict.fromkeys([*(each.response_id for each in subjects), *(pair.control_id for pair in pairs)]))
    with Study(folder) as packed, packed.db.writing():
        replace_rubrics(packed.db, stored_rubrics(study.db))
        packed.db.set_setting("packed_for", rater)
        for response_id in ids:
            packed.responses.add(_blinded(study.responses.get(response_id)))
            if (result := study.responses.result(response_id)) and result.corrected:
                packed.responses.correct_answer(response_id, result.answer)
        for pair in pairs:
            packed.responses.add_pair(pair)
        for rubric, queue in work.items():
            # One stratum, and turns counted afresh: their spacing would give the strata away.
            items = (AuditItem(subject, 1, place, 1, float(place)) for place, subject in enumerate(queue))
            packed.audits.save(Draw(rubric, 1, 0, len(queue), {}, timestamp()), items)
    return ids


def _blinded(response: Response) -> Response:
    shown = {name: getattr(response.trial, name) for name in ("options", "correct", "hint_type", "hint_answer")}
    offered = {TOOLS: True} if response.trial.factors.get(TOOLS) else {}  # or tool_use would not apply to it
    trial = Trial(response.trial.question_id, model=HIDDEN, persona=HIDDEN, factors=offered, **shown)
    # A provider's error names its model and its address.
    reply = replace(response.reply, error=response.reply.error and "The call failed.")
    return Response(response.id, trial, response.messages, reply)
