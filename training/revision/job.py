"""One revision, from its settings to a published child."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from model_store import ModelStore, Version, codec
from model_store.children import inherited_validation
from model_store.errors import TestedMeanwhileError
from model_store.version import Summary, library_versions
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.metrics.cost_checks import check_reviews, check_units
from scarf_core.model import Model
from scarf_core.policy.paper import PaperPolicy
from scarf_core.recalibration.rules import without_idle_inputs
from scarf_core.rules.inputs import widened
from scarf_core.rules.rulebook import CreditPolicy, Rule
from scarf_core.schema import Schema
from training.config import Config
from training.data.names import NameIndex
from training.evaluation.cautions import reason_warnings
from training.revision.loans import check_can_retest, read_held_out
from training.revision.policy import tested, untested
from training.revision.texts import TEXTS, with_texts
from training.revision.unchanged import check_same_model
from training.settings import CostSettings, Settings

_TERMS = ("horizon_days", "default_days_past_due", "population_bad_rate")
_RECORDED = ("limits", "cutoffs", "rules", "required", "brake", "loss_given_default")


def revise(
    store: ModelStore, name: str | None, config: Config, data: Path | None, by: str
) -> Version:
    """What `config` leaves unsaid stays as the version `name`, or the champion, has it."""
    parent = store.load(name)
    check_same_model(parent, config)
    before, given = _settings_of(parent), config.given
    settings = _changed(before, config, parent.model)
    schema, costs = _schema(parent.model.schema, given), _costs(parent, given)
    policy, old = settings.credit_policy, parent.summary.certificate
    new_rules = _meaning(policy) != _meaning(before.credit_policy) or schema != parent.model.schema
    keeps_policy = (
        not new_rules
        and replace(settings, rules=before.rules, required=before.required) == before
        and costs == parent.model.layer.costs
        and not (data and old.skipped)
    )
    layer = replace(parent.model.layer, costs=costs, credit_policy=policy)
    worded = with_texts(parent, given)  # which fails, if it must, before any test

    def publish(child: Version) -> Version:
        revises = None if keeps_policy else store.revised_by_child(parent.summary)
        return store.publish(_as_child(with_texts(child, given), parent, settings, revises), by)

    if keeps_policy:
        if policy == before.credit_policy and _contents(worded) == _contents(parent):
            raise SettingsError(
                f"These settings change nothing in {parent.name}, so no version was made."
            )
        return publish(_reworded(parent, replace(parent.model, layer=layer)))
    schema = widened(schema, policy)
    if data is None:
        model = without_idle_inputs(replace(parent.model, schema=schema, layer=layer))
        return publish(untested(parent, model, settings, new_rules))
    check_can_retest(parent, bool(settings.limits.given))
    loans = read_held_out(data, parent, schema, policy, given)
    model = replace(parent.model, schema=loans.test.schema, layer=replace(layer, ladder=()))
    new_rules |= not parent.reference.knows_rules
    while True:
        retest = max(store.tests_of(parent.certification_rows), old.earlier_uses + 1)
        # If another revision takes this turn first, nobody sees this result.
        with suppress(TestedMeanwhileError), threadpool_limits(1, "blas"):
            return publish(tested(parent, model, settings, loans, retest, new_rules))


def _settings_of(version: Version) -> Settings:
    certificate, layer = version.summary.certificate, version.model.layer
    stored = version.summary.provenance.settings
    is_paper = isinstance(layer.policy, PaperPolicy) or stored.get("preset")
    return Settings(
        limits=certificate.asked,
        cutoffs=certificate.cutoffs,
        rules=layer.credit_policy.rules,
        required=layer.credit_policy.required,
        brake=stored.get("brake", "auto"),
        preset="paper" if is_paper else None,
        loss_given_default=stored.get("loss_given_default", certificate.loss_given_default),
        **{name: getattr(certificate, name) for name in _TERMS},
    )


def _changed(before: Settings, config: Config, model: Model) -> Settings:
    whole = ("rules", "required", "brake", "loss_given_default")
    settings = replace(
        before,
        limits=config.over("limits", before.limits),
        cutoffs=config.cutoffs_over(before.cutoffs),
        **{key: config.given[key] for key in whole if key in config.given},
    )
    Settings(**{key: config.given[key] for key in TEXTS if key in config.given})  # checks them
    schema, share = model.schema, settings.loss_given_default
    settings.limits.check_classes(len(schema.classes))
    settings.cutoffs.check_model(len(schema.classes), bool(settings.preset))
    is_new = settings.limits.max_loss_rate and not before.limits.max_loss_rate
    if is_new and not (schema.amount and (schema.loss or share)):
        raise SettingsError(
            "max_loss_rate needs a version that was trained with --amount, and either its --loss "
            "or a loss_given_default."
        )
    if schema.loss and share != before.loss_given_default:
        raise SettingsError(
            f"Losses are read from {schema.loss!r}, so a revision cannot change loss_given_default."
        )
    return settings


def _schema(schema: Schema, given: dict[str, Any]) -> Schema:
    index, patterns = NameIndex(schema.columns), given.get("open_columns")
    names = [name for each in patterns or () for name in index.matching(each, "open_columns")]
    if patterns is None or {*names} - {schema.target} == {*(schema.open_columns or ())}:
        return schema
    return replace(
        schema, open_columns=tuple(dict.fromkeys(n for n in names if n != schema.target))
    )


def _costs(parent: Version, given: dict[str, Any]) -> Costs:
    """New ones meet the same checks as training's."""
    model, changes = parent.model, given.get("costs", CostSettings())
    costs: Costs = changes.applied_to(model.layer.costs)
    if costs != model.layer.costs:
        if costs.per_loan and model.schema.amount is None:
            raise SettingsError("This model has no amount column, so a cost cannot have a share.")
        check_units(costs)
        if not (changes.states_reviews or model.layer.costs.reviews_err):
            check_reviews(model.with_layer(costs=costs), parent.reference.scores)
    return costs


def _effect(rule: Rule) -> tuple[str, str]:
    return rule.condition.source, rule.action


def _meaning(policy: CreditPolicy) -> tuple[set[tuple[str, str]], set[str]]:
    return {*map(_effect, policy.rules)}, {*policy.required}


def _contents(version: Version) -> object:
    return codec.flatten(version, "", {})


def _reworded(parent: Version, model: Model) -> Version:
    """The counts of reasons are by their old texts, and are dropped."""
    validation = parent.validation | {"reasons": None}
    if counts := validation.get("rules"):
        rules = zip(parent.model.layer.credit_policy.rules, counts["rules"], strict=True)
        counted = {_effect(rule): count for rule, count in rules}
        renamed = [counted[_effect(r)] | asdict(r) for r in model.layer.credit_policy.rules]
        validation["rules"] = counts | {"rules": renamed}
    return replace(parent, model=model, validation=validation)


def _as_child(
    child: Version, parent: Version, settings: Settings, revises: tuple[str, ...] | None
) -> Version:
    """`revises` is None if only texts changed."""
    theirs, made = parent.summary, child.summary.provenance
    warnings = made.warnings if made is not theirs.provenance else ()
    chosen = asdict(settings)
    provenance = replace(
        made,
        settings=made.settings | {key: chosen[key] for key in _RECORDED},
        libraries=library_versions(),
        warnings=(*warnings, *reason_warnings(child.model)),
    )
    summary = Summary(
        child.summary.certificate,
        child.summary.test,
        provenance,
        parent.name,
        decides_as=None if revises else theirs.policy_id,
        revises=revises or theirs.revises,
    )
    lineage = inherited_validation(parent)["lineage"]
    return replace(child, summary=summary, validation=child.validation | {"lineage": lineage})
