"""What outcomes say of the loans that people approved, and what they imply of the review."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, get_args

from app.loans.status import BOOKED, MOST_UNKNOWN, Status
from scarf_core.certification.binomial import interval

ALARM_RISK = 1e-4  # at one look, and low because the monitor looks again and again
# Any other cause says that the probability is in doubt, or that a rule knows more than the model.
_TRUSTED_CAUSES = frozenset({"review_is_cheapest", "risk_limit", "not_robust", "halted"})


@dataclass(frozen=True)
class Estimate:
    """The 95% interval allows for any result of the loans that have no outcome.

    `estimate` rests on the others, and is null if over 5% have none.
    """

    estimate: float | None
    low: float
    high: float


@dataclass(frozen=True)
class ApprovedLoans:
    """`predicted` is the mean probability of default of the loans that `bad_rate` is about.

    Both are null without a loan. Erased loans have lost their prediction, and are in no other
    figure. For `above_prediction`, a loan with no outcome counts as repaid.
    """

    repaid: int
    defaulted: int
    unknown: int
    not_booked: int
    erased: int
    erased_defaults: int
    predicted: float | None
    bad_rate: Estimate | None
    above_prediction: bool


@dataclass(frozen=True)
class Catches:
    """The share of bad loans that review declined, if the model's probabilities are right.

    It is about `referrals`, of which reviewers declined the share `declined`. Declining at random
    would catch that share too.
    """

    share: Estimate
    referrals: int
    declined: float


@dataclass
class ReviewTally:
    """Reviewed cases by their status, and the sums of their probabilities of default."""

    counts: Counter[Status] = field(default_factory=Counter)
    risks: dict[Status, float] = field(default_factory=lambda: defaultdict(float))
    erased: Counter[Status] = field(default_factory=Counter)

    def add(self, status: Status, risk: float | None) -> None:
        if risk is None:
            self.erased[status] += 1
        else:
            self.counts[status] += 1
            self.risks[status] += risk

    def loans(self) -> ApprovedLoans:
        repaid, defaulted, unknown = (self.counts[status] for status in BOOKED)
        predicted, bad_rate, is_above = None, None, False
        if loans := repaid + defaulted + unknown:
            predicted, estimate = self._risk(*BOOKED) / loans, None
            # With unequal probabilities the count varies less than a binomial one, so this is safe.
            is_above = interval(defaulted, loans, 1 - 2 * ALARM_RISK)[0] > predicted
            if unknown <= MOST_UNKNOWN * loans:
                predicted = self._risk("repaid", "defaulted") / (repaid + defaulted)
                estimate = defaulted / (repaid + defaulted)
            bad_rate = Estimate(estimate, *self._bounds(loans))
        erased = sum(self.erased[status] for status in BOOKED), self.erased["defaulted"]
        counts = repaid, defaulted, unknown, self.counts["not_booked"]
        return ApprovedLoans(*counts, *erased, predicted, bad_rate, is_above)

    def catches(self) -> Catches | None:
        """One minus the defaults that review let through, over those expected of all its cases.

        None if too many outcomes are missing, or if they contradict the probabilities.
        """
        found, known = self.loans(), self._risk("repaid", "defaulted")
        if not known or not found.bad_rate or found.bad_rate.estimate is None:
            return None
        if found.above_prediction:
            return None
        cases, expected = self.counts.total(), self._risk(*get_args(Status))
        # An offer that lapsed is taken to be like a loan that had the same probability.
        approved = self._risk(*BOOKED, "not_booked")
        booked = self._risk(*BOOKED) / approved
        fewest, most = self._bounds(cases * booked)
        passed = found.defaulted * approved / known, most * cases, fewest * cases
        share = Estimate(*(max(1 - defaults / expected, 0.0) for defaults in passed))
        return Catches(share, cases, self.counts["not_approved"] / cases)

    def _risk(self, *statuses: Status) -> float:
        return sum(self.risks[status] for status in statuses)

    def _bounds(self, rows: float) -> tuple[float, float]:
        least, most = self.counts["defaulted"], self.counts["defaulted"] + self.counts["unknown"]
        return interval(least, max(rows, most))[0], interval(most, max(rows, most))[1]


def is_trusted(reply: dict[str, Any]) -> bool:
    """Whether this is a referral whose probability of default can be taken as it stands."""
    causes = reply.get("referral_causes")
    return bool(causes and _TRUSTED_CAUSES.issuperset(causes))
