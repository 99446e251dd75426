"""Refuses new costs that are valid, but are almost surely not what the lender faces."""

import numpy as np

from scarf_core.arrays import Ints
from scarf_core.assessment import RawScores, calibrated_scores
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.formats import share
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD


def check_units(costs: Costs) -> None:
    """Refuses flat costs that look like shares of the amount, which a flag cannot set."""
    if len(costs.matrix) != 2:
        return
    bad, good = costs.matrix[BAD][GOOD], costs.matrix[GOOD][BAD]
    named = {"bad_approval": bad, "good_decline": good}
    if costs.per_loan:
        slips = {
            name: cost for name, cost in named.items() if 0 < cost.fixed < 1 and not cost.share
        }
        beside, otherwise = "costs in money", ""
    else:
        slips = named if good.fixed < 1 and bad.fixed <= 1 < costs.review.fixed else {}
        beside = f"a review that costs {costs.review}"
        otherwise = " If you meant flat sums, multiply all three by 100: only their ratios count."
    if slips:
        given = " and ".join(f"{name} is {cost}" for name, cost in slips.items())
        meant = " and ".join(f"{n} = {{ share = {cost.fixed:g} }}" for n, cost in slips.items())
        raise SettingsError(
            f"As a flat sum, {given}, beside {beside}. If you meant shares of the amount, write "
            f"{meant} under [costs] in the configuration file, in place of the flags.{otherwise}"
        )


def check_reviews(
    model: Model, applicants: RawScores, labels: Ints | None = None, sampling: float = 1.0
) -> None:
    """Refuses costs at which most cases would be referred, if reviews are taken to be perfect.

    A default counts `sampling` times. The default costs are exempt: they are no lender's figures,
    and their fee is so high that a review is cheapest only in a narrow band of risk.
    """
    costs, usual = model.layer.costs, Costs.default(2)
    is_default = (costs.matrix, costs.review) == (usual.matrix, usual.review)
    if is_default or not model.schema.is_binary:
        return
    expected = calibrated_scores(model, applicants).expected.costs
    weights = None if labels is None else np.where(labels == BAD, sampling, 1.0)
    referred = np.average(expected[:, -1] < expected[:, :-1].min(axis=1), weights=weights)
    if referred > 0.5:
        raise SettingsError(
            f"At these costs a review would be cheapest for {share(referred, 0)} of the "
            "applicants, if it never makes a mistake. Give the shares of bad loans and of good "
            "ones that your underwriters decline, such as --review-catches 0.6 --review-turns-away "
            "0.15, or review_catches and review_turns_away among the costs. Reviews that are "
            "always right have 1 and 0."
        )
