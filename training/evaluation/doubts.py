"""Doubts about a certificate that come from its table: leaks, dates and the held-out loans."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import ks_2samp

from scarf_core.arrays import Floats
from scarf_core.assessment import assess
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Certificate, Doubt
from scarf_core.certification.limits import LIMITS
from scarf_core.drift.turn import time_doubts
from scarf_core.formats import share
from scarf_core.metrics.performance import Performance, auc
from scarf_core.schema import BAD
from scarf_core.spelling import listed
from training.data import LoanTable
from training.data.book import like_the_book
from training.data.inference.kinds import names_a_date
from training.data.inference.loan_date import likely_loan_dates, names_a_start
from training.evaluation.slices import leaking_slices
from training.families.assembly import Calibrated
from training.settings import Settings

TOO_GOOD = 0.975  # honest tables reach an AUC of 0.96
MOSTLY = 0.9  # the share of the model whose columns are named
LEAST_DISTANCE, TIMES_THE_OTHERS, CHANCE = 0.05, 3, 1e-4
_DROP = "If a column is not known when a loan is decided, leave it out with --drop or --feature."


def contradictions(certificate: Certificate, test: Performance) -> Iterator[Doubt]:
    """A doubt only ever withdraws a promise, so it cannot make a false certificate likelier.

    A limit that truly holds meets this at most one time in forty, and then only at its very edge.
    """
    for name, result in certificate.limits.items():
        if result.passed and (rate := test.rates[LIMITS[name].rate_name]).low > result.limit:
            yield Doubt(
                "contradicted",
                f"The test rows contradict {name}: they show {share(rate.estimate)} against a "
                f"limit of {share(result.limit)}. Train on more loans, or with a looser limit.",
            )


def undated_doubts(table: LoanTable) -> Iterator[Doubt]:
    """For a table that seems to date its loans, though no column was taken for their date."""
    if table.dates is not None:
        return
    dates = [note.name for note in table.columns if note.kind == "date"]
    unread = [f.name for f in table.schema.features if names_a_date(f.name) and not f.is_flag]
    names = [*(likely_loan_dates(dates) if len(dates) > 1 else ()), *filter(names_a_start, unread)]
    if names:
        yield Doubt(
            "immature",
            f"No column orders the loans, though {listed(names)} might, so nothing checked for "
            "immature loans or rising defaults. Name the loans' date with --date, written as "
            "year-month-day, or --drop what is not it.",
        )


def latest_doubts(calibrated: Calibrated, latest: LoanTable, settings: Settings) -> Iterator[Doubt]:
    if latest.schema.is_binary:
        risks = assess(calibrated.model, latest.rows).expected.probabilities[:, BAD]
        yield from time_doubts(
            scale_odds(risks, 1 / calibrated.sampling),
            latest.labels == BAD,
            calibrated.borrowers,
            settings.limits,
            certified=settings.horizon_days is not None,
            flag="--horizon-days",
        )


def leak_doubts(
    calibrated: Calibrated, table: LoanTable, importance: Floats | None
) -> Iterator[Doubt]:
    names, evidence = [feature.name for feature in table.schema.features], []
    area = auc(calibrated.tuning.expected.probabilities, calibrated.labels) or 0.0
    if area >= TOO_GOOD:
        evidence.append(f"An AUC of {area:.3f} is more than applications ever tell.")
        if importance is not None:
            order = np.argsort(-importance, kind="stable")
            leading = order[: 1 + np.searchsorted(importance[order].cumsum(), MOSTLY)]
            evidence.append(f"It rests on {listed([names[at] for at in leading], 20)}.")
    if table.giveaways:
        evidence.append(f"The outcome is given away by {listed(table.giveaways, 20)}.")
    evidence += [found.text for found in leaking_slices(table)]
    if table.applications is not None:
        past = table.rows[like_the_book(table.labels, calibrated.sampling)]
        if changed := _arriving_otherwise(calibrated, past, table.applications):
            unlike = listed([names[at] for at in changed], 20)
            evidence.append(
                f"In the applications, the values of {unlike} differ from the table's much more "
                "than other columns' do."
            )
    if evidence:
        check = " --applications shows which columns arrive." * (table.applications is None)
        yield Doubt("leak", f"{' '.join(evidence)} {_DROP}{check}")


def _arriving_otherwise(calibrated: Calibrated, past: Floats, recent: Floats) -> list[int]:
    """By the Kolmogorov-Smirnov distance, with categories in order of risk and gaps lowest."""
    encoder = calibrated.model.encoder

    def scaled(rows: Floats) -> Floats:
        main = slice(encoder.feature_count)
        return np.where(np.isnan(rows[:, main]), -np.inf, encoder.encode(rows)[0][:, main])

    found = ks_2samp(scaled(past), scaled(recent), method="asymp")
    distances = np.atleast_1d(found.statistic)
    usual = np.quantile(distances, 0.5, method="lower") if len(distances) > 1 else 0.0
    least = max(LEAST_DISTANCE, TIMES_THE_OTHERS * float(usual))
    changed = np.flatnonzero((distances >= least) & (found.pvalue < CHANCE))
    return [int(at) for at in changed[np.argsort(-distances[changed], kind="stable")]]
