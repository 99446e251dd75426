"""What a reviewer may ask for and send."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from app import limits
from app.bodies import ID_PATTERN, RequestModel
from app.ledger.referrals import Place
from scarf_core.causes import CAUSES

if TYPE_CHECKING:
    Cause = str
else:
    Cause = Literal[*CAUSES]
Hours = Annotated[float, Field(ge=0, le=24 * limits.HORIZON_DAYS)]
_WITHOUT_NUL = r"^[^\x00]*$"  # which PostgreSQL cannot store


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=limits.PAGE_CASES, description="The most in a page.")


class OldestFirstQuery(_Query):
    after: str | None = Field(
        default=None, pattern=r"^-?[0-9]{1,18}_[0-9]{1,18}$", description="As `next` gives it."
    )

    @property
    def start(self) -> Place | None:
        return Place(*map(int, self.after.split("_"))) if self.after else None

    def following(self, last: Place) -> Self:
        return self.model_copy(update={"after": f"{last.decided_at}_{last.sequence}"})


class QueueQuery(OldestFirstQuery):
    cause: Cause | None = None
    min_age_hours: Hours | None = None
    max_age_hours: Hours | None = None


class ApplicationQuery(_Query):
    application_id: str = Field(max_length=limits.ID_CHARACTERS, pattern=ID_PATTERN)
    after: int = Field(default=0, ge=0, le=2**53, description="As `next` gives it.")


class GivenVerdict(RequestModel):
    max_bytes: ClassVar[int] = limits.APPLICATION_BYTES

    verdict: str = Field(
        max_length=limits.ID_CHARACTERS,
        description="`approve` or `decline`. With more than two classes, a class's name also.",
        examples=["approve"],
    )
    reasons: (
        list[Annotated[str, Field(max_length=limits.REASON_CHARACTERS, pattern=_WITHOUT_NUL)]]
        | None
    ) = Field(
        default=None,
        max_length=limits.REASONS,
        description="A decline needs some: codes of reasons or rules, or your own words.",
    )
    note: str | None = Field(
        default=None,
        max_length=limits.NOTE_CHARACTERS,
        pattern=_WITHOUT_NUL,
        description="Needed if the decision was automatic.",
    )
    amount: float | None = Field(
        default=None,
        ge=0.01,
        allow_inf_nan=False,
        description="With `approve`: an amount that is lower than the one asked for.",
    )
    correction: bool = Field(default=False, description="True replaces the verdict that stands.")
    replaces: int | None = Field(
        default=None,
        ge=1,
        description="With `correction`, the `number` of the verdict that you saw standing.",
    )
