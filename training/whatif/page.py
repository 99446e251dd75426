"""The strategy as one offline page. Its plot is inline SVG, so that the slider can move on it."""

import base64
import hashlib
import math
from bisect import bisect_right
from operator import itemgetter
from typing import Any, NamedTuple

from scarf_pages.rendering import page_environment
from training.whatif import wording
from training.whatif.figures import Row, keys_for

MINOR_HEADS = ("Declined", "Lent")  # which a phone has no room for


class Axis(NamedTuple):
    top: float
    ticks: list[float]


def render(found: dict[str, Any]) -> str:
    environment = page_environment("training.whatif")
    script = environment.get_template("whatif.js").render()
    keys = keys_for(len(found["classes"]))
    rows, opening = _slider_rows(found, keys.share)
    found = found | {"cut_offs": rows}
    tables = {table.name: table for table in wording.tables(found)}
    rate = keys.rate if found["has_outcomes"] else f"predicted_{keys.rate}"
    highest = max(row[f"{keys.rate}_high"] or row[rate] or 0 for row in rows)
    return environment.get_template("whatif.html").render(
        found,
        ESTIMATES=wording.ESTIMATES,
        introduction=wording.introduction(found),
        answer=tables.pop("choice", None),
        tables=tables,
        opening=opening,
        MINOR_HEADS=MINOR_HEADS,
        keys=keys,
        rate=rate,
        rate_axis=_axis(highest),
        cost_axis=_axis(max(row["cost"] for row in rows)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _slider_rows(found: dict[str, Any], share: str) -> tuple[list[Row], int]:
    """The cut-offs with the user's choice among them, and the row on which the page opens."""
    rows = list(found["cut_offs"])
    if not (chosen := found["proposal"] and found["proposal"]["figures"]):
        return rows, next(at for at, row in enumerate(rows) if row["current"])
    place = bisect_right(rows, chosen[share], key=itemgetter(share))
    rows.insert(place, chosen | {"cut_off": None, "current": False, "certifiable_limit": None})
    return rows, place


def _axis(highest: float) -> Axis:
    """From 0, in at most five round steps."""
    highest = highest or 1.0
    unit = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if highest <= 5 * unit * size)
    ticks = [step * at for at in range(math.ceil(highest / step) + 1)]
    return Axis(ticks[-1], ticks)
