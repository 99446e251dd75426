"""Rows of days past due from the lender's servicing system."""

from typing import Annotated, Any, ClassVar

import numpy as np
from fastapi import APIRouter
from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema

from app import limits
from app.api.dependencies import CalledProduct, OutcomesRole
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.api.schemas import AboutLoan
from app.bodies import RequestModel
from app.ledger import timestamps
from app.loans.servicing.receipt import ServicingReceipt
from app.loans.servicing.recording import Sent
from scarf_core.arrays import AnyArray
from scarf_core.costs import LARGEST_SUM
from scarf_core.labels import MOST_DAYS_PAST_DUE

_EXAMPLE: dict[str, Any] = {"application_id": "A-1001", "as_of": "2026-03-31", "days_past_due": 30}
_PROBLEMS = {
    404: "The store has no version to take the definition of default from.",
    503: "The ledger cannot be used, or the service is at capacity.",
}

router = APIRouter(route_class=GuardedRoute)


def _day(value: object) -> int:
    """The day as it is written, since in UTC a month's last evening may be in the next month."""
    text = value if isinstance(value, str) else ""
    timestamps.from_text(text)
    return timestamps.from_text(text[:10]) // timestamps.DAY


class ServicingRow(AboutLoan):
    """A loan's state on one day. It names either a decision or an application."""

    as_of: Annotated[
        int, PlainValidator(_day), WithJsonSchema({"type": "string", "format": "date"})
    ]
    days_past_due: int | None = Field(
        default=None,
        ge=-MOST_DAYS_PAST_DUE,
        le=MOST_DAYS_PAST_DUE,
        description="Needed while it is open.",
    )
    closed: bool = False
    charged_off: bool = False
    loss: float | None = Field(
        default=None, ge=0, le=LARGEST_SUM, description="All the money lost on it so far."
    )
    correction: bool = Field(default=False, description="Needed to replace a worse row.")


class ServicingRows(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [_EXAMPLE]}]})
    max_bytes: ClassVar[int] = limits.UPLOAD_BYTES

    rows: list[ServicingRow] = Field(max_length=limits.UPLOAD_ROWS, fail_fast=True)

    def by_column(self) -> Sent:
        def column(name: str, kind: type) -> AnyArray:
            return np.array([getattr(row, name) for row in self.rows], kind)

        keys = [
            (row.decision_id is None, row.decision_id or row.application_id or "")
            for row in self.rows
        ]
        places = {key: place for place, key in enumerate(sorted(set(keys)))}
        return Sent(
            np.array([given for _, given in places], np.dtypes.StringDType()),
            sum(not is_application for is_application, _ in places),
            np.array([places[key] for key in keys], np.int64),
            column("as_of", float),
            column("days_past_due", float),
            column("closed", bool),
            column("charged_off", bool),
            column("loss", float),
            np.arange(len(keys)),
            column("correction", bool),
        )


@router.post("/servicing", responses=problems(_PROBLEMS))
async def record_servicing(
    caller: OutcomesRole, body: ServicingRows, product: CalledProduct
) -> ServicingReceipt:
    """Report loans' days past due

    Outcomes follow from the rows, which may come twice and in any order. Rows that cannot be true
    or name no loan are counted and named, and the rest recorded.
    """
    return await product.record_servicing(body.by_column, caller)
