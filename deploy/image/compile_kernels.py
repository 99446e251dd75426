"""Fills Numba's cache, by training, scoring and recalibrating a small model of each family."""

import subprocess
import tempfile
from pathlib import Path

import lightgbm

from training.simulation import TARGET, simulate_loans

LIMITED = f"--target {TARGET} --max-bad-rate 0.3 --robust-budget 0.05"
KINDS = (
    f"{LIMITED} --trees 10 --amount amount --loss-given-default 0.5 --max-loss-rate 0.3",
    f"{LIMITED} --family robust-linear --max-error 0.4 --config policy.toml",
    f"--target {TARGET} --max-bad-rate 0.3 --family scorecard",
    f"--target {TARGET} --model model.txt --model-score pd --config own.toml",
)
POLICY = """
required = ["amount"]
derived = { burden = "amount / annual_income" }
"""

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "policy.toml").write_text(POLICY)
    Path(folder, "own.toml").write_text('accepted_doubts = { fitted_rows = "It is never served" }')
    loans = simulate_loans(2000, seed=0)
    read = loans[["credit_score", "late_payments"]]
    model = lightgbm.train({"objective": "binary"}, lightgbm.Dataset(read, loans[TARGET]), 5)
    model.save_model(Path(folder, "model.txt"))
    loans.assign(pd=model.predict(read)).to_csv(Path(folder, "loans.csv"), index=False)
    simulate_loans(2000, seed=1).to_csv(Path(folder, "later.csv"), index=False)
    for number, flags in enumerate(KINDS):
        for command in (
            f"train loans.csv --drop pd {flags}",
            f"score later.csv --version v1 --out scored-{number}.csv",
            "recalibrate later.csv --version v1 --sample all_applicants",
        ):
            arguments = ["scarf", *command.split(), "--store", f"models-{number}"]
            subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)
