"""What the client sends and gets back. Fields that a newer service adds are ignored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar, Self

Features = Mapping[str, str | float | bool | None]


@dataclass(frozen=True)
class Application:
    features: Features
    application_id: str | None = None


@dataclass(frozen=True)
class Outcome:
    """`outcome` is a label as the training table spelt it, or `not_booked`.

    Give either `decision_id` or your own `application_id`. `loss` is the money lost.
    """

    decision_id: str | None = None
    outcome: str | float | bool | None = None
    observed_at: date | None = None
    application_id: str | None = field(default=None, kw_only=True)
    loss: float | Decimal | None = field(default=None, kw_only=True)


class _FromReply:
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def read(cls, reply: Mapping[str, Any]) -> Self:
        return cls(**{own.name: reply[own.name] for own in fields(cls) if own.name in reply})


@dataclass(frozen=True)
class Reason(_FromReply):
    feature: str | None
    code: str
    text: str


@dataclass(frozen=True)
class Decision(_FromReply):
    """The reply to one application. The service publishes this class as the reply's schema."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"use_attribute_docstrings": True}

    decision: str
    abstained: bool
    """True exactly when the decision is `refer`."""
    expected_costs: dict[str, float]
    """Of each action, for this application."""
    score: float
    """What automating saves. Below 0 is referred, unless a rule declines."""
    severity: float
    """The share of tuning rows that were less unusual."""
    severity_parts: dict[str, float]
    """`missing_fraction`, `mahalanobis` and `tree_disagreement`."""
    referral_causes: list[str]
    reasons: list[Reason]
    """For a decline or referral, the weightiest first."""
    warnings: list[str]
    decision_id: str
    application_id: str | None
    model_version: str
    probability_of_default: float | None = None
    """With two classes."""
    probabilities: dict[str, float] | None = None
    """With more than two classes."""
    robust_radius: float | None = None
    """With a robustness budget: how far the input can move and leave the decision as it is."""
    rules: list[str] = field(default_factory=list)
    """The codes of the lender's rules that fired, those that decline first."""

    @classmethod
    def read(cls, reply: Mapping[str, Any]) -> Self:
        return super().read({**reply, "reasons": list(map(Reason.read, reply["reasons"]))})


@dataclass(frozen=True)
class Receipt(_FromReply):
    """`unknown` lists the ids that the ledger does not hold.

    `ambiguous` has each `application_id` whose booking is unclear, with its `decision_ids`.
    """

    recorded: int
    corrected: int
    repeated: int
    outdated: int
    unknown: list[str]
    pending: int = 0
    ambiguous: list[dict[str, Any]] = field(default_factory=list)
