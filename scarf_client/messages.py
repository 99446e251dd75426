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
    customer_id: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Outcome:
    """`outcome` is a label as the training table spelt it, or `not_booked`.

    Give either `decision_id` or your own `application_id`. `loss` is the money lost. Only a
    `correction` undoes a default.
    """

    decision_id: str | None = None
    outcome: str | float | bool | None = None
    observed_at: date | None = None
    application_id: str | None = field(default=None, kw_only=True)
    loss: float | Decimal | None = field(default=None, kw_only=True)
    correction: bool | None = field(default=None, kw_only=True)


@dataclass(frozen=True, kw_only=True)
class ServicingRow:
    """A loan's state on one day. Give either `decision_id` or your own `application_id`.

    `loss` is all the money lost on it so far. Only a `correction` replaces a worse row.
    """

    decision_id: str | None = None
    application_id: str | None = None
    as_of: date
    days_past_due: int
    closed: bool | None = None
    charged_off: bool | None = None
    loss: float | Decimal | None = None
    correction: bool | None = None


class _FromReply:
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def read(cls, reply: Mapping[str, Any]) -> Self:
        return cls(
            **{known.name: reply[known.name] for known in fields(cls) if known.name in reply}
        )


@dataclass(frozen=True)
class Reason(_FromReply):
    feature: str | None
    code: str
    text: str


@dataclass(frozen=True)
class Offer(_FromReply):
    """The largest smaller amount on the lender's grid that would be approved."""

    amount: float
    probability_of_default: float
    grade: str | None
    terms: dict[str, Any] | None


class _WithReasons(_FromReply):
    @classmethod
    def read(cls, reply: Mapping[str, Any]) -> Self:
        reasons, offer = list(map(Reason.read, reply["reasons"])), reply.get("offer")
        return super().read({**reply, "reasons": reasons, "offer": offer and Offer.read(offer)})


@dataclass(frozen=True)
class Decision(_WithReasons):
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
    brake: float | None = None
    """Under the brake: the stress to which it was set."""
    points: float | None = None
    """With a scorecard: the total of its table for this application."""
    grade: str | None = None
    """With grades: the band of its default probability."""
    terms: dict[str, Any] | None = None
    """The lender's own for that grade, whatever the decision."""
    offer: Offer | None = None
    """To take it up, send the application again with that amount and the same id."""
    offer_withheld: str | None = None
    """`stopped` while offers are stopped, or `declined_before` after a person's decline."""
    takes_offer: dict[str, Any] | None = None
    """The `decision_id` and `amount` of the earlier offer that this application takes up."""
    earlier_offer: dict[str, Any] | None = None
    """The same of a larger, earlier offer that is not taken up. It may no longer be approved."""


@dataclass(frozen=True)
class Receipt(_FromReply):
    """`unknown` lists the ids that the ledger does not hold.

    `ambiguous` has each `application_id` whose booking is unclear, with its `decision_ids`.
    `needs_correction` has the decisions on which a report would have undone a default.
    """

    recorded: int
    corrected: int
    repeated: int
    outdated: int
    unknown: list[str]
    pending: int = 0
    ambiguous: list[dict[str, Any]] = field(default_factory=list)
    needs_correction: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ServicingReceipt(_FromReply):
    """The first four numbers count rows, and the next three the loans whose outcome changed.

    Each reason for skipping rows has their `count`, `ids` and `places`. `absent` has the open loans
    with no row in the latest `month`, and says whether it `lacks_most` of them.
    """

    recorded: int
    replaced: int
    repeated: int
    outranked: int
    defaulted: int
    repaid: int
    reopened: int
    incomplete: dict[str, Any]
    negative_days: dict[str, Any]
    future: dict[str, Any]
    unknown: dict[str, Any]
    ambiguous: dict[str, Any]
    before_decision: dict[str, Any]
    absent: dict[str, Any] | None


@dataclass(frozen=True)
class Standing(_WithReasons):
    """What stands on an application: its last decision, or a person's last verdict on that."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"use_attribute_docstrings": True}

    application_id: str
    decision: str
    decision_id: str
    decided_by: str
    """`model`, or the reviewer's name."""
    decided_at: str
    reasons: list[Reason]
    offer: Offer | None = None
    """The model's, unless a person has given a verdict since."""
    amount: float | None = None
    """What a reviewer approved, if that is less than was asked for. Lend no more."""


@dataclass(frozen=True)
class Notice(_WithReasons):
    """What the applicant is told of a decline, as it was issued."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"use_attribute_docstrings": True}

    application_id: str
    decision_id: str
    issued_at: str
    issued_by: str
    superseded: bool
    """Whether a later verdict or decision has replaced the decline that it tells of."""
    template: str | None
    """The version whose template it was made from, or null for the default."""
    reasons: list[Reason]
    offer: Offer | None
    text: str
    html: str


@dataclass(frozen=True)
class DueNotice(_FromReply):
    """A decline that stands and has no notice. It is `late` after `due_at`."""

    application_id: str
    decision_id: str
    due_at: str | None
    late: bool


@dataclass(frozen=True)
class Referral(_WithReasons):
    """An open case. The other fields are those of its decision."""

    decision_id: str
    application_id: str | None
    decided_at: str
    age_hours: float
    model_version: str
    referral_causes: list[str]
    reasons: list[Reason]
    probability_of_default: float | None = None
    rules: list[str] = field(default_factory=list)
    grade: str | None = None
    offer: Offer | None = None


@dataclass(frozen=True)
class Verdict(_FromReply):
    """What a person decided. An erasure empties its reasons, its note and its amount."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"use_attribute_docstrings": True}

    number: int
    """Its place among the decision's verdicts, from 1. Each corrects the one before."""
    verdict: str
    reviewer: str
    recorded_at: str
    reasons: list[str]
    """As they were given."""
    reason_texts: list[str]
    """The same for a letter, with a text in place of each code."""
    note: str | None
    amount: float | None = None
    """What was approved, if that is less than was asked for."""
