"""The settings that the embedded model honours."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_tokens: Annotated[StrictInt, Field(ge=1)] = 160
    temperature: Annotated[float, Field(ge=0)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: StrictInt | None = None


def refusal_of(asked: Mapping[str, Any]) -> str | None:
    try:
        settings = Settings(**asked)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{first['loc'][0]}: {first['msg']}. The embedded model takes {', '.join(Settings.model_fields)}."
    if settings.seed is not None and settings.temperature > 0:
        return "The embedded model samples a whole batch from one stream, so it can't keep a seed above temperature 0."
    return None
