"""From the flags and files of `scarf whatif` to the costs, limits and loans that are tried.

Without a file or a configuration it loads no data frame library, so those imports come late.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from model_store import ModelStore, Version
from scarf_core.certification.limits import Limits
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.metrics.cost_checks import check_reviews, check_units
from scarf_core.model import Model
from scarf_core.policy.cutoffs import Cutoffs
from training.cost_flags import COST_KEYS, REVIEW_SHARES, with_cost_flags
from training.settings import CostSettings, Settings
from training.whatif.sample import LoanSample, stored_sample, training_sample
from training.whatif.strategy import check_choice, strategy

_FILE_TERMS = ("horizon_days", "as_of", "group", "population_bad_rate")
_READING = ("decimal", "sheet", "encoding", "no_header", "date")
_LABELS = ("bad", "good")


def what_if(
    store: ModelStore,
    name: str | None,
    data: Path | None,
    config: Path | None,
    flags: dict[str, Any],
) -> dict[str, Any]:
    """The version's costs and limits give way to the file's, and those to the flags'."""
    version = store.load(name)
    if data:
        version = replace(version, certification_rows=store.inherited_certification_rows(version))
    elif named := [flag for flag in (*_FILE_TERMS, *_LABELS) if flags[flag] is not None]:
        raise SettingsError(
            f"--{named[0].replace('_', '-')} describes a file of loans, so give one too. "
            "The version's own test loans keep the terms of its training."
        )
    model, given = version.model, _given(config, flags)
    changes = with_cost_flags(given.get("costs", CostSettings()), flags)
    costs = changes.applied_to(model.layer.costs)
    # A file's limits replace all of the version's, and a flag replaces one.
    limits = given.get("limits", version.summary.certificate.asked)
    limits = replace(limits, **{n: flags[n] for n in asdict(limits) if flags[n] is not None})
    cutoffs = given.get("cutoffs", version.summary.certificate.cutoffs)
    cutoffs = replace(cutoffs, **{n: flags[n] for n in asdict(cutoffs) if flags.get(n) is not None})
    cutoffs.check_model(len(model.schema.classes), is_paper=False)
    book = _terms(version, given if data else {n: given[n] for n in given if n not in _FILE_TERMS})
    check_choice(model, costs, limits, book)
    # Only flags name labels. Those in a configuration are training's, which the version knows.
    reading = {n: given.get(n) or None for n in _READING} | {n: flags[n] for n in _LABELS}
    sample = _sample(version, data, book, reading)
    if costs != model.layer.costs:
        _check_new_costs(model, costs, changes, sample)
    reviews = {n: getattr(costs, n) for n in REVIEW_SHARES if changes.states_reviews}
    repeated = reading | reviews | {"store": flags["store"]}
    found = strategy(version, sample, costs, limits, book, repeated, cutoffs)
    if (rules := given.get("rules")) and tuple(rules) != model.layer.credit_policy.rules:
        found["notes"].append(f"The rules of {version.name} apply, and not those in {config}.")
    return found


def _given(config: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """All but the flags for costs and limits, read and checked as training reads them."""
    apart = {*COST_KEYS, *asdict(Limits()), *asdict(Cutoffs()), "store"}
    others = {
        name: value for name, value in flags.items() if name not in apart and value is not None
    }
    if config is None and not others:
        return {}
    from training.config import load_config

    given = load_config(config, others).given
    Settings(loss_given_default=given.get("loss_given_default"))  # checks its range
    return given


def _check_new_costs(model: Model, costs: Costs, changes: CostSettings, sample: LoanSample) -> None:
    """They meet the same checks as training's."""
    check_units(costs)
    if not (changes.states_reviews or model.layer.costs.reviews_err):
        scores, labels, _ = sample.loans
        check_reviews(model.with_layer(costs=costs), scores, labels, sample.sampling)


def _terms(version: Version, given: dict[str, Any]) -> dict[str, Any]:
    summary = version.summary
    trained = asdict(summary.certificate) | {"group": version.model.schema.group}
    trained["loss_given_default"] = summary.provenance.settings.get(
        "loss_given_default", trained["loss_given_default"]
    )
    return {n: given.get(n, trained.get(n)) for n in (*_FILE_TERMS, "loss_given_default")}


def _sample(
    version: Version, data: Path | None, book: dict[str, Any], reading: dict[str, Any]
) -> LoanSample:
    loss_share, trained = book["loss_given_default"], _terms(version, {})
    if data is None:
        return stored_sample(version, loss_share)
    date = None if reading["date"] == version.model.schema.date else reading["date"]
    # Another sheet of the same workbook, other labels or other terms would give other rows.
    is_reread = date or any(reading[name] for name in ("sheet", *_LABELS))
    as_trained = not is_reread and all(book[name] == trained[name] for name in _FILE_TERMS)
    if as_trained and (sample := training_sample(version, data, loss_share)):
        return sample
    from training.whatif.from_file import file_sample

    return file_sample(version, data, book, reading | {"date": date})
