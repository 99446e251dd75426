"""Swap sets as text."""

from collections.abc import Iterator
from typing import Any

from app.cli.console import aligned
from scarf_core.formats import money, share, share_and_interval

_SET_ASIDE = {
    "fitted": "that {a} or {b} was fitted on, which would flatter it",
    "unreadable": "that a version cannot read",
    "other_label": "whose outcome is none of the versions' labels",
}


def summarise(found: dict[str, Any]) -> Iterator[str]:
    a, b, rows = found["a"], found["b"], found["rows"]
    yield (
        f"From {a} to {b}, on {rows:,} applications in the {found['source']}: "
        f"{found['changed']:,} decision(s) change ({share(found['changed'] / rows)}).\n"
    )
    counts = {(cell["a"], cell["b"]): cell["count"] for cell in found["cells"]}
    actions = list(dict.fromkeys(was for was, _ in counts))
    yield from aligned(
        [
            ["", *(f"{b} {now}" for now in actions)],
            *([f"{a} {was}", *(f"{counts[was, now]:,}" for now in actions)] for was in actions),
        ]
    )
    if groups := found["groups"]:
        moves = [cell for cell in found["cells"] if cell["a"] != cell["b"] and cell["count"]]
        titled = [
            ("Gain approval", groups["gain_approval"]),
            *((f"  from {cell['a']}", cell) for cell in moves if cell["b"] == "approve"),
            ("Lose approval", groups["lose_approval"]),
            *((f"  to {cell['b']}", cell) for cell in moves if cell["a"] == "approve"),
            ("Approved by both", groups["approved_by_both"]),
            ("Approved by neither", groups["approved_by_neither"]),
            (f"All that {a} approves", groups["approved_by_a"]),
            (f"All that {b} approves", groups["approved_by_b"]),
        ]
        heads = ["", "Applicants", "Outcomes", "Bad rate (95% interval)"]
        yield ""
        yield from aligned(
            [
                heads + ["Amount"] * bool(found["amount"]),
                *([title, *_cells(group)] for title, group in titled),
            ]
        )
    if found["notes"]:
        yield ""
    yield from found["notes"]


def notes(found: dict[str, Any], has_outcomes: bool) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    on_ledger = found["source"] == "ledger"
    if found["groups"]:
        why = (
            "The ledger has outcomes only for loans that were booked"
            if on_ledger
            else "A table of booked loans lacks those whom the old process declined"
        )
        yield (
            f"Applicants whom only {found['b']} approves may have no outcomes. {why}, so the true "
            f"bad rate of those who gain approval, and of all that {found['b']} approves, may be "
            "higher than any shown."
        )
        if not has_outcomes:
            yield "The table has no column of outcomes. If one has another name, give --target."
        elif found["outcomes"]["used"]:
            yield (
                "Defaults are often reported sooner than repayments. "
                "Leave out young loans with --until."
                if on_ledger
                else "Young loans have not had time to default, so leave their outcomes blank."
            )
        for why, text in _SET_ASIDE.items():
            if count := found["outcomes"][why]:
                yield f"The bad rates leave out {count:,} row(s) {text.format(**found)}."
    for side, count in found["fitted"].items():
        if count:
            yield (
                f"{found[side]} was fitted on {count:,} of these applications, and may decide new "
                "ones differently."
            )
        if alike := found["maybe_fitted"][side]:
            yield (
                f"{alike:,} application(s) match a row that {found[side]} was fitted on, but have "
                "such common values that this may be chance. Their outcomes are kept, and flatter "
                "it if they are the same loans."
            )
    for side, count in found["unreadable"].items():
        if count:
            treated = "are left out" if on_ledger else "count as referred by it"
            yield f"{found[side]} cannot read {count:,} application(s), which {treated}."
    if erased := found["left_out"].get("erased"):
        yield f"{erased:,} erased application(s) are left out."
    if taken := found["left_out"].get("takes_offer"):
        yield (
            f"{taken:,} decision(s) at an offered amount are left out, with their outcomes. Those "
            "applications count as they were first sent."
        )


def bad_rate(seen: dict[str, Any] | None) -> str:
    return share_and_interval(seen["estimate"], seen["low"], seen["high"]) if seen else "not known"


def _cells(group: dict[str, Any]) -> list[str]:
    amount = [] if group["amount"] is None else [money(group["amount"], cents=False)]
    return [f"{group['count']:,}", f"{group['outcomes']:,}", bad_rate(group["bad_rate"]), *amount]
