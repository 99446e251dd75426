"""What a study runs, and how that divides into units."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import NamedTuple

from scarf_core.certification.limits import Limits
from scarf_core.errors import SettingsError
from scarf_core.spelling import suggestion
from training.data import LoanTable
from training.families.base import robustness_for
from training.families.linear.problem import symmetric_costs
from training.pipeline import costs_of
from training.settings import Settings
from training.study.models.catalogue import (
    LINEAR_BUDGET,
    MODELS,
    REFERENCE,
    ROBUST_LINEAR,
    USUAL_MODELS,
)
from training.study.regimes import REGIMES, TRAININGS, WORST_CASE

PAPER_SEEDS = (13, 37, 101, 202, 303, 404, 505, 606, 707, 808)
ALPHAS = (0.05, 0.10, 0.15, 0.20)
ABLATED_TRAININGS = {"all": tuple(TRAININGS), "clean": ("clean",), "none": ()}
MOST_SEEDS = 100
FEWEST_ROWS = 100
FEWEST_TREES = 10  # with fewer, many rows are in every bag and cannot tune


class Unit(NamedTuple):
    """One fit, with every evaluation of it."""

    seed: int
    training: str
    model: str


@dataclass(frozen=True)
class Design:
    """`subsample` caps the fitting rows, and `held_rows` the certification and the test rows.

    `ablations` says under which trainings the ablated forests are grown. Naming the
    worst-case regime makes `suited_to` put the families that it can run in `worst_case_models`.
    """

    settings: Settings = field(default_factory=Settings)
    seeds: tuple[int, ...] = PAPER_SEEDS
    models: tuple[str, ...] = USUAL_MODELS
    regimes: tuple[str, ...] = tuple(REGIMES)
    subsample: int | None = None
    held_rows: int | None = None
    ablations: str = "all"
    worst_case_models: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_names("--models", self.models, MODELS)
        _check_names("--regimes", self.regimes, (*REGIMES, WORST_CASE))
        _check_names("--ablations", [self.ablations], ABLATED_TRAININGS)
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise SettingsError("--seeds needs at least one seed, and none twice.")
        if not all(0 <= seed < 2**32 for seed in self.seeds):
            raise SettingsError(f"--seeds must each be from 0 to {2**32 - 1}.")
        for flag, rows in (("--subsample", self.subsample), ("--held-rows", self.held_rows)):
            if rows is not None and rows < FEWEST_ROWS:
                raise SettingsError(f"{flag} is a number of rows, and at least {FEWEST_ROWS}.")
        if self.settings.trees < FEWEST_TREES:
            raise SettingsError(f"--trees must be at least {FEWEST_TREES} for a benchmark.")

    @property
    def units(self) -> list[Unit]:
        trainings = dict.fromkeys(REGIMES[name].training for name in self.regimes)
        return [Unit(s, t, m) for s in self.seeds for t in trainings for m in self.models]

    @property
    def worst_case_units(self) -> list[Unit]:
        return [Unit(s, WORST_CASE, m) for s in self.seeds for m in self.worst_case_models]

    def suited_to(self, table: LoanTable) -> tuple["Design", list[str]]:
        """The design less what cannot run here, and a notice for each thing left out."""
        stresses = [name for name in self.regimes if name != WORST_CASE] or ["clean"]
        obstacles = {name: TRAININGS[REGIMES[name].training].obstacle(table) for name in stresses}
        families: tuple[str, ...] = ()
        if WORST_CASE in self.regimes:
            obstacles[WORST_CASE] = _budget_obstacle(table)
            families = () if obstacles[WORST_CASE] else (REFERENCE, ROBUST_LINEAR)
        if ROBUST_LINEAR in (*self.models, *families):
            obstacles[ROBUST_LINEAR] = _budget_obstacle(table) or self._cost_obstacle(table)
        for name in self.models:
            if (extra := MODELS[name].extra) and find_spec(extra) is None:
                obstacles[name] = f"it needs `pip install 'scarf-decisions[{extra}]'`"
        notices = [f"Skipped {name}: {why}." for name, why in obstacles.items() if why]
        regimes = tuple(name for name in REGIMES if name in stresses and not obstacles[name])
        if not regimes:
            raise SettingsError(f"No regime is left to run. {' '.join(notices)}")
        if not table.schema.is_binary:
            notices.append("Skipped the paper's costs: they are defined for two classes.")
        given = self.settings
        limits = Limits(confidence=given.limits.confidence)
        settings = Settings(
            costs=given.costs, limits=limits, trees=given.trees, forest=given.forest
        )
        if settings != replace(given, reasons=(), labels={}):
            notices.append(
                "Ignored the configured limits, preset, seed, family and robustness budget, and "
                "any rules, horizon or population bad rate: a study sets its own."
            )
        wanted = (REFERENCE, *self.models)
        models = tuple(name for name in MODELS if name in wanted and not obstacles.get(name))
        families = tuple(name for name in families if not obstacles.get(name))
        suited = replace(self, settings=settings, models=models, regimes=regimes)
        return replace(suited, worst_case_models=families), notices

    def _cost_obstacle(self, table: LoanTable) -> str | None:
        costs = costs_of(table, self.settings)
        try:
            symmetric_costs(costs)
        except SettingsError:
            return "these costs leave it no band of cases to refer"
        return None


def _budget_obstacle(table: LoanTable) -> str | None:
    try:
        robustness_for(table.schema, Settings(robust_budget=LINEAR_BUDGET))
    except SettingsError:
        return "it needs two classes and a numeric feature"
    return None


def parse_seeds(text: str) -> tuple[int, ...]:
    """A list with commas gives the seeds. A lone number counts them, the paper's coming first."""
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and len(word) <= 10 for word in words):
        raise SettingsError("--seeds takes a count, such as 5, or whole numbers, such as 1,2,3.")
    if len(words) > 1 or "," in text:
        return tuple(map(int, words))
    if not 1 <= int(text) <= MOST_SEEDS:
        raise SettingsError(
            f"--seeds counts from 1 to {MOST_SEEDS}. To name one seed, end it with a comma."
        )
    return (*PAPER_SEEDS, *range(1000, 1000 + MOST_SEEDS))[: int(text)]


def _check_names(flag: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(
                f"{flag} has the unknown name {name[:50]!r}.{suggestion(name, known)} "
                f"The choices are {', '.join(known)}."
            )
