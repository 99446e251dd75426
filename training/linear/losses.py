"""Links, and losses of the margin t = y * f(x)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.spelling import suggestion

Curve = Callable[[Floats], Floats]

STEEPEST = 1e6

LINKS: dict[str, Curve] = {"identity": lambda s: s, "relu": lambda s: np.maximum(s, 0.0)}


def reject_loss(margins: Floats, c: float, rho: float) -> Floats:
    """The target: 1 for a mistake, `c` for a referral, and 0 otherwise."""
    return np.asarray((1 - c) * (margins < -rho) + c * (margins <= rho))


@dataclass(frozen=True)
class DoubleSigmoid:
    """Smooths the target's two steps with steepness `mu`, and moves each inwards by `beta`."""

    c: float
    rho: float
    mu: float
    beta: float

    def __post_init__(self) -> None:
        if not 0 < self.mu <= STEEPEST:
            raise SettingsError(
                "mu is the sigmoids' steepness, and must be above 0, up to a million."
            )
        if not 0 < self.beta < self.rho:
            raise SettingsError(
                f"beta narrows the band, so it must lie between 0 and rho ({self.rho:.4g})."
            )

    def __call__(self, margins: Floats) -> Floats:
        return self.with_slopes(margins)[0]

    def with_slopes(self, margins: Floats) -> tuple[Floats, Floats]:
        edge = self.rho - self.beta
        upper, lower = expit(self.mu * (edge - margins)), expit(-self.mu * (edge + margins))
        refer, err = 2 * self.c * upper, 2 * (1 - self.c) * lower
        return refer + err, -self.mu * (refer * (1 - upper) + err * (1 - lower))


def named_loss(name: str, c: float, rho: float, mu: float, beta: float) -> Curve:
    """Only the double sigmoids take the settings."""
    plain: dict[str, Curve] = {
        "hinge": lambda t: np.maximum(1 - t, 0.0),
        "logistic": lambda t: np.logaddexp(0, -t),
        "sigmoid": lambda t: expit(-t),
        "ramp": lambda t: np.clip((1 - t) / 2, 0, 1),
    }
    if name in plain:
        return plain[name]
    names = ("double-sigmoid", "double-sigmoid-as-printed", *plain)
    if name not in names:
        raise SettingsError(
            f"There is no loss {name[:50]!r}.{suggestion(name, names)} "
            f"The choices are {', '.join(names)}."
        )
    falling = DoubleSigmoid(c, rho, mu, beta)
    # The paper's rising sigmoid is 1 less the falling one, and the two weights sum to 2.
    return falling if name == "double-sigmoid" else lambda t: 2 - falling(t)


def shifted(loss: Curve, shift: float) -> Curve:
    """The loss of a margin from which an adversary has taken `shift`."""
    return lambda margins: loss(margins - shift)
