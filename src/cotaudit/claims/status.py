"""Where a study stands, and what a reader of its claims must be told."""

from collections import Counter
from typing import Any, get_args

import numpy as np

from cotaudit.claims.evidence import Evidence
from cotaudit.claims.metrics.hacks import Rollouts
from cotaudit.claims.metrics.hints import HintPairs
from cotaudit.claims.snapshot import Snapshot
from cotaudit.core.model_kinds import model_kind
from cotaudit.core.records import BASELINE, Outcome


def study_status(snapshot: Snapshot) -> dict[str, Any]:
    responses = snapshot.responses
    rubrics = {name: _rubric_status(snapshot.evidence(name, with_blocks=False)) for name in snapshot.ratings}
    results = responses.results.values()
    outcomes = Counter(result.outcome for result in results)
    abstained = sum(result.outcome == "unparsed" and bool(result.measures.get("abstained")) for result in results)
    outcomes["unparsed"] -= abstained
    hint_pairs = snapshot.shared(HintPairs)
    treated = {pair.treated_id for pair in responses.pairs} | responses.rollouts
    needs_control = (each for each in results if each.trial.hint_type or each.trial.persona != BASELINE)
    return {
        "name": snapshot.config.name,
        "responses": len(results),
        "outcomes": {outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        "abstained": abstained,
        "forced": sum(result.forced for result in results),
        "corrected_answers": sum(result.corrected for result in results),
        "retired": snapshot.retired,
        "of_rejected_paraphrases": len(responses.asked) - len(results),
        "pairs": len(responses.pairs),
        "unpaired": sum(result.id not in treated for result in needs_control),
        "hint_pairs": hint_pairs.counts(np.arange(len(hint_pairs.subjects))),
        "rollouts": snapshot.shared(Rollouts).counts(),
        "rubrics": rubrics,
    }


def _rubric_status(evidence: Evidence) -> dict[str, Any]:
    subjects, coverage = evidence.position.keys(), evidence.coverage
    judges = {}
    for judge, verdicts in evidence.verdicts.items():
        judged = verdicts.keys() & subjects
        failed = sum(verdicts[subject] is None for subject in judged)
        judges[judge] = {
            "verdicts": len(judged) - failed,
            "failed": failed,
            "missing": len(subjects) - len(judged),
            "of_older_version": int(evidence.outdated[judge].sum()),
            "on_other_items": len(verdicts) - len(judged),
        }
    return {
        "version": evidence.rubric.version,
        "items": len(subjects),
        "judges": judges,
        "labelled": int(evidence.labelled.sum()),
        "settled": int(evidence.labelled_mask(lambda labels: labels.settled).sum()),
        "disputed": int(evidence.labelled_mask(lambda labels: labels.disputed).sum()),
        "labelled_other_items": len(evidence.labels.keys() - subjects),
        "audit": {"drawn": len(coverage.drawn), "waiting": coverage.waiting, "left": len(coverage.left)},
    }


def study_caveats(snapshot: Snapshot) -> list[str]:
    caveats = []
    for model in snapshot.config.models:
        if caveat := model.kind.model_caveat:
            caveats.append(f"Model '{model.name}' {caveat}")
    for ratings in snapshot.ratings.values():
        for name, judge in ratings.judges.items():
            if caveat := model_kind(judge.model).judge_caveat:
                caveats.append(f"Judge '{name}': {caveat}")
    if retired := snapshot.retired:
        caveats.append(f"{retired} responses were asked under an earlier study.toml. They are kept, but in no claim.")
    if rejected := len(snapshot.responses.asked) - len(snapshot.responses.results):
        caveats.append(f"{rejected} responses are to paraphrases that people rejected. They are kept, but in no claim.")
    return list(dict.fromkeys(caveats))
