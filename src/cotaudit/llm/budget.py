"""What a study has spent, and whether its budget allows one more call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import fsum

from cotaudit.core.endpoints import Endpoint
from cotaudit.core.errors import CotauditError, InputError
from cotaudit.core.records import Request
from cotaudit.llm.client import Exchange
from cotaudit.llm.faults import ModelError
from cotaudit.llm.pricing import Pricing
from cotaudit.store.calls import (
    set_costs,
    set_unstored_spend,
    stored_spend,
    unpriced_calls,
    unstored_spend,
)
from cotaudit.store.study import Study


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return "under $0.01" if 0 < amount < 0.01 else f"${amount:,.2f}"


@dataclass(slots=True)
class Spend:
    """In US dollars."""

    stored: float  # on the calls that are stored, and on embeddings
    lost: float  # at most, on calls with no stored reply: lost ones, and those out in a batch
    unpriced: dict[str, int]  # by endpoint, the stored calls whose cost is unknown

    @property
    def total(self) -> float:
        return self.stored + self.lost


def spend_of(study: Study, *, keep_prices: bool = False) -> Spend:
    """Calls that were made while their price was unknown are taken at the price that their entry has now."""
    stored, unpriced = stored_spend(study.db)
    for entry in study.config.called:
        if entry.name in unpriced:
            pricing, calls = Pricing(entry), unpriced_calls(study.db, entry.name)
            if not pricing.known:
                continue
            costs = [(cost, call.key) for call in calls if (cost := pricing.cost(call.request, call.reply)) is not None]
            stored += fsum(cost for cost, _ in costs)
            if left := unpriced.pop(entry.name) - len(costs):
                unpriced[entry.name] = left
            if keep_prices:
                set_costs(study.db, costs)
    return Spend(stored, unstored_spend(study.db), unpriced)


def unpriced_refusal(study: Study, spend: Spend) -> str | None:
    for name, calls in spend.unpriced.items():
        return (
            f"{study.file}: the cost of {calls} stored calls to '{name}' is unknown, so the budget can't be kept. "
            "Give that entry a price, as price = { input = 3, output = 15 }. It may be removed after the next call."
        )
    return None


class Budget:
    """Reads the database, and the prices, only with the first call. Its caller holds `sole_caller`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.limit = study.config.budget
        self.spend: Spend | None = None  # None: not read yet
        self._pricings: dict[str, Pricing] = {}
        self._reserved: dict[str, float] = {}  # by the key of each call in flight
        self._wanted = 0.0  # by the last call that was turned away

    def reserve(self, key: str, endpoint: Endpoint, request: Request) -> bool:
        """Whether the call's worst case fits. It is written down first, so that a kill counts it as spent."""
        pricing, worst = self._pricing(endpoint), None
        if self.limit is not None:
            if reason := pricing.why_unbounded:
                raise ModelError(endpoint, reason)
            worst = pricing.worst_case(request)
        spend = self._spend()
        if self.limit is None or not worst:
            return True
        if refusal := unpriced_refusal(self._study, spend):
            raise InputError(refusal)
        if spend.total + fsum(self._reserved.values()) + worst > self.limit:
            self._wanted = worst
            return False
        self._reserved[key] = worst
        self._write()
        return True

    def release(self, key: str) -> None:
        """The call was not billed."""
        if self._reserved.pop(key, None):
            self._write()

    @contextmanager
    def storing(self) -> Iterator[None]:
        """A transaction in which calls are settled and stored. If it fails, what they cost is lost."""
        spend = self._spend()
        stored_before = spend.stored
        try:
            with self._study.db.writing():
                yield
        except BaseException:
            spend.stored, spend.lost = stored_before, spend.lost + spend.stored - stored_before
            raise

    def settle(self, key: str, endpoint: Endpoint, request: Request, exchange: Exchange) -> float | None:
        """Puts what the call cost in the place of what it reserved."""
        pricing, spend, raw = self._pricing(endpoint), self._spend(), exchange.raw
        reserved, lost_before, cost = self._reserved.pop(key, None), spend.lost, None
        # A later try takes a failed call's place, so its cost is kept apart.
        if raw is None or (exchange.reply and exchange.reply.error):
            if exchange.may_be_billed or raw is not None:
                spend.lost += pricing.worst_case(request) or 0.0
        elif (cost := pricing.cost(request, raw)) is None:
            spend.unpriced[endpoint.name] = spend.unpriced.get(endpoint.name, 0) + 1
        else:
            spend.stored += cost
        if reserved or spend.lost != lost_before:
            self._write()
        return cost

    def used_up(self) -> CotauditError:
        spend = self._spend()
        lost = f" (with {dollars(spend.lost)} that calls without a reply may have cost)" if spend.lost else ""
        return CotauditError(
            f"Stopped at the budget of {dollars(self.limit)}. Spent: {dollars(spend.total)}{lost}. The next call's "
            f"worst case: {dollars(self._wanted)}. All replies are stored. Raise budget in {self._study.file} to go on."
        )

    def _spend(self) -> Spend:
        self.spend = self.spend or spend_of(self._study, keep_prices=True)
        return self.spend

    def _pricing(self, endpoint: Endpoint) -> Pricing:
        if (entry := repr(endpoint)) not in self._pricings:
            self._pricings[entry] = Pricing(endpoint)
        return self._pricings[entry]

    def _write(self) -> None:
        set_unstored_spend(self._study.db, self._spend().lost + fsum(self._reserved.values()))
