"""Saves a study's tables and plots, each whole or not at all."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from model_store.drafts import drafted_file


def save_table(table: pd.DataFrame, path: Path) -> None:
    with drafted_file(path) as file:
        table.to_csv(file, index=False, float_format="%.8g")


def save_plot(figure: Figure, path: Path) -> None:
    with drafted_file(path) as file:
        figure.savefig(file, format="png")
