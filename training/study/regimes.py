"""The ways in which a study's data is made unreliable. A new regime is one entry in `REGIMES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.model import Model
from training.data import LoanTable
from training.evaluation import stressors

TEST_GAPS = 0.2


@dataclass(frozen=True)
class Training:
    """What happens to the past loans. Gaps reach the certification rows too, and flips do not."""

    gaps: float = 0.0
    flips: bool = False
    by_date: bool = False

    def obstacle(self, table: LoanTable) -> str | None:
        if self.flips and not table.schema.is_binary:
            return "its flips are defined for two classes"
        if self.by_date and table.dates is None:
            return "the table has no date column (see --date)"
        return None


class Scene(NamedTuple):
    """A stress's inputs. `rng` starts alike for every model, so the rows are paired."""

    rows: Floats
    model: Model
    shift: Floats
    rng: np.random.Generator


@dataclass(frozen=True)
class Regime:
    """A key of `TRAININGS`, and what happens to the test rows."""

    title: str
    training: str
    stress: Callable[[Scene], Floats] = lambda scene: scene.rows


TRAININGS = {
    "clean": Training(),
    "flipped": Training(flips=True),
    "gappy": Training(gaps=0.1),
    "earlier": Training(by_date=True),
}

REGIMES = {
    "clean": Regime("Clean", "clean"),
    "shift": Regime("Shift", "clean", lambda s: stressors.shifted(s.model.schema, s.rows, s.shift)),
    "label_noise": Regime("Label noise", "flipped"),
    "mcar": Regime("MCAR", "gappy", lambda s: stressors.blanked(s.rows, TEST_GAPS, s.rng)),
    "mar": Regime("MAR", "clean", lambda s: stressors.blanked_by_others(s.rows, TEST_GAPS, s.rng)),
    "mnar": Regime("MNAR", "clean", lambda s: stressors.blanked_by_value(s.rows, TEST_GAPS, s.rng)),
    "out_of_time": Regime("Out of time", "earlier"),
}
WORST_CASE = "worst_case"  # has its own fits and outputs, and runs only when named
PAPER_REGIMES = ("clean", "shift", "label_noise", "mcar")
