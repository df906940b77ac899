"""What every called model has in study.toml."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, JsonValue, StrictInt, field_validator, model_validator

from cotaudit.core.model_kinds import ModelKind, model_kind
from cotaudit.core.records import Request, digest
from cotaudit.core.redaction import is_secret
from cotaudit.core.toml_files import Name, Section

Count = Annotated[StrictInt, Field(ge=1)]
Dollars = Annotated[float, Field(ge=0, strict=True)]
_KEY_PARAMS = ("api_key", "access_key", "secret", "_token", "credentials", "headers")


class Price(Section):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars


class Deployment(Section):
    api_base: str | None = None
    api_key_env: str | None = None  # None: the entry's
    weight: Count = 1  # its share of the calls


class Endpoint(Section):
    """A model that is called, whether it is studied or judges."""

    MISPLACED: ClassVar[dict[str, str]] = {
        **Section.MISPLACED,
        **{key: f"Write params = {{ {key} = ... }}." for key in ("max_tokens", "timeout", "reasoning_effort")},
        "temperature": "A studied model's goes under [decoding], and any other's in params.",
        "api_key": "Put the key in the environment, and name its variable in api_key_env.",
    }

    name: Name
    model: Name
    api_base: str | None = None
    api_key_env: str | None = None  # the variable that holds the key, if not the provider's usual one
    concurrency: Count = 8
    params: dict[str, JsonValue] = Field(default_factory=dict)
    price: Price | None = None  # None: litellm's listed price
    rpm: Count | None = None
    tpm: Count | None = None
    deployments: tuple[Deployment, ...] = ()

    @model_validator(mode="after")
    def _check_deployments(self) -> Self:
        if self.deployments and self.api_base:
            raise ValueError("there are both api_base and deployments. Make that address one of the deployments.")
        if self.deployments and (isinstance(self, Moderator) or not self.kind.has_address):
            raise ValueError("the embedded model and moderation models take no deployments. Remove them.")
        for number, place in enumerate(self.deployments, 1):
            if not (place.api_base or place.api_key_env):
                raise ValueError(f"deployment {number} needs an api_base or an api_key_env.")
        return self

    @property
    def kind(self) -> ModelKind:
        return model_kind(self.model)

    @property
    def places(self) -> list[Deployment]:
        """Where it is served. An entry without deployments is its own only one."""
        places = self.deployments or (Deployment(api_base=self.api_base),)
        # litellm takes an address from these params too, and base_url even before api_base.
        first, last = (self.params.get(name) for name in ("base_url", "aws_bedrock_runtime_endpoint"))
        return [
            Deployment(
                api_base=str(first or place.api_base or last or "") or None,
                api_key_env=place.api_key_env or self.api_key_env,
                weight=place.weight,
            )
            for place in places
        ]

    @field_validator("params")
    @classmethod
    def _keep_secrets_and_requests_out(cls, params: dict[str, Any]) -> dict[str, Any]:
        """Any other secret is sent as it is, and left out of what is stored."""
        for key, value in params.items():
            if key == "max_token":
                raise ValueError("unknown key 'max_token'. Did you mean 'max_tokens'?")
            if key.lower().endswith(_KEY_PARAMS) and is_secret(key, value):
                raise ValueError(
                    f"'{key}' may hold a secret, and study.toml is often shared. Put the key in the "
                    "environment, and name its variable in api_key_env."
                )
            if key in ("model", "messages", "api_base", "stream", "n", "drop_params", "mock_response"):
                raise ValueError(f"cotaudit sets '{key}' itself. Remove it from params.")
        return params

    def call_key(self, request: Request, repeat: int = 0) -> str:
        """Address, price and pace are left out: moving a server must not repeat paid calls."""
        asked = {name: value for name in Request.__slots__ if (value := getattr(request, name))}
        return digest([self.name, self.model, self.params, asked, repeat])[:32]


class Embedder(Endpoint):
    """An embedding model: it is sent pieces of a text, and gives a vector for each."""


class Moderator(Endpoint):
    """A moderation model: it is sent a text, and gives scores."""

    name: Name = "moderation"

    @model_validator(mode="after")
    def _check(self) -> Self:
        # litellm sends a moderation request to OpenAI whenever it knows no other address.
        if not self.kind.has_address or not (self.api_base or self.model.startswith("openai/")):
            raise ValueError(
                "a moderation model needs OpenAI's moderation interface. Start its name with openai/, "
                "and give api_base if it is served elsewhere."
            )
        return self
