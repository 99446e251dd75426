"""A version with derived ratios, rules, grades and offers, and applicants who take them up."""

from functools import cache

from scarf_core.certification.limits import Limits
from scarf_core.grades import Grade
from scarf_core.policy.grid import OfferGrid
from scarf_core.rules.rulebook import Rule
from tests.models import SMALL, loan_table
from training.pipeline import train
from training.settings import Settings

DERIVED = {"payment": "amount / 36 * 1.15", "burden": "12 * payment / annual_income"}
RULES = (
    Rule("BURDEN", "burden > 0.2", "decline", "The payment is too high for the income"),
    # So that approval is not monotone in the amount.
    Rule("BAND", "amount >= 4000 and amount < 6000 and purpose == 'car'", "refer", "Check the car"),
)
GRADES = (Grade("A", 0.03, {"apr": 7.9}), Grade("B", 0.08, {"apr": 12.9}), Grade("C"))
GRID = OfferGrid(1000, 500, 25_500)


@cache
def offering_version(rows=6000, is_small=True, **settings):
    table = loan_table(rows, amount="amount", derived=DERIVED, for_rules=("burden", "purpose"))
    chosen = {"limits": Limits(max_bad_rate=0.08), "rules": RULES, "grades": GRADES, "offers": GRID}
    return train(table, Settings(**(SMALL if is_small else {}) | chosen | settings))
