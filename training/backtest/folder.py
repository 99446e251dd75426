"""The backtest's files."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from model_store.drafts import drafted_file
from scarf_core.certification.limits import LIMITS
from scarf_core.errors import SettingsError
from training.backtest.findings import Backtest, PeriodReport
from training.backtest.plot import draw
from training.backtest.summary import summarise

FILES = TABLE, PLOT, SUMMARY = "backtest.csv", "backtest.png", "backtest.txt"


def check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for name in FILES:
            if (folder / name).exists():
                (folder / name).open("a").close()
    except OSError as error:
        raise SettingsError(
            f"Cannot write the backtest to {folder}: {error.strerror}. "
            "Give --out a writable folder with room."
        ) from None


def write_backtest(found: Backtest, folder: Path) -> None:
    table = pd.DataFrame(
        [_row(report, found.rate_limits) for report in found.periods], dtype=object
    )
    with (
        drafted_file(folder / TABLE) as rows,
        drafted_file(folder / SUMMARY) as summary,
        drafted_file(folder / PLOT) as plot,
    ):
        table.to_csv(rows, index=False)
        summary.write(f"{summarise(found)}\n".encode())
        draw(found, plot)


def _row(report: PeriodReport, limits: list[str]) -> dict[str, Any]:
    asked, rates = report.asked, report.asked.rates if report.asked else {}
    return {
        "period": report.period,
        "start": report.start,
        "end": report.end,
        "trained_on": report.trained_on,
        "loans": report.loans,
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
        "needed_stress": report.needed and report.needed.certificate.stress,
        "approved_share_at_needed": report.needed and round(report.needed.approved_share, 6),
        "skipped": report.skipped,
    }
