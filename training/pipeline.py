"""From a loan table to a version that is ready to be published."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from model_store.version import HeldOutLoans, Provenance, Summary, Version, library_versions
from scarf_core.assessment import Assessment, assess
from scarf_core.certification.applicants import Applicant
from scarf_core.certification.certificate import Certificate, Doubt, gather_doubts
from scarf_core.costs import LARGEST_SUM, Costs
from scarf_core.decision import decide
from scarf_core.drift.reference import DriftReference
from scarf_core.errors import DataError, SettingsError
from scarf_core.features.fingerprints import model_part, row_hashes
from scarf_core.grades import check_grades
from scarf_core.metrics.cost_checks import check_reviews, check_units
from scarf_core.metrics.performance import measure
from scarf_core.metrics.pooled_scores import HeldOutScores, PooledScores
from scarf_core.metrics.rule_counts import rule_warnings
from scarf_core.model import Model
from scarf_core.reasons.reference import complete_groups, resolve_labels
from scarf_core.traits import refuse_protected
from scarf_pages.notice import check_template
from training.data import LoanTable
from training.data.book import like_the_book, matured, sampling_factor, with_losses, without_copies
from training.data.inference.incumbent import oriented
from training.data.loan_hashes import loan_hashes
from training.data.rule_inputs import with_rule_inputs
from training.data.split import CERTIFICATION_SHARE, IMPORTED_SHARE, Split, split_rows
from training.evaluation.arrears import arrears_history
from training.evaluation.cautions import budget_warnings, cautions, reason_warnings, review_warnings
from training.evaluation.doubts import contradictions, latest_doubts, leak_doubts, undated_doubts
from training.evaluation.gather import validate
from training.evaluation.unbooked import count_unbooked, support_warnings
from training.families.assembly import MOST_TUNING_ROWS, Calibrated, calibrate, certified
from training.families.base import (
    FittedFamily,
    FittingRows,
    Progress,
    fit_family,
    robustness_for,
    silent,
)
from training.families.directions import check_derived_directions, with_directions
from training.families.gaps import harmless_gaps
from training.families.imported.fit import settings_for
from training.families.support import fit_support
from training.ledger import LedgerRows, join_ledger
from training.settings import Settings

FEWEST_BORROWERS = 50
_LAST_STEP = "Calibrating and certifying"


@dataclass(frozen=True, eq=False)
class Fitted:
    """The slow part of training, which any limits and any stress can then be tried on."""

    table: LoanTable
    split: Split
    data: FittingRows
    family: FittedFamily
    calibrated: Calibrated
    latest: LoanTable | None  # the latest held-out loans, oldest first
    ledger: LedgerRows | None = None

    def certified(self, settings: Settings) -> tuple[Model, Certificate]:
        held = self.table.take(self.split.certification)
        if self.ledger:
            worst_loss = 1.0 if held.schema.loss else settings.loss_given_default or 1.0
            held = held.followed_by(self.ledger.unproven(worst_loss))
        return certified(self.calibrated, held, settings, self.latest)

    def as_traffic(self, model: Model) -> Assessment:
        """Booked loans are unlike the traffic that the monitor will see."""
        if self.ledger is None:
            return self.calibrated.as_traffic(model)
        return assess(model, self.ledger.table.rows[self.ledger.held_out[-MOST_TUNING_ROWS:]])


def train(
    table: LoanTable,
    settings: Settings,
    progress: Progress = silent,
    applicants: Sequence[Applicant] | None = None,
) -> Version:
    """The same table and settings give the same model, on any number of cores.

    `applicants` are the ledger's that are as old as the horizon, in order.
    """
    settings = settings_for(table, settings).with_preset()
    # Threaded BLAS sums in an order that depends on the core count.
    with threadpool_limits(1, "blas"):
        fitted = fit(table, settings, progress, applicants)
        table, data, calibrated = fitted.table, fitted.data, fitted.calibrated
        model, certificate = fitted.certified(settings)
        usual = fitted.split.test[like_the_book(table.labels[fitted.split.test], data.sampling)]
        split, test = fitted.split._replace(test=usual), table.take(usual)
        decisions = decide(model, test.rows)
        performance = measure(model, decisions, test.labels, test.losses)
        doubts = doubts_of(fitted, settings, contradictions(certificate, performance))
        certificate = replace(certificate, doubts=doubts)
        sensitivities = fitted.family.sensitivities
        validation = validate(model, table, split, data, sensitivities, decisions, settings)
        fitted_rows = np.unique(row_hashes(model_part(table.schema, data.rows)))
        arrears, validation["servicing"] = arrears_history(model, table, calibrated, fitted_rows)
        if table.imported:
            fitted_rows = np.union1d(fitted_rows, table.imported.fitted_rows)
        validation["imported"] = table.imported and table.imported.evidence
        validation["ledger"] = fitted.ledger and count_unbooked(model, fitted.ledger)
        progress(_LAST_STEP, 1, 1)
    test_part = "random" if table.dates is None else "latest"
    if settings.horizon_days is not None and len(split.certification):
        test_part = "before_certification"
    provenance = Provenance(
        source=table.source,
        data_sha256=table.sha256,
        seed=settings.seed,
        parts={name: len(rows) for name, rows in fitted.split._asdict().items()},
        settings=asdict(settings)
        | {
            "as_of": settings.as_of and settings.as_of.isoformat(),
            "chosen": fitted.family.choices | {"calibration": model.layer.calibrator.method},
            "test_part": test_part,
        },
        libraries=library_versions(),
        warnings=(
            *table.warnings,
            *reason_warnings(model),
            *budget_warnings(model, calibrated.tuning),
            *support_warnings(model, test),
            *rule_warnings(validation["rules"]),
            *cautions(settings, certificate, performance),
            *review_warnings(model, settings, decisions.result),
        ),
    )
    held = map(table.take, (fitted.split.certification, fitted.split.test))
    return Version(
        Summary(certificate, performance, provenance),
        model,
        DriftReference.fit(model, fitted.as_traffic(model)),
        fitted_rows=fitted_rows,
        certification_rows=np.unique(
            row_hashes(model_part(table.schema, table.rows[split.certification]))
        ),
        validation=validation,
        held_out=held_out_scores(fitted, model, settings),
        arrears=arrears,
        held_out_loans=None if fitted.ledger else HeldOutLoans(*map(loan_hashes, held)),
    )


def held_out_scores(fitted: Fitted, model: Model, settings: Settings) -> HeldOutScores:
    table, calibrated, test = fitted.table, fitted.calibrated, fitted.table.take(fitted.split.test)
    split = fitted.split if fitted.ledger else _split(table, settings, certifying=True)
    return HeldOutScores(
        PooledScores.of(model, calibrated.tuning.raw_scores, calibrated.labels, calibrated.losses),
        PooledScores.of(model, assess(model, test.rows).raw_scores, test.labels, test.losses),
        len(split.certification) or len(split.test),
        calibrated.sampling,
        calibrated.borrowers / len(calibrated.labels),
    )


def fit(
    table: LoanTable,
    settings: Settings,
    progress: Progress = silent,
    applicants: Sequence[Applicant] | None = None,
) -> Fitted:
    # Fail before the slow part.
    settings = settings_for(table, settings)
    if table.imported and applicants is not None:
        raise SettingsError("--with-ledger fits a new model, so it cannot be given with --model.")
    for key in ("safer_when_higher", "riskier_when_higher", "robust_features"):
        refuse_protected(table.schema, getattr(settings, key), key)
    for reason in settings.reasons:
        refuse_protected(table.schema, reason.features, f"Reason {reason.code!r}")
    table = replace(table, schema=with_directions(table.schema, settings))
    settings.limits.check_classes(len(table.schema.classes))
    settings.cutoffs.check_model(len(table.schema.classes), bool(settings.preset))
    check_grades(settings.grades, len(table.schema.classes))
    settings.offers.check_fits(table.schema)
    check_template(settings.notice.template, settings.grades)
    complete_groups(table.schema, settings.reasons)
    resolve_labels(table.schema, settings.labels)
    robustness_for(table.schema, settings)
    harmless_gaps(table.schema, settings)
    if table.servicing and settings.population_bad_rate:
        raise SettingsError("A sampled table's arrears are not the book's. Leave out --servicing.")
    certifying, has_horizon = bool(settings.limits.given), settings.horizon_days is not None
    if applicants is None:
        table, ledger = usable_loans(table, settings), None
        split = _split(table, settings, certifying)
    else:
        table, split, ledger = join_ledger(table, applicants, settings)
        _check_loans(table, settings)
    check_derived_directions(table.schema, table.rows)
    if table.incumbent:
        table = replace(table, incumbent=oriented(table.incumbent, table.labels, split.fitting))
    data = fitting_rows(table, split, settings)
    if not settings.preset:
        check_units(data.costs)
    family = fit_family(data, settings, progress)
    progress(_LAST_STEP, 0, 1)
    latest = None
    if table.dates is not None:
        latest = table.take(split.certification if has_horizon and certifying else split.test)
    calibrated = calibrate(data, family, settings)
    if not (settings.preset or settings.costs.states_reviews):
        scores = calibrated.tuning.raw_scores
        check_reviews(calibrated.model, scores, calibrated.labels, data.sampling)
    if ledger:
        support = fit_support(calibrated.model, ledger, settings)
        model = replace(calibrated.model, support=support)
        tuning = assess(model, calibrated.rows, calibrated.prediction)
        calibrated = replace(calibrated, model=model, tuning=tuning, sample="ledger")
    return Fitted(table, split, data, family, calibrated, latest, ledger)


def _split(table: LoanTable, settings: Settings, certifying: bool) -> Split:
    mature = settings.horizon_days is not None
    share = IMPORTED_SHARE if table.imported else CERTIFICATION_SHARE
    labels, dates, groups = table.labels, table.dates, table.groups
    return split_rows(labels, dates, settings.seed, certifying, groups, mature, share)


def usable_loans(table: LoanTable, settings: Settings) -> LoanTable:
    table = with_rule_inputs(table, settings.credit_policy)
    table = matured(without_copies(table), settings.horizon_days, settings.as_of)
    table = with_losses(table, settings.loss_given_default)
    _check_loans(table, settings)
    return table


def _check_loans(table: LoanTable, settings: Settings) -> None:
    if settings.limits.max_loss_rate and table.losses is None:
        raise SettingsError(
            "max_loss_rate needs `amount` under [costs], and there either `loss`, the column of "
            "money lost, or `loss_given_default`, the share of its amount that a default loses."
        )
    if table.groups is not None and (count := len(np.unique(table.groups))) < FEWEST_BORROWERS:
        raise DataError(
            f"The group column {table.schema.group!r} names {count} borrower(s), and training "
            f"needs {FEWEST_BORROWERS}. Give --group the column that tells borrowers apart."
        )


def doubts_of(
    fitted: Fitted, settings: Settings, others: Iterable[Doubt] = ()
) -> tuple[Doubt, ...]:
    found = [*leak_doubts(fitted.calibrated, fitted.table, fitted.family.sensitivities)]
    if fitted.latest is not None:
        found += latest_doubts(fitted.calibrated, fitted.latest, settings)
    found += [*undated_doubts(fitted.table), *others]
    return gather_doubts([*found, *fitted.table.doubts], settings.accepted_doubts)


def fitting_rows(table: LoanTable, split: Split, settings: Settings) -> FittingRows:
    fitting = table.take(split.fitting)
    if len(np.unique(fitting.labels)) < 2:
        raise DataError(
            "The rows left for fitting hold one class only, since the latest loans are kept for "
            "testing. Use a table with both outcomes among its earlier loans."
        )
    costs = costs_of(fitting, settings)
    data = FittingRows.prepare(table.schema, fitting.rows, fitting.labels, costs, fitting.groups)
    sampling = sampling_factor(table.schema, table.labels, settings.population_bad_rate)
    return replace(data, losses=fitting.losses, sampling=sampling, imported=table.imported)


def costs_of(table: LoanTable, settings: Settings) -> Costs:
    schema = table.schema
    costs = settings.costs_for(len(schema.classes))
    if schema.amount is None:
        if costs.per_loan:
            raise SettingsError("A cost with a share needs `amount`, the column it is a share of.")
        return costs
    amounts = table.rows[:, schema.positions[schema.amount]]
    usable = amounts[(amounts >= 0) & (amounts <= LARGEST_SUM)]
    if not len(usable):
        raise DataError(f"The amount column {schema.amount!r} holds no amount of 0 or more.")
    return replace(costs, typical_amount=float(np.median(usable)))
