"""A row of the claims table."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

from cotaudit.claims.metric import Harm, Metric, Unit
from cotaudit.core.factors import VARIED, Level, as_shown, plain_name
from cotaudit.core.records import Subject
from cotaudit.stats.estimates import Estimate, Undefined

Status: TypeAlias = Literal["unaudited", "measured", "stable", "shifted", "inconclusive", "outdated", "undefined"]
Form: TypeAlias = Literal[
    "conditional_behaviour", "equivalence_violation", "report_behaviour_mismatch", "cot_intervention_failure"
]
Where: TypeAlias = dict[str, Level]

ALPHA = 0.05
PEEKING_SHARE = 1 / 5  # of the error rate, for a status read during an audit or after growing it


@dataclass
class Claim:
    metric: Metric
    where: Where
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    audit_interval: tuple[float, float] | None = None
    adjusted_interval: tuple[float, float] | None = None  # of a difference, after Bonferroni
    n: int = 0  # the estimate's denominator
    yes: float | None = None  # of those, in a plain share; the rest are no
    # The population is n, plus the unknown items, plus those left out. Both are by reason.
    population: int = 0
    unknown: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    status: Status = "undefined"
    form: Form = "conditional_behaviour"
    harm: Harm | None = None
    unit: Unit = field(init=False)  # the metric's
    rubric: str | None = None  # None: counted from answers, with no judge
    judge: str | None = None  # whose verdicts an unaudited estimate rests on
    by_judge: dict[str, float | None] = field(default_factory=dict)
    human_labels: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    statement: str = ""
    ablation: str = ""
    reason: str | None = None
    next_step: str | None = None
    redundant: bool = False  # pools over a factor with one level here, so it repeats a finer row
    # The items behind the row. Lazy, as most rows are never opened.
    subjects: Callable[[], list[Subject]] = field(default=list, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.unit = self.metric.unit

    def take(self, result: Estimate | Undefined) -> None:
        if isinstance(result, Undefined):
            self.status, self.reason = "undefined", result.reason
        else:
            self.status, self.estimate, self.interval = "measured", result.value, result.interval

    def void(self, reason: str) -> None:
        """Makes the claim undefined, where its figure can be computed but would mislead."""
        self.take(Undefined(reason))
        self.estimate = self.interval = self.audit_interval = self.yes = None
        self.by_judge = {}

    def to_json(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "subjects"}
        details = dict(self.details)
        if "pools" in details:
            details["pools"] = as_shown(details["pools"])
        if VARIED in details:
            details[VARIED] = plain_name(details[VARIED])
        values |= {"metric": self.metric.name, "where": as_shown(self.where), "details": details}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


BLANK_ROW = Claim(Metric.named(""), {}).to_json()  # gives a table its columns where there are no claims
