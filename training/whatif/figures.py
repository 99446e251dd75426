"""What a policy does to a sample, decided as the service would decide it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.assessment import CalibratedScores, calibrated_scores
from scarf_core.causes import RISK_LIMIT
from scarf_core.certification.binomial import interval, scale_odds
from scarf_core.costs import ExpectedCosts
from scarf_core.decision import apply_policy
from scarf_core.metrics.pooled_scores import ScoredLoans
from scarf_core.model import Model, Policy
from scarf_core.schema import BAD, GOOD
from training.whatif.sample import LoanSample

FORCING_COST = -1e100  # makes an action the cheapest
Row = dict[str, Any]


class Keys(NamedTuple):
    """What a row calls the share and the count that a cut-off lets through, and their mistakes."""

    share: str
    taken: str
    rate: str

    @property
    def limit(self) -> str:
        return f"max_{self.rate}"


def keys_for(classes: int) -> Keys:
    if classes == 2:
        return Keys("approved", "approvals", "bad_rate")
    return Keys("automatic", "automatic_decisions", "error")


def scored(model: Model, loans: ScoredLoans) -> CalibratedScores:
    """Under this model's costs and cap on amounts, whichever model first scored them."""
    return calibrated_scores(model, replace(loans.scores, gate=loans.scores.gate & ~RISK_LIMIT))


def risks(scores: CalibratedScores) -> Floats:
    """The chance of a default, or among more classes that the cheapest one is wrong."""
    probabilities, costs = scores.expected
    if probabilities.shape[1] == 2:
        return probabilities[:, BAD]
    last_first = costs[:, -2::-1]  # as the policy breaks ties
    return np.asarray(1 - probabilities[np.arange(len(costs)), -1 - last_first.argmin(axis=1)])


def cut_at(scores: CalibratedScores, cut_off: float) -> CalibratedScores:
    """Among more than two classes, alters the costs to automate every risk up to the cut-off."""
    probabilities, costs = scores.expected.probabilities, scores.expected.costs.copy()
    costs[:, -1] = np.where(risks(scores) > cut_off, FORCING_COST, -FORCING_COST)
    return replace(scores, expected=ExpectedCosts(probabilities, costs))


def figures(
    model: Model, policy: Policy, sample: LoanSample, scores: CalibratedScores | None = None
) -> Row:
    """Shares, and means per application, of the book. Counts are of the sample's rows.

    Without outcomes the cost is the expected one, and there is only a predicted rate.
    """
    _, labels, losses = sample.loans
    scores = scored(model, sample.loans) if scores is None else scores
    schema, probabilities, amounts = model.schema, scores.expected.probabilities, scores.amounts
    classes, actions = len(schema.classes), apply_policy(policy, scores).actions
    if labels is None:
        every = np.arange(len(actions))
        costs = model.layer.costs.expected(probabilities, amounts).costs[every, actions]
    else:
        costs = model.layer.costs.incurred(labels, actions, amounts)
    weights = sample.weights / sample.weights.sum()
    *shares, referred = np.bincount(actions, weights, classes + 1).tolist()
    through = np.flatnonzero(actions == GOOD if schema.is_binary else actions < classes)
    taken, keys = actions[through], keys_for(classes)
    rate = low = high = predicted = None
    if len(taken):
        predicted = 1 - float(np.average(probabilities[through, taken], weights=weights[through]))
    if len(taken) and labels is not None:
        events = int(np.sum(labels[through] != taken))
        seen = (events / len(taken), *interval(events, len(taken)))
        rate, low, high = (scale_odds(value, sample.sampling) for value in seen)
    found: Row = {
        keys.share: shares[GOOD] if schema.is_binary else sum(shares),
        "referred": referred,
        keys.taken: len(taken),
        keys.rate: rate,
        f"{keys.rate}_low": low,
        f"{keys.rate}_high": high,
        f"predicted_{keys.rate}": predicted,
        "cost": float(np.sum(weights * costs)),
    }
    if not schema.is_binary:
        return found | {"shares": dict(zip(schema.classes, shares, strict=True))}
    lent = float(np.sum((weights * amounts)[through]))
    lost = None if losses is None or not lent else float(np.sum((weights * losses)[through])) / lent
    money = {"lent": lent if schema.amount else None, "loss_rate": lost}
    return found | {"declined": shares[BAD]} | money
