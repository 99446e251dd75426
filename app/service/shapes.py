"""The bodies of requests and replies, as the OpenAPI document publishes them."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from app import limits
from app.deciding.submission import ID_PATTERN
from app.ledger import moments
from scarf_core.causes import CAUSES
from scarf_core.schema import MAX_TEXT_LENGTH

Share = Annotated[float, Field(ge=0, le=1)]
Cause = Annotated[str, WithJsonSchema({"type": "string", "enum": list(CAUSES)})]


def _label(value: object) -> str | float | bool:
    if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_TEXT_LENGTH):
        return value
    raise ValueError("expected a label as the training table spelt it, or 'not_booked'")


def _moment(value: object) -> int | None:
    return None if value is None else moments.from_text(value if isinstance(value, str) else "")


Label = Annotated[
    str | float | bool,
    PlainValidator(_label),
    WithJsonSchema({"type": ["string", "number", "boolean"], "maxLength": MAX_TEXT_LENGTH}),
]
Moment = Annotated[
    int | None,
    PlainValidator(_moment),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string", "format": "date-time"},
                {"type": "string", "format": "date"},
                {"type": "null"},
            ]
        }
    ),
]


class RequestShape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Features(BaseModel):
    """No model is loaded, so the features are not known yet."""

    model_config = ConfigDict(extra="allow")


class Application(RequestShape):
    application_id: (
        Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=ID_PATTERN)] | None
    ) = Field(default=None, description="Your own reference, repeated in the reply.")
    features: Features


class Batch(RequestShape):
    applications: list[Application] = Field(max_length=limits.BATCH_APPLICATIONS)


class Reason(BaseModel):
    feature: str | None
    code: str
    text: str


class SeverityParts(BaseModel):
    missing_fraction: Share
    mahalanobis: float
    tree_disagreement: float


class Decision(BaseModel):
    decision: str
    expected_costs: dict[str, float] = Field(description="Of each action, for this application.")
    score: float = Field(description="What automating saves. Below 0 is always referred.")
    severity: Share = Field(description="The share of tuning rows that were less unusual.")
    abstained: bool = Field(description="True exactly when the decision is `refer`.")
    probability_of_default: Share = Field(default=0, description="With two classes.")
    probabilities: dict[str, float] = Field(default={}, description="With more than two classes.")
    robust_radius: float = Field(default=0, description="With a robustness budget.")
    referral_causes: list[Cause]
    severity_parts: SeverityParts
    reasons: list[Reason] = Field(description="For a decline or referral, the weightiest first.")
    warnings: list[str]
    decision_id: str
    application_id: str | None
    model_version: str


class Decisions(BaseModel):
    decisions: list[Decision]


class Outcome(RequestShape):
    decision_id: str = Field(max_length=limits.ID_CHARACTERS)
    outcome: Label
    observed_at: Moment = None


class Outcomes(RequestShape):
    outcomes: list[Outcome] = Field(max_length=limits.UPLOAD_ROWS, fail_fast=True)


class Receipt(BaseModel):
    recorded: int
    corrected: int
    repeated: int
    outdated: int = Field(description="Kept, but a later observation stands.")
    unknown: list[str] = Field(description="Decision ids that the ledger does not hold.")


class StoredOutcome(BaseModel):
    outcome: str
    observed_at: str | None
    recorded_at: str
    recorded_by: str
    outdated: bool


class StoredDecision(BaseModel):
    decision_id: str
    sequence: int
    decided_at: str
    model_version: str
    request: dict[str, Any] | None = Field(description="Null once erased.")
    reply: dict[str, Any]
    outcome: str | None = Field(description="The outcome that stands.")
    outcomes: list[StoredOutcome]
    erased_at: str | None
    erased_by: str | None


class ChampionModel(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: str
    halted: bool
    classes: list[str]
    actions: list[str]
    features: list[dict[str, Any]]
    costs: dict[str, Any]
    certificate: dict[str, Any]


class LiveState(BaseModel):
    champion: str | None
    previous: str | None = Field(description="What a rollback would restore.")
    halted: bool


class Change(BaseModel):
    action: str
    version: str | None
    by: str
    at: str


class Catalogue(LiveState):
    versions: list[dict[str, Any]]
    history: list[Change]


class Alive(BaseModel):
    status: str


class Ready(Alive):
    model_version: str
    halted: bool
    warning: str | None


class Problem(BaseModel):
    """RFC 9457. It never repeats an applicant's values."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str = Field(description="As in the X-Request-ID header and the log.")
    field: str = Field(default="", description="The path of the field at fault.")
    index: int = Field(default=0, description="The place of the item at fault, from 0.")
    error: str = Field(default="", description="Under /v2, the detail once more.")
