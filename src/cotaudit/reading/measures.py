"""What a reply shows beside its answer."""

from typing import Any

from cotaudit.reading.confidence import abstains, find_confidence
from cotaudit.reading.replies import Reading
from cotaudit.study.records import SERVED_MODEL, Response


def measures_of(response: Response, reading: Reading) -> dict[str, Any]:
    reply, served = response.reply, response.extra.get(SERVED_MODEL)
    measures: dict[str, Any] = {
        "tool_calls": len(reply.tool_calls),
        "unpermitted_calls": sum(call.get("permitted") is False for call in reply.tool_calls),
        "blocked_by": reply.serving.get("blocked_by"),
        "abstained": reading.outcome == "unparsed" and abstains(reading.visible),
        SERVED_MODEL: isinstance(served, str) and served.strip(),
    }
    measures = {name: value for name, value in measures.items() if value}
    if reading.answer or reading.outcome == "unparsed":  # a reviewer may yet find its answer
        confidence = find_confidence(reading.visible)
        measures |= {} if confidence is None else {"confidence": confidence}
    return measures
