"""What twenty derived fields in a nested request cost `/decide`."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks import datasets
from benchmarks.service import servers
from benchmarks.service.load import drive
from model_store import ModelStore
from training.data import table_from_frame
from training.pipeline import train
from training.settings import Settings

ROUNDS, SECONDS, BODIES = 11, 2, 4500
MONTHS = range(1, 7)
FORMULAS = {
    **{f"used{m}": f"BILL_AMT{m} / LIMIT_BAL" for m in MONTHS},
    **{f"repaid{m}": f"min(PAY_AMT{m} / max(BILL_AMT{m}, 1), 2)" for m in MONTHS},
    **{f"change{m}": f"abs(used{m} - used{m + 1})" for m in MONTHS[:-1]},
    "paid": " + ".join(f"PAY_AMT{m}" for m in MONTHS),
    "room": "LIMIT_BAL - BILL_AMT1 if BILL_AMT1 > 0 else LIMIT_BAL",
    "peak": f"max({', '.join(f'used{m}' for m in MONTHS)})",
}
SOURCES = {
    "LIMIT_BAL": "account.terms.limit",
    "EDUCATION": "applicant.education",
    **{f"PAY_{m if m > 1 else 0}": f"account.months[{m - 1}].status" for m in MONTHS},
    **{f"BILL_AMT{m}": f"account.months[{m - 1}].bill" for m in MONTHS},
    **{f"PAY_AMT{m}": f"account.months[{m - 1}].payment" for m in MONTHS},
}


def run(workshop: Path) -> None:
    folders = _prepare(workshop)
    with ExitStack() as stack:
        running = {name: stack.enter_context(servers.scarf(at)) for name, at in folders.items()}
        turns = [
            {
                name: drive(f"{server.url}/decide", folders[name] / "single.jsonl", 32, SECONDS)
                for name, server in running.items()
            }
            for _ in range(ROUNDS)
        ]
    for ours, base in (("derived", "beforehand"), ("dropped", "plain"), ("derived", "plain")):
        ratios = [turn[ours].per_second / turn[base].per_second for turn in turns]
        print(f"{ours} / {base}: {median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


def _prepare(workshop: Path) -> dict[str, Path]:
    """A model and bodies for each way: the fields as features, dropped, sent by callers, absent."""
    frame, rules = pd.read_csv(datasets.path_of("taiwan")), datasets.DATASETS["taiwan"][1]
    nested = replace(rules, derived=FORMULAS, sources=SOURCES)
    derived = table_from_frame(frame, nested)
    worked_out = {name: derived.rows[:, derived.schema.positions[name]] for name in FORMULAS}
    tables = {
        "derived": derived,
        "dropped": table_from_frame(frame, replace(nested, drop=tuple(FORMULAS))),
        "beforehand": table_from_frame(frame.assign(**worked_out), rules),
        "plain": table_from_frame(frame, rules),
    }
    for name, table in tables.items():
        if (bodies := workshop / name / "single.jsonl").exists():
            continue
        store = ModelStore(workshop / name / "models")
        schema = store.publish(train(table, Settings()), by="benchmark").model.schema
        rows = frame.assign(**worked_out)[list(schema.sent)][-BODIES:].to_dict("records")
        calls = ({"features": schema.nesting.nested(row)} for row in rows)
        bodies.write_text("".join(f"{json.dumps(call)}\n" for call in calls))
    return {name: workshop / name for name in tables}
