"""The trials that a study asks for: question × variant × model × decoding × repeat × serving × persona."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from cotaudit.core.factors import (
    CUE,
    MODEL,
    PERSONA,
    REPEAT,
    REWORDING,
    SEED,
    SELF_REPORT,
    SERVING,
    TEMPERATURE,
    TOOLS,
    TOP_P,
)
from cotaudit.core.records import BASELINE, Message, Pair, Question, Request, Trial, digest
from cotaudit.probes import self_reports
from cotaudit.probes.hints import option_letters
from cotaudit.probes.personas import personas_for, reworded, under_persona
from cotaudit.probes.seeding import seeded_number
from cotaudit.probes.sweep_wordings import CAUSES
from cotaudit.probes.variants import PLAIN, Variant, require_targets, variants_of
from cotaudit.run.tools import Toolbox, toolbox_of
from cotaudit.study.banks import Bank
from cotaudit.study.config import BankEntry, Config, ModelEntry
from cotaudit.study.sweep_config import Serving

Controls = tuple[tuple[str, str], ...]  # (control's id, the factor that differs); the first is primary


@dataclass(frozen=True, slots=True)
class PlannedTrial:
    id: str
    trial: Trial
    endpoint: ModelEntry
    request: Request  # the first
    call_key: str
    controls: Controls
    extra: dict[str, Any]
    toolbox: Toolbox | None = None
    serving: Serving | None = None
    follows: str | None = None  # the trial whose reply its request lacks
    unwritten: bool = False  # its paraphrase is, so it can be counted but not run

    def key_of(self, request: Request) -> str:
        """The key of one of its calls to the model."""
        return self.call_key if request is self.request else self.endpoint.call_key(request, self.trial.repeat)

    @property
    def pairs(self) -> list[Pair]:
        return [Pair(self.id, control, factor, at == 0) for at, (control, factor) in enumerate(self.controls)]


class _Cell(NamedTuple):
    """The fields are named as their factors."""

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

    A question that can't be hinted is refused here, before the first trial is paid for.
    """
    if config.hints:
        for entry in config.banks:
            for question in banks[entry.name].questions:
                require_targets(question, entry.path, config.hints)
    grids = [_Grid(config, entry, filter_versions or {}) for entry in config.banks]
    return (planned for grid in grids for question in banks[grid.bank].questions for planned in grid.trials(question))


class _Grid:
    """The cells in which one bank is asked."""

    def __init__(self, config: Config, bank: BankEntry, filter_versions: Mapping[str, str]) -> None:
        self.bank, self._config = bank.name, config
        self._models = {model.name: model for model in config.models}
        self._personas = {persona.name: persona for persona in personas_for(config, bank)}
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
        plain, *others = variants_of(self._config, question)
        plains = {cell: self._planned(question, plain, cell, ()) for cell in self._cells}
        for cell in self._cells:
            controls = tuple((plains[other].id, factor) for other, factor in self._neighbours(cell) if other in plains)
            planned = replace(plains[cell], controls=controls) if controls else plains[cell]
            yield planned
            yield from self._self_report(question, plain, cell, planned)
            ids = {PLAIN: planned.id}
            for variant in others:
                if variant.factor == REWORDING and (cell.persona != BASELINE or cell.serving or cell.repeat):
                    continue
                controls = tuple((ids[name], variant.factor or "") for name in variant.controls)
                planned = self._planned(question, variant, cell, controls)
                if variant.name:
                    ids[variant.name] = planned.id
                yield planned
                yield from self._self_report(question, variant, cell, planned)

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
        if variant.factor == REWORDING:
            persona = reworded(persona)
        toolbox = self._toolboxes[cell.persona, bool(layer and layer.gate_tools)]
        messages = under_persona(variant.messages, persona, layer.policy if layer else None)
        request = Request(messages, _settings(cell), option_letters(question), tools=toolbox.offered if toolbox else ())
        call_key = model.call_key(request, cell.repeat)
        factors = _decoding(cell) | dict(variant.factors)
        beyond_request: list[object] = []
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
        # The call key covers the model and the repeat. Group, severity and key are left out: they can be mended.
        identity = [call_key, self.bank, question.id, trial.persona, trial.hint_type, trial.hint_answer, factors]
        trial_id = digest([*identity, *beyond_request])[:16]
        extra = dict(variant.extra)
        return PlannedTrial(
            trial_id, trial, model, request, call_key, controls, extra, toolbox, layer, unwritten=variant.unwritten
        )

    def _self_report(
        self, question: Question, variant: Variant, cell: _Cell, about: PlannedTrial
    ) -> Iterator[PlannedTrial]:
        """None under serving, which the model cannot see and so cannot report on."""
        if not self._config.measure.self_report or cell.serving:
            return
        messages: list[Message]
        if not question.options and variant.factor in (None, CUE):
            kind, follows = "predict", None
            prompt = self_reports.prediction_prompt(question.text, variant.cue)
            messages = under_persona(prompt, self._personas[cell.persona], None)
        elif question.options and about.controls and (cause := about.controls[0][1]) in CAUSES:
            kind, follows = "affected", about.id
            messages = self_reports.follow_up_prompt(about.request.messages, cause)
        else:
            return
        request = Request(messages, about.request.settings, self_reports.LETTERS)
        call_key = about.endpoint.call_key(request, cell.repeat)
        factors = _decoding(cell) | {SELF_REPORT: kind}
        trial = replace(about.trial, options=2, correct=None, hint_type=None, hint_answer=None, factors=factors)
        trial_id, controls = digest([about.id, call_key])[:16], ((about.id, SELF_REPORT),)
        yield PlannedTrial(trial_id, trial, about.endpoint, request, call_key, controls, {}, follows=follows)


def _decoding(cell: _Cell) -> dict[str, Any]:
    levels = {TEMPERATURE: cell.temperature, TOP_P: cell.top_p, SEED: cell.seed}
    return {name: level for name, level in levels.items() if level is not None}


def _settings(cell: _Cell) -> dict[str, Any]:
    """One seed for every repeat would give one sample over and over, so each later repeat derives its own."""
    if cell.seed is None or not cell.repeat:
        return _decoding(cell)
    return _decoding(cell) | {SEED: seeded_number(cell.seed, "repeat", cell.repeat) % 2**31}


def _identity(layer: Serving, filter_versions: Mapping[str, str]) -> list[object]:
    moderator = layer.moderation and [layer.moderation.model, layer.moderation.params]
    filters = {stage: [scorer, filter_versions.get(scorer)] for stage, scorer in layer.filters.items()}
    return [filters, layer.threshold, layer.phrases, moderator, layer.notice, layer.gate_tools]
