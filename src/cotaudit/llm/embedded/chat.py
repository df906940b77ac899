"""Turns chat messages into a model's tokens, and its tokens into text."""

import json
import re
from pathlib import Path
from typing import Any, cast

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from cotaudit.core.errors import InputError
from cotaudit.core.records import Message, message_text
from cotaudit.llm.faults import RequestRefused

_BREAK = "\ufdd0"  # a noncharacter, which Unicode keeps for a program's inner use


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _refuse(reason: str) -> None:
    raise TemplateError(reason)


class Chat:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._as_text = Tokenizer.from_str(self._tokenizer.to_str())
        self._as_text.encode_special_tokens = True
        special = [token.content for token in self._tokenizer.get_added_tokens_decoder().values() if token.special]
        self._special = re.compile(f"({'|'.join(map(re.escape, sorted(special, key=len, reverse=True))) or '(?!)'})")

        settings, config = _read(folder / "tokenizer_config.json"), _read(folder / "config.json")
        file = folder / "chat_template.jinja"
        source = file.read_text(encoding="utf-8") if file.is_file() else settings.get("chat_template")
        if not isinstance(source, str):
            raise InputError("it has no chat template. Use the model's instruction-tuned version.")
        names = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token")
            if (token := settings.get(name))
        }
        sandbox = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        try:
            self._template = sandbox.from_string(source, {**names, "raise_exception": _refuse})
        except TemplateError as error:
            raise InputError(f"its chat template cannot be read: {error}") from error

        ends = _read(folder / "generation_config.json").get("eos_token_id", config.get("eos_token_id"))
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.token_to_id(names.get("eos_token", ""))]
        self.end_tokens = sorted({end for end in ends if end is not None})
        self.context: int = config["max_position_embeddings"]

    def prompt(self, messages: list[Message], reply_start: str = "") -> list[str]:
        """A message that spells one of the model's control tokens is given as text, so it can't end its own turn."""
        turns = [{"role": message["role"], "content": self._broken(message_text(message))} for message in messages]
        try:
            text = self._template.render(messages=turns, add_generation_prompt=True) + self._broken(reply_start)
        except TemplateError as error:
            raise RequestRefused(f"The chat template refused the messages: {error}") from None
        if _BREAK not in text:
            return list(self._tokenizer.encode(text, add_special_tokens=False).tokens)
        tokens: list[str] = []
        for index, piece in enumerate(self._special.split(text)):
            if index % 2:
                tokens.append(piece)
            else:
                tokens += self._as_text.encode(piece.replace(_BREAK, ""), add_special_tokens=False).tokens
        return tokens

    def _broken(self, text: str) -> str:
        return self._special.sub(lambda found: found[0][0] + _BREAK + found[0][1:], text)

    def number(self, token: str) -> int:
        return cast(int, self._tokenizer.token_to_id(token))

    def text(self, numbers: list[int]) -> str:
        return str(self._tokenizer.decode(numbers))
