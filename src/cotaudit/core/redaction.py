"""Keeps secrets out of all that is stored, and server addresses out of all that is published.

Params reach the server as the user wrote them. Only the copies that we keep go through here.
"""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

if TYPE_CHECKING:
    from cotaudit.core.endpoints import Endpoint

# Names are matched in snake_case, so `apiKey` and `X-API-Key` both end in `api_key`.
_SECRET_NAME = re.compile(
    r"(?:(?:^|_|api|access|auth|secret|private)(?:key|token)|secret|password|passwd|passphrase|credential"
    r"|(?:^|_)(?:auth|authorization|authentication|bearer|cookie|jwt|pass|pwd|sig|signature))"
    r"(?:s|_id|_value|_json)?$"
)
# With one of these anywhere in its name, as in `appkey` or `password_prod`, a value that looks random is a secret.
_SECRET_WORD = re.compile(r"key|token|secret|passw|credential")
_RANDOM_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{10,}")
# A text that holds fields of its own: JSON, or a connection string.
_FIELD_IN_TEXT = re.compile(r"""([\w-]{1,60})["']?\s?[:=]\s?["']?([^\s"';,&]{8,})""")
_HARMLESS_NAME = re.compile(
    r"cache_key$|_token_id$|(?<!api)(?<!access)(?<!auth)_tokens$"
    r"|(?:^|_)(?:bos|eos|eot|pad|unk|sep|cls|mask|stop|start|end|think|thinking|special|image|max|min)_token$"
)
_PROSE = ("instructions", "messages", "stop")  # what a model is told, which must be stored whole
_ALL_SECRET = re.compile(r"(?:headers?|cookies|credentials?|secrets?|(?:^|_)auth|authentication)$")
_ADDRESS_NAME = re.compile(r"(?:^|_)(?:url|uri|api_base|endpoint|host|hostname|proxy)$")
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.I)

_KEY_SHAPE = r"\b(?:sk-[\w*-]{6,}|AIza[\w-]{30,}|(?:hf|gsk)_[A-Za-z0-9]{30,})"
_SECRET_VALUE = re.compile(rf"{_KEY_SHAPE}|Bearer \S{{8,}}")
_SECRET_IN_TEXT = re.compile(rf"{_KEY_SHAPE}|(?<=Bearer )[^\s'\"]{{8,}}|(?<=[?&]key=)[^\s&'\"]+|(?<=://)[^/\s]+(?=@)")
# A server that quotes our request: `'api_key': 'abc'`.
_QUOTED_FIELD = re.compile(r"""(?P<name>[\w-]{1,60})\\*["']?\s?[:=]\s?\\*["'](?P<value>[^"'\\]+)""")
# In an address: the user and password, each long value of the query, and a long part of the path.
_SECRET_IN_ADDRESS = re.compile(r"(?<=://)[^/]+(?=@)|(?<==)[^&#]{8,}|(?<=[^/]/)[\w-]{20,}(?=[/?]|$)")

_URL = re.compile(r"\b[a-z][a-z0-9+]{1,9}://[^\s'\"<>]*[^\s'\"<>.,;:)\\]", re.I)
_HOST_IN_TEXT = re.compile(
    r"""(?<![\w.-])(?:
        (?:\d{1,3}\.){3}\d{1,3} | localhost
        | (?:[a-z0-9-]+\.)+(?:com|net|org|edu|gov|io|ai|co|dev|app|cloud|internal|local|lan|corp|svc|uk|de|fr|cn|eu)
        | [a-z][a-z0-9.-]*(?=:\d{2,5}\b)
        | \[?(?=[0-9a-f:]*::|(?:[0-9a-f]+:){7})[0-9a-f:]*:[0-9a-f]{1,4}\]?
        | (?<=host=')[^']+
    )(?::\d{2,5})?(?![\w-]|\.\w)""",
    re.X,
)


def is_secret(name: str, value: object) -> bool:
    """Whether this param is a key, a password, or a table that carries them, such as headers."""
    name = _snake_case(name)
    if isinstance(value, str) and _SECRET_VALUE.fullmatch(value):
        return True
    if isinstance(value, bool) or value is None or _HARMLESS_NAME.search(name):
        return False
    if _ALL_SECRET.search(name):
        return True
    if isinstance(value, list):
        return any(is_secret(name, each) for each in value)
    if isinstance(value, str) and name.endswith("token") and value.startswith(("<", "[")):
        return False  # one of the model's own tokens, such as <|im_end|>
    if isinstance(value, str) and _SECRET_WORD.search(name) and _RANDOM_VALUE.fullmatch(value):
        return True
    return not isinstance(value, Mapping) and bool(_SECRET_NAME.search(name))


def _wraps_a_secret(value: object) -> bool:
    """Whether a param names a secret inside its value: as ["x-api-key", …], as {name, value}, or within a text."""
    if isinstance(value, str):
        fields = () if _URL.fullmatch(value) else _FIELD_IN_TEXT.findall(value)
        return any(is_secret(name, text) and _RANDOM_VALUE.fullmatch(text) for name, text in fields)
    if isinstance(value, Mapping):
        return "value" in value and is_secret(str(value.get("name")), value["value"])
    if not isinstance(value, list):
        return False
    is_pair = len(value) == 2 and all(isinstance(each, str) for each in value)
    return (is_pair and is_secret(*value)) or any(map(_wraps_a_secret, value))


def without_secrets(params: Mapping[str, Any]) -> dict[str, Any]:
    """Params, or anything that holds them, fit to store. A table that held only secrets goes with them."""
    return dict(_cleaned(params, "", [], addresses=False))


def without_secrets_or_addresses(params: Mapping[str, Any]) -> dict[str, Any]:
    """Params, or a judge's definition, fit to publish."""
    return dict(_cleaned(params, "", [], addresses=True))


def address_without_secrets(address: str) -> str:
    return _SECRET_IN_ADDRESS.sub("[key]", address)


def error_without_secrets(text: str, endpoints: "Iterable[Endpoint]" = (), known: Iterable[str] = ()) -> str:
    """Servers and libraries quote keys in their errors. `known` are secrets that no entry holds any longer."""
    secrets = [value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) >= 8]
    secrets += [*known, *(secret for endpoint in endpoints for secret in _secrets_of(endpoint))]
    spellings = {spelling for secret in secrets for spelling in _spellings(secret) if spelling in text}
    for spelling in sorted(spellings, key=len, reverse=True):
        whole_word = r"(?<!\w){}(?!\w)" if len(spelling) < 8 else "{}"  # a short one may be part of an ordinary word
        text = re.sub(whole_word.format(re.escape(spelling)), "[key]", text)

    def hide(field: re.Match[str]) -> str:
        return field[0].removesuffix(field["value"]) + "[key]" if is_secret(*field.groups()) else field[0]

    return _QUOTED_FIELD.sub(hide, _SECRET_IN_TEXT.sub("[key]", text))


def error_without_secrets_or_addresses(text: str, endpoints: "Iterable[Endpoint]" = ()) -> str:
    """Error text that is fit to publish. With `endpoints`, their keys and hosts are found in any form."""
    endpoints = list(endpoints)
    text = _HOST_IN_TEXT.sub("[address]", _URL.sub("[address]", error_without_secrets(text, endpoints)))
    hosts = {host_of(place.api_base) for endpoint in endpoints for place in endpoint.places if place.api_base}
    for host in sorted(filter(None, hosts), key=len, reverse=True):
        text = re.sub(rf"(?<![\w-]){re.escape(host)}(?![\w-])", "[address]", text, flags=re.I)
    return text


def secrets_in(params: Mapping[str, Any]) -> list[str]:
    found: list[str] = []
    _cleaned(params, "", found, addresses=False)
    return found


def host_of(address: str) -> str:
    """Empty if it has none."""
    try:
        return urlsplit(address.strip().replace("\\", "/")).hostname or ""
    except ValueError:
        return ""


def _cleaned(value: Any, name: str, found: list[str], *, addresses: bool) -> Any:
    """A copy without the secrets, which are added to `found`."""
    if isinstance(value, str) and _URL.fullmatch(value):
        found += _SECRET_IN_ADDRESS.findall(value)
        return "[address]" if addresses else address_without_secrets(value)
    if isinstance(value, list | tuple):
        return [_cleaned(each, name, found, addresses=addresses) for each in value]
    if not isinstance(value, Mapping) or _is_schema(value) or name == "logit_bias":
        return value
    kept = {}
    for key, item in value.items():
        in_query = name.endswith("query") and len(str(item)) >= 8 and "version" not in key
        if in_query or is_secret(key, item) or (key not in _PROSE and _wraps_a_secret(item)):
            found += _texts(item)
        elif addresses and isinstance(item, str) and _ADDRESS_NAME.search(_snake_case(key)):
            kept[key] = "[address]"
        elif (inner := _cleaned(item, key, found, addresses=addresses)) != {} or not item or key == "params":
            kept[key] = inner
    return kept


def _is_schema(table: Mapping[str, Any]) -> bool:
    """A JSON schema describes a reply, so a property called `key` or `headers` is no secret."""
    properties = table.get("properties") or table.get("$defs")
    return isinstance(properties, Mapping) and all(isinstance(each, Mapping) for each in properties.values())


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
    else:
        yield str(value)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()


def _secrets_of(endpoint: "Endpoint") -> Iterator[str]:
    yield from secrets_in(endpoint.params)
    for place in endpoint.places:
        yield os.environ.get(place.api_key_env or "", "").strip()
        yield from _SECRET_IN_ADDRESS.findall(place.api_base or "")


def _spellings(secret: str) -> Iterator[str]:
    """As a server may quote it: escaped, as Basic authentication, or only the part after `user:` or `Bearer `."""
    plain = unquote(secret)
    parts = (each.partition(mark)[2] for each in (secret, plain) for mark in ": ")
    for spelling in (secret, plain, quote(plain, safe=""), b64encode(plain.encode(errors="replace")).decode(), *parts):
        if len(spelling) >= 4:
            yield spelling


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def public_name(study_name: str, names: Mapping[str, str]) -> str:
    """The study's name, unless it would give away a reviewer. `names` has the name shown for each."""
    hidden = {word for real, shown in names.items() if real != shown for word in words(real) if not word.isdigit()}
    return "Study" if hidden & words(study_name) else study_name
