"""How often each text was given, for the report."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from scarf_core.reasons.phrasebook import Reason


def tally(issued: Sequence[Sequence[Reason]]) -> dict[str, Any]:
    """`issued` has each decision's reasons. The layout is in docs/reference/report.md."""
    explained = [
        [(reason.code, reason.text) for reason in reasons] for reasons in issued if reasons
    ]
    given = Counter(said for reasons in explained for said in reasons)
    first = Counter(reasons[0] for reasons in explained)
    texts = [
        {"code": code, "text": text, "given": count, "first": first[code, text]}
        for (code, text), count in given.most_common()
    ]
    return {"decisions": len(explained), "texts": texts}
