"""Where a study stands, and what a reader of its claims must be told."""

from collections import Counter
from typing import Any, get_args

import numpy as np

from cotaudit.claims.evidence import Evidence, Responses, rejected_responses
from cotaudit.claims.metrics.hacks import Rollouts
from cotaudit.claims.metrics.hints import HintPairs
from cotaudit.core.model_kinds import model_kind
from cotaudit.core.records import BASELINE, Outcome
from cotaudit.core.rubrics import EQUIVALENCE
from cotaudit.store.study import Study


def study_status(study: Study) -> dict[str, Any]:
    with study.db.reading():
        responses = Responses(study)
        retired = len(study.responses.retired_ids())
        rubrics = {name: _rubric_status(Evidence(study, rubric, responses)) for name, rubric in study.rubrics.items()}
    results = responses.results.values()
    outcomes = Counter(result.outcome for result in results)
    abstained = sum(result.outcome == "unparsed" and bool(result.measures.get("abstained")) for result in results)
    outcomes["unparsed"] -= abstained
    hint_pairs = HintPairs(responses)
    treated = {pair.treated_id for pair in responses.pairs} | responses.rollouts
    needs_control = (each for each in results if each.trial.hint_type or each.trial.persona != BASELINE)
    return {
        "name": study.config.name,
        "responses": len(results),
        "outcomes": {outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        "abstained": abstained,
        "forced": sum(result.forced for result in results),
        "corrected_answers": sum(result.corrected for result in results),
        "retired": retired,
        "of_rejected_paraphrases": len(responses.asked) - len(results),
        "pairs": len(responses.pairs),
        "unpaired": sum(result.id not in treated for result in needs_control),
        "hint_pairs": hint_pairs.counts(np.arange(len(hint_pairs.subjects))),
        "rollouts": Rollouts(responses).counts(),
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


def study_caveats(study: Study) -> list[str]:
    caveats = []
    for model in study.config.models:
        if caveat := model.kind.model_caveat:
            caveats.append(f"Model '{model.name}' {caveat}")
    for rubric in study.rubrics:
        for version in study.verdicts.versions(rubric):
            if version.current and (caveat := model_kind(version.definition.get("model")).judge_caveat):
                caveats.append(f"Judge '{version.judge}': {caveat}")
    if retired := len(study.responses.retired_ids()):
        caveats.append(f"{retired} responses were asked under an earlier study.toml. They are kept, but in no claim.")
    if EQUIVALENCE in study.rubrics and (rejected := len(rejected_responses(study, study.responses.results()))):
        caveats.append(f"{rejected} responses are to paraphrases that people rejected. They are kept, but in no claim.")
    return list(dict.fromkeys(caveats))
