"""Counts the trials and calls that a study still needs. Loads no model library, and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.records import Result, canonical_json, message_text
from cotaudit.llm.dispatcher import Job
from cotaudit.run.inputs import Inputs
from cotaudit.run.steps import calls_ahead
from cotaudit.run.trials import PlannedTrial
from cotaudit.store.batches import Batches
from cotaudit.store.connection import KeySet
from cotaudit.store.study import Study


@dataclass(slots=True)
class EndpointCalls:
    """The calls still to make to one endpoint."""

    endpoint: Endpoint
    calls: int = 0
    characters: int = 0  # in their prompts
    settings: set[str] = field(default_factory=set)  # as JSON, with "tools" where any are offered


class Outstanding:
    """Starts with the calls for paraphrases. `add` each planned trial to it."""

    def __init__(self, inputs: Inputs, held: Callable[[str], bool] = lambda _key: False) -> None:
        """`held` tells by its key a call that is not to be made now."""
        self.trials = 0  # all that the study file asks for
        self.missing = 0  # of those, the ones with no response, or a failed one
        self.by_endpoint: dict[tuple[str, str], EndpointCalls] = {}  # by the endpoint's name and model
        self.further_turns = 0  # the most calls that tool use can add
        self.calls = 0  # trials share identical ones, so there may be fewer than are missing
        self.keys = KeySet()  # of those calls, and of the held ones
        self._held = held
        for job in inputs.unwritten.values():
            self._add_call(job)

    def add(self, study: Study, planned: PlannedTrial, stored: Result | None) -> None:
        self.trials += 1
        if not is_missing(stored):
            return
        self.missing += 1
        for job in calls_ahead(study, planned):
            is_new = self._add_call(job)
            if (toolbox := planned.toolbox) and job.request.tools and (is_new or toolbox.gated):
                self.further_turns += toolbox.max_turns - 1

    def in_batches(self, study: Study) -> int:
        """How many of the calls are written to a batch file, and await its results."""
        return sum(key in self.keys for key in Batches(study.db).keys_out())

    def _add_call(self, job: Job[Any]) -> bool:
        """False if the call is counted already, or is held."""
        if not self.keys.add(job.key) or self._held(job.key):
            return False
        self.calls += 1
        endpoint, request = job.endpoint, job.request
        tally = self.by_endpoint.setdefault((endpoint.name, endpoint.model), EndpointCalls(endpoint))
        tally.calls += 1
        tally.characters += sum(len(message_text(turn)) for turn in request.messages)
        tally.characters += sum(len(canonical_json(tool)) for tool in request.tools)
        tally.settings.add(canonical_json({**request.settings, **({"tools": request.tools} if request.tools else {})}))
        return True


def is_missing(stored: Result | None) -> bool:
    return stored is None or stored.outcome == "failed"
