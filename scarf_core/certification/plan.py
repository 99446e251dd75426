"""Fixes the candidates and their order before any certification row is seen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.advice import LIKELY, advise, advise_on_cutoffs, likely_at
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import risk_of
from scarf_core.certification.forecast import Forecaster, chance_to_pass
from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.pools import frontier
from scarf_core.certification.trial import Trial
from scarf_core.decision import apply_policy
from scarf_core.model import Policy
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.policy.paper import PaperPolicy

PAPER_GRID = 200
NEGLIGIBLE = 0.01  # a chance of losing a limit that would have passed


class Candidate(NamedTuple):
    """A policy, and the limits that it claims to hold."""

    policy: Policy
    claims: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """The last candidate to pass is served, or else `fallback`.

    In a fixed sequence every test gets the whole risk, and the first failure ends the testing.
    Otherwise the risk is divided among `tests`, and all are run. `cutoffs` are the lender's, if
    nothing was searched.
    """

    limits: Limits
    candidates: tuple[Candidate, ...]
    fallback: Policy
    advise: Callable[[str], str | None]
    fixed_sequence: bool = True
    tests: int = 1
    terms: Terms = field(default_factory=Terms)
    tuning: tuple[CalibratedScores, Ints, Floats | None] | None = None  # with labels and losses
    cutoffs: Cutoffs = field(default_factory=Cutoffs)

    @cached_property
    def levels(self) -> dict[str, float]:
        return levels_to_test(self.limits, self.terms)

    @property
    def risk(self) -> float:
        return risk_of(self.limits.confidence, self.terms.retest) / self.tests

    def trial(
        self, policy: Policy, rows: CalibratedScores, labels: Ints, losses: Floats | None
    ) -> Trial:
        rehearse = self.tuning and partial(self.trial, policy, *self.tuning)
        actions, classes = apply_policy(policy, rows).actions, rows.raw.shape[1]
        return Trial(actions, labels, classes, rows.amounts, losses, self.terms, rehearse)


def levels_to_test(limits: Limits, terms: Terms) -> dict[str, float]:
    """For each limit that such rows can test, the rate that they must show to be below."""
    return {
        name: scale_odds(limit, 1 / LIMITS[name].shift(limits.stress, terms.sampling))
        for name, limit in limits.given.items()
        if not LIMITS[name].obstacle(terms)
    }


class _Step(NamedTuple):
    candidate: Candidate
    margin: float
    cost: float


def plan_cheapest(
    tuning: CalibratedScores,
    labels: Ints,
    limits: Limits,
    certification_rows: int,
    base: CheapestPolicy | None = None,
    terms: Terms | None = None,
    losses: Floats | None = None,
) -> Plan:
    """Pareto testing: from the policy likeliest to pass, toward the cheapest.

    The limits are claimed one more at a time: those on risk, the likeliest first, and then the
    rest. What is proved stands if a later limit fails, at no cost in confidence.
    """
    base, terms = base or CheapestPolicy(), terms or Terms()
    given = levels_to_test(limits, terms)
    forecaster = Forecaster(tuning, labels, certification_rows, terms, losses)
    risks = [name for name in given if LIMITS[name].is_risk]

    @cache
    def stage(*claims: str) -> list[_Step]:
        levels = {name: level for name, level in given.items() if name in claims}
        return _steps(forecaster, levels, _ban_unproved(base, risks, claims))

    order = sorted(risks, key=lambda name: (-stage(name)[0].margin, stage(name)[-1].cost))
    order += [name for name in given if name not in risks]
    steps: list[_Step] = []
    for count in range(len(order), 0, -1):
        first, *cheaper = stage(*order[:count])
        steps = [first, *(s for s in cheaper if not steps or _may_precede(s, steps[0])), *steps]
    return Plan(
        limits,
        tuple(step.candidate for step in steps),
        _ban(base, risks),
        lambda name: advise(
            forecaster,
            name,
            given,
            base.settings,
            LIMITS[name].shift(limits.stress, terms.sampling),
            likely_at(risk_of(limits.confidence, terms.retest + 1)) if terms.retest else LIKELY,
        ),
        terms=terms,
        tuning=(tuning, labels, losses),
    )


def plan_cutoffs(
    cutoffs: Cutoffs,
    tuning: CalibratedScores,
    labels: Ints,
    limits: Limits,
    certification_rows: int,
    terms: Terms,
    losses: Floats | None = None,
) -> Plan:
    """One policy. Its limits on risk are tested first, and stand if that on referrals fails."""
    levels, policy = levels_to_test(limits, terms), cutoffs.policy
    risks = tuple(name for name in levels if LIMITS[name].is_risk)
    stages = dict.fromkeys(claims for claims in (risks, tuple(levels)) if claims)
    forecaster = Forecaster(tuning, labels, certification_rows, terms, losses)
    next_risk = risk_of(limits.confidence, terms.retest + 1)  # the advice is for a revision
    return Plan(
        limits,
        tuple(Candidate(policy, claims) for claims in stages),
        _ban(policy, risks),
        lambda name: advise_on_cutoffs(forecaster, name, levels[name], cutoffs, next_risk),
        terms=terms,
        tuning=(tuning, labels, losses),
        cutoffs=cutoffs,
    )


def plan_paper(tuning: CalibratedScores, limits: Limits, terms: Terms | None = None) -> Plan:
    """The paper's search: 200 quantiles of its score, from high to low, with Bonferroni."""
    policy = PaperPolicy.standardised_on(tuning.expected, tuning.raw_scores.severity)
    _, scores = policy.choose(tuning.expected, tuning.raw_scores.severity, tuning.may_approve)
    grid = np.unique(np.quantile(scores, np.arange(PAPER_GRID) / PAPER_GRID, method="lower"))
    terms = terms or Terms()
    claims = tuple(levels_to_test(limits, terms))
    return Plan(
        limits,
        tuple(Candidate(replace(policy, threshold=t), claims) for t in grid[::-1].tolist()),
        CheapestPolicy(refer_all=True),
        lambda _: "No threshold of the paper's rule passes. Try a looser limit, or no preset.",
        fixed_sequence=False,
        tests=PAPER_GRID,
        terms=terms,
    )


def _steps(
    forecaster: Forecaster, limits: Mapping[str, float], base: CheapestPolicy
) -> list[_Step]:
    best = frontier(forecaster, limits, base.settings)
    return [
        _Step(Candidate(base.with_settings(settings), tuple(limits)), margin, cost)
        for settings, margin, cost in zip(*best, strict=True)
    ]


def _may_precede(lesser: _Step, fuller: _Step) -> bool:
    """Whether a policy for fewer limits may be tested first. Its failure would end the tests."""
    lost = (1 - chance_to_pass(lesser.margin)) * chance_to_pass(fuller.margin)
    return lesser.margin > fuller.margin and lost < NEGLIGIBLE


def _ban(policy: CheapestPolicy, failed: Iterable[str]) -> CheapestPolicy:
    """The policy without the actions that the failed limits cover."""
    return replace(policy, **{k: v for name in failed for k, v in LIMITS[name].ban.items()})


def _ban_unproved(
    policy: CheapestPolicy, risks: Iterable[str], claims: Iterable[str]
) -> CheapestPolicy:
    """The policy without the actions that some limit on risk covers, and no claimed one does."""

    def covered(names: Iterable[str]) -> set[str]:
        """Each action, as the limits on that action alone."""
        return {
            other.name
            for limit in map(LIMITS.__getitem__, names)
            for other in LIMITS.values()
            if limit.is_risk and other.covers_one_action
            if other.ban == limit.ban or not limit.covers_one_action
        }

    return _ban(policy, covered(risks) - covered(claims))
