"""The bodies of requests and replies, and how large each request may be."""

from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app import limits
from app.bodies import ID_PATTERN, Features, Label, RequestModel
from app.ledger.events import Kind
from app.ledger.timestamps import Moment
from app.promotion import Impact
from model_store.findings import Finding
from model_store.objections import LONGEST_REASON, Acceptance, Objection, ObjectionKind
from model_store.proposals import Proposal
from model_store.state import Challenge, Change
from scarf_client import Decision, DueNotice, Referral, Verdict
from scarf_core.certification.limits import LARGEST_STRESS
from scarf_core.costs import LARGEST_SUM

Id = Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=ID_PATTERN)]


class Application(RequestModel):
    application_id: Id | None = Field(
        default=None, description="Your own reference, repeated in the reply."
    )
    customer_id: Id | None = Field(
        default=None, description="Your reference for the person, by which their data is erased."
    )
    features: Features


class Batch(RequestModel):
    max_bytes: ClassVar[int] = limits.BATCH_BYTES

    applications: list[Application] = Field(max_length=limits.BATCH_APPLICATIONS)


class Decisions(BaseModel):
    decisions: list[Decision]


class AboutLoan(RequestModel):
    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [name], "properties": {name: {"type": "string"}}}
                for name in ("decision_id", "application_id")
            ]
        }
    )

    decision_id: str | None = Field(default=None, max_length=limits.ID_CHARACTERS)
    application_id: str | None = Field(default=None, max_length=limits.ID_CHARACTERS)

    @model_validator(mode="after")
    def _has_one_id(self) -> Self:
        if (self.decision_id is None) == (self.application_id is None):
            raise ValueError("Give either decision_id or application_id")
        return self


class Outcome(AboutLoan):
    """It names either a decision or an application."""

    outcome: Label
    observed_at: Moment = None
    loss: float | None = Field(
        default=None, ge=0, le=LARGEST_SUM, description="The money lost, in the amount's currency."
    )
    correction: bool = Field(default=False, description="Needed to undo a default.")


class Outcomes(RequestModel):
    max_bytes: ClassVar[int] = limits.UPLOAD_BYTES

    outcomes: list[Outcome] = Field(max_length=limits.UPLOAD_ROWS, fail_fast=True)


class StoredOutcome(BaseModel):
    outcome: str
    observed_at: str | None
    recorded_at: str
    recorded_by: str
    outdated: bool
    loss: float | None


class StoredDecision(BaseModel):
    decision_id: str
    sequence: int
    decided_at: str
    model_version: str
    model_checksum: str | None = Field(description="Null for a decision of release 1.0.")
    request: dict[str, Any] | None = Field(description="Null once erased.")
    reply: dict[str, Any]
    outcome: str | None = Field(description="The outcome that stands.")
    loss: float | None = Field(description="The loss that stands with it.")
    outcomes: list[StoredOutcome]
    verdict: str | None = Field(description="The verdict that stands.")
    verdicts: list[Verdict]
    superseded: bool = Field(description="Whether its application has a later decision.")
    erased_at: str | None
    erased_by: str | None


class _Page(BaseModel):
    next: str | None = Field(description="The path and query of the next page, if there is one.")


class StoredDecisions(_Page):
    decisions: list[StoredDecision]


class Referrals(_Page):
    referrals: list[Referral]


class DueNotices(_Page):
    notices: list[DueNotice]


class EventQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    after: int = Field(default=0, ge=0, le=2**62, description="The last `sequence` that you have.")
    limit: int = Field(default=100, ge=1, le=1000)


class Event(BaseModel):
    """Its further fields depend on its kind."""

    model_config = ConfigDict(extra="allow")

    sequence: int
    at: str
    kind: str = Field(examples=list(get_args(Kind)))
    by: str
    reason: str | None


class Events(_Page):
    events: list[Event]


class ChampionModel(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: str
    halted: bool
    classes: list[str]
    actions: list[str]
    features: list[dict[str, Any]]
    derived: dict[str, str] = Field(description="The formula of each feature that is not sent.")
    sources: dict[str, str] = Field(description="The path of each column in a nested request.")
    costs: dict[str, Any]
    certificate: dict[str, Any]
    finding: Finding | None = Field(description="What its live outcomes have shown.")


class LiveState(BaseModel):
    champion: str | None
    previous: str | None = Field(description="What a rollback would restore.")
    halted: bool
    brake: float | None = Field(description="The stress to which it is set.")


class ChangedChampion(LiveState):
    impact: Impact = Field(description="What the change means for callers.")


class ChangeTerms(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    accept: list[ObjectionKind] = Field(default=[], description="The objections to overrule.")
    reason: str | None = Field(
        default=None, max_length=LONGEST_REASON, description="Needed with `accept`, and recorded."
    )

    @property
    def acceptance(self) -> Acceptance:
        return Acceptance(self.accept, self.reason)


class SwitchTerms(RequestModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"reason": "The bureau's feed is down"}]}
    )

    reason: str | None = Field(default=None, description="For the audit log.")


class BrakeTerms(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"stress": 2, "reason": "Layoffs"}]})

    stress: float = Field(gt=1, le=LARGEST_STRESS, description="How many times the default odds.")
    reason: str | None = Field(default=None, description="Needed to ease it, and recorded.")


class ReleaseTerms(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"reason": "Arrears are back down"}]})

    reason: str = Field(description="For the audit log.")


class OfferState(BaseModel):
    offers_stopped: bool


class ChallengeTerms(ChangeTerms):
    model_config = ConfigDict(json_schema_extra={"examples": [{"share": 0.1}]})

    share: float = Field(default=0, ge=0, le=1, description="Of the traffic. 0 is shadow only.")


class ChallengeState(LiveState):
    challenger: str | None
    share: float | None


class ChangedChallenge(ChallengeState):
    warnings: list[str] = Field(
        default=[], description="The objections that were accepted, or that a share would meet."
    )


class Catalogue(ChallengeState):
    versions: list[dict[str, Any]]
    history: list[Change | Challenge]
    proposals: list[Proposal] = Field(description="Those that wait for a second approver.")


class Alive(BaseModel):
    status: str


class Ready(Alive):
    model_version: str
    halted: bool
    warning: str | None


class ProductEntry(BaseModel):
    name: str
    path: str = Field(description="What stands before the path of each of its routes.")
    champion: str | None
    halted: bool
    ready: bool


class Products(BaseModel):
    products: list[ProductEntry]


class Problem(BaseModel):
    """RFC 9457. It never repeats an applicant's values."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str = Field(description="As in the X-Request-ID header and the log.")
    field: str | None = Field(default=None, description="The path of the field at fault.")
    index: int | None = Field(default=None, description="The place of the item at fault, from 0.")
    error: str | None = Field(default=None, description="Under /v2, the detail once more.")
    objections: list[Objection] | None = Field(
        default=None, description="Why a change of who decides was refused."
    )
