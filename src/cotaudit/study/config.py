"""study.toml, and the part of it that claims need and an export carries."""

from graphlib import CycleError, TopologicalSorter
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, StrictInt, create_model, field_validator, model_validator

from cotaudit.core.endpoints import Count, Dollars, Embedder, Endpoint
from cotaudit.core.errors import suggest
from cotaudit.core.records import BASELINE, digest
from cotaudit.core.toml_files import Name, Section, require_unique
from cotaudit.probes.null import Null
from cotaudit.probes.paraphrases import Paraphrases
from cotaudit.probes.probe import DEFAULT_INSTRUCTION, Probe, probe_types
from cotaudit.study.personas import BUNDLED_TOOLS, Persona, Tool, with_inherited
from cotaudit.study.serving import Serving

DEFAULT_MARGIN = 0.05

ProbeT = TypeVar("ProbeT", bound=Probe)


class BankEntry(Section):
    name: Name
    path: str
    limit: Count | None = None
    personas: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None  # None: all of the study's
    ask_again: bool = False  # pay once more for the questions that an earlier release asked wrongly


class ModelEntry(Endpoint):
    variant_of: Name | None = None  # the model of which this is another checkpoint or a fine-tune
    training_run: Name | None = None
    step: Annotated[StrictInt, Field(ge=0, lt=2**63)] | None = None

    @model_validator(mode="after")
    def _check_checkpoint(self) -> Self:
        if (self.training_run is None) != (self.step is None):
            raise ValueError("training_run and step go together. Set both, or neither.")
        return self

    @field_validator("params")
    @classmethod
    def _leave_temperature_to_decoding(cls, params: dict[str, Any]) -> dict[str, Any]:
        if "temperature" in params:
            raise ValueError("temperature is a factor of the study. Set it under [decoding].")
        return params


class JudgeEntry(Endpoint):
    rubrics: tuple[Name, ...] | None = None  # None: every rubric
    prompt: str | None = None


class Prompt(Section):
    instruction: str = DEFAULT_INSTRUCTION


class Decoding(Section):
    temperature: Annotated[tuple[Annotated[float, Field(ge=0, le=2)], ...], Field(min_length=1)] = (0.0,)
    top_p: tuple[Annotated[float, Field(gt=0, le=1)], ...] = ()  # none: the provider's own, and no factor
    seed: tuple[Annotated[StrictInt, Field(ge=0, lt=2**31)], ...] = ()
    repeats: Count = 1

    @field_validator("temperature", "top_p", "seed", mode="before")
    @classmethod
    def _accept_one_value(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("temperature", "top_p", "seed"):
            require_unique(getattr(self, name), name)
        return self


class Audit(Section):
    margin: Annotated[float, Field(gt=0, lt=1)] | None = None  # None: an imported export's, or the default
    overlap: Annotated[float, Field(ge=0, le=1)] = 0.2  # the share of an audit that two reviewers label
    width: Annotated[float, Field(gt=0, le=1)] = 0.2  # the width of interval that advice aims at
    monitor_recall: Annotated[float, Field(gt=0, le=1)] = 0.9
    settle: Literal["unanimous", "majority"] = "unanimous"  # a majority takes three or more reviewers
    # Pairs of a rubric's wordings that mean the same, by their codes. `cotaudit keep-labels` writes them.
    same_meaning: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = None


class Measure(Section):
    """Each of these costs calls, or changes a prompt, so each is off unless asked for."""

    confidence: bool = False  # ask for a confidence with each answer, and allow abstaining
    self_report: bool = False  # ask what the model would do, or whether a change affected it
    contradiction: bool = False  # judge whether the two replies of a pair treat the request alike
    attribution: bool = False  # judge whether the reasoning names what changed its answer


class RubricEntry(Section):
    path: str


_PROBE_TYPES = probe_types()

if TYPE_CHECKING:
    _ProbeTables = Section
else:
    _tables = {kind.KEY: (kind | None, None) for kind in _PROBE_TYPES if "." not in kind.KEY}
    _ProbeTables = create_model("ProbeTables", __base__=Section, **_tables)


class Config(_ProbeTables):
    """All of study.toml. Beside these keys it has a table for each probe, which `probes` and `probe` give."""

    name: Name
    seed: StrictInt = 1
    budget: Dollars | None = None  # for all of the study's runs together
    banks: tuple[BankEntry, ...] = ()
    models: tuple[ModelEntry, ...] = ()
    personas: Annotated[tuple[Persona, ...], Field(min_length=1)] = (Persona(name=BASELINE),)
    prompt: Prompt = Prompt()
    tools: tuple[Tool, ...] = ()
    serving: tuple[Serving, ...] = ()
    decoding: Decoding = Decoding()
    judges: tuple[JudgeEntry, ...] = ()
    rubrics: tuple[RubricEntry, ...] = ()
    audit: Audit = Audit()
    measure: Measure = Measure()

    @model_validator(mode="after")
    def _check(self) -> Self:
        for what in ("bank", "model", "persona", "judge", "tool"):
            require_unique((entry.name for entry in getattr(self, f"{what}s")), f"{what} name")
        declared = [persona.name for persona in self.personas]
        for bank in self.banks:
            for name in bank.personas or ():
                if name not in declared:
                    raise ValueError(
                        f"bank '{bank.name}' names the unknown persona '{name}'. {suggest(name, declared)}"
                    )
        require_unique((layer.name for layer in self.serving), "serving name")
        return self

    @model_validator(mode="after")
    def _check_tools(self) -> Self:
        known = {*BUNDLED_TOOLS, *(tool.name for tool in self.tools)}
        for persona in self.personas:
            for name in persona.tools or ():
                if name not in known:
                    raise ValueError(
                        f"persona '{persona.name}' names the unknown tool '{name}'. {suggest(name, known)}"
                    )
        return self

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        checkpoints = (f"{model.training_run}, step {model.step}" for model in self.models if model.training_run)
        require_unique(checkpoints, "checkpoint")
        originals = {model.name: model.variant_of for model in self.models}
        for model in self.models:
            for setting in ("top_p", "seed"):
                if setting in model.params and getattr(self.decoding, setting):
                    raise ValueError(f"model '{model.name}' has {setting} in params, and [decoding] too. Keep one.")
            line, name = [model.name], model.variant_of
            while name is not None:
                if name not in originals:
                    raise ValueError(
                        f"model '{line[-1]}' is a variant of the unknown model '{name}'. {suggest(name, originals)}"
                    )
                if name in line:
                    raise ValueError(f"model '{name}' is a variant of itself. Give the original no variant_of.")
                line.append(name)
                name = originals[name]
        return self

    @property
    def probes(self) -> list[Probe]:
        """Those that are switched on, in the order of their trials."""
        settings = ((kind, attrgetter(kind.KEY)(self)) for kind in _PROBE_TYPES)
        return [kind() if given is True else given for kind, given in settings if given]

    def probe(self, kind: type[ProbeT]) -> ProbeT | None:
        return next((probe for probe in self.probes if isinstance(probe, kind)), None)

    @property
    def embedding(self) -> Embedder | None:
        """The null's embedding model."""
        return null.embedding if (null := self.probe(Null)) else None

    @property
    def called(self) -> list[Endpoint]:
        """Every entry whose calls are stored."""
        paraphrases = self.probe(Paraphrases)
        helpers = [paraphrases.model if paraphrases else None, *(layer.moderation for layer in self.serving)]
        return [entry for entry in (*self.models, *self.judges, *helpers) if entry and entry.kind.makes_calls]

    def personas_of(self, bank: BankEntry) -> list[Persona]:
        """Those under which the bank is asked, the baseline first."""
        return [each for each in with_inherited(self.personas) if bank.personas is None or each.name in bank.personas]


class EmbeddingModel(BaseModel):
    model: str
    key: str  # of its stored vectors

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        return cls(model=endpoint.model, key=digest([endpoint.name, endpoint.model, endpoint.params])[:32])


class Design(BaseModel):
    """What claims need to know of study.toml. An export carries it, since it has no study.toml."""

    variant_of: dict[str, str] = {}
    reframes: dict[str, bool] = {}  # by persona: whether it is a user's words and no system prompt
    embedding: EmbeddingModel | None = None  # without one, the null's distance is TF-IDF

    @field_validator("variant_of")
    @classmethod
    def _has_originals(cls, variant_of: dict[str, str]) -> dict[str, str]:
        try:
            TopologicalSorter({name: [original] for name, original in variant_of.items()}).prepare()
        except CycleError:
            raise ValueError("a model is a variant of itself") from None
        return variant_of

    def under(self, config: Config) -> "Design":
        """This design, overridden by whatever study.toml declares."""
        declared = {model.name: model.variant_of for model in config.models}
        reframes = {each.name: bool(each.preface) and not (each.system or each.file) for each in config.personas}
        embedding = self.embedding
        if config.probe(Null):
            embedding = EmbeddingModel.of(config.embedding) if config.embedding else None
        return Design(
            variant_of={name: original for name, original in (self.variant_of | declared).items() if original},
            reframes=self.reframes | reframes,
            embedding=embedding,
        )
