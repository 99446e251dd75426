"""Model families: what turns encoded rows into raw class probabilities."""

from importlib import import_module
from typing import NamedTuple


class FamilyEntry(NamedTuple):
    """It is served by `scarf_core.families.MODULE.SERVED_BY`.

    It is fitted by `fit` in `training.families.MODULE.fit`, which reads these `settings`. Both are
    imported on first use, so that listing the families costs nothing.
    """

    module: str
    served_by: str
    settings: tuple[str, ...]

    def served_class(self) -> type:
        found: type = getattr(import_module(f"{__name__}.{self.module}"), self.served_by)
        return found


FAMILIES = {
    "blend": FamilyEntry("blend", "Blend", ("trees", "forest", "boosted")),
    "boosted": FamilyEntry("boosted", "Boosted", ("boosted",)),
    "forest": FamilyEntry("forest", "Forest", ("trees", "forest")),
    "robust-linear": FamilyEntry("linear", "RobustLinear", ("linear",)),
    "scorecard": FamilyEntry("scorecard", "Scorecard", ("scorecard",)),
    "imported": FamilyEntry("imported", "ImportedTrees", ()),
}
IMPORTED = "imported"  # nobody asks for it by name, since it comes with a model's file
DEFAULT_FAMILY = "blend"
