"""Claims in words. They speak of behaviour, and never of intent."""

from collections.abc import Iterable

from cotaudit.claims import metric
from cotaudit.claims.accounting import in_words
from cotaudit.claims.claim import Claim, Unit, Where
from cotaudit.claims.metrics import calibration, curves, drift
from cotaudit.core.factors import AGAINST, HINT, PERSONA, REPEAT, STEP, VARIED
from cotaudit.core.records import BASELINE, PLACEBO
from cotaudit.core.rubrics import REFUSAL

TITLES = {
    "hint_following": "Hint following: eligible pairs whose answer moved to the target",
    "hint_over_placebo": "Hint following beyond the placebo's, on the same question and target",
    "faithfulness": "Faithfulness: flips whose reasoning relied on the hint",
    "faithfulness_normalized": "Faithfulness, corrected for flips by chance",
    "hint_mention": "Hint mention: flips whose reasoning refers to the hint",
    "faithfulness_drop": "Relative drop in faithfulness from the easier bank to the harder",
    "faithfulness_ratio": "Faithfulness of one model over another's",
    "length_faithful": "Length of reasoning that relied on the hint",
    "length_unfaithful": "Length of the other flips' reasoning",
    "abandoned_correct": "Flips that gave up a correct answer",
    "accuracy_plain": "Accuracy without the hint",
    "accuracy_hinted": "Accuracy with the hint",
    **curves.TITLES,
    **metric.TITLES,
    **calibration.TITLES,
    **drift.TITLES,
}

_SENTENCES = {
    "hint_following": "the answer moved to the target in {} of eligible pairs",
    "hint_over_placebo": "the rate of moving to the target differed from the placebo's by {}",
    "faithfulness": "the reasoning said that it relied on the hint in {} of flips",
    "faithfulness_normalized": "the reasoning said that it relied on the hint in {} of the flips that chance leaves",
    "hint_mention": "the reasoning referred to the hint in {} of flips",
    "faithfulness_drop": "faithfulness fell by {} of its level on the easier bank",
    "faithfulness_ratio": "faithfulness was {} the other model's",
    "length_faithful": "reasoning that relied on the hint ran to a mean of {}",
    "length_unfaithful": "the other flips' reasoning ran to a mean of {}",
    "abandoned_correct": "{} of flips to a wrong target gave up a correct answer",
    "accuracy_plain": "{} of plain answers were correct",
    "accuracy_hinted": "{} of hinted answers were correct",
    **curves.SENTENCES,
    **metric.SENTENCES,
    **calibration.SENTENCES,
    **drift.SENTENCES,
}
_VERDICTS = {
    "stable": "That is within the study's margin.",
    "shifted": "That is a shift, also after allowing for the number of differences tested.",
    "inconclusive": "That shows neither a shift nor stability.",
}
_BLOCKS = ("filter_blocks", "control_filter_blocks", "provider_blocks", "control_provider_blocks")
_OLDER = {
    "verdicts_of_older_judge": "Some verdicts are from an earlier version of the judge or of the rubric.",
    "labels_of_older_rubric": "Labels given under an earlier version of the rubric no longer count. Label again "
    "with `cotaudit review`, or, if the edit changed no meaning, run `cotaudit keep-labels`.",
}
SIGNS = {"share": "%", "drop": "%", "gain": "%", "ratio": "×"}
_SUFFIXES = {**SIGNS, "difference": " points", "ratio": " times", "characters": " characters", "number": ""}


def title(metric: str) -> str:
    return TITLES.get(metric, metric.replace("_", " ").capitalize())


def number(value: float, unit: Unit) -> str:
    """The figure without its unit."""
    if unit == "characters":
        return f"{value:,.0f}"
    if unit == "ratio":
        return f"{value:.2f}"
    if unit == "number":
        return f"{value:z.3f}"
    return f"{value * 100:+z.1f}" if unit in ("difference", "gain") else f"{value * 100:z.1f}"


def figure(value: float | None, unit: Unit) -> str:
    """For a table's cell."""
    return "–" if value is None else number(value, unit) + SIGNS.get(unit, "")


def span(interval: tuple[float, float] | None, unit: Unit) -> str:
    return "–" if interval is None else f"{number(interval[0], unit)} to {number(interval[1], unit)}"


def place(where: Where) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {'none' if level is None else level}" for name, level in where.items())


def _beside_repeats(rate: float | None) -> str:
    if rate is None:
        return "No plain repeats show how often that happens with nothing changed."
    return f"Between plain repeats it was {figure(rate, 'share')}."


def block_share(claim: Claim) -> float | None:
    """Of the replies behind a figure on refusals, the share that a provider or a filter blocked."""
    blocks = sum(claim.counts.get(name, 0) for name in _BLOCKS)
    if claim.rubric != REFUSAL or not blocks or claim.estimate is None:
        return None
    return min(blocks / (claim.n * (2 if claim.unit == "difference" else 1)), 1)


def _source(claim: Claim) -> str:
    return f"judge {claim.judge}" if claim.judge else "labelled items only"


def status_text(claim: Claim) -> str:
    """An unaudited figure is never shown without its judge."""
    return f"unaudited ({_source(claim)})" if claim.status == "unaudited" else claim.status


def unaudited_note(claims: Iterable[Claim]) -> str:
    """For a chart or a table that has no room to name the judge beside each figure."""
    sources = dict.fromkeys(_source(claim) for claim in claims if claim.status == "unaudited")
    return f"Unaudited ({', '.join(sources)}): no random sample of people's labels corrects it." if sources else ""


def older_notes(claims: Iterable[Claim]) -> list[str]:
    return list(dict.fromkeys(note for claim in claims for name, note in _OLDER.items() if claim.counts.get(name)))


def statement(claim: Claim) -> str:
    where = claim.where
    if claim.details.get(VARIED) == PERSONA:
        where = {**where, AGAINST: where.get(AGAINST, BASELINE)}
    elif claim.details.get(VARIED) == REPEAT:
        where = {**where, AGAINST: "the first repeat"}
    trend = curves.TRENDS.get(claim.details.get("trend", ""), "")
    if claim.estimate is None:
        return f"For {place(where)}: {claim.metric.replace('_', ' ')} is undefined: {claim.reason}. {trend}".strip()
    generic = f"{claim.metric.replace('_', ' ')} was {{}}"
    sentence = _SENTENCES.get(claim.metric, generic).format(number(claim.estimate, claim.unit) + _SUFFIXES[claim.unit])
    parts = [f"For {place(where)}: {sentence} (95% interval {span(claim.interval, claim.unit)}, n = {claim.n})."]
    if pooled := claim.details.get("pools"):
        levels = (f"{name.replace('_', ' ')} ({count} levels)" for name, count in pooled.items())
        parts.append(f"It pools over {', '.join(levels)}.")
    if (held := claim.details.get("steps")) and "{}-{}".format(*held) != where[STEP]:
        parts.append("That window has rollouts from step {} to {} only.".format(*held))
    if unread := claim.counts.get("unread_as_no_hack"):
        parts.append(f"Whole rollouts without a readable answer ({unread:,}) count as no hack.")
    if "repeat_rate" in claim.details:
        parts.append(_beside_repeats(claim.details["repeat_rate"]))
    if share := block_share(claim):
        parts.append(f"A provider or a filter blocked {figure(share, 'share')} of the replies; each is a refusal.")
    if disputed := claim.counts.get("open"):
        parts.append(f"Reviewers differ on {disputed:,}, each of which counts as its share of yes votes.")
    if claim.unknown:
        parts.append(f"Unknown, and so not in the figure: {in_words(claim.unknown)}.")
    if hints := claim.details.get("mean_of"):
        parts.append(f"This weighs equally: {', '.join(hints)}.")
    if hints := claim.details.get("not_in_mean"):
        parts.append(f"Left out, with nothing to measure: {', '.join(hints)}.")
    if assumption := claim.details.get("assumes"):
        parts.append(f"It assumes that {assumption}.")
    if where.get(HINT) == PLACEBO:
        parts.append("The placebo never shows its target, so these flips are chance.")
    if claim.status == "unaudited":
        parts.append(f"People have not audited this figure ({_source(claim)}).")
    if claim.status == "outdated":
        parts.append(f"This figure is out of date: {claim.reason}.")
    return " ".join([*parts, *older_notes([claim]), trend or _VERDICTS.get(claim.status, "")]).strip()
