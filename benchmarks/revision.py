"""From a changed rule to a live, certified version of Give Me Some Credit, by the real command."""

import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.processes import SCARF, run_measured
from model_store import ModelStore

SETTINGS = """target = "SeriousDlqin2yrs"
[limits]
max_bad_rate = 0.03
"""
RULE = """[[rules]]
code = "AGE_{0}"
when = "age < {0}"
action = "decline"
text = "Under our minimum age"
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        config, store = Path(folder, "scarf.toml"), ModelStore(Path(folder, "models"))
        given = datasets.path_of("gmsc"), "--config", config, "--store", store.root, "--promote"
        config.write_text(SETTINGS)
        print(f"scarf train: {run_measured(SCARF, 'train', *given)}")
        for age in (22, 23, 24):
            config.write_text(config.read_text() + RULE.format(age))
            usage, live = run_measured(SCARF, "revise", *given), store.summary()
            approved = live.test.shares["approve"] if live.test else 0
            print(
                f"scarf revise: {usage}; {live.name} is live and {live.certificate.status}, "
                f"and approves {approved:.1%}"
            )
