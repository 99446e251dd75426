"""Times as the ledger keeps them, in microseconds since 1970 UTC, and ids that sort by time."""

import os
import re
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
SKEW = HOUR  # clocks that differ by less are not taken for wrong
FURTHEST_AHEAD = DAY  # of a local date or time that is read as UTC
EARLIEST = 978_307_200 * SECOND  # 2001, since a clock that resets goes to 1970, 1980 or 2000
DECISION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def now() -> int:
    return time.time_ns() // 1000


def from_datetime(moment: datetime) -> int:
    """A time without a zone is taken as UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def from_text(text: str) -> int:
    """Reads an ISO 8601 date or time. The `ValueError` does not quote the text."""
    try:
        if _ISO_DATE.match(text):
            moment = from_datetime(datetime.fromisoformat(text.upper()))
            to_text(moment)  # an offset can push year 1 or 9999 out of the calendar
            return moment
    except (ValueError, OverflowError):
        pass
    raise ValueError("expected a date such as 2026-03-31, or a time such as 2026-03-31T09:30:00Z")


def to_text(moment: int | None) -> str | None:
    if moment is None:
        return None
    return (_EPOCH + timedelta(microseconds=moment)).isoformat(timespec="microseconds")


def new_decision_ids(moment: int, count: int) -> list[str]:
    """Version 7 UUIDs. They start with the time, so their index grows only at its end."""
    clock = f"{moment // 1000:012x}"
    start = f"{clock[:8]}-{clock[8:]}-7{moment % 1000 * 4096 // 1000:03x}"
    noise = os.urandom(8 * count).hex()
    return [
        f"{start}-{'89ab'[int(noise[at], 16) & 3]}{noise[at + 1 : at + 4]}"
        f"-{noise[at + 4 : at + 16]}"
        for at in range(0, len(noise), 16)
    ]


def _moment(value: object) -> int | None:
    return None if value is None else from_text(value if isinstance(value, str) else "")


# A date or a time in a request.
Moment = Annotated[
    int | None,
    PlainValidator(_moment),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string", "format": "date-time"},
                {"type": "string", "format": "date"},
                {"type": "null"},
            ]
        }
    ),
]


def duration_text(hours: float) -> str:
    if hours < 2:
        return f"{60 * hours:.0f} min"
    return f"{hours:.0f} h" if hours < 48 else f"{hours / 24:,.1f} days"
