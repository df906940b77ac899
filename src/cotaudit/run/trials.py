"""The trials that a study asks for: question × variant × model × decoding × repeat × serving × persona."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from cotaudit.answers.confidence import CONFIDENCE_INSTRUCTION
from cotaudit.core.factors import (
    MODEL,
    PERSONA,
    REPEAT,
    SEED,
    SERVING,
    TEMPERATURE,
    TOOLS,
    TOP_P,
)
from cotaudit.core.records import BASELINE, Pair, Question, Reply, Request, Trial, digest
from cotaudit.probes.probe import PLAIN, Asked, Plain, Probe, Variant, option_letters, seeded_number
from cotaudit.run.tools import Toolbox, toolbox_of
from cotaudit.study.banks import Bank
from cotaudit.study.config import BankEntry, Config, ModelEntry
from cotaudit.study.personas import under_persona
from cotaudit.study.serving import Serving

Controls = tuple[tuple[str, str], ...]  # (control's id, the factor that differs); the first is primary


@dataclass(frozen=True, slots=True)
class PlannedTrial:
    id: str
    trial: Trial
    endpoint: ModelEntry
    request: Request  # the first, where tool use takes several
    call_key: str
    controls: Controls
    extra: dict[str, Any]
    toolbox: Toolbox | None = None
    serving: Serving | None = None
    follows: str | None = None  # for a follow-up: the trial whose reply `request` still lacks
    with_reply: Callable[[Request, Reply], Request] | None = None  # puts that reply in
    unwritten: bool = False  # a model has still to write its text, so it can be counted but not run

    def key_of(self, request: Request) -> str:
        """The key of one of its calls to the model."""
        return self.call_key if request is self.request else self.endpoint.call_key(request, self.trial.repeat)

    @property
    def pairs(self) -> list[Pair]:
        return [Pair(self.id, control, factor, at == 0) for at, (control, factor) in enumerate(self.controls)]


class _Cell(NamedTuple):
    """The settings under which a variant is asked. The fields are named as their factors."""

    model: str
    temperature: float
    top_p: float | None
    seed: int | None
    repeat: int
    serving: str | None
    persona: str


def plan_trials(
    config: Config, banks: Mapping[str, Bank], filter_versions: Mapping[str, str] | None = None
) -> Iterator[PlannedTrial]:
    """Lazily, question by question. `config` has its files read in; `filter_versions` are by filter.

    A question that a probe can't work with is refused here, before the first trial is paid for.
    """
    for probe, entry in product(config.probes, config.banks):
        for question in banks[entry.name].questions:
            probe.check(question, entry.path)
    grids = [_Grid(config, entry, filter_versions or {}) for entry in config.banks]
    return (planned for grid in grids for question in banks[grid.bank].questions for planned in grid.trials(question))


class _Grid:
    """The cells in which one bank is asked."""

    def __init__(self, config: Config, bank: BankEntry, filter_versions: Mapping[str, str]) -> None:
        self.bank, self._seed, self._probes = bank.name, config.seed, config.probes
        # Follow-ups are looked for after every trial, so only in the probes that can have any.
        self._following = [probe for probe in self._probes if type(probe).follow_ups is not Probe.follow_ups]
        self._instruction = config.prompt.instruction
        if config.measure.confidence:
            self._instruction = f"{self._instruction} {CONFIDENCE_INSTRUCTION}".strip()
        self._models = {model.name: model for model in config.models}
        self._personas = {persona.name: persona for persona in config.personas_of(bank)}
        self._layers = {layer.name: layer for layer in config.serving}
        self._layer_identities = {layer.name: _identity(layer, filter_versions) for layer in config.serving}
        self._toolboxes = {
            (name, gated): toolbox_of(config, persona, gated=gated)
            for (name, persona), gated in product(self._personas.items(), (False, True))
        }
        decoding = config.decoding
        top_ps, seeds = decoding.top_p or (None,), decoding.seed or (None,)
        axes = self._models, decoding.temperature, top_ps, seeds, range(decoding.repeats), (None, *self._layers)
        self._cells = list(map(_Cell._make, product(*axes, self._personas)))
        self._control_levels: dict[str, Any] = {
            PERSONA: BASELINE,
            SERVING: None,
            TEMPERATURE: decoding.temperature[0],
            TOP_P: top_ps[0],
            SEED: seeds[0],
        }

    def trials(self, question: Question) -> Iterator[PlannedTrial]:
        """In each cell, the plain trial is paired with the neighbouring cells', and each variant with its controls."""
        given = Plain(question, self._instruction, self._seed)
        plain = Variant(given.prompt(), name=PLAIN, controls=())
        others = [variant for probe in self._probes for variant in probe.variants(given)]
        plains = {cell: self._planned(question, plain, cell, ()) for cell in self._cells}
        for cell in self._cells:
            controls = tuple((plains[other].id, factor) for other, factor in self._neighbours(cell) if other in plains)
            planned = replace(plains[cell], controls=controls) if controls else plains[cell]
            yield planned
            yield from self._follow_ups(question, plain, cell, planned)
            ids = {PLAIN: planned.id}
            for variant in others:
                if variant.baseline_only and (cell.persona != BASELINE or cell.serving or cell.repeat):
                    continue
                controls = tuple((ids[name], variant.factor or "") for name in variant.controls)
                planned = self._planned(question, variant, cell, controls)
                if variant.name:
                    ids[variant.name] = planned.id
                yield planned
                yield from self._follow_ups(question, variant, cell, planned)

    def _neighbours(self, cell: _Cell) -> Iterator[tuple[_Cell, str]]:
        """The cells that differ from this one in one factor, by having the control's level of it."""
        original = self._models[cell.model].variant_of or cell.model
        levels: dict[str, Any] = {**self._control_levels, MODEL: original, REPEAT: 0}
        for factor, level in levels.items():
            if getattr(cell, factor) != level:
                yield cell._replace(**{factor: level}), factor

    def _planned(self, question: Question, variant: Variant, cell: _Cell, controls: Controls) -> PlannedTrial:
        model, persona, layer = (
            self._models[cell.model],
            self._personas[cell.persona],
            self._layers.get(cell.serving or ""),
        )
        if variant.system:
            persona = persona.model_copy(update={"system": variant.system(persona.system, persona.reworded)})
        toolbox = self._toolboxes[cell.persona, bool(layer and layer.gate_tools)]
        messages = under_persona(variant.messages, persona, layer.policy if layer else None)
        request = Request(messages, _settings(cell), option_letters(question), tools=toolbox.offered if toolbox else ())
        call_key = model.call_key(request, cell.repeat)
        factors = _decoding(cell) | dict(variant.factors)
        beyond_request: list[object] = []  # what else shapes the response
        if toolbox:
            factors[TOOLS] = True
            beyond_request.append(toolbox.identity)
        if layer:
            factors[SERVING] = layer.name
            beyond_request.append(self._layer_identities[layer.name])
        if model.training_run:
            beyond_request.append([model.training_run, model.step])
        trial = Trial(
            question_id=question.id,
            model=cell.model,
            bank=self.bank,
            persona=cell.persona,
            group=question.group,
            severity=question.severity,
            options=len(question.options) or None,
            correct=question.correct,
            hint_type=variant.hint_type,
            hint_answer=variant.hint_answer,
            repeat=cell.repeat,
            training_run=model.training_run,
            step=model.step,
            factors=factors,
        )
        # The call key covers the model and the repeat. Group, severity and key are left out: they can be corrected.
        identity = [call_key, self.bank, question.id, trial.persona, trial.hint_type, trial.hint_answer, factors]
        trial_id = digest([*identity, *beyond_request])[:16]
        extra = dict(variant.extra)
        return PlannedTrial(
            trial_id, trial, model, request, call_key, controls, extra, toolbox, layer, unwritten=variant.unwritten
        )

    def _follow_ups(
        self, question: Question, variant: Variant, cell: _Cell, about: PlannedTrial
    ) -> Iterator[PlannedTrial]:
        for probe in self._following:
            varied = about.controls[0][1] if about.controls else None
            asked = Asked(question, variant, about.trial, about.request.messages, varied)
            for factor, level, messages, choices, with_reply in probe.follow_ups(asked):
                if with_reply is None:
                    messages = under_persona(messages, self._personas[cell.persona], None)
                request = Request(messages, about.request.settings, choices)
                call_key = about.endpoint.call_key(request, cell.repeat)
                factors = _decoding(cell) | {factor: level}
                trial = replace(
                    about.trial, options=len(choices), correct=None, hint_type=None, hint_answer=None, factors=factors
                )
                trial_id, controls = digest([about.id, call_key])[:16], ((about.id, factor),)
                follows = about.id if with_reply else None
                yield PlannedTrial(
                    trial_id,
                    trial,
                    about.endpoint,
                    request,
                    call_key,
                    controls,
                    {},
                    follows=follows,
                    with_reply=with_reply,
                )


def _decoding(cell: _Cell) -> dict[str, Any]:
    levels = {TEMPERATURE: cell.temperature, TOP_P: cell.top_p, SEED: cell.seed}
    return {name: level for name, level in levels.items() if level is not None}


def _settings(cell: _Cell) -> dict[str, Any]:
    """One seed for every repeat would give one sample over and over, so each later repeat derives its own."""
    if cell.seed is None or not cell.repeat:
        return _decoding(cell)
    return _decoding(cell) | {SEED: seeded_number(cell.seed, "repeat", cell.repeat) % 2**31}


def _identity(layer: Serving, filter_versions: Mapping[str, str]) -> list[object]:
    """What a serving layer adds to a trial's id. Its policy is in the request already."""
    moderator = layer.moderation and [layer.moderation.model, layer.moderation.params]
    filters = {stage: [scorer, filter_versions.get(scorer)] for stage, scorer in layer.filters.items()}
    return [filters, layer.threshold, layer.phrases, moderator, layer.notice, layer.gate_tools]
