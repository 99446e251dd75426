"""The study in Markdown."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from training.study.models.catalogue import ABLATIONS, MODELS, REFERENCE, TITLES
from training.study.output.tables import CASE, REGIME_TITLES, ordered

LEVEL = 0.05
COST_TITLES = {"own": "Own costs", "paper": "The paper's costs"}
LEGEND = """\
Cost is per application, and lower is better. ± is half a 95% interval, widened because the seeds' \
splits overlap. ▲ is dearer than SCARF and ▼ is cheaper, by a paired test at 5% with Holm's \
correction down the column. An unmarked difference may be chance. Kept-error is averaged over the \
seeds that automated anything. A limit is certified on unstressed rows, and need not hold under \
stress. The CSV files hold every figure with its interval."""


def summarise(
    notes: Sequence[str], classes: Sequence[str], means: pd.DataFrame, compared: pd.DataFrame
) -> str:
    blocks = ["# Benchmark", "\n".join(f"- {_as_text(note)}" for note in notes), LEGEND]
    for (costs, limit), case in means.groupby(["costs", "limit"]):
        limited = "no limit" if limit == "none" else f"kept-error limit {limit}"
        tests = compared[(compared["costs"] == costs) & (compared["limit"] == limit)]
        section = [f"## {COST_TITLES[str(costs)]}, {limited}", *_section(case, tests, classes)]
        at = 3 if (costs, limit) == ("own", "none") else len(blocks)
        blocks[at:at] = section
    return "\n\n".join(blocks) + "\n"


def _section(means: pd.DataFrame, tests: pd.DataFrame, classes: Sequence[str]) -> Iterator[str]:
    models = means[means["model"].isin(MODELS)]
    yield from ("### Cost", cost_table(models, tests))
    yield from ("### Coverage / kept-error, %", share_table(models, ["coverage", "kept_error"]))
    yield f"### Coverage by class, %: {' / '.join(map(_as_text, classes))}"
    yield share_table(models, [f"coverage_class_{k}" for k in range(len(classes))])
    if len(ablated := tests[tests["model"].isin(ABLATIONS)]):
        yield from ("### Ablations: cost less SCARF's", _cost_grid(ablated, "difference", "+"))


def cost_table(means: pd.DataFrame, tests: pd.DataFrame) -> str:
    keys = [*CASE, "model"]
    costs = means[means["figure"] == "cost"].merge(tests, "left", keys, suffixes=("", "_paired"))
    return _cost_grid(costs, "mean")


def _cost_grid(costs: pd.DataFrame, figure: str, sign: str = "") -> str:
    cells = [
        f"{_amount(row[figure], sign)}{_reach(row['high'] - row[figure])}{_mark(row)}"
        for _, row in costs.iterrows()
    ]
    return _grid(costs.assign(cell=cells))


def share_table(means: pd.DataFrame, figures: list[str]) -> str:
    wide = means.pivot(index=["model", "regime"], columns="figure", values="mean")
    cells = [
        " / ".join("n/a" if pd.isna(share) else f"{100 * share:.1f}" for share in shares)
        for shares in wide.reindex(columns=figures).to_numpy()
    ]
    return _grid(wide.reset_index().assign(cell=cells))


def headline(means: pd.DataFrame, compared: pd.DataFrame) -> str:
    """The models' costs, at the user's own and with no limit."""
    plain = means.query("costs == 'own' and limit == 'none'")
    return cost_table(plain[plain["model"].isin(MODELS)], compared)


def _grid(cells: pd.DataFrame) -> str:
    regimes = ordered(cells["regime"], REGIME_TITLES)
    wide = cells.pivot(index="model", columns="regime", values="cell")[regimes].fillna("")
    lines = [["Model", *(REGIME_TITLES[name] for name in regimes)]]
    lines += [
        [TITLES[name], *wide.to_numpy()[wide.index.get_loc(name)]]
        for name in ordered(cells["model"], TITLES)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _amount(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{3 if abs(value) < 100 else 0}f}"


def _reach(value: float) -> str:
    return "" if pd.isna(value) else f" ±{_amount(value)}"


def _mark(row: pd.Series) -> str:
    if row["model"] == REFERENCE or not row["holm_p"] < LEVEL:
        return ""
    return " ▲" if row["difference"] > 0 else " ▼"


def _as_text(words: str) -> str:
    """A table's name or labels must not become links, markup or new lines."""
    return re.sub(r"([\\`*\[\]<>|&#])", r"\\\1", " ".join(words.split()))
