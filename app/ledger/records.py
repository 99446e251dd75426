"""What goes into the ledger, and what comes out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import orjson

from app.ledger import timestamps
from app.ledger.paging import PAGE_BYTES, PAGE_ROWS
from scarf_client import Verdict

TAKES_OFFER = "takes_offer"
_BRAKE = re.compile(r'\{"brake":([0-9]+\.[0-9]+),')


class Entry(NamedTuple):
    """A new row of `decisions`. `features` and `reply` are JSON, the reply exactly as sent."""

    decision_id: str
    decided_at: int
    model_version: str
    decision: str
    request_key: str | None
    request_digest: str | None
    position: int
    application_id: str | None
    features: str
    reply: str
    model_checksum: str | None = None
    customer_id: str | None = None


class EarlierCall(NamedTuple):
    """What an idempotency key was first used for. An erased decision has no digest."""

    digests: set[str | None]
    replies: list[str]


@dataclass(frozen=True)
class Record:
    """A stored decision, with the outcome and the verdict that stand."""

    sequence: int
    decision_id: str
    decided_at: int
    model_version: str
    decision: str
    application_id: str | None
    features: str | None
    reply: str
    erased_at: int | None
    erased_by: str | None
    model_checksum: str | None
    customer_id: str | None
    outcome: str | None
    loss: float | None = None
    verdict: str | None = None
    latest: int | None = None  # the sequence of the last decision on its application

    @property
    def has_current_reasons(self) -> bool:
        """Release 1.0 found reasons by another method, and it alone recorded no checksum."""
        return self.model_checksum is not None

    def describe(self, verdicts: Sequence[Verdict] = ()) -> dict[str, Any]:
        request = None
        if self.features is not None:
            features = orjson.loads(self.features)
            request = {"application_id": self.application_id, "features": features}
            request |= {"customer_id": self.customer_id} if self.customer_id is not None else {}
        return {
            "decision_id": self.decision_id,
            "sequence": self.sequence,
            "decided_at": timestamps.to_text(self.decided_at),
            "model_version": self.model_version,
            "model_checksum": self.model_checksum,
            "request": request,
            "reply": orjson.loads(self.reply),
            "outcome": self.outcome,
            "loss": self.loss,
            "verdict": self.verdict,
            "verdicts": list(map(asdict, verdicts)),
            "superseded": self.latest not in (None, self.sequence),
            "erased_at": timestamps.to_text(self.erased_at),
            "erased_by": self.erased_by,
        }


def stress_in(reply: str) -> float | None:
    """That of the brake under which it was decided. The reply's first 40 characters are enough."""
    found = _BRAKE.match(reply) if isinstance(reply, str) else None  # SQLite would store any type
    return float(found[1]) if found else None


def takes_offer(reply: str) -> bool:
    """Such a loan is outside every certificate. `tables.TOOK_OFFER` asks the same in SQL."""
    return isinstance(reply, str) and f'"{TAKES_OFFER}":' in reply[:60]


def in_pages(records: Iterable[Record]) -> Iterator[list[Record]]:
    page, size = [], 0
    for record in records:
        page.append(record)
        size += len(record.features or "")
        if len(page) == PAGE_ROWS or size >= PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page
