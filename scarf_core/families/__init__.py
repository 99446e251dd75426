"""Model families: what turns encoded rows into raw class probabilities."""

from typing import NamedTuple


class FamilyEntry(NamedTuple):
    """It is served by `scarf_core.families.MODULE.SERVED_BY`.

    It is fitted by `fit` in `training.families.MODULE.fit`, which reads these `settings`. Both are
    imported on first use, so that listing the families costs nothing.
    """

    module: str
    served_by: str
    settings: tuple[str, ...]


FAMILIES = {
    "forest": FamilyEntry("forest", "Forest", ("trees", "forest")),
    "robust-linear": FamilyEntry("linear", "RobustLinear", ("linear",)),
}
DEFAULT_FAMILY = "forest"
