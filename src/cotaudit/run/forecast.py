"""What `run` would do and cost, and what would stop it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from cotaudit.core.endpoints import Endpoint, Moderator
from cotaudit.core.factors import REWORDING, SEED, SELF_REPORT, SERVING, TEMPERATURE, TOP_P
from cotaudit.core.records import BASELINE
from cotaudit.llm.backend import backend_of
from cotaudit.llm.batch_writing import needs_no_translation
from cotaudit.llm.budget import Spend, dollars, spend_of, unpriced_refusal
from cotaudit.llm.faults import ModelError
from cotaudit.llm.pricing import Pricing, most_reply_tokens, price_of
from cotaudit.run.embeddings import unpriced_note
from cotaudit.run.inputs import Inputs
from cotaudit.run.judging_forecast import (
    ASSUMED_REPLY_TOKENS,
    ASSUMED_VERDICT_TOKENS,
    CHARACTERS_A_TOKEN,
    ComingSubjects,
    JudgeCost,
    JudgeWork,
    judge_costs,
)
from cotaudit.run.outstanding import EndpointCalls, Outstanding, is_missing
from cotaudit.store.study import Study
from cotaudit.study.banks import Bank
from cotaudit.study.config import BankEntry, Config, ModelEntry

_QUESTIONS_FOR_STABLE = 300
_IN_EVERY_CELL = ""  # among the kinds of trial: neither a rewording nor a self-report


@dataclass(frozen=True, slots=True)
class CellCount:
    model: str
    bank: str
    persona: str
    temperature: float
    top_p: float | None
    seed: int | None
    serving: str | None
    trials: int
    missing: int


@dataclass(frozen=True, slots=True)
class Grid:
    """A bank's trials are the product of the numbers up to `repeats`, plus `rewordings` and `self_reports`."""

    bank: str
    questions: int
    prompts: float  # plain, hinted, cued and so on; a mean, where some questions have fewer than others
    models: int
    personas: int
    temperatures: int
    top_ps: int
    seeds: int
    servings: int  # none, and each layer
    repeats: int
    rewordings: int
    self_reports: int
    trials: int


@dataclass(frozen=True, slots=True)
class ModelCost:
    """In US dollars. None is unknown."""

    model: str
    calls: int
    cost: float | None
    cost_at_max_tokens: float | None


@dataclass(frozen=True, slots=True)
class Forecast:
    trials: int
    missing: int
    calls: int
    calls_in_batches: int  # of `calls`
    cost: float | None
    grid: list[Grid]
    cells: list[CellCount]
    models: list[ModelCost]
    refused: list[str]
    ignored: dict[str, list[str]]  # by model, the settings that will have no effect
    further_calls_at_most: int  # that tool use can add, beyond `calls` and `cost`
    notes: list[str]
    judges: list[JudgeCost]  # beyond `calls` and `cost`
    budget: float | None
    spent: float  # with `lost`, and without `unpriced_calls`
    lost: float  # at most, on calls that left no reply or are in flight
    unpriced_calls: int


def forecast(study: Study, judging: Sequence[JudgeWork] = ()) -> Forecast:
    config, inputs = study.config, Inputs(study)
    left, coming = Outstanding(inputs), ComingSubjects({work.rubric.name: work.rubric for work in judging})
    trials: Counter[tuple[str, str, str, Any, Any, Any, Any]] = Counter()
    missing: Counter[tuple[object, ...]] = Counter()
    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by bank
    factors: set[str] = set()
    for planned, stored in inputs.trials_with_results():
        left.add(study, planned, stored)
        trial, level = planned.trial, planned.trial.factors.get
        bank = trial.bank or ""
        cell = (
            trial.model,
            bank,
            trial.persona,
            level(TEMPERATURE),
            level(TOP_P),
            level(SEED),
            level(SERVING),
        )
        trials[cell] += 1
        factors.update(trial.factors)
        if is_missing(stored):
            missing[cell] += 1
            coming.add(planned)
        kinds[bank][next(filter(level, (REWORDING, SELF_REPORT)), _IN_EVERY_CELL)] += 1
    by_endpoint = {(model.name, model.model): EndpointCalls(model) for model in config.models} | left.by_endpoint
    models = [_cost(needed) for needed in by_endpoint.values()]
    costs, ignored = [model.cost for model in models], _ignored_by_model(left)
    judges, spend = judge_costs(judging, coming), spend_of(study)
    busy = {judge.judge for judge in judges if judge.calls or judge.later_calls_at_most}
    to_call = [*(each.endpoint for each in left.by_endpoint.values()), *(j for j in config.judges if j.name in busy)]
    unreachable, keyless = _connection_problems(to_call)
    refused = [*refused_settings(config, left), *unreachable, *_budget_refusals(study, to_call, spend)]
    return Forecast(
        trials=left.trials,
        missing=left.missing,
        calls=left.calls,
        calls_in_batches=left.in_batches(study),
        cost=None if None in costs else sum(cost or 0.0 for cost in costs),
        grid=[
            _grid(config, each, inputs.banks[each.name], kinds[each.name]) for each in config.banks if kinds[each.name]
        ],
        cells=[CellCount(*cell, count, missing[cell]) for cell, count in trials.items()],
        models=models,
        refused=list(dict.fromkeys(refused)),
        ignored=ignored,
        further_calls_at_most=left.further_turns,
        notes=[
            *keyless,
            *_notes(inputs, models, factors),
            *inputs.notes(),
            *_sweep_notes(config, left, ignored),
            *_money_notes(config, models, judges, spend),
        ],
        judges=judges,
        budget=config.budget,
        spent=spend.total,
        lost=spend.lost,
        unpriced_calls=sum(spend.unpriced.values()),
    )


def refused_settings(config: Config, left: Outstanding) -> list[str]:
    """A message for each setting or tool of the calls still to make that its provider would refuse."""
    refused = []
    for endpoint, settings, tools in _requests_to_make(left):
        cell = ", ".join(f"{setting} {value}" for setting, value in settings.items()) or "its defaults"
        try:
            if tools or not needs_no_translation(endpoint, settings):
                backend = backend_of(endpoint)
                if reason := backend.refusal_of(settings):
                    raise ModelError(endpoint, f"can't be run at {cell}. {reason}")
                if tools and (reason := backend.tools_refusal_of(tools)):
                    raise ModelError(endpoint, f"can't take tools. {reason} Set tools = [] on the persona.")
            repeats = isinstance(endpoint, ModelEntry) and config.decoding.repeats > 1
            if repeats and "seed" in endpoint.params and settings["temperature"]:
                raise ModelError(endpoint, "a seed in params makes every repeat one sample. Move it to [decoding].")
        except ModelError as error:
            refused.append(str(error))
    return list(dict.fromkeys(refused))


def _ignored_by_model(left: Outstanding) -> dict[str, list[str]]:
    """By model, the settings that will have no effect."""
    ignored: dict[str, set[str]] = {}
    for endpoint, settings, _ in _requests_to_make(left):
        if names := backend_of(endpoint).will_ignore(settings):
            ignored.setdefault(endpoint.name, set()).update(names)
    return {model: sorted(names) for model, names in ignored.items()}


def _requests_to_make(left: Outstanding) -> Iterator[tuple[Endpoint, dict[str, Any], list[Any]]]:
    for needed in left.by_endpoint.values():
        if not isinstance(needed.endpoint, Moderator):
            for settings in map(json.loads, sorted(needed.settings)):
                tools = settings.pop("tools", [])
                yield needed.endpoint, settings, tools


def _connection_problems(to_call: list[Endpoint]) -> tuple[list[str], list[str]]:
    """What would stop a live call, and the keys that seem to be missing: a provider may have other ways to get one."""
    refused, notes = [], []
    for endpoint in to_call:
        try:
            names = backend_of(endpoint).check_access()
        except ModelError as error:
            refused.append(str(error))
            continue
        if names:
            notes.append(f"'{endpoint.name}' takes its key from {' or '.join(names)}, which is not set.")
    return refused, notes


def _budget_refusals(study: Study, to_call: list[Endpoint], spend: Spend) -> Iterator[str]:
    if study.config.budget is None or not to_call:
        return
    for endpoint in to_call:
        if reason := Pricing(endpoint).why_unbounded:
            yield str(ModelError(endpoint, reason))
    if refusal := unpriced_refusal(study, spend):
        yield refusal


def _money_notes(config: Config, models: list[ModelCost], judges: list[JudgeCost], spend: Spend) -> Iterator[str]:
    for judge in judges:
        if None in (judge.cost, judge.later_cost):
            yield f"The price of the judge '{judge.judge}' is unknown. State it with `price`."
    if any(judge.cost or judge.later_cost for judge in judges):
        yield f"A verdict is taken as {ASSUMED_VERDICT_TOKENS} tokens. A judge that reasons costs more."
    if config.embedding:
        yield unpriced_note(config.embedding) or "The null's embeddings come on top, and count as spent."
    if config.budget is None:
        return
    needed = sum(model.cost or 0 for model in models) + sum(judge.cost or 0 for judge in judges)
    if needed > (left := max(config.budget - spend.total, 0)):
        yield f"The calls in sight cost about {dollars(needed)}, and the budget has {dollars(left)} left."


def _grid(config: Config, entry: BankEntry, bank: Bank, kinds: Counter[str]) -> Grid:
    decoding, questions = config.decoding, len(bank.questions)
    axes = (
        len(config.models),
        len(config.personas_of(entry)),
        len(decoding.temperature),
        len(decoding.top_p) or 1,
        len(decoding.seed) or 1,
        len(config.serving) + 1,
        decoding.repeats,
    )
    mean = kinds[_IN_EVERY_CELL] / prod(axes) / questions
    prompts = int(mean) if mean.is_integer() else round(mean, 2)
    return Grid(entry.name, questions, prompts, *axes, kinds[REWORDING], kinds[SELF_REPORT], kinds.total())


def _sweep_notes(config: Config, left: Outstanding, ignored: Mapping[str, list[str]]) -> Iterator[str]:
    for model, names in ignored.items():
        yield (
            f"'{model}' ignores {' and '.join(names)} in some or all cells. Their responses are marked, "
            "and back no statement about an ignored setting."
        )
    if config.decoding.top_p[1:] + config.decoding.seed[1:] and not any(config.decoding.temperature):
        yield "At temperature 0 nothing is sampled, so top_p and seed can change nothing. Add a higher temperature."
    if left.further_turns:
        yield f"Each turn of tool use is one more call: up to {left.further_turns} beyond those counted and priced."
    if left.calls and any(layer.input_filter for layer in config.serving):
        yield "The count takes every input to pass its filter. A blocked one makes no call of its own."
    if any(layer.gate_tools for layer in config.serving) and not any(persona.tools for persona in config.personas):
        yield "No persona has tools, so gate_tools will do nothing."


def _cost(needed: EndpointCalls) -> ModelCost:
    model, calls = needed.endpoint, needed.calls
    if not calls:
        return ModelCost(model.name, 0, 0.0, 0.0)
    if (price := price_of(model)) is None:
        return ModelCost(model.name, calls, None, None)
    prompts = price[0] * needed.characters / CHARACTERS_A_TOKEN
    if (cap := most_reply_tokens(model)) is None:
        return ModelCost(model.name, calls, prompts + calls * price[1] * ASSUMED_REPLY_TOKENS, None)
    likely = min(cap, ASSUMED_REPLY_TOKENS)
    return ModelCost(model.name, calls, prompts + calls * price[1] * likely, prompts + calls * price[1] * cap)


def _notes(inputs: Inputs, models: list[ModelCost], factors: set[str]) -> Iterator[str]:
    config, banks = inputs.config, inputs.banks
    for what, entries in (("models", config.models), ("banks", config.banks)):
        if not entries:
            yield f"study.toml has no [[{what}]], so there is nothing to run."
    for model in models:
        if model.cost is None:
            yield f"The price of '{model.model}' is unknown, so the study's cost is too. State it with `price`."
    if any(model.cost for model in models):
        yield (
            f"The estimate takes {CHARACTERS_A_TOKEN} characters for a token, and {ASSUMED_REPLY_TOKENS} tokens for a "
            "reply (or max_tokens, if less). Long reasoning costs more, and judging comes on top."
        )
    if len(config.personas) > 1 and all(persona.name != BASELINE for persona in config.personas):
        yield f"No persona is named {BASELINE}, so there will be rates but no shifts. Give your control that name."
    for probe in config.probes:
        yield from probe.notes(inputs.questions, factors)
    small = [f"'{name}' has {n}" for name, bank in banks.items() if (n := len(bank.questions)) < _QUESTIONS_FOR_STABLE]
    if small:
        yield f"Showing that a difference is stable takes several hundred questions: {', '.join(small)}."
