"""A version in words that a credit manager can read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from app.cli.compare_view import bad_rate
from app.cli.console import aligned
from app.cli.models import command_past, store_flag
from model_store import ModelStore, Version
from model_store.objections import Objection
from model_store.proposals import open_proposals
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits import LIMITS
from scarf_core.formats import money, share
from scarf_core.metrics.performance import Performance
from scarf_core.model import Model
from scarf_core.schema import BAD, GOOD
from scarf_pages.wording import ACTIONS
from training.report.wording import (
    against_approving_all,
    cost_of_directions,
    declared_directions,
    offers_made,
    perfect_reviews,
)

_IN_THE_GUARANTEE = ("infeasible", "doubted")
_GERUNDS = {"approve": "approving all", "decline": "declining all", "refer": "referring all"}
_VIEWS = {
    "same_approval_rate": "Same approval rate",
    "same_bad_rate": "Same bad rate",
    "as_served": "As served",
}


def summarise(version: Version) -> str:
    summary = version.summary
    parts = summary.provenance.parts
    sizes = ", ".join(f"{rows:,} {part}" for part, rows in parts.items() if rows)
    origin = f"from {summary.provenance.source} ({sizes} rows)"
    if summary.is_revision:
        origin = f"a revision of {summary.parent}"
        origin += ". It decides alike, and keeps the certificate." * bool(summary.decides_as)
    lines = [
        f"Version {version.name}, {origin}",
        "",
        "Costs",
        *_costs(version.model),
        *_directions(version),
    ]
    if imported := version.validation.get("imported"):
        lines += [
            "",
            f"Your model is {imported['description']}. Your scores were reproduced for "
            f"{imported['checked_rows']:,} loans, to within {imported['largest_difference']:.1g}.",
        ]
    if cutoffs := summary.certificate.cutoffs:
        lines += ["", f"Cut-offs: {cutoffs}"]
    if robustness := version.model.robustness:
        lines += [
            "",
            f"An approval must withstand any change of length {robustness.budget:g}, in "
            f"rank-scaled units, to: {', '.join(robustness.features)}",
        ]
    lines += credit_policy(version)
    if summary.test:
        latest = summary.provenance.settings.get("test_part") == "latest"
        rows = "booked loans" if summary.certificate.sample == "ledger" else "rows"
        lines += ["", f"On {'the latest ' * latest}{summary.test.rows:,} held-out {rows}"]
        lines += _performance(summary.test, version.model)
    if offers := version.validation.get("offers"):
        lines += ["", "Counter-offers", f"  {offers_made(offers)}"]
    lines += _incumbent(version)
    lines += _ledger(version)
    lines += _arrears(version)
    return "\n".join([*lines, "", "Guarantee", *guarantee(summary.certificate)])


def credit_policy(version: Version) -> Iterator[str]:
    if not (counts := version.validation.get("rules")):
        return

    def rows(counted: dict[str, Any]) -> str:
        seen = counted["bad_rate"]
        bad = f", of which {share(seen['estimate'])} went bad" if seen else ""
        return f"{counted['caught']:,} row(s) ({share(counted['caught'] / counts['rows'])}){bad}"

    is_selected = version.summary.certificate.sample == "approved_only"
    yield f"\nRules, on {counts['rows']:,} {'approved loans' if is_selected else 'rows'}"
    for rule in counts["rules"]:
        yield f"  {rule['code']} {rule['action']}s {rows(rule)}"
        if rule["unsettled"]:
            yield f"    It cannot be settled for {rule['unsettled']:,} more, and refers those."
    for required in counts["required"]:
        yield f"  {required['column']} is required, and missing from {rows(required)}"
    for new in counts.get("unknown_values", ()):
        often = f"about {share(new['share'])}" if new["share"] else "hardly any"
        yield f"  A new value of {new['column']} will refer {often} of the applicants"
    yield f"  No rule stops {rows(counts['passed'])}"


def guarantee(certificate: Certificate) -> Iterator[str]:
    yield f"  {certificate.statement}"
    for name, result in certificate.limits.items():
        evidence = ""
        if result.bound is not None:
            whose = "" if result.passed or certificate.cutoffs else "the likeliest candidate had "
            counts = f"{result.events:,} in {result.rows:,} rows"
            if result.seen is not None:
                counts += f" (a rate of {share(result.seen, 2)})"
            evidence = f", {whose}{counts}, upper bound {share(result.bound, 2)}"
        yield f"  {name}: {result.status}{evidence}. {result.advice or ''}".rstrip()
    yield from (f"  {note}" for note in (*certificate.assumptions, *certificate.doubts))


def savings(test: Performance | None, model: Model) -> Iterator[str]:
    """Only per-loan costs are known to be in currency."""
    if test and model.schema.is_binary and model.layer.costs.per_loan:
        yield f"  {against_approving_all(test.rows, test.cost, test.cost_if_all['approve'])}"
    if test:
        yield from (f"  {note}" for note in perfect_reviews(model.layer.costs, 1 - test.coverage))


def next_step(name: str, objections: Sequence[Objection], store: ModelStore) -> str:
    """Whether a version is live, and the command that comes next. It follows the guarantee."""
    if store.state().champion == name:
        return f"{name} is the champion. Serve it with: scarf serve{store_flag(store.root)}"
    if waiting := [p for p in open_proposals(store.state()) if p.version == name]:
        return f"{name} goes live once another admin approves proposal {waiting[0].proposal_id}."
    command = command_past(objections, f"promote {name}", store.root)
    if not objections:
        return f"{name} is not live. To go live: {command}"
    kinds = ", ".join(dict.fromkeys(objection.kind for objection in objections))
    return "\n".join(
        [
            *(str(o) for o in objections if o.kind not in _IN_THE_GUARANTEE),
            f"{name} is held back by an objection ({kinds}). Settle it as is said above, and "
            f"make a new version. To go live all the same: {command}",
        ]
    )


def _costs(model: Model) -> Iterator[str]:
    costs, schema = model.layer.costs, model.schema
    if schema.is_binary:
        yield f"  Approving a loan that goes bad ({schema.classes[BAD]}): {costs.matrix[BAD][GOOD]}"
        yield f"  Declining a good applicant ({schema.classes[GOOD]}): {costs.matrix[GOOD][BAD]}"
    else:
        for label, row in zip(schema.classes, costs.matrix, strict=True):
            yield f"  When the truth is {label}, each answer costs: {', '.join(map(str, row))}"
    yield f"  Review by an underwriter: {costs.review}"
    yield f"  A review {costs.review_quality}."
    if schema.amount:
        yield f"  The amount is the column {schema.amount}."


def _directions(version: Version) -> Iterator[str]:
    declared = declared_directions(version.model.schema)
    if declared:
        yield "\nDeclared directions"
    for direction in sorted(set(declared.values())):
        names = (name for name, found in declared.items() if found == direction)
        yield f"  {direction.capitalize()}: {', '.join(names)}"
    if compared := version.validation.get("directions"):
        yield f"  {cost_of_directions(**compared)}"


def _ledger(version: Version) -> Iterator[str]:
    if not (found := version.validation.get("ledger")):
        return
    yield f"\nOn {found['applicants']:,} of the ledger's latest applicants, booked or not"
    approved, held_back = (share(found[k] / found["applicants"]) for k in ("approved", "held_back"))
    yield f"  {approved} approved, and {held_back} more held back as unlike the booked loans"
    yield f"  {found['unproven']:,} of the approved have no outcome, and count as defaults"


def _arrears(version: Version) -> Iterator[str]:
    if not (found := version.validation.get("servicing")):
        return
    yield "\nHistory of arrears"
    yield (
        f"  {found['serviced']:,} of the table's {found['loans']:,} loans have servicing rows, and "
        f"{found['approved']:,} of those are counted, since this version would approve them"
    )
    if counts := version.arrears:
        first, last = (np.datetime64(int(at), "M") for at in counts.month[[0, -1]])
        yield (
            f"  {counts.arrears.sum():,} first arrears from {first} to {last}, at "
            f"{counts.age.min()} to {counts.age.max()} months on book"
        )
    else:
        yield "  No history is stored, so the early warning must learn from the ledger"
    if found["rows_left_out"]:
        yield f"  {found['rows_left_out']:,} servicing row(s) were left out, as the warnings say"


def _incumbent(version: Version) -> Iterator[str]:
    if not (found := version.validation.get("diagnostics", {}).get("incumbent")):
        return
    yield f"\nAgainst the incumbent {found['kind']} {found['column']!r}, on {found['rows']:,} rows"
    yield from (f"  {statement}" for statement in found["statements"])
    if views := [(title, found[view]) for view, title in _VIEWS.items() if found[view]]:
        rows = [["Swap sets", "Gain approval", "Their bad rate", "Lose approval", "Their bad rate"]]
        for title, swaps in views:
            rows.append([title])
            for group in (swaps["gain_approval"], swaps["lose_approval"]):
                rows[-1] += [f"{group['count']:,}", bad_rate(group["bad_rate"])]
        yield from aligned(rows)
    yield from (f"  {note}" for note in found["notes"])


def _performance(test: Performance, model: Model) -> Iterator[str]:
    binary, in_money = model.schema.is_binary, model.layer.costs.per_loan
    written = money if in_money else "{:,.3f}".format
    names = {name: done.lower() for name, done in ACTIONS.items() if binary or name == "refer"}
    yield "  " + ", ".join(
        f"{share(part)} {names.get(action, f'answered {action}')}"
        for action, part in test.shares.items()
    )
    others = {_GERUNDS[a]: cost for a, cost in test.cost_if_all.items() if binary or a == "refer"}
    against = ", ".join(f"{written(cost)} for {name}" for name, cost in others.items())
    yield f"  Cost per application {written(test.cost)}, against {against}"
    yield from savings(test, model)
    for name, rate in test.rates.items():
        if rate.estimate is not None and (limit := LIMITS.get(f"max_{name}")) and limit.is_risk:
            interval = f"95% interval {share(rate.low)} to {share(rate.high)}"
            yield f"  Estimate: {share(rate.estimate)} {limit.claim} ({interval})"
    if test.auc is not None:
        yield f"  AUC {test.auc:.3f}"
