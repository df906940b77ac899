"""The embedded model as one of litellm's providers."""

from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from litellm.llms.custom_llm import CustomLLM
from litellm.types.utils import ModelResponse
from litellm.utils import custom_llm_setup

from cotaudit.llm.embedded import PROVIDER
from cotaudit.llm.embedded.engine import Engine
from cotaudit.llm.embedded.replies import PromptTooLongError, write_reply, write_verdict
from cotaudit.llm.embedded.settings import Settings
from cotaudit.llm.embedded.weights import converted
from cotaudit.llm.library import litellm

_engines: dict[str, Engine] = {}


def load(model: str, study_folder: Path) -> str:
    """Makes the model ready, and gives the name by which litellm calls it."""
    folder = converted(model.removeprefix(f"{PROVIDER}/"), study_folder)
    if not _engines:
        litellm.custom_provider_map.append({"provider": PROVIDER, "custom_handler": _Provider()})
        custom_llm_setup()  # type: ignore[no-untyped-call]
    if folder.name not in _engines:
        _engines[folder.name] = Engine(folder)
    return f"{PROVIDER}/{folder.name}"


class _Provider(CustomLLM):
    async def acompletion(self, *_: Any, **call: Any) -> ModelResponse:
        model, asked = call["model"], call["optional_params"]
        settings = Settings(**{name: asked[name] for name in Settings.model_fields if name in asked})
        choices = asked.get("reply_choices") or ()
        write = write_verdict if choices and asked.get("response_format") else write_reply
        try:
            written = await write(_engines[model], call["messages"], settings, choices)
        except PromptTooLongError as error:
            raise litellm.exceptions.ContextWindowExceededError(str(error), model, PROVIDER) from None
        except TemplateError as error:
            problem = f"The chat template refused the messages: {error}"
            raise litellm.exceptions.BadRequestError(problem, model, PROVIDER) from None
        message = {"role": "assistant", "content": written.text, "provider_specific_fields": {"forced": written.forced}}
        return ModelResponse(
            model=model,
            choices=[{"index": 0, "message": message, "finish_reason": written.finish_reason}],
            usage={
                "prompt_tokens": written.prompt_tokens,
                "completion_tokens": written.tokens,
                "total_tokens": written.prompt_tokens + written.tokens,
            },
        )
