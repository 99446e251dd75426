"""Doubts about a certificate that come from its table: leaks, and the latest loans."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import ks_2samp

from scarf_core.arrays import Floats
from scarf_core.assessment import assess
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Doubt
from scarf_core.drift.turn import time_doubts
from scarf_core.metrics.performance import auc
from scarf_core.schema import BAD
from scarf_core.spelling import listed
from training.data import LoanTable
from training.data.book import like_the_book
from training.evaluation.slices import leaking_slices
from training.families.assembly import Calibrated
from training.settings import Settings

TOO_GOOD = 0.975  # honest tables reach an AUC of 0.96
MOSTLY = 0.9  # the share of the model whose columns are named
LEAST_DISTANCE, TIMES_THE_OTHERS, CHANCE = 0.05, 3, 1e-4
_DROP = "If a column is not known when a loan is decided, leave it out with --drop or --feature."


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
