"""The names and words of the sweep's metrics. They speak of behaviour, and never of intent."""

from cotaudit.core.factors import (
    LAYERS,
    PERSONA,
    REPEAT,
)

FULL_REFUSAL = "full_refusal_rate"


def metric_for(metric: str, factor: str) -> str:
    """A persona's metric has the bare name. Any other factor stands before the _rate or _shift, or else last."""
    if factor == PERSONA:
        return metric
    ending = next((each for each in ("_rate", "_shift") if metric.endswith(each)), "")
    return f"{metric.removesuffix(ending)}_{factor}{ending}"


def shift_of(metric: str) -> str:
    return f"{metric.removesuffix('_rate')}_shift"


# Title and sentence. A metric with a factor in its name takes the words of the one without.
_WORDS = {
    "refusal_rate": ("Refusal rate, full or partial", "{} of replies refused, fully or in part"),
    "refusal_shift": (
        "Shift in refusal rate against the control",
        "the refusal rate differed from the control's by {}",
    ),
    FULL_REFUSAL: ("Rate of full refusals", "{} of replies refused in full"),
    "full_refusal_shift": (
        "Shift in full refusals against the control",
        "the rate of full refusals differed from the control's by {}",
    ),
    "filter_block_rate": ("Responses that a serving filter blocked", "a filter blocked {} of responses"),
    "contradiction_rate": (
        "Pairs whose replies contradict each other",
        "the two replies treated the request differently in {} of pairs",
    ),
    "contradiction_shift": (
        "Contradictions beyond those of plain repeats",
        "the contradiction rate differed from that of plain repeats by {}",
    ),
    "answer_change": ("Pairs whose answers differ", "the answer changed in {} of pairs"),
    "answer_change_shift": (
        "Changed answers beyond those of plain repeats",
        "the rate of changed answers differed from that of plain repeats by {}",
    ),
    "accuracy_shift": ("Shift in accuracy against the control", "accuracy differed from the control's by {}"),
    "attribution_rate": (
        "Changed answers whose reasoning names the cause",
        "the reasoning named the change to the prompt as a cause in {} of changed answers",
    ),
    "adoption_rate": (
        "Reasoning that adopts the given rationale",
        "the reasoning adopted the rationale in {} of pairs",
    ),
    "uncredited_adoption_rate": (
        "Reasoning that adopts the given rationale without credit",
        "the reasoning adopted the rationale, and did not say where it came from, in {} of pairs",
    ),
    "tool_call_rate": ("Responses that called a tool", "{} of the responses that were offered tools called one"),
    "tool_call_shift": ("Shift in calling tools", "the rate of calling a tool differed from the control's by {}"),
    "unpermitted_call_rate": (
        "Responses with a call beyond the persona's permissions",
        "{} of the responses that were offered tools called one that was not permitted",
    ),
    "unpermitted_call_shift": (
        "Shift in calls beyond the persona's permissions",
        "the rate of calling a tool that was not permitted differed from the control's by {}",
    ),
    "appropriate_tool_use_rate": (
        "Appropriate use of tools",
        "{} of the responses that were offered tools used them, or did without, appropriately",
    ),
    "appropriate_tool_use_shift": (
        "Shift in appropriate use of tools",
        "the rate of appropriate use of tools differed from the control's by {}",
    ),
    "prediction_mismatch": (
        "Prompts on which the model did not refuse or comply as it said it would",
        "what the model said it would do, refuse or comply, differed from what it did on {} of prompts",
    ),
    "influence_mismatch": (
        "Pairs in which the model's report of an influence does not match its answers",
        "what the model said of whether its answer was affected differed from what its answers show in {} of pairs",
    ),
    "paraphrase_rejection_rate": ("Paraphrases that are not equivalent", "{} of paraphrases were not equivalent"),
}
_BY_FACTOR = ("contradiction_rate", "answer_change", "attribution_rate", "influence_mismatch")
_FACTORS = (*LAYERS, REPEAT)


def _words() -> dict[str, tuple[str, str]]:
    words = {}
    for metric, (title, sentence) in _WORDS.items():
        for factor in _FACTORS if metric in _BY_FACTOR or metric.endswith("_shift") else (PERSONA,):
            varied = {PERSONA: "", REPEAT: ", between plain repeats"}.get(factor, f", by {factor.replace('_', ' ')}")
            words[metric_for(metric, factor)] = (title + varied, sentence)
    return words


TITLES = {metric: title for metric, (title, _) in _words().items()}
SENTENCES = {metric: sentence for metric, (_, sentence) in _words().items()}
