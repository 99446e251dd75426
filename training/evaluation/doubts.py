"""Where a table gives cause to doubt its certificate, and no setting has settled it."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import ks_2samp

from scarf_core.arrays import Floats
from scarf_core.assessment import assess
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Doubt
from scarf_core.drift.turn import odds_ratio
from scarf_core.metrics.performance import auc
from scarf_core.schema import BAD
from training.data import LoanTable
from training.data.book import like_the_book
from training.data.names import listed
from training.families.assembly import Calibrated
from training.settings import Settings

LEAST_RATIO, LEAST_Z = 1.2, 3.0  # of the latest loans' odds, either way
TOO_GOOD = 0.975  # honest tables reach an AUC of 0.96
MOSTLY = 0.9  # the share of the model whose columns are named
LEAST_DISTANCE, TIMES_THE_OTHERS, CHANCE = 0.05, 3, 1e-4
_DROP = "If a column is not known when a loan is decided, leave it out with --drop or --feature."


def time_doubts(calibrated: Calibrated, latest: LoanTable, settings: Settings) -> Iterator[Doubt]:
    """Compares the latest loans' defaults with what earlier loans of the same scores predict."""
    if not latest.schema.is_binary:
        return
    risks = assess(calibrated.model, latest.rows).expected.probabilities[:, BAD]
    risks, bad = scale_odds(risks, 1 / calibrated.sampling), latest.labels == BAD
    ratio, z = odds_ratio(risks, bad)
    z /= math.sqrt(1 + len(bad) / len(calibrated.labels))  # the prediction is a sample's too
    evidence = (
        f"Of the latest {len(bad):,} loans, {bad.mean():.1%} went bad, where earlier loans with "
        f"their scores predict {risks.mean():.1%}."
    )
    has_horizon = settings.horizon_days is not None
    if ratio <= 1 / LEAST_RATIO and z <= -LEAST_Z:
        remedy = "Give a longer --horizon-days" if has_horizon else "Give --horizon-days"
        yield Doubt(
            "immature",
            f"{evidence} Loans that have not had time to default make every rate look too low. "
            f"{remedy}, the days that an outcome takes.",
        )
    # Certified on the latest loans, it need only outlast the trend's next stretch.
    needed = math.ceil(10 * (math.sqrt(ratio) if has_horizon else ratio)) / 10
    if ratio >= LEAST_RATIO and z >= LEAST_Z and settings.limits.stress < needed:
        other = "" if has_horizon else ", or certify on the latest loans with --horizon-days"
        yield Doubt(
            "drift",
            f"{evidence} Default odds have risen {ratio:.1f}-fold, so the next loans may break the "
            f"limit. Allow for it with --stress {needed:g}{other}.",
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
    if table.telling:
        evidence.append(f"The outcome is given away by {listed(table.telling, 20)}.")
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
    before, after = (
        np.where(
            np.isnan(rows[:, : encoder.feature_count]),
            -np.inf,
            encoder.encode(rows)[0][:, : encoder.feature_count],
        )
        for rows in (past, recent)
    )
    found = ks_2samp(before, after, method="asymp")
    distances = np.atleast_1d(found.statistic)
    usual = np.quantile(distances, 0.5, method="lower") if len(distances) > 1 else 0.0
    least = max(LEAST_DISTANCE, TIMES_THE_OTHERS * float(usual))
    changed = np.flatnonzero((distances >= least) & (found.pvalue < CHANCE))
    return [int(at) for at in changed[np.argsort(-distances[changed], kind="stable")]]
