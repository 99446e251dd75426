"""Turns the robustness settings into a model's budget, and says when it is too large."""

import numpy as np

from scarf_core import causes
from scarf_core.assessment import Judgement
from scarf_core.decision import apply_policy
from scarf_core.errors import SettingsError
from scarf_core.model import Model
from scarf_core.policies.cheapest import CheapestPolicy
from scarf_core.robustness import Robustness
from scarf_core.schema import GOOD, Schema
from training.settings import Settings
from training.tables.names import NameIndex

FEW_SURVIVORS = 0.05


def robustness_for(schema: Schema, settings: Settings) -> Robustness | None:
    """A loan's amount is left out: the lender sets it, and the costs depend on it."""
    if not settings.robust_budget:
        return None
    if not schema.is_binary:
        raise SettingsError("robust_budget guards approvals, so it needs two classes.")
    numbers = [f.name for f in schema.features if f.kind == "number" and f.name != schema.amount]
    index = NameIndex([feature.name for feature in schema.features])
    named = [index.require(name, "robust_features") for name in settings.robust_features]
    if unfit := [name for name in named if name not in numbers]:
        raise SettingsError(
            f"robust_features names {unfit[0]!r}, which is a category or the loan's amount. "
            "The budget covers other numbers only."
        )
    if not numbers:
        raise SettingsError("robust_budget covers numeric features, and this table has none.")
    return Robustness(settings.robust_budget, tuple(dict.fromkeys(named or numbers)))


def budget_warnings(model: Model, tuning: Judgement) -> list[str]:
    if model.robustness is None:
        return []
    verdicts = apply_policy(CheapestPolicy(), tuning)
    upheld = int(np.sum(verdicts.actions == GOOD))
    overturned = int(np.sum(verdicts.causes == causes.NOT_ROBUST))
    if upheld >= FEW_SURVIVORS * (upheld + overturned):
        return []
    return [
        f"A robust_budget of {model.robustness.budget:g} is so large that "
        f"{'every approval is' if not upheld else 'nearly all approvals are'} referred "
        f"({overturned:,} of {upheld + overturned:,} on the tuning rows). "
        "Use a smaller one, or name fewer robust_features."
    ]
