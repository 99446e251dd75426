"""What a recalibration is asked, and what it answers."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from app import limits
from app.service.shapes import Features, Label, RequestShape
from scarf_core.costs import LARGEST_SUM

Sum = Annotated[float, Field(ge=0, le=LARGEST_SUM)]
Limit = Annotated[float, Field(gt=0, lt=1)]


class LabelledRow(RequestShape):
    features: Features
    outcome: Label


class PerLoanCost(RequestShape):
    fixed: Sum = 0.0
    share: Sum = Field(default=0.0, description="Of the model's amount column.")


class NewCosts(RequestShape):
    """A cost that is left out stays as the parent has it."""

    bad_approval: Sum | PerLoanCost | None = None
    good_decline: Sum | PerLoanCost | None = None
    review: Sum | PerLoanCost | None = None


class NewLimits(RequestShape):
    """A limit that is left out is tested anew at the parent's value. Null removes it."""

    max_error: Limit | None = None
    max_bad_rate: Limit | None = None
    max_good_decline_rate: Limit | None = None
    max_referral_rate: Limit | None = None
    confidence: float = Field(default=0.95, ge=0.5, lt=1)


class Recalibration(RequestShape):
    rows: Annotated[list[LabelledRow], Field(max_length=limits.UPLOAD_ROWS)] | None = Field(
        default=None, description="Without rows, recorded outcomes are used."
    )
    sample: Literal["approved_only", "all_applicants"] = "approved_only"
    outcome_horizon_days: Annotated[float, Field(ge=0, le=limits.HORIZON_DAYS)] | None = Field(
        default=None, description="How old a decision must be for its outcome to count."
    )
    costs: NewCosts | None = None
    limits: NewLimits | None = None
    promote: bool = False


class Recalibrated(BaseModel):
    version: str
    parent: str
    promoted: bool
    certificate: dict[str, Any]
    comparison: dict[str, Any] = Field(
        description="Parent and child on the same held-out rows, both at the child's costs."
    )
    rows: dict[str, int] = Field(description="How many were used for what, or left out and why.")
    warnings: list[str]
