"""Final decisions by protected group, as laid out in docs/how-to/portfolio.md."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from app.portfolio.applications import ABSENT, APPROVE, DECLINE, NONE, REFER, Applications, Rows
from app.portfolio.totals import LoanTotals
from scarf_core.arrays import Bools
from scarf_core.formats import share
from scarf_core.metrics.diagnostics import FEWEST_ROWS, Z_95
from scarf_core.metrics.fairness import impact_ratio, reference_group, shown_groups
from scarf_core.metrics.like_risk import Contrast, LikeCases, read_gap
from scarf_core.metrics.performance import rate

REVIEWED = {"refer": "referrals", "decline": "automatic declines", "approve": "automatic approvals"}
_CODES = {"refer": REFER, "decline": DECLINE, "approve": APPROVE}

# A comparison of verdicts as it is shown, with what `read_gap` needs to judge it.
Test = tuple[dict[str, Any], Contrast, Contrast | None, float]


def final_decisions(applications: Applications) -> list[dict[str, Any]]:
    """For each protected column. Verdicts are judged last, once all comparisons are counted."""
    found, tests, comparisons = [], list[Test](), 0
    for column, values in applications.values.items():
        places = applications.places(column)
        has_column = places != ABSENT
        standing = applications.last(has_column)
        sizes = np.bincount(places[standing], minlength=len(values))
        shown = shown_groups(column, values.as_column(np.arange(len(values)), sizes), sizes)[1]
        members = [inside[places] & has_column for _, inside in shown]
        groups = [{"label": label} for label, _ in shown]
        found.append(_compare(applications, column, groups, members, standing))
        made = list(_test_verdicts(applications, groups, members, has_column))
        # Each of two groups against the other is one comparison.
        tests, comparisons = tests + made, comparisons + len(made) // (2 if len(shown) == 2 else 1)
    for verdicts, gap, defaults, response in tests:
        verdicts["reading"] = read_gap(gap, defaults, response, max(comparisons, 1))
    return found


def _compare(
    applications: Applications,
    column: str,
    groups: list[dict[str, Any]],
    members: list[Bools],
    standing: Bools,
) -> dict[str, Any]:
    rows = applications.rows
    action, verdict = rows["action"], rows["verdict"]
    final, (offered, taken) = np.where(verdict == NONE, action, verdict), applications.offers()
    approved, decided = final == APPROVE, standing & (final != REFER)
    # By its last automatic answer, an application that took an offer would count as approved.
    answered = applications.last((action != REFER) & ~rows["took_offer"])
    shares = {
        "approval": (approved, decided),
        "declines_reversed": (approved, answered & (action == DECLINE)),
        "approvals_reversed": (~approved, answered & (action == APPROVE)),
        "offered": (offered, standing & applications.ever(action != APPROVE)),
        "taken_up": (taken, standing & offered),
    }
    graded = standing & approved & (rows["grade"] != ABSENT)
    grades = {n: at for n, at in applications.grades.items() if (rows["grade"][graded] == at).any()}
    names = sorted(grades, key=lambda name: rows["risk"][rows["grade"] == grades[name]].mean())
    for group, inside in zip(groups, members, strict=True):
        group["applications"] = int(np.sum(inside & standing))
        group["open_referrals"] = int(np.sum(inside & standing & ~decided))
        group |= {name: _share(events[inside & among]) for name, (events, among) in shares.items()}
        given = rows["grade"][inside & graded]
        group["grades"] = {name: _share(given == grades[name]) for name in names}
        group["calibration"] = _calibration(rows[inside & rows["lent"] & ~rows["young"]])
    approvals = [
        rate(int(np.sum(m & decided & approved)), int(np.sum(m & decided))) for m in members
    ]
    labels = [group["label"] for group in groups]
    reference = reference_group(labels, approvals)
    for at, group in enumerate(groups):
        group["impact"] = None
        if reference is not None and at != reference and group["approval"]:
            group["impact"] = impact_ratio(approvals[at], approvals[reference])
    return {
        "column": column,
        "applications": int(standing.sum()),
        "left_out": int(standing.sum()) - sum(group["applications"] for group in groups),
        "reference": None if reference is None else labels[reference],
        "grades": names,
        "groups": groups,
    }


def _share(events: Bools) -> dict[str, Any] | None:
    return asdict(rate(int(events.sum()), len(events))) if len(events) >= FEWEST_ROWS else None


def _calibration(loans: Rows) -> dict[str, Any] | None:
    risks, known = loans["risk"].astype(float), loans["known"]
    counts = len(loans), 0, int(known.sum()), int(loans["defaulted"].sum())
    totals = LoanTotals(*counts, float(risks.sum()), float(risks[known].sum()))
    return totals.describe() if len(loans) >= FEWEST_ROWS else None


def _test_verdicts(
    applications: Applications, groups: list[dict[str, Any]], members: list[Bools], among: Bools
) -> Iterator[Test]:
    rows = applications.rows
    reviewed, lent = applications.last(among & (rows["verdict"] != NONE)), among & rows["lent"]
    defaults: list[Contrast | None] = [None] * len(groups)
    if reviewed.any():
        # Young loans count too, since those of one kind are of about one age.
        loans = LikeCases(*(rows[name][lent] for name in ("kind", "risk", "defaulted")))
        defaults = [loans.contrast(inside[lent]) for inside in members]
    for group, excess in zip(groups, defaults, strict=True):
        group["verdicts"] = {}
        group["default_odds"] = excess and {
            name: float(np.exp(excess.log_odds + z * excess.log_odds_error))
            for name, z in (("estimate", 0), ("low", -Z_95), ("high", Z_95))
        }
    for action, code in _CODES.items():
        chosen = reviewed & (rows["action"] == code)
        approved = rows["verdict"][chosen] == APPROVE
        cases = LikeCases(rows["kind"][chosen], rows["risk"][chosen], approved)
        for group, inside, excess in zip(groups, members, defaults, strict=True):
            if (seen := _share(approved[inside[chosen]])) is None:
                continue
            shown = group["verdicts"][action] = {"approval": seen, "gap": None, "reading": None}
            if gap := cases.contrast(inside[chosen]):
                low, high = (min(max(gap.estimate + z * gap.error, -1), 1) for z in (-Z_95, Z_95))
                shown["gap"] = {"estimate": gap.estimate, "low": low, "high": high}
                yield shown, gap, excess, cases.response_to_risk()


def bias_warnings(groupings: list[dict[str, Any]]) -> Iterator[str]:
    """A favoured group is named only if no other group's gap could be the cause of its own."""
    for grouping in groupings:
        for action, cases in REVIEWED.items():
            compared = [group for group in grouping["groups"] if action in group["verdicts"]]
            lower, higher, explained = (
                [group for group in compared if group["verdicts"][action]["reading"] == reading]
                for reading in ("lower", "higher", "explained")
            )
            for group in lower or ([] if explained else higher):
                seen = group["verdicts"][action]
                points, odds = abs(100 * seen["gap"]["estimate"]), group["default_odds"]
                yield (
                    f"By {grouping['column']}, reviewers approved "
                    f"{share(seen['approval']['estimate'], 0)} of the {cases} that they reviewed "
                    f"in the group “{group['label']}”, which is {points:.0f} percentage "
                    f"points {'less' if lower else 'more'} than for others at the same "
                    "predicted risk. "
                ) + (
                    "Neither chance nor the defaults reported so far explain that."
                    if odds
                    else "Chance does not explain that, and there are too few outcomes to tell "
                    "whether reviewers saw risk that the model lacks."
                )
