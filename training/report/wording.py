"""The report's names for things, and the sentences that it shares with the terminal."""

from collections.abc import Iterator
from typing import Any

from scarf_core.costs import Costs
from scarf_core.families import FAMILIES
from scarf_core.formats import money, share
from scarf_core.schema import Schema

STRESSORS = {
    "clean": "Unchanged rows",
    "shift": "Shifted inputs",
    "blanks": "20% of cells blank",
    "lost_feed": "Main feed lost",
}
_SHOWN_ELSEWHERE = (
    "costs",
    "limits",
    "chosen",
    "reasons",
    "labels",
    "seed",
    "test_part",
    "accepted_doubts",
    "grades",
    "notice",
)
_SHOWN_WITH_RULES = ("rules", "required")


def declared_directions(schema: Schema) -> dict[str, str]:
    return {
        feature.name: f"{'riskier' if feature.direction > 0 else 'safer'} when higher"
        for feature in schema.features
        if feature.direction
    }


def cost_of_directions(auc: float, auc_without: float) -> str:
    cost = round(auc_without, 3) - round(auc, 3)
    verdict = f"cost {cost:.3f} of AUC" if cost > 0 else "cost no accuracy"
    return (
        f"They {verdict}: boosted trees reach {auc:.3f} with them and {auc_without:.3f} without, "
        "in cross-validation on the fitting rows."
    )


def against_approving_all(rows: int, cost: float, cost_if_approved: float) -> str:
    """For costs in currency, which are given as means per application."""
    saving = cost_if_approved - cost
    part = f" ({share(abs(saving) / cost_if_approved)})" if cost_if_approved else ""
    return (
        f"Mistakes and reviews cost {money(rows * cost)} in all, against "
        f"{money(rows * cost_if_approved)} for approving everyone. That "
        f"{'saves' if saving >= 0 else 'loses'} {money(rows * abs(saving))}{part}, or "
        f"{money(abs(saving))} for each application."
    )


def offers_made(counts: dict[str, Any]) -> str:
    kept = counts["median_share"]
    return (
        f"Of {counts['rows']:,} held-out applicants, {counts['not_approved']:,} are not approved, "
        f"and {counts['offered']:,} of those would get a counter-offer."
        + (f" The median offer is {share(kept, 0)} of the amount asked for." if kept else "")
        + " No certificate covers a loan at an offered amount."
    )


def perfect_reviews(costs: Costs, referred: float | None = None) -> Iterator[str]:
    """What must stand beside a cost or a saving, if it rests on reviews that never err."""
    if not costs.reviews_err and referred != 0 and len(costs.matrix) == 2:
        whom = (
            "referred applicants" if referred is None else f"the {share(referred)} who are referred"
        )
        yield (
            f"These costs assume that reviews never err, and charge only the fee for {whom}. Real "
            "reviews will cost more and save less. To allow for that, give the shares of bad and "
            "of good loans that a review declines (--review-catches and --review-turns-away)."
        )


def settings_in_force(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What was asked for and what tuning chose, less the settings of a family not in use."""
    skipped = {*_SHOWN_ELSEWHERE, *(name for kind in FAMILIES.values() for name in kind.settings)}
    skipped |= {*_SHOWN_WITH_RULES}
    if family := FAMILIES.get(settings.get("family", "")):
        skipped -= {*family.settings}
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if name not in skipped:
            flat |= value if isinstance(value, dict) else {name: value}
    for name, value in (flat | settings.get("chosen", {})).items():
        if isinstance(value, list | tuple):
            value = ", ".join(map(str, value)) or None
        if value is not None:
            yield name, f"{value:.4g}" if isinstance(value, float) else str(value)
