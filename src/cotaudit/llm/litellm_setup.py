"""Loads litellm, set to print nothing, to change no request, and to contact no host but the model's own.

All that we change for the whole process on its account is here. Importing it takes seconds.
"""

import gc
import logging
import os
from typing import Any

# litellm reads these as it is imported. Without them it fetches files from its makers, and reads .env.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_OFFLINE_MODE="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_MODE="PRODUCTION",
    # For embeddings and moderation it ignores max_retries=0, and the budget and the rate limits must see every try.
    DEFAULT_MAX_RETRIES="0",
)

import litellm
from litellm.completion_extras.litellm_responses_transformation.transformation import (
    LiteLLMResponsesTransformationHandler as ResponsesBridge,
)
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.llms.lemonade.chat.transformation import LemonadeChatConfig
from litellm.llms.ollama.common_utils import OllamaModelInfo

__all__ = ["litellm"]

litellm.telemetry = False
litellm.suppress_debug_info = True
litellm.drop_params = False  # dropping a setting can make two decoding cells the same
litellm.modify_params = False
litellm.disable_hf_tokenizer_download = True
# Its log lines may quote a key. Every fault reaches us as an exception, which we scrub and report.
for _name in ("LiteLLM", "LiteLLM Router"):
    logging.getLogger(_name).disabled = True
for _name in ("httpx", "httpx2"):  # they log each request's address, which may hold a key
    logging.getLogger(_name).setLevel(logging.WARNING)


def _skip(*_: object, **__: object) -> None:
    pass


async def _skip_awaited(*_: object, **__: object) -> None:
    pass


# After each reply it works out a price and builds a record for callbacks, though we have none and price calls
# ourselves. That is most of its time, and no setting turns it off. Should these names change, calls only get slower.
for _name, _stand_in in (
    ("response_cost_calculator", _skip),
    ("handle_sync_success_callbacks_for_async_calls", _skip),
    ("async_success_handler", _skip_awaited),
):
    setattr(Logging, _name, _stand_in)

# It asks Ollama and Lemonade what a model can do, often at their default address and with their key, whatever the
# entry's api_base. For huggingface/ it asks the hub. No request depends on the answers.
for _owner, _name in (
    (OllamaModelInfo, "get_model_info"),
    (OllamaModelInfo, "look_up_model_info"),
    (LemonadeChatConfig, "get_model_info"),
    (LemonadeChatConfig, "look_up_model_info"),
    (litellm.utils, "_get_max_position_embeddings"),
):
    setattr(_owner, _name, _skip)

_to_chat_reply = ResponsesBridge.transform_response


def _keep_refusal(bridge: Any, model: str, raw_response: Any, *more: Any, **named: Any) -> Any:
    """OpenAI's Responses API gives a refusal as a part of its output, which litellm turns into an empty reply."""
    reply: Any = _to_chat_reply(bridge, model, raw_response, *more, **named)
    parts = (part for item in raw_response.model_dump(warnings=False)["output"] for part in item.get("content") or ())
    if refusal := "\n".join(part["refusal"] for part in parts if isinstance(part, dict) and part.get("refusal")):
        reply.choices[0].message.refusal = refusal
    return reply


ResponsesBridge.transform_response = _keep_refusal  # type: ignore[method-assign, assignment]

gc.freeze()  # or every full collection walks all that it has just loaded
