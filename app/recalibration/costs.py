"""A recalibration's new costs, which meet the same checks as training's."""

from app.recalibration.schemas import NewCosts, PerLoanCost
from model_store import Version
from scarf_core.arrays import Floats
from scarf_core.assessment import assess
from scarf_core.costs import Cost, Costs
from scarf_core.metrics.cost_checks import check_reviews, check_units
from scarf_core.policy.paper import PaperPolicy
from scarf_core.recalibration.refit import Child


def costs_of(old: Costs, new: NewCosts | None) -> Costs:
    def build(cost: float | PerLoanCost | None) -> Cost | None:
        if cost is None:
            return None
        return Cost(cost.fixed, cost.share) if isinstance(cost, PerLoanCost) else Cost(cost)

    new = new or NewCosts()
    bad, good, review = map(build, (new.bad_approval, new.good_decline, new.review))
    costs = old.changed(bad, good, review, new.review_catches, new.review_turns_away)
    if costs != old:
        check_units(costs)
    return costs


def check_new_reviews(parent: Version, child: Child, new: NewCosts | None, rows: Floats) -> None:
    """Costs that stay as they were pass, so that nothing holds up the remedy for a breach."""
    old, model = parent.model.layer.costs, child.model
    if new is None or model.layer.costs == old or isinstance(model.layer.policy, PaperPolicy):
        return
    if old.reviews_err or None not in (new.review_catches, new.review_turns_away):
        return
    if child.certificate.sample == "approved_only" and (kept := parent.held_out):
        # Approved loans are the safest applicants, so the parent's tuning rows are used.
        loans = kept.tuning.loans()
        check_reviews(model, loans.scores, loans.labels, kept.sampling)
    else:
        check_reviews(model, assess(model, rows[child.tuning]).raw_scores)
