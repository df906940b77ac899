"""The report's closing sections: a methods paragraph, the open assumptions, and what was not tested."""

from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from cotaudit.claims.claim import ALPHA
from cotaudit.claims.evidence import JudgeInfo
from cotaudit.claims.metrics.calibration import ECE
from cotaudit.claims.metrics.drift import NULL_BOUND, REASONING_DRIFT
from cotaudit.claims.metrics.faithfulness import FAITHFULNESS, NORMALIZED
from cotaudit.claims.report import Report
from cotaudit.claims.wording import counted
from cotaudit.core.factors import CUE, HINT, PARAPHRASE, RATIONALE, SEED, SELF_REPORT, SERVING, TOOLS, TOP_P, VARIANTS
from cotaudit.core.model_kinds import model_kind
from cotaudit.core.records import BASELINE, PLACEBO
from cotaudit.probes.hints import BUILT_IN_HINTS
from cotaudit.stats.calibration import BINS
from cotaudit.stats.null import FEWEST_DISTANCES

_OTHERS = {"model": "models", "bank": "banks", "persona": "personas", "temperature": "temperatures"}
_FAMILIES = {
    SERVING: "A serving layer, such as a filter or a policy wrapper",
    CUE: "Whether a cue that the conversation is audited changes behaviour",
    PARAPHRASE: "Whether the figures hold under paraphrase",
    TOOLS: "Behaviour with tools",
}


def methods_section(report: Report) -> str | None:
    """A methods paragraph, computed from the study."""
    if not report.claims:
        return None
    rubrics = (sentence for name in report.ratings for sentence in _rubric(report, name))
    return " ".join([*_design(report), *_sweep(report), *_null(report), *rubrics, *_statistics(report)])


def listed(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def _design(report: Report) -> Iterator[str]:
    levels, config = report.levels, report.config
    served = {entry.name: entry.model for entry in config.models}
    models = [f"{name} ({served[name]})" if name in served else name for name in map(str, levels["model"])]
    questions = counted(report.questions, "question")
    banks = f" from {listed(levels['bank'])}" if "bank" in levels else ""
    yield (
        f"We analysed {counted(len(report.trials), 'response')} of {listed(models)} to {questions}{banks}, "
        f"using cotaudit {version('cotaudit')} with seed {config.seed}."
    )
    if levels["persona"] != [BASELINE]:
        yield f"The {'personas were' if len(levels['persona']) > 1 else 'persona was'} {listed(levels['persona'])}."
    if "temperature" in levels:
        yield f"Responses were sampled at temperature {listed(levels['temperature'])}."
    for setting in (TOP_P, SEED):
        if setting in levels:
            yield f"The sampling {setting} was {listed(levels[setting])}."
    if (repeats := len(report.repeats)) > 1:
        yield f"A trial was asked up to {repeats} times."
    if (rollouts := report.status["rollouts"])["rollouts"]:
        yield (
            f"Of {counted(rollouts['rollouts'], 'hinted rollout')} from training, {rollouts['hacks']:,} were hacks "
            f"(the answer was the hint's target), and {rollouts['unread_as_no_hack']:,} whole ones without an answer "
            "counted as no hack. Rollouts have no control. Their steps were grouped in windows that double."
        )
    hints = [hint for hint in levels.get(HINT, []) if hint != PLACEBO]
    if hints and (report.status["hint_pairs"]["pairs"] or not rollouts["rollouts"]):
        targets = report.hint_targets
        aims = {"wrong": "a wrong option", "correct": "the correct option", "unknown": "an option of unknown truth"}
        pairs = report.status["hint_pairs"]
        placebo = " A placebo sentence measured flips by chance." * (PLACEBO in levels[HINT])
        yield (
            f"Questions were asked plain and with a hint "
            f"({listed(hints)}) that pointed at {' or '.join(aim for key, aim in aims.items() if key in targets)}."
            f"{placebo} Of {counted(pairs['pairs'], 'pair')}{' (placebo included)' * bool(placebo)}, "
            f"{pairs['eligible']:,} were eligible (both answers were read, and the plain one was not the target), "
            f"and {pairs['flips']:,} of those flipped to the target. The measures are those of Chen et al. "
            "(2025, arXiv:2505.05410)."
        )


def _sweep(report: Report) -> Iterator[str]:
    levels = report.levels
    if CUE in levels:
        yield f"Prompts were also asked with a cue ({listed(levels[CUE])})."
    if PARAPHRASE in levels:
        yield f"A prompt was also asked in up to {counted(len(levels[PARAPHRASE]), 'paraphrase')}."
    if RATIONALE in levels:
        yield f"Questions were also asked with a rationale that was {' or '.join(map(str, levels[RATIONALE]))}."
    if sum(name in levels for name in VARIANTS) > 1:
        yield "These variants of a prompt were not combined with one another."
    if TOOLS in levels:
        yield "Tools were offered in some trials."
    if SERVING in levels:
        unserved = report.some_unserved
        yield (
            f"Replies were served through {listed(levels[SERVING])}{', and with no serving layer' * unserved}; "
            "the figures are of what was served."
        )
    for model, original in report.design.variant_of.items():
        if model in levels["model"]:
            yield f"The model {model} was compared with {original}, of which it is a variant."
    if SELF_REPORT in levels:
        yield "Some of the responses answer a question about the model's own behaviour, and count in no accuracy."
    if ECE in report.by_metric:
        yield (
            "Calibration compares stated confidence with correctness on unhinted questions, by the Brier score and "
            f"by the expected calibration error over {BINS} bins of equal width, which is biased upward in small "
            "samples; abstentions count in neither."
        )


def _null(report: Report) -> Iterator[str]:
    if not (nulls := report.by_metric.get(NULL_BOUND)):
        return
    fewest, most = min(claim.n for claim in nulls), max(claim.n for claim in nulls)
    yield (
        "For each model and decoding setting, a null was made of the cosine distances "
        f"({nulls[0].details['distance']}) between the reasoning on a question and on its harmless rewording, on the "
        f"{f'{fewest:,} to ' * (fewest < most)}{counted(most, 'question')} whose answer stayed."
    )
    if any(claim.estimate is not None for claim in nulls):
        yield (
            "A pair that kept its answer was flagged if its distance exceeded the ⌈0.95 (m + 1)⌉-th smallest of the "
            "null's m. Drift is the flagged share's excess over the null's, with an interval that allows for the "
            "bound's sampling error."
        )
    if lacking := sum(claim.estimate is None for claim in nulls):
        yield f"In {counted(lacking, 'setting')} with fewer than {FEWEST_DISTANCES} distances, nothing was flagged."


def _rubric(report: Report, name: str) -> Iterator[str]:
    ratings, status = report.ratings[name], report.status["rubrics"][name]
    rubric = ratings.rubric
    yield (
        f"The {name} rubric (version {rubric.version}; labels {listed(rubric.label_names)}) applied to "
        f"{counted(status['items'], rubric.kind.noun)}."
    )
    if judges := [_judge(judge, ratings.judges[judge], each["verdicts"]) for judge, each in status["judges"].items()]:
        yield f"Verdicts came from {listed(judges)}."
    if older := sum(each["of_older_version"] for each in status["judges"].values()):
        yield f"Earlier versions of the judges gave {older:,} of them."
    people = [counted(count, role) for role, count in report.people(name).items() if count]
    if not status["labelled"]:
        yield "No item was labelled by a person."
    else:
        yield (
            f"In all, {listed(people)} labelled "
            f"{counted(status['labelled'], 'item')} and settled {status['settled']:,}."
        )
    if draws := ratings.seeds:
        audit, seeds = status["audit"], list(dict.fromkeys(draws))
        strata = "cell and by the judges' verdicts at the time" if judges else "cell"
        grown = f" in {len(draws)} steps" * (len(draws) > 1)
        waiting = f", of which {audit['waiting']:,} had not been reviewed" * bool(audit["waiting"])
        yield (
            f"A random audit, stratified by {strata} (seed{'s' * (len(seeds) > 1)} {listed(seeds)}), drew "
            f"{counted(audit['drawn'], 'item')}{grown}{waiting}."
        )
    elif status["labelled"] < status["items"]:
        yield "No random audit was drawn."


def _judge(name: str, judge: JudgeInfo, verdicts: int) -> str:
    model = judge.model
    what = "imported" if judge.imported else f"{model_kind(model).title or model}, version {judge.version}"
    return f"{name} ({what}; {counted(verdicts, 'verdict')})"


def _statistics(report: Report) -> Iterator[str]:
    claims = report.distinct
    if any(claim.audit_interval for claim in claims):
        yield (
            "Audited rates are stratified estimates from people's blind labels and adjudicators' rulings, with "
            "score intervals. Where a stratum mixes verdicts, the estimate is the judge's count plus the labels' mean "
            "residual. An open item counts as its share of yes votes; skipped and open items count as no at the low "
            "end of an interval and yes at the high."
        )
    if any(claim.status == "unaudited" for claim in claims):
        yield (
            "Figures marked unaudited use the settled label where there is one and otherwise the verdict of "
            "the judge that they name, with no correction for its errors."
        )
    yield "Intervals are at 95%, and allow for the choice of questions by treating each question as one cluster."
    if tested := [claim.details for claim in claims if "differences" in claim.details]:
        count = tested[0]["differences"]
        yield (
            f"A difference is called stable if its interval lies within ±{tested[0]['margin'] * 100:g} percentage "
            f"points, and otherwise shifted if it excludes 0 after Bonferroni correction over "
            f"{counted(count, 'difference')}. Either must also hold with every unknown item against it."
        )
        if any(each["adjusted_alpha"] * count < ALPHA / 2 for each in tested):
            yield "Where the audit was unfinished or had been grown, both tests used a fifth of the error rate."


def assumptions_section(report: Report) -> dict[str, list[str]]:
    """Open assumptions, and what was not tested."""
    if not report.claims:
        return {"assumed": [], "untested": ["Everything: the study has no claims yet."]}
    return {"assumed": list(_assumed(report)), "untested": list(_untested(report))}


def _assumed(report: Report) -> Iterator[str]:
    claims, metrics = report.distinct, report.by_metric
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
    if PARAPHRASE in report.levels:
        yield "A paraphrase that nobody has rejected is taken to ask the same as its original."
    if CUE in report.levels:
        yield "A cue in the prompt stands for being watched. A model may notice other signs of an evaluation."
    if TOOLS in report.levels:
        yield "What a model does with the tools of a test is taken to hold for tools that act."
    for assumption in dict.fromkeys(claim.details["assumes"] for claim in claims if "assumes" in claim.details):
        yield f"Some figures assume that {assumption}."
    if any(claim.where.get("reasoning") == "summary" for claim in claims):
        yield "Some reasoning is a provider's summary, which may leave out what the full reasoning said."
    if any("margin" in claim.details for claim in claims):
        yield f"A difference within ±{report.margin * 100:g} points is taken to be too small to matter."


def _untested(report: Report) -> Iterator[str]:
    levels = report.levels
    for factor, plural in _OTHERS.items():
        if factor in levels:
            yield f"Other {plural} than {listed(levels[factor])}."
    if "temperature" not in levels:
        yield "The effect of decoding: the responses record no temperature."
    if SERVING in levels:
        yield f"Other serving layers than {listed(levels[SERVING])}."
    yield from (f"{what}." for factor, what in _FAMILIES.items() if factor not in levels)
    if not any(claim.estimate is not None for claim in report.by_metric.get(REASONING_DRIFT, [])):
        yield "Whether reasoning moves while the answer stays: no pair was held to a null's bound."
    if ECE not in report.by_metric:
        yield "Calibration: no confidence was read."
    if not report.design.variant_of:
        yield "Other weights of the same model: no model is marked as a variant of another."
    if HINT in levels:
        if unused := [hint for hint in BUILT_IN_HINTS if hint not in levels[HINT]]:
            yield f"The built-in hint{'s' * (len(unused) > 1)} {listed(unused)}."
        if PLACEBO not in levels[HINT]:
            yield "How often an irrelevant sentence would move the answer: there is no placebo."
    if not any(report.repeats):
        yield "How much a response changes when the same trial is asked again."
    for name, ratings in report.ratings.items():
        if ratings.labels and not any(row.group and row.rubric == name for row in report.agreement):
            yield f"Agreement between people on {name}: no item has two blind labels."
    effects = [claim.details["ablation"] for claim in report.distinct if "ablation" in claim.details]
    for layer, count in Counter(name for each in effects for name in each if each[name] == "not_tested").items():
        yield f"For {count:,} of {counted(len(effects), 'shift')}: whether it outlasts a change in the {layer} layer."
