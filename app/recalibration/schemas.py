"""What a recalibration is asked, and what it answers."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, create_model

from app.bodies import Features, Label, RequestModel
from app.ledger.timestamps import Moment
from app.limits import HORIZON_DAYS, UPLOAD_BYTES, UPLOAD_ROWS
from model_store.objections import Objection
from scarf_core.certification.limits import LARGEST_STRESS, LIMITS
from scarf_core.costs import LARGEST_SUM
from scarf_core.rules.rulebook import MOST_RULES

Sum = Annotated[float, Field(ge=0, le=LARGEST_SUM)]
Share = Annotated[float, Field(gt=0, lt=1)]


class LabelledRow(RequestModel):
    features: Features
    outcome: Label
    date: Moment = Field(default=None, description="When the loan was made. The latest certify.")
    loss: Sum | None = Field(default=None, description="The money lost, for max_loss_rate.")


class PerLoanCost(RequestModel):
    fixed: Sum = 0.0
    share: Sum = Field(default=0.0, description="Of the model's amount column.")


class NewCosts(RequestModel):
    """A cost that is left out stays as the parent has it."""

    bad_approval: Sum | PerLoanCost | None = None
    good_decline: Sum | PerLoanCost | None = None
    review: Sum | PerLoanCost | None = None
    review_catches: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="The share of bad loans that a review declines."
    )
    review_turns_away: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="The share of good loans that a review declines."
    )


class NewCutoffs(RequestModel):
    """A cut-off that is left out stays as the parent has it. Null removes it."""

    approve_up_to: Annotated[float, Field(ge=0, le=1)] | None = None
    decline_from: Annotated[float, Field(ge=0, le=1)] | None = None


class NewRule(RequestModel):
    code: str
    when: str = Field(description="A condition on the version's columns, such as `age < 18`.")
    action: Literal["decline", "refer"]
    text: str
    final: bool = Field(default=False, description="True lets nobody overturn its decline.")


_LIMIT_FIELDS: dict[str, Any] = dict.fromkeys(LIMITS, (Share | None, None))
NewLimits = create_model(
    "NewLimits",
    __base__=RequestModel,
    __doc__="A limit that is left out is tested anew at the parent's value. Null removes it.",
    stress=(float, Field(default=1.0, ge=1, le=LARGEST_STRESS)),
    confidence=(float, Field(default=0.95, ge=0.5, lt=1)),
    **_LIMIT_FIELDS,
)


class Recalibration(RequestModel):
    max_bytes: ClassVar[int] = UPLOAD_BYTES

    rows: Annotated[list[LabelledRow], Field(max_length=UPLOAD_ROWS)] | None = Field(
        default=None, description="Without rows, recorded outcomes are used."
    )
    sample: Literal["approved_only", "all_applicants"] = "approved_only"
    outcome_horizon_days: Annotated[float, Field(ge=0, le=HORIZON_DAYS)] | None = Field(
        default=None, description="How old a decision must be for its outcome to count."
    )
    as_of: Moment = Field(
        default=None, description="When the rows were drawn, if after their latest date."
    )
    costs: NewCosts | None = None
    limits: NewLimits | None = None  # type: ignore[valid-type]
    cutoffs: NewCutoffs | None = None
    loss_given_default: Annotated[float, Field(gt=0, le=1)] | None = Field(
        default=None, description="The share of its amount that a default without a loss lost."
    )
    rules: Annotated[list[NewRule], Field(max_length=MOST_RULES)] | None = Field(
        default=None, description="All of the child's rules. Left out, they are the parent's."
    )
    required: Annotated[list[str], Field(max_length=MOST_RULES)] | None = Field(
        default=None, description="Its required columns. Left out, they are the parent's."
    )
    promote: bool = False


class Recalibrated(BaseModel):
    version: str
    parent: str
    promoted: bool
    proposal_id: str | None = Field(description="If its promotion waits for a second approver.")
    objections: list[Objection] = Field(description="What stands against promoting it.")
    certificate: dict[str, Any]
    comparison: dict[str, Any] = Field(
        description="Parent and child on the same held-out rows, both at the child's costs."
    )
    rows: dict[str, int] = Field(description="How many were used for what, or left out and why.")
    warnings: list[str]
