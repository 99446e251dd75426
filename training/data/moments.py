"""Cells read as moments in UTC: a day as `read_dates` has it, and the time and zone after it."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from scarf_core.errors import DataError
from training.data.cells.dates import PLACEHOLDER, numbers_as_days, read_dates

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# `fromisoformat` alone reads 15.30 as 15:00:00.3, and skips a PM that stands before an offset.
_ISO = re.compile(r"[\dW-]{7,10}([T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[+-][\d:]+)?)?")
_SERIAL = re.compile(r"([3-5]\d{4})(\.\d+)?")  # a spreadsheet's count of days
_TIMED = re.compile(
    r"(?P<day>[^:]{6,40}?)(?: at |[t ,:-]{1,3})"
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|h)?"
    r" ?(?:(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?"
    r" ?\(?(?P<zone>[a-z]{1,5})?\)?"
)
# By hours ahead of UTC. BST, CST and IST are left out, since each is in wide use for several zones.
_ZONE_NAMES = {
    -8: "pst",
    -7: "pdt mst",
    -6: "mdt",
    -5: "cdt est",
    -4: "edt",
    0: "z utc gmt wet",
    1: "west cet mez",
    2: "cest mesz eet sast",
    3: "eest",
    8: "hkt sgt awst",
    9: "jst kst",
    10: "aest",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_ZONES = {name: hours for hours, names in _ZONE_NAMES.items() for name in names.split()}


def read_moments(
    texts: set[str], day_first: bool | None, column: str = "observed_at", as_written: bool = False
) -> dict[str, datetime]:
    """Those that can be read whole. A time with no zone is in UTC. `as_written` ignores zones."""
    moments, parts = {}, {}
    for text in texts:
        with suppress(ValueError, OverflowError):
            if _ISO.fullmatch(text.upper()):
                moment = datetime.fromisoformat(text.upper())
                zone = UTC if as_written else moment.tzinfo or UTC
                moments[text] = moment.replace(tzinfo=zone).astimezone(UTC)
        if text not in moments:
            with suppress(ValueError):
                parts[text] = _day_and_time(" ".join(text.casefold().split()), as_written)
    days = _days(sorted({day for day, _ in parts.values()}), day_first, column)
    return moments | {text: days[day] + time for text, (day, time) in parts.items() if day in days}


def _days(texts: list[str], day_first: bool | None, column: str) -> dict[str, datetime]:
    cells = read_dates(texts)
    if (order := cells.order(day_first)) is None:
        raise DataError(
            f"The dates in {column} do not show whether the day or the month comes first. "
            "Say which with --day-first or --month-first."
        )
    serials = np.array([float(text) if _SERIAL.fullmatch(text) else np.nan for text in texts])
    days = np.fmax(cells.days(order), numbers_as_days(serials, years=False))
    dated = zip(texts, days.tolist(), strict=True)
    return {text: _EPOCH + timedelta(day) for text, day in dated if day > PLACEHOLDER}


def _day_and_time(text: str, as_written: bool) -> tuple[str, timedelta]:
    """The text of the day, and the time since that day began in UTC."""
    if serial := _SERIAL.fullmatch(text):
        return serial[1], timedelta(seconds=round(float(serial[2] or 0) * 86_400))
    if timed := _TIMED.fullmatch(text):
        return timed["day"], _on_the_clock(timed) - (timedelta() if as_written else _offset(timed))
    if ":" in text:  # `read_dates` might pass over it
        raise ValueError("not a time")
    return text, timedelta()


def _on_the_clock(timed: re.Match[str]) -> timedelta:
    hour, minute = int(timed["hour"]), int(timed["minute"] or 0)
    if timed["half"] and hour <= 12:
        hour = hour % 12 + (12 if timed["half"] == "p" else 0)
    seconds = float((timed["second"] or "0").replace(",", "."))
    time = timedelta(hours=hour, minutes=minute, seconds=seconds)
    if minute > 59 or time > timedelta(days=1) or (timed["half"] == "a" and hour > 12):
        raise ValueError("not a time")
    return time


def _offset(timed: re.Match[str]) -> timedelta:
    if timed["sign"] and int(timed["hours"]) <= 14:
        size = timedelta(hours=int(timed["hours"]), minutes=int(timed["minutes"] or 0))
        return size if timed["sign"] == "+" else -size
    if timed["sign"] or (zone := timed["zone"] or "utc") not in _ZONES:
        raise ValueError("not a zone")
    return timedelta(hours=_ZONES[zone])
