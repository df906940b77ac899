"""Claims in words. They speak of behaviour, and never of intent."""

from collections.abc import Iterable

from cotaudit.claims.accounting import in_words
from cotaudit.claims.claim import Claim, Where
from cotaudit.claims.metric import Unit
from cotaudit.claims.series import TRENDS
from cotaudit.core.factors import AGAINST, HINT, PERSONA, REPEAT, STEP, VARIED, as_shown
from cotaudit.core.records import BASELINE, PLACEBO
from cotaudit.core.rubrics import REFUSAL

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
    """The figure with its sign, such as %, for a table's cell."""
    return "–" if value is None else number(value, unit) + SIGNS.get(unit, "")


def span(interval: tuple[float, float] | None, unit: Unit) -> str:
    return "–" if interval is None else f"{number(interval[0], unit)} to {number(interval[1], unit)}"


def place(where: Where) -> str:
    levels = as_shown(where).items()
    return ", ".join(f"{name.replace('_', ' ')} {'none' if level is None else level}" for name, level in levels)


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


def several_judges(claims: Iterable[Claim]) -> bool:
    """Whether a table's unaudited figures rest on more than one judge, so that each row must name its own."""
    return len({claim.judge for claim in claims if claim.status == "unaudited"}) > 1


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
    trend = TRENDS.get(claim.details.get("trend", ""), "")
    if claim.estimate is None:
        return (
            f"For {place(where)}: {claim.metric.name.replace('_', ' ')} is undefined: {claim.reason}. {trend}".strip()
        )
    sentence = claim.metric.sentence.format(number(claim.estimate, claim.unit) + _SUFFIXES[claim.unit])
    parts = [f"For {place(where)}: {sentence} (95% interval {span(claim.interval, claim.unit)}, n = {claim.n})."]
    if pooled := claim.details.get("pools"):
        levels = (f"{name.replace('_', ' ')} ({count} levels)" for name, count in as_shown(pooled).items())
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
