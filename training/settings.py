"""Every choice that a user can make about a model. Each field is a key of the TOML file."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from scarf_core.certification.certificate import DoubtKind
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost, Costs
from scarf_core.errors import SettingsError
from scarf_core.families import DEFAULT_FAMILY, FAMILIES, IMPORTED
from scarf_core.families.linear import Link
from scarf_core.grades import Grade, check_grades
from scarf_core.labels import DEFAULT_DAYS_PAST_DUE, MOST_DAYS_PAST_DUE
from scarf_core.model import NoticeSettings, ReasonGroup
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.policy.grid import OfferGrid
from scarf_core.rules.rulebook import CreditPolicy, Rule

PAPER_COSTS = Costs.binary(Cost(25.0), Cost(1.0), Cost(2.0))
PAPER_MAX_ERROR = 0.10
MOST_TREES = 10_000
LARGEST_BUDGET = 100.0
LONGEST_HORIZON = 36_500

Columns = Literal["both", "transformed", "plain"]
Splits = Literal["random", "best"]
Margin = Literal["plain", "worst-case"]
Surrogate = Literal["forest", "logistic", "boosted"]


@dataclass(frozen=True)
class ForestSettings:
    """A choice left as None is tuned on the out-of-bag rows."""

    leaf_size: int | None = None
    columns: Columns | None = None
    nudge: float | None = None  # DIR-G's step, in scaled units
    masked_share: float | None = None  # of each tree's rows
    splits: Splits | None = None  # how the threshold tried in each column is found
    split_share: float | None = None  # of the columns, tried at each split
    surrogate: Surrogate = "forest"
    probe_step: float = 0.10
    probe_share: float = 0.3

    def __post_init__(self) -> None:
        for name, low, high in (
            ("leaf_size", 1, 1_000_000),
            ("nudge", 0, 5),
            ("masked_share", 0, 0.9),
            ("split_share", 0.001, 1),
            ("probe_step", 0.001, 5),
            ("probe_share", 0.001, 1),
        ):
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise SettingsError(f"forest.{name} must be from {low} to {high}.")


@dataclass(frozen=True)
class BoostedSettings:
    """A choice left as None is tuned on held-out folds."""

    leaves: int | None = None  # of each tree

    def __post_init__(self) -> None:
        if self.leaves is not None and not 2 <= self.leaves <= 256:
            raise SettingsError("boosted.leaves must be from 2 to 256.")


@dataclass(frozen=True)
class LinearSettings:
    """A choice left as None is tuned on cross-fitted rows, among losses that the checker passes."""

    link: Link = "identity"
    margin: Margin | None = None
    rho: float | None = None  # half the reject band, for rows in the unit ball
    mu: float | None = None
    beta: float | None = None
    bias_limit: float | None = None

    def __post_init__(self) -> None:
        for name in ("rho", "mu", "beta", "bias_limit"):
            value = getattr(self, name)
            if value is not None and not 0 < value <= 1e6:
                raise SettingsError(f"linear.{name} must be above 0, and at most 1,000,000.")


@dataclass(frozen=True)
class ScorecardSettings:
    """An applicant with `points` has good odds of `odds` to 1."""

    bins: int = 16  # the most for one feature, beside those of gaps and special codes
    points: float = 600.0
    odds: float = 50.0
    points_to_double: float = 20.0  # those odds

    def __post_init__(self) -> None:
        if not 2 <= self.bins <= 64:
            raise SettingsError("scorecard.bins must be from 2 to 64.")
        for name, low in (("points", 0), ("odds", 0.001), ("points_to_double", 1)):
            if not low <= getattr(self, name) <= 1e6:
                raise SettingsError(f"scorecard.{name} must be from {low} to 1,000,000.")


@dataclass(frozen=True)
class CostSettings:
    """Costs that replace the defaults. `matrix[truth][action]` is in the order of the classes."""

    bad_approval: Cost | None = None
    good_decline: Cost | None = None
    review: Cost | None = None
    matrix: tuple[tuple[Cost, ...], ...] | None = None
    review_catches: float | None = None  # the share of bad loans that a review declines
    review_turns_away: float | None = None  # and of good ones

    @property
    def states_reviews(self) -> bool:
        """Whether the lender says how reviews err, so that nothing is assumed of them."""
        return None not in (self.review_catches, self.review_turns_away)

    def applied_to(self, costs: Costs) -> Costs:
        if self.matrix is not None:
            if len(self.matrix) != len(costs.matrix):
                raise SettingsError(
                    f"costs.matrix has {len(self.matrix)} rows, "
                    f"and the target has {len(costs.matrix)} classes. Give one row for each."
                )
            costs = replace(costs, matrix=self.matrix)
        shares = self.review_catches, self.review_turns_away
        return costs.changed(self.bad_approval, self.good_decline, self.review, *shares)


@dataclass(frozen=True, kw_only=True)
class Settings:
    costs: CostSettings = field(default_factory=CostSettings)
    limits: Limits = field(default_factory=Limits)
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    family: str | None = None  # the default, or with a preset the forest
    robust_budget: float | None = None
    robust_features: tuple[str, ...] = ()  # every number, if empty
    preset: Literal["paper"] | None = None
    trees: int = 500
    seed: int = 0
    forest: ForestSettings = field(default_factory=ForestSettings)
    boosted: BoostedSettings = field(default_factory=BoostedSettings)
    linear: LinearSettings | None = None
    scorecard: ScorecardSettings = field(default_factory=ScorecardSettings)
    reasons: tuple[ReasonGroup, ...] = ()
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    horizon_days: float | None = None
    as_of: date | None = None  # when the table was drawn; by default its latest date
    default_days_past_due: int = DEFAULT_DAYS_PAST_DUE
    population_bad_rate: float | None = None
    loss_given_default: float | None = field(default=None, metadata={"section": "costs"})
    accepted_doubts: dict[DoubtKind, str] = field(default_factory=dict, hash=False)
    safer_when_higher: tuple[str, ...] = ()
    riskier_when_higher: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    required: tuple[str, ...] = ()
    may_be_missing: tuple[str, ...] = ()
    brake: Literal["auto", "off"] = "auto"
    grades: tuple[Grade, ...] = ()
    offers: OfferGrid = field(default_factory=OfferGrid)
    notice: NoticeSettings = field(default_factory=NoticeSettings)

    @property
    def family_name(self) -> str:
        usual = "forest" if self.preset else DEFAULT_FAMILY
        return usual if self.family is None else self.family

    def __post_init__(self) -> None:
        _ = self.credit_policy
        check_grades(self.grades)
        if self.family_name not in FAMILIES:
            fitted = ", ".join(name for name in FAMILIES if name != IMPORTED)
            raise SettingsError(f"The setting family is wrong. Use one of {fitted}.")
        if not 1 <= self.trees <= MOST_TREES:
            raise SettingsError(f"trees must be from 1 to {MOST_TREES:,}.")
        if not 0 <= self.seed < 2**32:
            raise SettingsError(f"seed must be from 0 to {2**32 - 1}.")
        if self.robust_budget is not None and not 0 <= self.robust_budget <= LARGEST_BUDGET:
            raise SettingsError(
                f"robust_budget is a length, so it cannot be negative, and past {LARGEST_BUDGET:g} "
                "it refers everything. It is in rank-scaled units: try 0.1."
            )
        if self.robust_features and not self.robust_budget:
            raise SettingsError("robust_features need a robust_budget above 0, such as 0.1.")
        if self.preset and (self.robust_budget or self.family_name != "forest"):
            raise SettingsError("The paper preset takes no robust_budget and no other family.")
        if self.preset and self.limits.max_loss_rate:
            raise SettingsError("The paper preset takes no max_loss_rate.")
        self._check_terms()

    def _check_terms(self) -> None:
        if self.horizon_days is not None and not 0 <= self.horizon_days <= LONGEST_HORIZON:
            raise SettingsError(f"horizon_days must be from 0 to {LONGEST_HORIZON:,}.")
        if self.as_of is not None and self.horizon_days is None:
            raise SettingsError("as_of needs horizon_days: how long an outcome takes to be known.")
        if not 1 <= self.default_days_past_due <= MOST_DAYS_PAST_DUE:
            raise SettingsError(f"default_days_past_due must be from 1 to {MOST_DAYS_PAST_DUE:,}.")
        if self.population_bad_rate is not None and not 0 < self.population_bad_rate < 1:
            raise SettingsError(
                "population_bad_rate must be above 0 and below 1: write 5% as 0.05."
            )
        if self.loss_given_default is not None and not 0 < self.loss_given_default <= 1:
            raise SettingsError(
                "loss_given_default is a share of the amount, above 0 and at most 1, such as 0.55."
            )
        if not all(reason.strip() for reason in self.accepted_doubts.values()):
            raise SettingsError("Give your reason for each of [accepted_doubts]. It is shown.")

    @property
    def credit_policy(self) -> CreditPolicy:
        return CreditPolicy(tuple(self.rules), tuple(self.required))

    def with_preset(self) -> "Settings":
        """The preset's choices, wherever the user made none."""
        if self.preset is None:
            return replace(self, family=self.family_name)
        forest = replace(
            self.forest,
            leaf_size=self.forest.leaf_size or 1,
            columns=self.forest.columns or "transformed",
            splits=self.forest.splits or "best",
            masked_share=self.forest.masked_share or 0.0,
        )
        limits = replace(self.limits, max_error=self.limits.max_error or PAPER_MAX_ERROR)
        return replace(self, family="forest", forest=forest, limits=limits)

    def costs_for(self, classes: int) -> Costs:
        given = self.costs
        default = PAPER_COSTS if self.preset and classes == 2 else Costs.default(classes)
        costs = given.applied_to(default)
        complete = given.review and (given.matrix or (given.bad_approval and given.good_decline))
        if costs.per_loan and not complete:
            raise SettingsError(
                "Per-loan costs are in currency, and the default costs are not. "
                "Give bad_approval, good_decline and review."
            )
        return costs
