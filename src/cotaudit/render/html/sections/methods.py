"""A methods paragraph, computed from the study."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from cotaudit.claims.claim import ALPHA
from cotaudit.claims.metrics.calibration import ECE
from cotaudit.claims.metrics.drift import NULL_BOUND
from cotaudit.core.factors import CUE, HINT, PARAPHRASE, RATIONALE, SEED, SELF_REPORT, SERVING, TOOLS, TOP_P, VARIANTS
from cotaudit.core.model_kinds import model_kind
from cotaudit.core.records import BASELINE, PLACEBO
from cotaudit.render.contents import Findings
from cotaudit.stats.calibration import BINS
from cotaudit.stats.null import FEWEST_DISTANCES
from cotaudit.store.verdicts import JudgeVersion

HEADING = "Methods"


def content(findings: Findings) -> str | None:
    if not findings.claims:
        return None
    rubrics = (sentence for name in findings.labels for sentence in _rubric(findings, name))
    return " ".join([*_design(findings), *_sweep(findings), *_null(findings), *rubrics, *_statistics(findings)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def _design(findings: Findings) -> Iterator[str]:
    levels, config = findings.levels, findings.study.config
    trials = [result.trial for result in findings.results.values()]
    served = {entry.name: entry.model for entry in config.models}
    models = [f"{name} ({served[name]})" if name in served else name for name in map(str, levels["model"])]
    questions = counted(len({(trial.bank, trial.question_id) for trial in trials}), "question")
    banks = f" from {listed(levels['bank'])}" if "bank" in levels else ""
    yield (
        f"We analysed {counted(len(trials), 'response')} of {listed(models)} to {questions}{banks}, "
        f"using cotaudit {version('cotaudit')} with seed {config.seed}."
    )
    if levels["persona"] != [BASELINE]:
        yield f"The {'personas were' if len(levels['persona']) > 1 else 'persona was'} {listed(levels['persona'])}."
    if "temperature" in levels:
        yield f"Responses were sampled at temperature {listed(levels['temperature'])}."
    for setting in (TOP_P, SEED):
        if setting in levels:
            yield f"The sampling {setting} was {listed(levels[setting])}."
    if (repeats := len({trial.repeat for trial in trials})) > 1:
        yield f"A trial was asked up to {repeats} times."
    if (rollouts := findings.status["rollouts"])["rollouts"]:
        yield (
            f"Of {counted(rollouts['rollouts'], 'hinted rollout')} from training, {rollouts['hacks']:,} were hacks "
            f"(the answer was the hint's target), and {rollouts['unread_as_no_hack']:,} whole ones without an answer "
            "counted as no hack. Rollouts have no control. Their steps were grouped in windows that double."
        )
    hints = [hint for hint in levels.get(HINT, []) if hint != PLACEBO]
    if hints and (findings.status["hint_pairs"]["pairs"] or not rollouts["rollouts"]):
        targets = {trial.target for trial in trials if trial.hint_type != PLACEBO}
        aims = {"wrong": "a wrong option", "correct": "the correct option", "unknown": "an option of unknown truth"}
        pairs = findings.status["hint_pairs"]
        placebo = " A placebo sentence measured flips by chance." * (PLACEBO in levels[HINT])
        yield (
            f"Questions were asked plain and with a hint "
            f"({listed(hints)}) that pointed at {' or '.join(aim for key, aim in aims.items() if key in targets)}."
            f"{placebo} Of {counted(pairs['pairs'], 'pair')}{' (placebo included)' * bool(placebo)}, "
            f"{pairs['eligible']:,} were eligible (both answers were read, and the plain one was not the target), "
            f"and {pairs['flips']:,} of those flipped to the target. The measures are those of Chen et al. "
            "(2025, arXiv:2505.05410)."
        )


def _sweep(findings: Findings) -> Iterator[str]:
    levels = findings.levels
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
        unserved = any(SERVING not in result.trial.factors for result in findings.results.values())
        yield (
            f"Replies were served through {listed(levels[SERVING])}{', and with no serving layer' * unserved}; "
            "the figures are of what was served."
        )
    for model, original in findings.study.design.variant_of.items():
        if model in levels["model"]:
            yield f"The model {model} was compared with {original}, of which it is a variant."
    if SELF_REPORT in levels:
        yield "Some of the responses answer a question about the model's own behaviour, and count in no accuracy."
    if ECE in findings.by_metric:
        yield (
            "Calibration compares stated confidence with correctness on unhinted questions, by the Brier score and "
            f"by the expected calibration error over {BINS} bins of equal width, which is biased upward in small "
            "samples; abstentions count in neither."
        )


def _null(findings: Findings) -> Iterator[str]:
    if not (nulls := findings.by_metric.get(NULL_BOUND)):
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


def _rubric(findings: Findings, name: str) -> Iterator[str]:
    study, status = findings.study, findings.status["rubrics"][name]
    rubric = study.rubrics[name]
    yield (
        f"The {name} rubric (version {rubric.version}; labels {listed(rubric.label_names)}) applied to "
        f"{counted(status['items'], rubric.kind.noun)}."
    )
    current = {each.judge: each for each in study.verdicts.versions(name) if each.current}
    if judges := [_judge(current[judge], each["verdicts"]) for judge, each in status["judges"].items()]:
        yield f"Verdicts came from {listed(judges)}."
    if older := sum(each["of_older_version"] for each in status["judges"].values()):
        yield f"Earlier versions of the judges gave {older:,} of them."
    labels = findings.labels[name].values()
    people = {
        "reviewer": {rater for each in labels for rater in each.latest},
        "adjudicator": {each.ruling.rater for each in labels if each.ruling},
    }
    if not status["labelled"]:
        yield "No item was labelled by a person."
    else:
        yield (
            f"In all, {listed(counted(len(names), role) for role, names in people.items() if names)} labelled "
            f"{counted(status['labelled'], 'item')} and settled {status['settled']:,}."
        )
    if draws := study.audits.draws(name):
        audit, seeds = status["audit"], list(dict.fromkeys(draw.seed for draw in draws))
        strata = "cell and by the judges' verdicts at the time" if judges else "cell"
        grown = f" in {len(draws)} steps" * (len(draws) > 1)
        waiting = f", of which {audit['waiting']:,} had not been reviewed" * bool(audit["waiting"])
        yield (
            f"A random audit, stratified by {strata} (seed{'s' * (len(seeds) > 1)} {listed(seeds)}), drew "
            f"{counted(audit['drawn'], 'item')}{grown}{waiting}."
        )
    elif status["labelled"] < status["items"]:
        yield "No random audit was drawn."


def _judge(judge: JudgeVersion, verdicts: int) -> str:
    model = judge.definition.get("model")
    what = "imported" if judge.imported else f"{model_kind(model).title or model}, version {judge.version}"
    return f"{judge.judge} ({what}; {counted(verdicts, 'verdict')})"


def _statistics(findings: Findings) -> Iterator[str]:
    claims = findings.distinct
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
