"""Regenerates the published study in `study/`, and its pictures in `docs/images/`."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from app.cli.console import progress_bars
from benchmarks import datasets
from training.settings import Settings
from training.study.design import Design
from training.study.folder import opened
from training.study.models.catalogue import MODELS, REFERENCE
from training.study.output.tables import CASE, FOUR, numeric, pooled, with_mean_of_four
from training.study.output.writing import Study, describe, write_study
from training.study.runner import run_study
from training.study.statistics import estimate

ROOT = Path(__file__).parents[1]
OUT = ROOT / "study"
JOBS = 2
CREDIT = Design(Settings(trees=50), subsample=2000, held_rows=10_000, ablations="clean")
DATED = replace(
    CREDIT,
    regimes=("out_of_time",),
    models=("logistic", "random_forest", "boosting", "xgboost"),
    ablations="none",
)


def run(name: str, asked: Design) -> Study:
    table = datasets.load(name, protect_traits=False)
    design, notices = asked.suited_to(table)
    with opened(OUT / name, table, design) as folder, progress_bars() as progress:
        study = run_study(table, design, folder, JOBS, progress)
        notes = [*describe(table, design), *notices]
        costs = write_study(folder.path, study, notes, table.schema.classes)
    print(f"\n{name}\n{costs}", flush=True)
    return study._replace(results=numeric(study.results))


def averaged(studies: list[Study]) -> Study:
    """Each seed's mean over the data sets, as in the paper's table."""
    results, curves, choices = (pd.concat(frames) for frames in zip(*studies, strict=True))
    return Study(
        pooled(results, [*CASE, "model", "seed"]),
        curves.groupby(["regime", "model", "coverage", "seed"], as_index=False).mean(),
        choices,
    )


def print_savings(studies: dict[str, Study], rival: str) -> None:
    """At the paper's costs and the same certified kept-error, on clean rows."""
    print(f"\nSaving over {rival}")
    savings = []
    for name, study in studies.items():
        for limit in ("0.10", "0.20"):
            own = study.results.query(f"costs == 'paper' & regime == 'clean' & limit == '{limit}'")
            costs = own.pivot(index="model", columns="seed", values="cost")
            ours, theirs = costs.loc[REFERENCE], costs.loc[rival]
            mean, low, high, _ = estimate((theirs - ours).to_numpy()[None] / theirs.mean())
            savings.append(mean[0])
            print(
                f"{name} at {limit}: {theirs.mean():.3f} to {ours.mean():.3f}, "
                f"{mean[0]:.1%} ({low[0]:.1%} to {high[0]:.1%})"
            )
    print(f"mean {sum(savings) / len(savings):.1%}")


def print_standing(study: Study) -> None:
    """At the default costs, over the paper's four regimes."""
    own = with_mean_of_four(study.results).query(f"costs == 'own' & regime == '{FOUR}'")
    costs = own[own["model"].isin(MODELS)].pivot_table("cost", "model", "limit")
    print("\nThe forest against the best model that is not SCARF's own")
    for limit, column in costs.items():
        ours, others = column[REFERENCE], column.drop([REFERENCE, "blend", "boosted"])
        print(
            f"limit {limit}: {ours:.4f} against {others.min():.4f} ({others.idxmin()}), "
            f"{ours / others.min() - 1:+.2%}"
        )


if __name__ == "__main__":
    credit = {name: run(name, CREDIT) for name in datasets.CREDIT_SETS}
    overall, folder = averaged(list(credit.values())), OUT / "credit_sets"
    folder.mkdir(exist_ok=True)
    note = f"Each seed's mean over {', '.join(credit)}."
    print(f"\n{note}\n{write_study(folder, overall, [note], ('good', 'bad'))}")
    for rival in ("paper_rule", "paper"):
        print_savings(credit, rival)
    print_standing(overall)
    images = ROOT / "docs" / "images"
    images.mkdir(exist_ok=True)
    for picture in ("models", "ablations", "risk-coverage"):
        shutil.copy(folder / f"{picture}.png", images / f"study-{picture}.png")
    run("lending_club", DATED)
