"""The kinds of thing that `model` can name in study.toml, with the plain facts that every layer may need of them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ModelKind:
    judge: str  # the `Judge` that judges with it, as module:Class within judges/
    title: str | None = None  # how a report names such a judge. None: by its `model`
    rank: int = 0  # of a rubric's judges, one of the lowest rank gives the unaudited figures
    makes_calls: bool = False  # they are stored, and count against the budget
    has_address: bool = False
    ignored_when_sampling: tuple[str, ...] = ()  # settings that have no effect above temperature 0
    model_caveat: str | None = None  # goes after "Model 'name' "
    judge_caveat: str | None = None


SERVED = ModelKind("language_model:LanguageModel", makes_calls=True, has_address=True)
EMBEDDED = ModelKind(
    "language_model:LanguageModel",
    rank=2,
    makes_calls=True,
    ignored_when_sampling=("seed",),  # it samples a whole batch from one stream
    model_caveat="is the embedded kind. So small a model shows the workflow, not a finding.",
    judge_caveat=(
        "An embedded model is near chance as a judge (the 360M model got 10 of 16 model-labelled cases). "
        "Its verdicts show the workflow, not a finding."
    ),
)

# By the whole `model`, or by its start up to the first slash. Any other is a provider's or a server's model.
_KINDS = {
    "local/": EMBEDDED,
    "rules": ModelKind("phrase_rules:PhraseRules", title="phrase rules", rank=1),
}


def model_kind(model: object) -> ModelKind:
    """`model` may come from a stored judge's definition, which can lack one."""
    start, slash, _ = str(model).partition("/")
    return _KINDS.get(start + slash, SERVED)
