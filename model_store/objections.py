"""An objection to a change of who decides, and how a person accepts one."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from model_store.errors import RefusedChangeError
from scarf_core.errors import SettingsError

ObjectionKind = Literal[
    "infeasible", "doubted", "breached", "drops_rule", "drops_limit", "breaks_callers"
]
KINDS: tuple[ObjectionKind, ...] = get_args(ObjectionKind)
LONGEST_REASON = 1000


@dataclass(frozen=True)
class Objection:
    """`text` says what is wrong, and what settles it."""

    kind: ObjectionKind
    text: str

    def __str__(self) -> str:
        return f"Objection ({self.kind}): {self.text}"


class ObjectedError(RefusedChangeError):
    """`met` has every objection to a change, and `objections` those that nobody accepted."""

    def __init__(self, version: str, met: Sequence[Objection], kinds: Collection[str]) -> None:
        super().__init__(version, met, kinds)
        self.version, self.met = version, met
        self.objections = [objection for objection in met if objection.kind not in kinds]

    def __str__(self) -> str:
        return "\n".join(
            [
                f"{self.version} was held back, and nothing was changed.",
                *map(str, self.objections),
                "Settle each objection, or accept its kind and give your reason.",
            ]
        )


@dataclass(frozen=True)
class Acceptance:
    """The kinds of objection that a person overrules, and why. `force` overrules all."""

    kinds: Collection[str] = ()
    reason: str | None = None
    force: bool = False

    def __post_init__(self) -> None:
        if unknown := [kind for kind in self.kinds if kind not in KINDS]:
            raise SettingsError(
                f"There is no objection of the kind {unknown[0][:40]!r} to accept. "
                f"The kinds are {', '.join(KINDS)}."
            )
        if self.kinds and not (self.force or (self.reason or "").strip()):
            raise SettingsError("Give a reason for accepting an objection. It is recorded.")
        # A command's argument may hold bytes that are no text, which no reply could then carry.
        reason = self.reason or ""
        if len(reason) > LONGEST_REASON or reason.encode(errors="replace").decode() != reason:
            raise SettingsError(
                f"The reason must be text of at most {LONGEST_REASON:,} characters."
            )

    def covers(self, kind: ObjectionKind) -> bool:
        return self.force or kind in self.kinds

    def overrule(self, version: str, objections: Iterable[Objection]) -> tuple[Objection, ...]:
        """The objections, all of them accepted. Raises `ObjectedError` if any is not."""
        found = tuple(objections)
        if not all(self.covers(objection.kind) for objection in found):
            raise ObjectedError(version, found, self.kinds)
        return found


def trimmed(reason: str | None) -> str | None:
    """For a change that no faulty reason may stand in the way of, such as a halt."""
    return (reason or "")[:LONGEST_REASON].encode(errors="replace").decode().strip() or None
