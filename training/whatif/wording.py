"""The headings, cells and sentences that the terminal and the page both show."""

from typing import NamedTuple

from scarf_core.certification.limits import LIMITS
from scarf_core.costs import Cost
from scarf_core.formats import figure, money, percent, share
from scarf_core.policy.cutoffs import Cutoffs
from training.whatif.command import as_flags
from training.whatif.figures import Row, keys_for

ESTIMATES = "These figures are estimates, not a certificate. No certification row was used."
YOUR_CHOICE = "Your choice"
LIKELIHOODS = {
    "probably": "would probably certify",
    "uncertain": "might or might not certify",
    "unlikely": "would probably not certify",
    "untested": "cannot be tested on these loans",
}
COSTS = {"bad_approval": "bad approval", "good_decline": "good decline", "review": "review"}
CUT_OFF = (
    "A cut-off approves up to that default probability, unless a rule or the gate stops it. The "
    "rest are referred or declined as the costs say. Sums are for each application. Limit is the "
    "lowest --max-bad-rate that would certify at least so many approvals four times in five, and "
    "is blank where the costs would approve fewer."
)
OTHER_LIMITS = (
    "Probably means that some policy would pass at least four times in five, and unlikely under "
    "one in five. The figures are a typical result, and the test may well allow less."
)
CAUTIOUS_LIMIT = (
    " The column Limit of the cut-offs allows for that, and so asks for a looser limit."
)
CUT_OFF_OF_CLASSES = (
    "A cut-off gives a case its cheapest class up to that probability of being wrong, unless a "
    "rule or the gate stops it. The rest are referred. Cost is for each case."
)
LEFT_OUT = {
    "fitted_or_certified": "that fitted or certified the version",
    "no_outcome": "with no outcome",
    "repeated": "that repeat another row",
    "immature": "that are too young or undated",
    "same_borrower": "of a borrower who was counted already",
}


class Table(NamedTuple):
    """`marked` is the place of the version's own row."""

    name: str
    title: str
    heads: list[str]
    rows: list[list[str]]
    note: str
    marked: int | None = None


def introduction(found: Row) -> list[str]:
    kind = "rows" if found["from_file"] else "test loans"
    left_out = "; ".join(f"{n:,} {LEFT_OUT[why]}" for why, n in found["left_out"].items())
    named = [
        f"{COSTS[name]} {_cost(cost)}" for name, cost in found["costs"].items() if name in COSTS
    ]
    costs = ", ".join(["mistakes as the matrix has them"] * (len(found["classes"]) > 2) + named)
    return [
        f"Measured on {found['rows']:,} {kind} of {found['source']}."
        + f" Left out: {left_out}." * bool(left_out),
        f"Costs: {costs}. Limits: {_limits(found['limits'])}."
        + f" Cut-offs: {Cutoffs(**found['cutoffs'])}." * bool(found["cutoffs"]),
        *found["notes"],
    ]


def tables(found: Row) -> list[Table]:
    name, current, proposal = found["version"], found["current"], found["proposal"]
    is_binary, keys = len(found["classes"]) == 2, keys_for(len(found["classes"]))
    title = LIMITS[keys.limit].title
    columns = {key: key.capitalize() for key in (keys.share, "referred", *["declined"] * is_binary)}
    if found["has_outcomes"]:
        columns[keys.rate] = f"{title} (95% interval)"
    else:
        columns[f"predicted_{keys.rate}"] = f"Predicted {title.lower()}"
    columns["cost"] = "Cost"
    for key, head in (("lent", "Lent"), ("loss_rate", "Loss rate")):
        if any(row.get(key) is not None for row in found["cut_offs"]):
            columns[key] = head
    heads, has_offers = list(columns.values()), "offered" in current

    def cells(row: Row | None) -> list[str]:
        return [_cell(key, row) if row else "" for key in columns]

    def cut_off(row: Row) -> list[str]:
        limit = row["certifiable_limit"]
        named = f"{name} today" if row["current"] else YOUR_CHOICE
        label = named if row["cut_off"] is None else percent(row["cut_off"])
        offered = [share(row.get("offered"))] * has_offers
        return [label, *cells(row), *offered, *[percent(limit) if limit else ""] * is_binary]

    def changed(row: Row) -> str:
        key = row["changed"]
        return f"{COSTS[key]} {_cost(row['costs'][key])}".capitalize() if key else "As above"

    made = [
        Table(
            "cut-offs",
            "Cut-offs",
            ["Cut-off", *heads, *["Offered"] * has_offers, *["Limit"] * is_binary],
            [cut_off(row) for row in found["cut_offs"]],
            CUT_OFF if is_binary else CUT_OFF_OF_CLASSES,
            next(at for at, row in enumerate(found["cut_offs"]) if row["current"]),
        ),
        Table(
            "costs",
            "Other costs, with no limit",
            ["Costs", *heads],
            [[changed(row), *cells(row)] for row in found["other_costs"]],
            "Each row is charged at its own costs, so compare its decisions and not its cost.",
        ),
    ]
    if rows := found["other_limits"]:
        made.append(
            Table(
                "limits",
                f"Limits on the {title.lower()}, each alone",
                ["Limit", "Certifies", *heads],
                [[percent(r[keys.limit]), r["certifies"], *cells(r["figures"])] for r in rows],
                f"Forecast for a test on {found['certification_rows']:,} loans. {OTHER_LIMITS}"
                + CAUTIOUS_LIMIT * is_binary,
            )
        )
    if proposal:
        rows = [[f"{name} today", *cells(current)]]
        rows += [[YOUR_CHOICE, *cells(proposal["figures"])]] * bool(proposal["figures"])
        likelihood = proposal["certifies"]
        note = f"Your limits {LIKELIHOODS[likelihood]}." if likelihood else "You set no limit."
        note = " ".join([note, *proposal["advice"]])
        made.append(Table("choice", "Your costs and limits", ["", *heads], rows, note, 0))
    return made


def settings(found: Row) -> Table:
    """For the terminal. The page shows each row's command under the slider."""
    labels = next(table for table in tables(found) if table.name == "cut-offs")
    rows = [
        [cells[0], " ".join(as_flags(row["cutoffs"]))]
        for cells, row in zip(labels.rows, found["cut_offs"], strict=True)
        if row["cutoffs"]
    ]
    note = "Give a row's flags to `scarf revise`, or write them under [cutoffs]."
    return Table("settings", "The setting for each cut-off", ["Cut-off", "Flags"], rows, note)


def _cell(key: str, row: Row) -> str:
    value = row[key]
    if row.get(f"{key}_low") is not None:
        return (
            f"{share(value, 2)} ({100 * row[f'{key}_low']:.2f} to {100 * row[f'{key}_high']:.2f})"
        )
    if key in ("cost", "lent"):
        return figure(value) if key == "cost" and value < 100 else money(value)
    return share(value, 2 if key.endswith(("rate", "error")) else 1)


def _cost(described: float | dict[str, float]) -> str:
    return str(Cost(**described) if isinstance(described, dict) else Cost(described))


def _limits(limits: Row) -> str:
    given = [
        f"{limit.title.lower()} {percent(limits[n])}" for n, limit in LIMITS.items() if limits[n]
    ]
    stress = f", at {limits['stress']:g} times the default odds" * (limits["stress"] != 1)
    return ", ".join(given) + stress if given else "none"
