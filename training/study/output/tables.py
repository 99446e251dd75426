"""From results by seed to means with intervals, and to paired comparisons with SCARF."""

from pathlib import Path

import numpy as np
import pandas as pd

from model_store.drafts import drafted_file
from training.study.models.catalogue import ABLATIONS, REFERENCE
from training.study.regimes import PAPER_REGIMES, REGIMES
from training.study.statistics import estimate, holm, wilcoxon

FOUR = "paper_four"
REGIME_TITLES = {name: regime.title for name, regime in REGIMES.items()} | {FOUR: "Mean of four"}
CASE = ["costs", "limit", "regime"]


def with_mean_of_four(results: pd.DataFrame) -> pd.DataFrame:
    """Adds each seed's mean over the paper's regimes, for the models that ran all four."""
    keys = ["model", "seed", "costs", "limit"]
    four = results[results["regime"].isin(PAPER_REGIMES)].drop(columns="regime")
    four = four[four.groupby(keys)["cost"].transform("size") == len(PAPER_REGIMES)]
    return pd.concat([results, pooled(four, keys).assign(regime=FOUR)]) if len(four) else results


def pooled(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Means over all that `keys` leave out. A kept-error counts by how many rows were kept."""
    wrong = results["kept_error"].fillna(0) * results["coverage"]
    means = results.assign(kept_error=wrong).groupby(keys, as_index=False).mean()
    return means.assign(kept_error=means["kept_error"] / means["coverage"])


def numeric(results: pd.DataFrame) -> pd.DataFrame:
    """A figure that no seed could define arrives as a column of None."""
    figures = results.columns.difference([*CASE, "model", "seed"])
    return results.astype(dict.fromkeys(figures, float))


def means(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each figure, over the seeds in which it is defined."""
    long = results.melt([*keys, "seed"], var_name="figure")
    wide = long.pivot(index=[*keys, "figure"], columns="seed", values="value").dropna(how="all")
    found = estimate(wide.to_numpy(float))
    highest = np.where(wide.index.get_level_values("figure").str.endswith("cost"), np.inf, 1.0)
    columns = {"mean": found.mean, "low": found.low.clip(0), "high": found.high.clip(max=highest)}
    return pd.DataFrame(columns | {"seeds": wide.count(axis=1)}, wide.index).reset_index()


def comparisons(results: pd.DataFrame) -> pd.DataFrame:
    """Each cost less SCARF's. Holm's families are the models, and the ablations, of one case."""
    costs = results.pivot(index=[*CASE, "model"], columns="seed", values="cost")
    others = costs.drop(index=REFERENCE, level="model")
    cases = others.index.to_frame(index=False)
    reference_keys = pd.MultiIndex.from_frame(cases.assign(model=REFERENCE))
    ours = costs.reindex(reference_keys).to_numpy()
    differences = others.to_numpy() - ours
    found = estimate(differences)
    table = cases.assign(
        scarf_cost=ours.mean(axis=1),
        difference=found.mean,
        low=found.low,
        high=found.high,
        p=found.p,
        wilcoxon_p=np.array([wilcoxon(row) for row in differences]),
    )
    families = table.groupby([*CASE, table["model"].isin(ABLATIONS).rename("ablation")])
    for test in ("p", "wilcoxon_p"):
        table[f"holm_{test}"] = families[test].transform(lambda family: holm(family.to_numpy()))
    return table


def ordered(present: pd.Series, titles: dict[str, str]) -> list[str]:
    """The names that are present, in the order of their titles."""
    found = set(present)
    return [name for name in titles if name in found]


def save_table(table: pd.DataFrame, path: Path) -> None:
    with drafted_file(path) as file:
        table.to_csv(file, index=False, float_format="%.8g")
