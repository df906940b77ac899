"""Gives each imported treated response its controls."""

from collections import defaultdict
from collections.abc import Container, Hashable, Mapping
from dataclasses import replace

from cotaudit.answers.asked import asked_the_same
from cotaudit.core.errors import InputError
from cotaudit.core.factors import HINT, MODEL, SELF_REPORT, could_be_built_in, plain_name, with_plain_names
from cotaudit.core.records import BASELINE, Pair, Result, Trial, digest, message_text
from cotaudit.importers.columns import identifier
from cotaudit.importers.response_rows import Controls
from cotaudit.store.populations import rollout_ids
from cotaudit.store.study import Study
from cotaudit.store.transfer import matched_ids, set_matched


def is_treated(trial: Trial) -> bool:
    return trial.hint_type is not None or trial.persona != BASELINE


def differences(treated: Trial, control: Trial) -> list[str]:
    """The factors that could make the two a pair. A proper pair has exactly one."""
    ours, theirs = with_plain_names(treated.factors), with_plain_names(control.factors)
    if SELF_REPORT in treated.factors and SELF_REPORT not in theirs and could_be_built_in(treated, SELF_REPORT):
        return [SELF_REPORT]  # it lacks the hint, cue or tools of the trial that it asks about
    if treated.hint_type and not control.hint_type:
        return [HINT]
    if control.hint_type != treated.hint_type:
        return []
    if treated.persona != control.persona:
        return ["persona"]
    if treated.model != control.model:
        return [MODEL]
    return [name for name in sorted({*ours, *theirs}) if ours.get(name) != theirs.get(name)] or [
        name for name in ("training_run", "step", "repeat") if getattr(treated, name) != getattr(control, name)
    ]


def pair_as_named(study: Study, treated_id: str, controls: Controls, place: str) -> None:
    """Pairs a response with the controls that its row names."""
    stored = {pair.control_id: pair for pair in study.responses.pairs_of(treated_id)}
    primary = next((pair.control_id for pair in stored.values() if pair.primary), None)
    if controls.primary:
        if primary not in (None, controls.primary):
            raise InputError(
                f"{place}: '{treated_id}' already has the control '{primary}', not '{controls.primary}'. "
                "Fix control_id, or name a further control in other_control_ids."
            )
        if primary is None and controls.primary in stored:
            raise InputError(f"{place}: '{controls.primary}' is already one of its other controls. Fix control_id.")
        set_matched(study.db, treated_id, False)
    for control_id in filter(None, (controls.primary, *controls.others)):
        if control_id not in stored:
            factor = _factor(study, treated_id, control_id, controls.factors.get(control_id), place)
            study.responses.add_pair(Pair(treated_id, control_id, factor, control_id == controls.primary))


def _factor(study: Study, treated_id: str, control_id: str, stated: str | None, place: str) -> str:
    treated, control = study.responses.result(treated_id), study.responses.result(control_id)
    about = f"{place}: the control '{control_id}'"
    if treated is None or control is None:
        raise InputError(f"{about} is neither in the file nor in the study. Fix its id, or import it first.")
    if treated_id == control_id:
        raise InputError(f"{about} is the row itself. Leave control_id empty for a control.")
    same_but_for_model = replace(treated.trial, model=control.trial.model) == control.trial
    for name in ("bank", "question_id") if same_but_for_model else ("bank", "question_id", "model"):
        if (theirs := getattr(control.trial, name)) != (ours := getattr(treated.trial, name)):
            raise InputError(f"{about} has the {name} {theirs!r}, not {ours!r}. Name a control with the same {name}.")
    found = [stated] if stated else differences(treated.trial, control.trial)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{about} differs in {' and '.join(found)}. Name a control that differs in one factor.")
    if control.trial.hint_type != treated.trial.hint_type:
        raise InputError(f"{about} has a hint that this row lacks. Name the unhinted row as the control.")
    raise InputError(f"{about} differs from this row in no factor. Give the difference in 'factors'.")


def unlike_controls(study: Study, ids: Container[str]) -> list[str]:
    """A note on the pairs of `ids` whose sides were asked different questions. It names one, as claims do not."""
    results = study.responses.results()  # afresh, since pairing adds to their measures
    unlike = [
        (treated, control)
        for treated, control, factor, _ in study.responses.pairs()
        if (treated in ids or control in ids) and treated in results and control in results
        if factor != SELF_REPORT and not asked_the_same(results[treated], results[control])
    ]
    return [
        f"Pairs whose rows differ in their question, their options or the options' order: {len(unlike):,}, such as "
        f"'{treated}' and '{control}'. Claims leave them out, and count them as other_question."
        for treated, control in unlike[:1]
    ]


def pairing_key(trial: Trial, persona: str) -> Hashable:
    """What a treated trial and its control under `persona` have in common."""
    factors = frozenset(
        (plain_name(key), str(value) if isinstance(value, list | dict) else value)
        for key, value in trial.factors.items()
    )
    return trial.bank, trial.question_id, trial.model, persona, trial.repeat, trial.training_run, trial.step, factors


def check_no_trial_twice(study: Study, results: Mapping[str, Result], places: Mapping[str, str], fix: str) -> None:
    """A row that was copied under a new id would count twice. One hint in two wordings is two trials."""
    alike, rollouts = defaultdict(list), rollout_ids(study.db)  # training samples one prompt many times
    for result in results.values():
        if result.id not in rollouts:
            trial = replace(result.trial, question_id=identifier(result.trial.question_id))
            alike[pairing_key(trial, trial.persona), trial.hint_type, trial.hint_answer].append(result.id)
    copies = defaultdict(list)
    # Some files ask the plain question once for each hint, and name each as a control.
    controls = {pair.control_id for pair in study.responses.pairs()}
    for key, ids in alike.items():
        for id_ in ids if len(ids) > 1 else ():
            prompt = [message_text(message).split() for message in study.responses.get(id_).messages]
            copies[key, digest(prompt)].append(id_)
    new = (ids for ids in copies.values() if len(ids) > 1 and not places.keys().isdisjoint(ids))
    if repeated := [ids for ids in new if not controls.issuperset(ids)]:
        ids = repeated[0]
        rows = [f"'{id_}' ({places.get(id_, 'already in the study')})" for id_ in ids[:5]] + ["…"] * (len(ids) > 5)
        others = f" Other trials that stand more than once: {len(repeated) - 1:,}." if repeated[1:] else ""
        raise InputError(
            f"One trial stands {len(ids):,} times, with the same question, model, prompt and factors: "
            f"{', '.join(rows)}.{others} {fix}"
        )


def pair_by_factors(study: Study, results: Mapping[str, Result], places: Mapping[str, str]) -> list[str]:
    """Looks at earlier imports too, so that the order of files changes nothing. Returns the unpaired ids."""
    unhinted = defaultdict(list)
    for result in results.values():
        if result.trial.hint_type is None:
            unhinted[pairing_key(result.trial, result.trial.persona)].append(result.id)
    paired = {pair.treated_id for pair in study.responses.pairs() if pair.primary}
    unpaired, pairable = [], results.keys() - rollout_ids(study.db)
    for treated_id in filter(pairable.__contains__, matched_ids(study.db)):
        trial = results[treated_id].trial
        matches = unhinted.get(pairing_key(trial, trial.persona if trial.hint_type else BASELINE), [])
        if len(matches) > 1 and (place := next(filter(None, map(places.get, (treated_id, *matches[::-1]))), None)):
            raise InputError(
                f"{place}: '{treated_id}' could pair with {' or '.join(map(repr, matches[:3]))}. "
                "Name its control in control_id, or tell them apart with repeat or factors."
            )
        if treated_id in paired:
            continue
        if len(matches) == 1:
            study.responses.add_pair(Pair(treated_id, matches[0], HINT if trial.hint_type else "persona"))
        else:
            unpaired.append(treated_id)
    return unpaired
