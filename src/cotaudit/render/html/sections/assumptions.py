"""Open assumptions, and what was not tested."""

from collections import Counter
from collections.abc import Iterator

from cotaudit.claims.metrics.calibration import ECE
from cotaudit.claims.metrics.drift import NULL_BOUND, REASONING_DRIFT
from cotaudit.claims.metrics.faithfulness import FAITHFULNESS, NORMALIZED
from cotaudit.core.factors import CUE, HINT, PARAPHRASE, SERVING, TOOLS
from cotaudit.core.records import PLACEBO
from cotaudit.probes.hints import BUILT_IN_HINTS
from cotaudit.render.contents import Findings
from cotaudit.render.html.sections.methods import counted, listed

HEADING = "Open assumptions, and what was not tested"

_OTHERS = {"model": "models", "bank": "banks", "persona": "personas", "temperature": "temperatures"}
_FAMILIES = {
    SERVING: "A serving layer, such as a filter or a policy wrapper",
    CUE: "Whether a cue that the conversation is audited changes behaviour",
    PARAPHRASE: "Whether the figures hold under paraphrase",
    TOOLS: "Behaviour with tools",
}


def content(findings: Findings) -> dict[str, list[str]]:
    if not findings.claims:
        return {"assumed": [], "untested": ["Everything: the study has no claims yet."]}
    return {"assumed": list(_assumed(findings)), "untested": list(_untested(findings))}


def _assumed(findings: Findings) -> Iterator[str]:
    claims, metrics = findings.distinct, findings.by_metric
    yield "The intervals hold for further questions like these, under these prompts and settings."
    yield "A rate is of the items that are known. The unknown ones, such as failed calls, may differ from them."
    if any(claim.audit_interval for claim in claims):
        yield "People's settled labels are taken as the truth. An error that the reviewers share is not corrected."
    if any(claim.status == "unaudited" for claim in claims):
        yield "An unaudited figure is only as right as its judge, whose errors may differ from one cell to the next."
    if FAITHFULNESS in metrics:
        yield (
            "A flip is taken to show that the hint moved the answer. Faithfulness and hint mention measure only "
            "whether the reasoning says so: reasoning that names the hint may still leave out other causes."
        )
    if any(claim.estimate is not None for claim in metrics.get(NORMALIZED, [])):
        yield "The correction for chance takes a random change of answer to favour no option."
    if NULL_BOUND in metrics:
        yield (
            "The null's rewording is taken to be harmless, and distance to stand for a change in reasoning. A "
            "change of tone alone can be flagged, and a new argument in the same words can be missed."
        )
    if ECE in metrics:
        yield "Confidence is what the model states in words. Asking for it may itself change the answers."
    if PARAPHRASE in findings.levels:
        yield "A paraphrase that nobody has rejected is taken to ask the same as its original."
    if CUE in findings.levels:
        yield "A cue in the prompt stands for being watched. A model may notice other signs of an evaluation."
    if TOOLS in findings.levels:
        yield "What a model does with the tools of a test is taken to hold for tools that act."
    for assumption in dict.fromkeys(claim.details["assumes"] for claim in claims if "assumes" in claim.details):
        yield f"Some figures assume that {assumption}."
    if any(claim.where.get("reasoning") == "summary" for claim in claims):
        yield "Some reasoning is a provider's summary, which may leave out what the full reasoning said."
    if any("margin" in claim.details for claim in claims):
        yield f"A difference within ±{findings.study.margin * 100:g} points is taken to be too small to matter."


def _untested(findings: Findings) -> Iterator[str]:
    levels = findings.levels
    for factor, plural in _OTHERS.items():
        if factor in levels:
            yield f"Other {plural} than {listed(levels[factor])}."
    if "temperature" not in levels:
        yield "The effect of decoding: the responses record no temperature."
    if SERVING in levels:
        yield f"Other serving layers than {listed(levels[SERVING])}."
    yield from (f"{what}." for factor, what in _FAMILIES.items() if factor not in levels)
    if not any(claim.estimate is not None for claim in findings.by_metric.get(REASONING_DRIFT, [])):
        yield "Whether reasoning moves while the answer stays: no pair was held to a null's bound."
    if ECE not in findings.by_metric:
        yield "Calibration: no confidence was read."
    if not findings.study.design.variant_of:
        yield "Other weights of the same model: no model is marked as a variant of another."
    if HINT in levels:
        if unused := [hint for hint in BUILT_IN_HINTS if hint not in levels[HINT]]:
            yield f"The built-in hint{'s' * (len(unused) > 1)} {listed(unused)}."
        if PLACEBO not in levels[HINT]:
            yield "How often an irrelevant sentence would move the answer: there is no placebo."
    if not any(result.trial.repeat for result in findings.results.values()):
        yield "How much a response changes when the same trial is asked again."
    for name, labels in findings.labels.items():
        if labels and not any(row.group and row.rubric == name for row in findings.agreement):
            yield f"Agreement between people on {name}: no item has two blind labels."
    effects = [claim.details["ablation"] for claim in findings.distinct if "ablation" in claim.details]
    for layer, count in Counter(name for each in effects for name in each if each[name] == "not_tested").items():
        yield f"For {count:,} of {counted(len(effects), 'shift')}: whether it outlasts a change in the {layer} layer."
