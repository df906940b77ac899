"""The embedded model's back end. CTranslate2 is loaded only for a call."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from cotaudit.core.endpoints import Embedder
from cotaudit.core.errors import InputError
from cotaudit.core.records import Request
from cotaudit.llm.backend import Attempt, Backend, known_to_ignore
from cotaudit.llm.embedded.replies import Settings, write_reply, write_verdict
from cotaudit.llm.faults import ModelError

if TYPE_CHECKING:
    from cotaudit.llm.embedded.engine import Engine

_CONCURRENCY = 48  # unless the study sets it: batches are made of waiting prompts of similar length
_engines: dict[str, "Engine"] = {}  # by converted folder, so that entries that name one model share its memory


def load(name: str, study_folder: Path) -> tuple[str, "Engine"]:
    """The id that the model's replies give, and its engine."""
    from cotaudit.llm.embedded.engine import Engine
    from cotaudit.llm.embedded.weights import converted

    folder = converted(name, study_folder)
    if folder.name not in _engines:
        _engines[folder.name] = Engine(folder)
    return folder.name, _engines[folder.name]


class EmbeddedBackend(Backend):
    def connect(self, study_folder: Path) -> None:
        if isinstance(self.endpoint, Embedder):
            raise ModelError(self.endpoint, "the embedded model gives no embeddings. Name another, or use TF-IDF.")
        try:
            self._model_id, self._engine = load(self.endpoint.model.partition("/")[2], study_folder)
        except InputError as error:
            raise ModelError(self.endpoint, str(error)) from error

    def settings_for(self, request: Request) -> dict[str, Any]:
        if refusal := self.refusal_of(request.settings):
            raise ModelError(self.endpoint, refusal)
        return Settings(**self._applied(request.settings)).model_dump(exclude_none=True)

    async def send(self, attempt: Attempt) -> dict[str, Any]:
        request = attempt.request
        write = write_verdict if request.choices and attempt.with_schema else write_reply
        written = await write(self._engine, request.messages, Settings(**attempt.settings), request.choices)
        message = {"role": "assistant", "content": written.text, "provider_specific_fields": {"forced": written.forced}}
        return {
            "model": self._model_id,
            "choices": [{"index": 0, "message": message, "finish_reason": written.finish_reason}],
            "usage": {"prompt_tokens": written.prompt_tokens, "completion_tokens": written.tokens},
        }

    @property
    def concurrency(self) -> int:
        return self.endpoint.concurrency if "concurrency" in self.endpoint.model_fields_set else _CONCURRENCY

    def schema_support(self) -> Literal["sure"]:
        return "sure"

    def refusal_of(self, settings: Mapping[str, Any]) -> str | None:
        try:
            asked = Settings(**self._applied(settings))
        except ValidationError as error:
            first = error.errors()[0]
            return f"{first['loc'][0]}: {first['msg']}. The embedded model takes {', '.join(Settings.model_fields)}."
        if asked.seed is not None and asked.temperature > 0:
            return (
                "The embedded model samples a whole batch from one stream, so it can't keep a seed above temperature 0."
            )
        return None

    def tools_refusal_of(self, tools: list[Any]) -> str:
        return "The embedded model has no tool calling."

    def listed_price(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _applied(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The entry's params, over those of the study's settings that have an effect."""
        ignored = known_to_ignore(self.endpoint, settings)
        return {**{name: value for name, value in settings.items() if name not in ignored}, **self.endpoint.params}
