"""Fixes the candidates and their order before any certification row is seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.advice import FAILED_UNEXPECTEDLY, LIKELY, advise
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.forecast import Forecaster
from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.pools import frontier
from scarf_core.certification.trial import Trial
from scarf_core.decision import apply_policy
from scarf_core.model import Policy
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.paper import PaperPolicy

PAPER_GRID = 200
SAFER_BY = 1.0  # margin by which a lesser claim must lead, to be tested ahead of a fuller one


class Candidate(NamedTuple):
    """A policy, and the limits that it claims to hold."""

    policy: Policy
    claims: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """The last candidate to pass is served, or else `fallback`.

    In a fixed sequence every test gets the whole risk, and the first failure ends the testing.
    Otherwise the risk is divided among `tests`, and all are run.
    """

    limits: Limits
    candidates: tuple[Candidate, ...]
    fallback: Policy
    advise: Callable[[str], str]
    fixed_sequence: bool = True
    tests: int = 1
    terms: Terms = field(default_factory=Terms)
    tuning: tuple[CalibratedScores, Ints, Floats | None] | None = None  # with labels and losses

    @cached_property
    def levels(self) -> dict[str, float]:
        return levels_to_test(self.limits, self.terms)

    @property
    def risk(self) -> float:
        return (1 - self.limits.confidence) / self.tests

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

    When all the limits together look doubtful, policies that claim fewer go first. What they
    prove then stands if the rest fails, at no cost in confidence.
    """
    base, terms = base or CheapestPolicy(), terms or Terms()
    given = levels_to_test(limits, terms)
    forecaster = Forecaster(tuning, labels, certification_rows, terms, losses)
    steps = _steps(forecaster, given, base) if given else []
    risks = {name: limit for name, limit in given.items() if LIMITS[name].is_risk}
    lesser = [_steps(forecaster, risks, base)] if risks and risks != given else []
    # Giving up a limit bans its action, and so gives up every other limit on that action.
    options = [
        _steps(forecaster, rest, _ban(base, [name]))
        for name in risks
        if LIMITS[name].covers_one_action
        and (rest := {n: v for n, v in risks.items() if LIMITS[n].ban != LIMITS[name].ban})
    ]
    if options:
        lesser.append(max(options, key=lambda own: (min(own[0].margin, LIKELY), -own[-1].cost)))
    for own in lesser:
        steps = [step for step in own if step.margin > steps[0].margin + SAFER_BY] + steps
    return Plan(
        limits,
        tuple(step.candidate for step in steps),
        _ban(base, list(risks)),
        lambda name: (
            advise(
                forecaster,
                name,
                given,
                base.settings,
                LIMITS[name].shift(limits.stress, terms.sampling),
            )
            or FAILED_UNEXPECTEDLY
        ),
        terms=terms,
        tuning=(tuning, labels, losses),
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


def _ban(policy: CheapestPolicy, failed: list[str]) -> CheapestPolicy:
    """The policy without the actions that the failed limits cover."""
    return replace(policy, **{k: v for name in failed for k, v in LIMITS[name].ban.items()})
