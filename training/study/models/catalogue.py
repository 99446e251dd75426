"""Every model and ablation of a study. A new model is one entry in `MODELS`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from training.families.base import FittedFamily, FittingRows
from training.families.blend.fit import fit as fit_blend
from training.families.boosted.fit import fit as fit_boosted
from training.families.forest.fit import fit as fit_forest
from training.families.linear.fit import fit as fit_linear
from training.settings import ForestSettings, Settings
from training.study.models import estimators, projections, rules
from training.study.models.forests import fit_projected

REFERENCE = "scarf"
ROBUST_LINEAR = "robust_linear"
LINEAR_BUDGET = 0.1


@dataclass(frozen=True)
class Contender:
    """`adjust` makes its settings from the user's. `extra` is an optional package that it needs."""

    title: str
    fit: Callable[[FittingRows, Settings], FittedFamily]
    rule: rules.DecisionRule = rules.cheapest_certified
    adjust: Callable[[Settings], Settings] = lambda settings: settings
    extra: str | None = None


@dataclass(frozen=True)
class Ablation:
    """SCARF with one change. With `forest` changes it is regrown from SCARF's tuned recipe."""

    title: str
    forest: dict[str, Any] = field(default_factory=dict)
    rule: rules.DecisionRule = rules.cheapest_certified
    gated: bool = True


def _preset(settings: Settings, **forest: Any) -> Settings:
    return replace(
        settings, preset="paper", family=None, forest=ForestSettings(**forest)
    ).with_preset()


def _fit_robust_linear(data: FittingRows, settings: Settings) -> FittedFamily:
    """Trained for a budget but left unguarded, so that its policy is every other model's."""
    return fit_linear(data, replace(settings, robust_budget=LINEAR_BUDGET))


MODELS = {
    REFERENCE: Contender("SCARF", fit_forest),
    "blend": Contender("SCARF blend", fit_blend),
    "boosted": Contender("SCARF boosted", fit_boosted),
    "paper": Contender("Paper preset", fit_forest, rules.main_text, _preset),
    "appendix": Contender(
        "Paper's appendix", fit_forest, rules.appendix, partial(_preset, nudge=0.5, probe_share=0.2)
    ),
    "logistic": Contender("Logistic regression", estimators.fit_logistic),
    "random_forest": Contender(
        "Random forest", partial(fit_projected, projections.identity, (0.15, 0.35))
    ),
    "rotation_forest": Contender(
        "Rotation Forest", partial(fit_projected, projections.rotation, (0.2, 0.5))
    ),
    "rerf": Contender("RerF", partial(fit_projected, projections.sparse_sums, (0.08, 0.2))),
    "boosting": Contender("HistGradientBoosting", estimators.fit_boosting),
    "xgboost": Contender("XGBoost", estimators.fit_xgboost, extra="xgboost"),
    ROBUST_LINEAR: Contender("Robust linear", _fit_robust_linear),
}
USUAL_MODELS = tuple(name for name in MODELS if name != ROBUST_LINEAR)

ABLATIONS = {
    "no_transform": Ablation("No H", {"columns": "plain"}),
    "no_nudge": Ablation("No DIR-G", {"nudge": 0.0}),
    "no_masked_copies": Ablation("No masked copies", {"masked_share": 0.0}),
    "no_gate": Ablation("No severity gate", gated=False),
    "forced": Ablation("Forced decisions", rule=rules.forced, gated=False),
    "paper_rule": Ablation("Paper's rule", rule=rules.main_text, gated=False),
    "logistic_surrogate": Ablation("Logistic surrogate", {"surrogate": "logistic"}),
    "boosted_surrogate": Ablation("Boosted surrogate", {"surrogate": "boosted"}),
    "short_step": Ablation("Probe step 0.05", {"probe_step": 0.05}),
    "long_step": Ablation("Probe step 0.20", {"probe_step": 0.2}),
    "probe_all": Ablation("H from all rows", {"probe_share": 1.0}),
}

TITLES = {name: entry.title for group in (MODELS, ABLATIONS) for name, entry in group.items()}
