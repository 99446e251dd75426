"""Walks forward through the periods, and finds the stress that they would have needed."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from scarf_core.certification.limits import LARGEST_STRESS
from scarf_core.errors import DataError, SettingsError
from scarf_core.formats import share
from training.backtest.findings import STRESSED, Backtest, PeriodReport
from training.backtest.periods import Calendar, Period
from training.backtest.replay import PeriodReplay
from training.data import LoanTable
from training.data.book import sampling_factor
from training.families.base import Progress, silent
from training.families.imported.fit import settings_for
from training.pipeline import usable_loans
from training.settings import Settings

STRESSES = (
    *(tenths / 10 for tenths in range(10, 20)),
    *(quarters / 4 for quarters in range(8, 16)),
    *map(float, (4, 5, 6, 8, 10, 15, 20, 50, LARGEST_STRESS)),
)
_TRAINING = "Training a model for each period"
_SEARCHING = "Finding the stress that was needed"


def loans_to_replay(table: LoanTable, settings: Settings) -> LoanTable:
    """The matured loans, or an error if these settings allow no backtest of the table."""
    if not any(name in settings.limits.given for name in STRESSED):
        raise SettingsError(
            "A backtest judges a limit on approvals. Give --max-bad-rate or --max-loss-rate."
        )
    if not table.schema.is_binary:
        raise SettingsError("A backtest needs two outcomes. Name the one that is bad with --bad.")
    if table.dates is None or not np.isfinite(table.dates).any():
        raise DataError(
            "A backtest needs the date on which each loan was made, and the table has no column "
            "that was taken for it. Name one with --date."
        )
    return usable_loans(table, settings)


def walk_forward(
    table: LoanTable, settings: Settings, calendar: Calendar, progress: Progress = silent
) -> Backtest:
    """`table` comes from `loans_to_replay`."""
    settings = settings_for(table, settings).with_preset()
    periods = calendar.periods(table, settings.horizon_days or 0)
    sampling = sampling_factor(table.schema, table.labels, settings.population_bad_rate)
    replays: dict[Period, PeriodReplay] = {}
    findings: dict[Period, PeriodReport] = {}
    with threadpool_limits(1, "blas"):  # as in training, so that cores do not change the result
        for done, period in enumerate(periods):
            progress(_TRAINING, done, len(periods))
            findings[period] = PeriodReport(
                period.name, period.start, period.end, len(period.known), len(period.loans)
            )
            try:
                replays[period] = PeriodReplay(table, period, settings, sampling)
            except DataError as error:
                findings[period] = replace(findings[period], skipped=str(error))
        progress(_TRAINING, len(periods), len(periods))
        if not replays:
            raise DataError(
                f"The history is too short to judge any period. The latest with matured loans is "
                f"{periods[-1].name}. {findings[periods[-1]].skipped} Add older loans: the table "
                "must span more than a period and twice the horizon."
            )
        progress(_SEARCHING, 0, 1)
        needs = {period: _needed_stress(replay) for period, replay in replays.items()}
        suggested = _enough_for_all(replays.values(), [need for need in needs.values() if need])
        for period, replay in replays.items():
            needed = needs[period]
            findings[period] = replace(
                findings[period],
                loans=len(replay.loans.labels),
                asked=replay.under(settings.limits.stress),
                needed=replay.under(needed) if needed else None,
                suggested=replay.under(suggested) if suggested else None,
            )
        progress(_SEARCHING, 1, 1)
    return Backtest(
        table.source,
        settings.limits.given,
        settings.limits.stress,
        suggested,
        list(findings.values()),
        list(_assumptions(table, settings)),
    )


def _needed_stress(replay: PeriodReplay) -> float | None:
    """The first that keeps the period within the limits. None if it approves under none.

    Each is tried in turn: a rate need not fall with every step, and a limit that was infeasible
    under one stress may be certified under a higher.
    """
    exceeded = False
    for stress in STRESSES:
        if replay.under(stress).needs_more_stress:
            exceeded = True
        elif exceeded or replay.under(stress).approvals:
            return stress
    return None


def _enough_for_all(replays: Collection[PeriodReplay], needs: list[float]) -> float | None:
    for stress in STRESSES[STRESSES.index(max(needs)) :] if needs else ():
        if not any(replay.under(stress).needs_more_stress for replay in replays):
            return stress
    return None


def _assumptions(table: LoanTable, settings: Settings) -> Iterator[str]:
    yield (
        "A backtest is evidence, not a guarantee. The stress is chosen with hindsight on a few "
        "periods, and the next may be worse than any of them. It sees only the table's loans, and "
        "none that the old process declined."
    )
    if settings.horizon_days is None:
        yield (
            "No horizon was given, so each outcome is taken to be final, and to have been known "
            "on the day of its loan. If defaults take time, that flatters every period, and the "
            "latest most. Give --horizon-days."
        )
    else:
        yield (
            f"An outcome is taken to be known after {settings.horizon_days:g} days. Each model "
            "learnt only from loans that old at its period's start, and no younger loan is judged."
        )
    if settings.cutoffs:
        yield (
            f"Every period kept {settings.cutoffs}. A stress does not move them: it only fails "
            "their test, and that period then approves nobody."
        )
    if table.groups is not None:
        yield (
            "Each period is judged on one random loan of each borrower whom its model was not "
            "fitted on."
        )
    if settings.population_bad_rate is not None:
        yield (
            f"Shares and rates are corrected to a book whose bad rate is "
            f"{share(settings.population_bad_rate, 2)} overall, with every period sampled alike."
        )
