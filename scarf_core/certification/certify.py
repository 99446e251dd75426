"""Runs a plan's exact tests on the certification rows."""

from dataclasses import replace

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.binomial import interval, scale_odds
from scarf_core.certification.certificate import Certificate, LimitResult, Sample
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.plan import Candidate, Plan
from scarf_core.certification.trial import Trial
from scarf_core.formats import percent, share
from scarf_core.model import Policy

LATEST_SHARES = (1.0, 0.5, 0.2)  # of the latest rows; a sudden turn shows only in the last few
_FAILED_UNEXPECTEDLY = (
    "The tuning rows suggested that this limit would pass, but the certification rows "
    "did not bear that out. Use more rows or a looser limit."
)
_HELD_BACK = (
    "These rows kept this limit, but its proof rests on another limit's test, which failed. "
    "Use more rows, or loosen the other limits."
)
_OVERTAKEN = "The latest loans break {}, so the policy that held this limit was withdrawn."


def certify(
    plan: Plan,
    rows: CalibratedScores,
    labels: Ints,
    sample: Sample = "table",
    losses: Floats | None = None,
) -> tuple[Policy, Certificate]:
    """The policy to serve, and what is proved of it.

    The rows must be independent of everything that made the model and the plan.
    """
    limits, tested = plan.limits, plan.levels
    policy, results = plan.fallback, {}
    if tested:
        served = None
        for candidate in plan.candidates:
            trial = plan.trial(candidate.policy, rows, labels, losses)
            if all(LIMITS[n].passes(trial, tested[n], plan.risk) for n in candidate.claims):
                served = candidate
            elif plan.fixed_sequence:
                break
        if served:
            policy, results = served.policy, examine(plan, served, rows, labels, losses)
        for name in tested.keys() - results.keys():
            likeliest = next(c for c in plan.candidates if name in c.claims)
            found = examine(plan, likeliest._replace(claims=(name,)), rows, labels, losses)[name]
            why = _HELD_BACK if found.status == "certified" else _FAILED_UNEXPECTEDLY
            advice = None if plan.cutoffs and found.passed else plan.advise(name)
            results[name] = replace(found, status="infeasible", advice=advice or why)
    results = {
        name: results.get(name)
        or LimitResult(limit, "untested", advice=LIMITS[name].obstacle(plan.terms))
        for name, limit in limits.given.items()
    }
    statuses = {result.status for result in results.values()}
    return policy, Certificate(
        next((s for s in ("infeasible", "certified", "untested") if s in statuses), "no_limits"),
        limits.confidence,
        results,
        len(labels) if tested else 0,
        sample,
        stress=limits.stress,
        amount_cap=plan.terms.amount_cap,
        cutoffs=plan.cutoffs,
        retest=plan.terms.retest if tested else 0,
    )


def examine(
    plan: Plan,
    candidate: Candidate,
    rows: CalibratedScores,
    labels: Ints,
    losses: Floats | None = None,
) -> dict[str, LimitResult]:
    """Test each claim of one candidate, deciding exactly as the service would."""
    trial, results = plan.trial(candidate.policy, rows, labels, losses), {}
    for name in candidate.claims:
        limit, level = LIMITS[name], plan.levels[name]
        bound, (events, count) = limit.bound(trial, level, plan.risk), limit.tally(trial)
        results[name] = LimitResult(
            plan.limits.given[name],
            "certified" if bound <= level else "infeasible",
            scale_odds(bound, limit.shift(plan.limits.stress, plan.terms.sampling)),
            count,
            events,
            seen=rate_in_book(name, trial)[0] if count else None,
        )
    return results


def veto(
    plan: Plan,
    policy: Policy,
    certificate: Certificate,
    latest: CalibratedScores,
    labels: Ints,
    losses: Floats | None = None,
) -> tuple[Policy, Certificate]:
    """Withdraws a certificate that the `latest` rows, oldest first, clearly break.

    It only ever withdraws, so it cannot make a false certificate likelier. Risk limits come first,
    so they and their policy are kept if only the limit on referrals is broken.
    """
    whole, broken = plan.trial(policy, latest, labels, losses), {}
    proved = [name for name, result in certificate.limits.items() if result.status == "certified"]
    for latest_share in LATEST_SHARES:
        last = slice(round((1 - latest_share) * len(labels)), None)
        trial = replace(
            whole,
            actions=whole.actions[last],
            labels=labels[last],
            amounts=whole.amounts[last],
            losses=None if losses is None else losses[last],
        )
        for name in proved:
            seen, low, _ = rate_in_book(name, trial)
            if name not in broken and low > (limit := certificate.limits[name].limit):
                stress = "--stress or " * LIMITS[name].is_observable
                broken[name] = (
                    f"The latest {len(trial.labels):,} loans contradict {name}: they show "
                    f"{share(seen)} against a limit of {percent(limit)}. Train on recent loans "
                    f"with --horizon-days, or use {stress}a looser limit."
                )
    if not broken:
        return policy, certificate
    if any(LIMITS[name].is_risk for name in broken):
        overtaken = _OVERTAKEN.format(" and ".join(broken))
        policy, broken = plan.fallback, dict.fromkeys(proved, overtaken) | broken
    withdrawn = {
        name: replace(certificate.limits[name], status="infeasible", advice=advice)
        for name, advice in broken.items()
    }
    return policy, replace(certificate, status="infeasible", limits=certificate.limits | withdrawn)


def rate_in_book(name: str, trial: Trial) -> list[float]:
    """A limit's rate and the ends of its 95% interval, corrected for a sampled table."""
    events, rows = map(float, LIMITS[name].events_and_rows(trial.counts))
    shift = LIMITS[name].shift(1.0, trial.terms.sampling)
    return [scale_odds(rate, shift) for rate in (events / (rows or 1), *interval(events, rows))]
