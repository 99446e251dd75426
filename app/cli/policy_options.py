"""Flags for costs and limits."""

from typing import Annotated, Any

import typer


def _cost(help: str) -> Any:
    return typer.Option(help=help, metavar="COST", rich_help_panel="Costs")


def _limit(help: str) -> Any:
    return typer.Option(help=help, metavar="SHARE", rich_help_panel="Limits to certify")


CostBadApproval = Annotated[float | None, _cost("Of approving a bad loan. A new model takes 5.")]
CostGoodDecline = Annotated[float | None, _cost("Of declining a good one. A new model takes 1.")]
CostReview = Annotated[float | None, _cost("Of a referral. A new model takes 0.75.")]
MaxError = Annotated[float | None, _limit("Wrong decisions among all automatic ones.")]
MaxBadRate = Annotated[float | None, _limit("Defaults among automatic approvals.")]
MaxGoodDeclineRate = Annotated[float | None, _limit("Good applicants among automatic declines.")]
MaxReferralRate = Annotated[float | None, _limit("Referrals among all applications.")]
Confidence = Annotated[float | None, _limit("That all the limits hold. A new model takes 0.95.")]
