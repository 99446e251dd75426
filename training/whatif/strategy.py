"""The strategy table, and the same figures for other costs and limits, as plain JSON."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from model_store import Version
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.limits import Limits
from scarf_core.costs import LARGEST_SUM, Cost, Costs
from scarf_core.errors import SettingsError
from scarf_core.formats import percent
from scarf_core.model import Model
from scarf_core.offers import share_offered
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.schema import BAD, GOOD
from training.report.wording import offers_made, perfect_reviews
from training.whatif.command import Command
from training.whatif.cutoffs import cutoffs_for, declining_as
from training.whatif.figures import Row, cut_at, figures, keys_for, risks, scored
from training.whatif.prospects import Prospects
from training.whatif.sample import LoanSample

CUT_OFFS = 20
COST_FACTORS = {"bad_approval": (0.25, 0.5, 2, 4), "review": (0.5, 2)}
ROUND_LIMITS = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40)
LIMITS_TRIED = 6


def check_choice(model: Model, costs: Costs, limits: Limits, book: dict[str, Any]) -> None:
    classes, loss_share = len(model.schema.classes), book["loss_given_default"]
    limits.check_classes(classes)
    if classes > 2 and (loss_share or book["population_bad_rate"]):
        raise SettingsError(
            f"A loss or a population bad rate needs two classes, and this version has {classes}."
        )
    if model.schema.amount is None and (costs.per_loan or limits.max_loss_rate or loss_share):
        raise SettingsError(
            "This version has no amount column, so it can try no cost with a share and no loss. "
            "Train one with --amount."
        )


def strategy(
    version: Version,
    sample: LoanSample,
    costs: Costs,
    limits: Limits,
    book: dict[str, Any],
    repeated: dict[str, Any] | None = None,
    cutoffs: Cutoffs | None = None,
) -> dict[str, Any]:
    """`book` has the terms on which the loans were read, named like the flags of training.

    `repeated` are further flags for the command that makes the choice real.
    """
    trained, loss_share = version.model, book.get("loss_given_default")
    certificate = version.summary.certificate
    cutoffs = certificate.cutoffs if cutoffs is None else cutoffs
    command = Command(version, sample, costs, limits, book, repeated or {})
    share = keys_for(len(trained.schema.classes)).share
    priced = trained.with_layer(costs=costs)
    # The version decides by its own costs, and is charged at those that are tried.
    current = figures(priced, trained.layer.policy, sample, scored(trained, sample.loans))
    prospects = Prospects(priced, sample.planning, limits, loss_share) if sample.planning else None
    is_unchanged = costs == trained.layer.costs and limits == certificate.asked
    is_unchanged &= cutoffs == certificate.cutoffs
    model, policy, proposal = priced, trained.layer.policy, None
    if not is_unchanged:
        model = prospects.model if prospects else priced.with_layer(amount_cap=None)
        proposal, policy = _proposal(model, sample, limits, prospects, cutoffs)
    if not isinstance(policy, CheapestPolicy) or policy.refer_all:
        policy = CheapestPolicy()
    rows = _cut_offs(model, policy, sample, prospects, limits.stress)
    for row in rows:
        limit = row["certifiable_limit"]
        row["command"] = limit and command.of(replace(limits, max_bad_rate=limit))
        row["offered"] = sample.offers and share_offered(sample.offers, row["cut_off"])
    if offers := sample.offers:
        current["offered"] = offers["offered"] / offers["rows"]
    marked = {"cut_off": None, "current": True, "certifiable_limit": None, "command": None}
    place = int(np.searchsorted([row[share] for row in rows], current[share], "right"))
    as_today = certificate.cutoffs or cutoffs_for(trained, scored(trained, sample.loans))
    rows.insert(place, marked | current | {"cutoffs": as_today and as_today.given})
    for row in rows:
        row["cutoffs_command"] = row["cutoffs"] and command.of_cutoffs(limits, row["cutoffs"])
    return {
        "version": version.name,
        "estimates": True,
        "classes": list(trained.schema.classes),
        "source": sample.file or version.summary.provenance.source,
        "from_file": sample.file is not None,
        "rows": len(sample.loans.scores.raw),
        "has_outcomes": sample.loans.labels is not None,
        "left_out": sample.left_out,
        "costs": costs.describe(),
        "limits": asdict(limits),
        "cutoffs": cutoffs.given,
        "certification_rows": sample.planning and sample.planning.certification_rows,
        "current": current,
        "proposal": proposal,
        "cut_offs": rows,
        "other_costs": list(_other_costs(priced.with_layer(amount_cap=None), sample)),
        "other_limits": list(_other_limits(priced, sample, limits)),
        "notes": [
            *sample.notes,
            *perfect_reviews(costs),
            *_notes(version, sample, book),
            *_about_offers(version, sample),
        ],
        "command": command.of_cutoffs(limits, cutoffs.given) if cutoffs else command.of(limits),
        "command_note": command.cutoffs_note if cutoffs else command.note,
        "limit_note": command.note,
        "cutoffs_note": command.cutoffs_note,
    }


def _about_offers(version: Version, sample: LoanSample) -> Iterator[str]:
    if sample.offers:
        yield offers_made(sample.offers)
    elif version.model.offers:
        yield f"{version.name} has no count of its counter-offers. Give a file of loans for one."


def _proposal(
    model: Model, sample: LoanSample, limits: Limits, prospects: Prospects | None, cutoffs: Cutoffs
) -> tuple[Row, CheapestPolicy]:
    policy: CheapestPolicy | None = cutoffs.policy
    likelihood, advice = None, list[str]()
    if limits.given and prospects and cutoffs:
        likelihood, advice = prospects.of_cutoffs(limits, cutoffs)
    elif limits.given and prospects:
        likelihood, policy = prospects.of(limits)
        advice = prospects.advice(limits, likelihood)
    elif limits.given:
        policy = policy if cutoffs else None
        likelihood, advice = "untested", ["A forecast needs loans with outcomes."]
    measured = policy and figures(model, policy, sample)
    proposal = {"certifies": likelihood, "advice": advice, "figures": measured}
    return proposal, policy or CheapestPolicy()


def _cut_offs(
    model: Model,
    base: CheapestPolicy,
    sample: LoanSample,
    prospects: Prospects | None,
    stress: float,
) -> list[Row]:
    """Each row approves up to its cut-off, whatever that costs. `base` decides the rest."""
    scores, rows = scored(model, sample.loans), dict[int, Row]()
    taken = keys_for(len(model.schema.classes)).taken
    searched = replace(base, fixes_approval=False)
    policies = [replace(searched, approve_up_to=risk) for risk in _round_risks(scores, sample)]
    decline_from = declining_as(base, scores) if model.schema.is_binary else None
    limited: list[tuple[int, float]] = []
    # A cut-off can keep a limit on the bad rate. A limit on errors is kept by a price instead.
    if prospects and model.schema.is_binary:
        pool = np.array([policy.settings for policy in policies])
        limits = prospects.lowest_limits("max_bad_rate", pool, stress)
        for policy, limit in zip(policies, limits, strict=True):
            if limit:
                limited.append((figures(model, policy, sample, scores)[taken], limit))
    for policy in policies:
        cut_off = policy.approve_up_to
        if model.schema.is_binary:
            chosen = Cutoffs(cut_off, None if decline_from is None else max(decline_from, cut_off))
            found = figures(model, chosen.policy, sample, scores)
            found["cutoffs"] = chosen.given
        else:
            found = figures(model, CheapestPolicy(), sample, cut_at(scores, cut_off))
            found["cutoffs"] = None
        # A limit only ever takes approvals away, so none gives more than the costs allow.
        lowest = min((limit for count, limit in limited if count >= found[taken]), default=None)
        row = {"cut_off": cut_off, "current": False, "certifiable_limit": lowest}
        if found[taken]:
            rows.setdefault(found[taken], row | found)
    return list(rows.values())


def _round_risks(scores: CalibratedScores, sample: LoanSample) -> list[float]:
    """Probabilities of two digits, which about evenly divide the book."""
    chances, weights = risks(scores), sample.weights
    order = np.argsort(chances)
    shares = np.cumsum(weights[order]) / weights.sum()
    steps = chances[order][np.searchsorted(shares, np.arange(1, CUT_OFFS) / CUT_OFFS)]
    return sorted({float(f"{risk:.2g}") for risk in steps.tolist()} | {1.0})


def _other_costs(model: Model, sample: LoanSample) -> Iterator[Row]:
    """The cheapest policy, with no limit, as one cost is raised and lowered."""
    costs = model.layer.costs
    now = {"bad_approval": costs.matrix[BAD][GOOD], "review": costs.review}
    trials = [(name, factor) for name, factors in COST_FACTORS.items() for factor in factors]
    for name, factor in [("", 1), *trials]:
        try:
            changes: Row = {name: _times(now[name], factor)} if name else {}
            other = costs.changed(**changes)
        except SettingsError:  # a cost matrix, or more classes, may not allow it
            continue
        found = figures(model.with_layer(costs=other), CheapestPolicy(), sample)
        yield {"changed": name or None, "factor": factor, "costs": other.describe()} | found


def _times(cost: Cost, factor: float) -> Cost:
    return Cost(min(cost.fixed * factor, LARGEST_SUM), cost.share * factor)


def _other_limits(model: Model, sample: LoanSample, limits: Limits) -> Iterator[Row]:
    """Round limits on the table's rate, each alone, up to one that would change no decision."""
    if sample.planning is None:
        return
    name = keys_for(len(model.schema.classes)).limit
    terms = Limits(confidence=limits.confidence, stress=limits.stress)
    prospects = Prospects(model, sample.planning, terms, None)
    (idle,) = prospects.lowest_limits(name, CheapestPolicy().settings[None, :], limits.stress)
    ladder = [share / 100 for share in ROUND_LIMITS]
    for limit in ladder[: int(np.searchsorted(ladder, idle or 1)) + 1][-LIMITS_TRIED:]:
        found = prospects.of(replace(terms, **{name: limit}))
        measured = found.policy and figures(prospects.model, found.policy, sample)
        yield {name: limit, "certifies": found.likelihood, "figures": measured}


def _notes(version: Version, sample: LoanSample, book: dict[str, Any]) -> Iterator[str]:
    if sample.loans.labels is None:
        yield "These rows have no outcomes, so rates and costs are the model's predictions."
    if sample.sampling != 1 and (rate := book["population_bad_rate"]):
        yield f"The loans are weighted to stand for a book whose bad rate is {percent(rate)}."
    if version.model.layer.costs.per_loan:
        yield f"{version.name}'s cut-off varies with the amount, so its row may not fit the others."
    if version.summary.certificate.skipped:
        yield f"{version.name} is an untested revision, so these scores follow its parent's rules."
    if version.model.vetoes:
        yield (
            f"{version.name} was recalibrated on approved loans, so no cut-off here approves "
            "anyone whom its parent does not."
        )
    if version.model.support:
        yield "No cut-off here approves anyone who is unlike the ledger's booked loans."
    if version.summary.certificate.sample == "ledger" and not sample.is_new:
        yield "These figures describe booked loans only, and not all applicants."
    if sample.is_new or not version.summary.provenance.parts.get("certification"):
        yield (
            "Some of the loans behind these forecasts would certify the next version. Choose by "
            "your appetite for risk: a search for the tightest limit that passes weakens its proof."
        )
    certificate = version.summary.certificate
    if certificate.status == "infeasible":
        yield f"{version.name} is infeasible: it could not certify the limits that it was given."
    for doubt in certificate.open_doubts:
        yield f"From the training of {version.name}: {doubt}"
