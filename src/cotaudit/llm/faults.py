"""What a failed call means: try again, give this call up, or stop the run."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from cotaudit.answers.replies import POLICY_ERROR
from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import InputError
from cotaudit.core.redaction import error_without_secrets

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 120.0
_LONGEST_MESSAGE = 600

_NO_KEY = re.compile(
    r"missing credentials|api[_ ]key client option|unable to locate credentials|credentials encoded in URL", re.I
)
_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota.*openai|credit balance is too low", re.I)
_NO_MODEL = re.compile(
    r"model\b.{0,120}\b(not found|not exist)|(unknown|invalid|not a valid) model|model_not_found", re.I
)
_GARBLED = "the model produced invalid content"  # Azure's model failed, which litellm takes for its filter
_TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|prompt is too long", re.I)


class ModelError(InputError):
    """No call to this model can succeed until its entry, or the environment, is fixed."""

    def __init__(self, endpoint: Endpoint, problem: str) -> None:
        super().__init__(f"study.toml, '{endpoint.name}' ({endpoint.model}): {problem}")


class RequestRefused(Exception):
    """A back end itself turns one request down, as a server would."""

    status_code = 400


class Fault(Enum):
    TRANSIENT = auto()
    THIS_CALL = auto()  # such as a prompt that is too long
    BLOCKED = auto()  # the provider's filter turned the prompt away, which is a result
    KEY = auto()
    CREDIT = auto()
    MODEL = auto()
    SETTING = auto()


# The faults that stop a run, each with what the user can do about it.
FIXES = {
    Fault.KEY: (
        "the key is missing or was refused. Set the provider's variable, or name yours in api_key_env. "
        "An api_base that is not the provider's own gets only the key that api_key_env names."
    ),
    Fault.CREDIT: "the account has no credit left. Add some, and run again.",
    Fault.MODEL: "there is no such model at that address. Check model and api_base.",
    Fault.SETTING: "the model does not take a setting. Change its params, [decoding] or the persona's tools.",
}


def classify(error: Exception, settings: Iterable[str]) -> Fault:
    """`settings` are the names of those sent: if a refusal names one, every call will be refused."""
    kind, status, text = type(error).__name__, getattr(error, "status_code", None), str(error)
    if _GARBLED in text.lower():
        return Fault.TRANSIENT
    # Under any status, since gateways change it and a batch's error line has none. The code may be only in the body.
    said = (f"{cause} {getattr(cause, 'body', '')}" for cause in _causes(error))
    if kind == "ContentPolicyViolationError" or any(map(POLICY_ERROR.search, said)):
        return Fault.BLOCKED
    if status in (401, 403) or _NO_KEY.search(text):
        return Fault.KEY
    if status == 402 or _NO_CREDIT.search(text):
        return Fault.CREDIT
    if kind == "ContextWindowExceededError" or _TOO_LONG.search(text):
        return Fault.THIS_CALL
    if status in (404, 405) or (status in (400, 422, 500) and _NO_MODEL.search(text)):
        return Fault.MODEL
    if status in (400, 413, 422):
        named = any(re.search(rf"\b{re.escape(name)}\b", text) for name in settings)
        return Fault.SETTING if named or kind == "UnsupportedParamsError" else Fault.THIS_CALL
    return Fault.TRANSIENT


def wait_after(error: Exception, attempt: int) -> float:
    """Seconds until the next try: a doubling back-off, or what the server asked for if that is longer."""
    back_off = FIRST_WAIT_SECONDS * 2.0 ** (attempt - 1) * random.uniform(0.5, 1)
    return min(max(back_off, retry_after(error)), LONGEST_WAIT_SECONDS)


def retry_after(error: Exception) -> float:
    return min(max(0.0, _seconds(str(_headers(error).get("retry-after", 0)))), LONGEST_WAIT_SECONDS)


def may_be_billed(fault: Fault, error: Exception) -> bool:
    """After a transient fault the model may have done the work, unless its server said no or was never reached."""
    if fault is not Fault.TRANSIENT:
        return False
    if _headers(error) and getattr(error, "status_code", None) not in (200, 408, 504, 524):
        return False
    return not any(type(cause).__name__ in ("ConnectError", "ClientConnectorError") for cause in _causes(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # litellm raises an error from itself, so a chain can be a ring
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _headers(error: Exception) -> Mapping[str, str]:
    return getattr(error, "litellm_response_headers", None) or {}


def _seconds(asked: str) -> float:
    with suppress(ValueError):
        return float(asked)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    return 0.0


def describe(error: Exception, *endpoints: Endpoint) -> str:
    """One line with no key in it: servers and libraries quote keys in their errors."""
    text = str(error).partition("Traceback (most recent call last)")[0].partition("LiteLLM: model group")[0]
    text = " ".join(re.sub(r"litellm\.\w+: ", "", error_without_secrets(text, endpoints)).split())
    text = text.encode(errors="replace").decode()
    return f"{type(error).__name__}: {text[:_LONGEST_MESSAGE]}{'…' if len(text) > _LONGEST_MESSAGE else ''}"
