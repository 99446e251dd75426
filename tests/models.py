"""Small models trained on the simulated loan book."""

import json
from functools import cache

from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import BoostedSettings, ForestSettings, Settings
from training.simulation import TARGET, simulate_loans

UNTUNED = ForestSettings(
    leaf_size=15, columns="both", nudge=0.1, masked_share=0.2, splits="random", split_share=0.35
)
# The default family with every choice made, so that training skips its tuning.
SMALL = {"trees": 40, "forest": UNTUNED, "boosted": BoostedSettings(leaves=4)}


def loan_table(rows=4000, seed=0, **rules):
    rules = {"protected": ("age",)} | rules
    return table_from_frame(simulate_loans(rows, seed), ColumnRules(TARGET, **rules))


@cache
def small_version(seed=0, rows=4000, drop=(), amount=None, **settings):
    """An unpublished version, by default a blend. `settings` are fields of `Settings`."""
    settings = SMALL | settings
    return train(loan_table(rows, seed, drop=drop, amount=amount), Settings(seed=seed, **settings))


def simulated_applications(rows, seed=99):
    """Feature dicts as JSON would carry them, with null for a gap."""
    frame = simulate_loans(rows, seed).drop(columns=["loan_id", TARGET])
    return json.loads(frame.to_json(orient="records"))
