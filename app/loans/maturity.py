"""Whether a loan is old enough for a default to have shown."""

from app.ledger.timestamps import DAY
from model_store.version import Summary


def horizon_of(version: Summary, chosen_days: float | None) -> float | None:
    """A horizon that the user chose applies to every version. Otherwise each has its own."""
    return version.certificate.horizon_days if chosen_days is None else chosen_days


def maturity_cutoff(now: int, horizon_days: float) -> int:
    """A loan has matured if it started at this time or earlier."""
    return now - round(horizon_days * DAY)


def has_matured(
    cutoff: int | None, action: str, decided_at: int, reviewed_at: int | None
) -> bool | None:
    """None without a horizon."""
    return None if cutoff is None else started_at(action, decided_at, reviewed_at) <= cutoff


def started_at(action: str, decided_at: int, reviewed_at: int | None) -> int:
    """A loan that needed a person starts with its first verdict."""
    return decided_at if action == "approve" or reviewed_at is None else reviewed_at
