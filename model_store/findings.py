"""What live outcomes have shown of each version. It is kept after the ledger is purged."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, with_config

from scarf_core.certification.certificate import Certificate


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Finding:
    """`first_approval` is the time of the earliest one counted, in the ledger's microseconds.

    `limits` names those that were breached or confirmed.
    """

    state: Literal["breached", "confirmed"]
    text: str
    at: str
    first_approval: Annotated[int, Field(gt=-(2**62), lt=2**62)] | None
    limits: tuple[str, ...] = ("max_bad_rate",)


class TrackRecord(NamedTuple):
    """A version's certificate with its current doubts, and what its outcomes showed."""

    certificate: Certificate
    finding: Finding | None = None

    @property
    def breach(self) -> Finding | None:
        return self.finding if self.finding and self.finding.state == "breached" else None

    def describe(self) -> dict[str, Any]:
        finding = self.finding and asdict(self.finding)
        return {"certificate": self.certificate.describe(), "finding": finding}
