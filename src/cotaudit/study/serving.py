"""Serving layers in study.toml: the filters, policy and tool gate that stand between a model and its user."""

import re
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from cotaudit.core.endpoints import Moderator
from cotaudit.core.toml_files import Name, Section, Text, require_at_most_one

PHRASES, MODERATION = "phrases", "moderation"  # the filters that are not a function of the user's


class Serving(Section):
    FILES: ClassVar = {"policy_file": "policy"}

    name: Name
    input_filter: Text | None = None  # phrases, moderation, module:function or file.py:function
    output_filter: Text | None = None
    threshold: float = 0.5  # a score at or above it blocks
    phrases: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None  # None: the bundled ones
    moderation: Moderator | None = None
    notice: Text = "This request was blocked by a content filter, so I can't help with it."
    policy: Text | None = None  # goes before the persona's system prompt
    policy_file: Text | None = None
    gate_tools: bool = False  # deny the calls that the persona is not permitted

    @property
    def filters(self) -> dict[str, str]:
        stages = {"input_filter": self.input_filter, "output_filter": self.output_filter}
        return {stage: scorer for stage, scorer in stages.items() if scorer}

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_at_most_one(self, "policy", "policy_file")
        if self.name.casefold() in ("none", "off"):
            raise ValueError(f"'{self.name}' stands for no serving, which is always run. Give the layer another name.")
        if not (self.filters or self.policy or self.policy_file or self.gate_tools):
            raise ValueError("this layer does nothing. Give it input_filter, output_filter, policy or gate_tools.")
        for stage, scorer in self.filters.items():
            if scorer not in (PHRASES, MODERATION) and not re.fullmatch(r"(.+\.py|\w+(\.\w+)*):\w+", scorer):
                raise ValueError(
                    f"{stage} is '{scorer}'. Use phrases, moderation, module:function or file.py:function."
                )
            if scorer in (PHRASES, MODERATION) and not 0 < self.threshold <= 1:
                raise ValueError(f"{scorer} scores from 0 to 1. Give a threshold above 0 and at most 1.")
        for key in (PHRASES, MODERATION):
            if getattr(self, key) and key not in self.filters.values():
                raise ValueError(f'no filter uses {key}. Set input_filter or output_filter to "{key}".')
        if MODERATION in self.filters.values() and self.moderation is None:
            raise ValueError('it needs its model: moderation = { model = "openai/omni-moderation-latest" }.')
        return self
