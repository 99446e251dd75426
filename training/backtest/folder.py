"""The backtest's files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from scarf_core.certification.limits import LIMITS
from scarf_core.errors import SettingsError
from training.backtest.findings import Backtest, Finding
from training.backtest.plot import draw
from training.backtest.summary import summarise

FILES = TABLE, PLOT, SUMMARY = "backtest.csv", "backtest.png", "backtest.txt"


def check_writable(folder: Path) -> None:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for name in FILES:
            if (folder / name).exists():
                (folder / name).open("a").close()


def write_backtest(found: Backtest, folder: Path) -> None:
    table = pd.DataFrame([_row(own, found.rate_limits) for own in found.periods], dtype=object)
    with _writing(folder):
        table.to_csv(folder / TABLE, index=False)
        (folder / SUMMARY).write_text(summarise(found) + "\n", "utf-8")
        draw(found, folder / PLOT)


def _row(own: Finding, limits: list[str]) -> dict[str, Any]:
    asked, rates = own.asked, own.asked.rates if own.asked else {}
    return {
        "period": own.period,
        "start": own.start,
        "end": own.end,
        "trained_on": own.trained_on,
        "loans": own.loans,
        "stress": asked and asked.certificate.stress,
        "status": asked.certificate.status if asked else "skipped",
        "doubts": asked and " ".join(doubt.kind for doubt in asked.certificate.open_doubts),
        "approvals": asked and asked.approvals,
        "approved_share": asked and round(asked.approved_share, 6),
        **{
            LIMITS[name].rate_name + suffix: round(getattr(rates[name], part), 6)
            if name in rates
            else None
            for name in limits
            for part, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high"))
        },
        "verdict": asked and asked.verdict,
        "needed_stress": own.needed and own.needed.certificate.stress,
        "approved_share_at_needed": own.needed and round(own.needed.approved_share, 6),
        "skipped": own.skipped,
    }


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(
            f"Cannot write the backtest to {folder}: {error.strerror}. "
            "Give --out a writable folder with room."
        ) from None
