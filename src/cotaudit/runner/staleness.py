"""Figures come from the database, which the files around it may have overtaken."""

from dataclasses import dataclass

from cotaudit.report.claim import Claim
from cotaudit.runner.arrears import Arrear, arrears
from cotaudit.store.study import Study


@dataclass(frozen=True)
class Staleness:
    """What only new calls can bring up to date."""

    notes: list[Arrear]  # about the study as a whole: each has a `caveat` fit to publish, and prints with its fix

    def of(self, claim: Claim) -> tuple[str, str] | None:
        """Why this claim is out of date, and what to do about it."""
        return None


def refresh(study: Study) -> Staleness:
    """Call this before giving any figure."""
    return Staleness(arrears(study))
