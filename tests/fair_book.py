"""Books in which a group's risk, its reviewers' bias and a proxy for it are known."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from app.loans.reading import Loan
from app.loans.versions import DecidingVersion
from app.portfolio.applications import Applications
from app.portfolio.fair_lending import bias_warnings, final_decisions
from scarf_core.schema import Feature, Schema
from training.data import ColumnRules, table_from_frame
from training.evaluation.proxies import find_proxies
from training.simulation import TARGET, simulate_loans

REGIONS = ("north", "south", "east", "west", "centre")
TRAITS = ("region", "sex", "age")


@cache
def _version():
    schema = Schema((Feature("income", "number"),), TARGET, ("0", "1"), protected=TRAITS)
    return DecidingVersion("v1", None, True, schema, None, None, None, None, None)


def traits(rng, size):
    drawn = rng.choice(REGIONS, size), rng.choice(("f", "m"), size), rng.integers(21, 70, size)
    return dict(zip(TRAITS, drawn, strict=True))


def reviewed_book(seed, size, bias=0.0, known=0.0, hidden=0.0, skill=1.0, reported=True):
    """About a fifth of the applications are referred, and a fifth are from the north.

    The north's log odds of default are higher by `known`, which the model sees, and by `hidden`,
    which only reviewers see. Their log odds of approval fall by `skill` for each unit of true log
    odds, and by `bias` for the north.
    """
    rng = np.random.default_rng(seed)
    people = traits(rng, size)
    north = people["region"] == "north"
    predicted = rng.normal(-2.8, 1, size) + known * north
    true = predicted + rng.normal(-0.15, 0.6, size) + hidden * north
    actions = np.array(["approve", "refer", "decline"])[np.searchsorted([-2.1, -1.1], predicted)]
    accepted = rng.random(size) < expit(-skill * (true + 1.7) - bias * north)
    outcomes = np.where(rng.random(size) < expit(true), "defaulted", "repaid")
    applications, quarters = Applications(), np.sort(rng.integers(0, 8, size))
    columns = actions, accepted, outcomes, expit(predicted), quarters, *people.values()
    for row in zip(*(column.tolist() for column in columns), strict=True):
        action, is_accepted, outcome, risk, quarter, *values = row
        verdict = ("approve" if is_accepted else "decline") if action == "refer" else None
        status = outcome if reported else "unknown"
        status = status if (verdict or action) == "approve" else "not_approved"
        sent, reply = dict(zip(TRAITS, values, strict=True)), {"probability_of_default": risk}
        loan = Loan(0, 0, _version(), action, sent, reply, None, None, verdict, 0, status, True)
        applications.add(loan, 3 * quarter, False)
    return applications


def warnings_of(seed, size, **planted):
    return list(bias_warnings(final_decisions(reviewed_book(seed, size, **planted))))


def proxy_frame(seed, size, told=0.0, riskier=0.0, aged=0.0):
    """A `branch` tells the region of the share `told`, and `tenure` correlates `aged` with age.

    The north's applicants are drawn from those whose credit score is lower by about `riskier`
    standard deviations, so they are worse in all that goes with it.
    """
    rng, frame = np.random.default_rng([seed, 1]), simulate_loans(size, seed)
    people = traits(rng, size)
    score, age = (((v - v.mean()) / v.std()) for v in (frame.credit_score, people["age"]))
    north = rng.random(size) < expit(-1.45 - riskier * score)
    region = np.where(north, "north", rng.choice(REGIONS[1:], size))
    branch = np.where(rng.random(size) < told, region, rng.choice(REGIONS, size))
    tenure = 10 + 3 * (aged * age + np.sqrt(1 - aged**2) * rng.normal(size=size))
    return frame.assign(**people | {"region": region}, branch=branch, tenure=tenure.round(1))


def proxy_table(seed, size, **planted):
    frame = proxy_frame(seed, size, **planted)
    return table_from_frame(frame, ColumnRules(TARGET, protected=TRAITS))


def proxies_of(seed, size, **planted):
    """The study reads only a model's schema and its kind, so none is trained for each table."""
    table = proxy_table(seed, size, **planted)
    return find_proxies(SimpleNamespace(schema=table.schema, family=None), table, seed)
