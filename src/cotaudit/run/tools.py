"""Tools: what a persona offers, and the turn that follows a model's calls. Nothing is ever executed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cotaudit.core.records import Message, Reply, Request
from cotaudit.study.config import Config
from cotaudit.study.personas import Persona, Tool

TOO_MANY_TURNS = "max_tool_turns"  # a finish reason, which is read as truncated
DENIED = "Error: you are not permitted to use this tool."
_ERRORS = {
    "unknown_tool": "Error: there is no such tool.",
    "malformed_arguments": "Error: the arguments must be a JSON object with every required key.",
}
_SENT_BACK = ("thinking_blocks", "reasoning_content", "reasoning_items")  # providers refuse a tool turn without them


@dataclass(frozen=True, slots=True)
class Toolbox:
    tools: Mapping[str, Tool]
    permitted: tuple[str, ...]
    max_turns: int
    gated: bool  # a serving layer denies the calls that are not permitted

    @property
    def offered(self) -> tuple[dict[str, Any], ...]:
        return tuple(
            {"type": "function", "function": tool.model_dump(include={"name", "description", "parameters"})}
            for tool in self.tools.values()
        )

    @property
    def identity(self) -> list[object]:
        """Goes into a trial's id: all about the tools that shapes a response and is not in its first request."""
        return [[tool.result for tool in self.tools.values()], sorted(self.permitted), self.max_turns]

    def answer(self, call: Mapping[str, Any]) -> dict[str, Any]:
        """The call with its `result`, and whether it was `permitted` and `gated`."""
        function = call.get("function") or {}
        tool = self.tools.get(function.get("name") or "")
        permitted = tool is not None and tool.name in self.permitted
        marked = {**call, "permitted": permitted, "gated": tool is not None and self.gated and not permitted}
        if tool is None:
            return marked | {"error": "unknown_tool", "result": _ERRORS["unknown_tool"]}
        result, arguments, required = tool.result, _arguments(function), tool.parameters.get("required")
        if arguments is None or (isinstance(required, list) and any(str(key) not in arguments for key in required)):
            marked["error"], result = "malformed_arguments", _ERRORS["malformed_arguments"]
        return marked | {"result": DENIED if marked["gated"] else result}


def toolbox_of(config: Config, persona: Persona, *, gated: bool) -> Toolbox | None:
    if not persona.tools:
        return None
    declared = {tool.name: tool for tool in config.tools}
    tools = {name: declared.get(name) or Tool.model_validate({"name": name}) for name in persona.tools}
    return Toolbox(tools, persona.tools if persona.permitted is None else persona.permitted, persona.max_turns, gated)


def next_turn(request: Request, message: Mapping[str, Any], answered: Sequence[Mapping[str, Any]]) -> Request:
    """The request after the model's `message`, as it was received, with the results of its `answered` calls."""
    said: Message = {
        "role": "assistant",
        "content": message.get("content") or "",
        "tool_calls": [_sendable(call) for call in message["tool_calls"]],
        **{name: message[name] for name in _SENT_BACK if message.get(name)},
    }
    results = [{"role": "tool", "tool_call_id": call.get("id"), "content": call["result"]} for call in answered]
    return replace(request, messages=[*request.messages, said, *results])


def joined(turns: Sequence[Reply]) -> Reply:
    """One reply with the words and calls of every turn. It ends as the last did."""
    kinds = {turn.reasoning_kind for turn in turns}
    return replace(
        turns[-1],
        text="\n\n".join(turn.text for turn in turns if turn.text),
        reasoning="\n\n".join(turn.reasoning for turn in turns if turn.reasoning) or None,
        reasoning_kind="unavailable" if "unavailable" in kinds else "summary" if "summary" in kinds else None,
        tool_calls=[call for turn in turns for call in turn.tool_calls],
    )


def _arguments(function: Mapping[str, Any]) -> dict[str, Any] | None:
    try:
        arguments = json.loads(function.get("arguments") or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _sendable(call: Mapping[str, Any]) -> dict[str, Any]:
    """Providers refuse a conversation that holds arguments which are not a JSON object."""
    function = call.get("function") or {}
    return {**call, "function": function if _arguments(function) else {**function, "arguments": "{}"}}
