"""A lender who lives through a downturn, with the real core deciding, warning and braking."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.drift.arrears import ArrearsCounts, Reports, count_arrears
from scarf_core.drift.early_warning import judge_arrears
from scarf_core.schema import BAD, GOOD
from tests.serviced_book import Book, Economy
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings

LIMIT, TABLE_ROWS = 0.05, 20_000
WEIGHTS = np.array([0.8, 0.6, 0.4, 0.3])


def applicants(count, random, misspecified=False):
    """Their figures and true risks. One in ten defaults, and a true model's AUC is about 0.78."""
    figures, hidden = random.normal(size=(count, len(WEIGHTS))), random.normal(size=count)
    log_odds = figures @ WEIGHTS - 2.65
    if misspecified:  # a straight line misses the bend, the interaction and what nobody records
        log_odds += 0.25 * figures[:, 0] ** 2 + 0.4 * figures[:, 1] * figures[:, 2]
        log_odds += 0.6 * hidden - 0.55
    return pd.DataFrame(figures, columns=["debt", "searches", "overdraft", "lates"]), expit(
        log_odds
    )


def trained(seed, misspecified=False):
    random = np.random.default_rng([seed, 1])
    table, risks = applicants(TABLE_ROWS, random, misspecified)
    table["defaulted"] = (random.random(TABLE_ROWS) < risks).astype(int)
    settings = Settings(family="robust-linear", limits=Limits(max_bad_rate=LIMIT))
    return train(table_from_frame(table, ColumnRules("defaulted")), settings)


class Run(NamedTuple):
    """`files` came from the turn until the first warning. The rest is of the vintages after it."""

    files: int | None
    bad_rate: float
    approved: float
    best: float  # the share that the best valid cut-off on the model's risk approves
    unbraked: float
    unbraked_bad_rate: float


@dataclass(frozen=True)
class Scene:
    """`calm` months come before the turn, and `after` follow it."""

    economy: Economy
    monthly: int = 1000
    calm: int = 12
    after: int = 12
    misspecified: bool = False
    skipped: int = 1


def live_through(model, scene, seed):
    random, first = np.random.default_rng([seed, 2]), 600 + seed % 12
    turn = first + scene.calm
    book = Book(Economy(**vars(scene.economy) | {"turn": turn}), [seed, 3], first)
    predicted, files, brake, warned, later = np.empty(0), [], None, None, []
    counts = ArrearsCounts.summed(np.empty(0, np.int64))
    for month in range(first, turn + scene.after + 1):
        figures, risks = applicants(scene.monthly, random, scene.misspecified)
        rows = figures.to_numpy()
        decisions = decide(model, rows, brake=brake)
        is_approved = decisions.result.actions == GOOD
        probabilities = decisions.assessment.expected.probabilities[:, BAD]
        loans = book.lend(risks[is_approved])
        predicted = np.append(predicted, probabilities[is_approved])
        if month >= turn + scene.skipped:
            later.append((loans, probabilities, risks, decide(model, rows).result.actions == GOOD))
        files.append(book.service())
        counts = _with_month(counts, book, predicted, files)
        warning = judge_arrears(counts)
        brake = warning.calls_for(brake) or brake
        if warned is None and warning.state == "warning":
            warned = month - turn + 1
    for _ in range(13):
        book.service()
    loans, probabilities, risks, unbraked = map(np.concatenate, zip(*later, strict=True))
    true = scale_odds(risks, scene.economy.odds)
    running = np.cumsum(true[probabilities.argsort()]) / np.arange(1, len(true) + 1)
    return Run(
        warned,
        float(book.defaulted[loans].mean()) if len(loans) else 0.0,
        len(loans) / len(true),
        (np.flatnonzero(running <= LIMIT).max(initial=-1) + 1) / len(true),
        float(unbraked.mean()),
        float(true[unbraked].mean()),
    )


def _with_month(counts, book, predicted, files):
    """The latest month's counts, of the loans that were never late, are added to the rest."""
    ever_late = np.concatenate(
        [file["loan"][file["days_past_due"] > 0] for file in files[:-1]] or [[]]
    )
    file = files[-1]
    kept = ~np.isin(file["loan"], ever_late)
    loans = file["loan"][kept]
    decided = book.born[loans].astype("datetime64[M]").astype("datetime64[D]").astype(int)
    reported = (file[name][kept] for name in ("days_past_due", "closed", "charged_off"))
    reports = Reports(loans, decided, predicted[loans], np.full(len(loans), file["day"]), *reported)
    return ArrearsCounts.summed(np.vstack([counts.table, count_arrears(reports).table]))
