"""The comparison with the incumbent in sentences, for the summary and the report alike."""

from collections.abc import Iterator
from typing import Any

from scarf_core.formats import share
from scarf_core.metrics.diagnostics import FEWEST_ROWS


def statements(found: dict[str, Any]) -> Iterator[str]:
    if not (matched := found["same_approval_rate"]):
        whose = "this model" if found["kind"] == "score" else "the incumbent"
        yield (
            f"No cut-offs were matched. That needs {whose} to approve at least {FEWEST_ROWS} of "
            "these rows but not all that it may, and some of them to be defaults."
        )
        return
    old, new = matched["approved_by_a"], matched["approved_by_b"]
    ours, theirs = (side["bad_rate"]["estimate"] for side in (new, old))
    gap, conclusion = matched["difference"], "chance could explain it"
    if gap["low"] > 0 or gap["high"] < 0:
        conclusion = f"{'this model' if gap['high'] < 0 else 'the incumbent'} is better"
    yield (
        f"At the same approval rate of {share(old['share'])}, this model's bad rate is "
        f"{share(ours)} and the incumbent's {share(theirs)}: {_points(gap)}, so {conclusion}."
    )
    target = ours if found["kind"] == "score" else theirs
    # No conclusion, since the moving side takes its luckiest cut-off on these very rows.
    matched = found["same_bad_rate"]
    yield (
        f"At the same bad rate of at most {share(target)}, this model approves "
        f"{share(matched['approved_by_b']['share'])} and the incumbent "
        f"{share(matched['approved_by_a']['share'])}: {_points(matched['difference'])}."
    )


def notes(found: dict[str, Any]) -> Iterator[str]:
    is_score, told_by = found["kind"] == "score", found["told_by"]
    if is_score:
        sure = (
            "as the fitting rows show"
            if told_by == "outcomes"
            else "though chance could explain it"
        )
        yield f"A higher score or later grade is {found['higher_is']}, {sure}."
    elif told_by == "outcomes":
        approved = "No or 0" if found["higher_is"] == "riskier" else "Yes or 1"
        yield f"{approved} was taken for approved, since those fitting rows default less."
    if found["same_approval_rate"]:
        yield (
            "This model decides as it is served, and the incumbent's cut-off is moved to match."
            if is_score
            else "The incumbent keeps its decisions, and a cut-off on this model's risk is moved "
            "to match, with no referrals or gate."
        )
        yield (
            "The cut-off for the same bad rate is the best one on these very rows, which flatters "
            f"{'the incumbent' if is_score else 'this model'} where defaults are few."
        )
    if found["stopped_by_rules"]:
        yield (
            f"Your rules apply to both sides: neither approves the {found['stopped_by_rules']:,} "
            f"row(s) that they stop{', which the AUCs leave out' * is_score}."
        )
    if found["missing"]:
        yield f"{found['missing']:,} test row(s) have no incumbent, and are left out for both."
    if served := found["as_served"]:
        refused = [served[name]["bad_rate"] for name in ("gain_approval", "approved_by_neither")]
        if any(refused) and not any(seen["events"] for seen in refused if seen):
            yield (
                "Those whom the incumbent did not approve show no defaults. If they never got a "
                "loan, they have no outcome: leave it empty, or they will pass for safe."
            )
    yield (
        "Only loans with outcomes are compared. Applicants whom the old process declined may have "
        "none, so those who gain approval may do worse than shown. If the incumbent chose these "
        "loans, the comparison also leans against it."
    )


def _points(gap: dict[str, float]) -> str:
    estimate, low, high = (f"{100 * gap[name]:+.1f}" for name in ("estimate", "low", "high"))
    return f"{estimate} points (95% interval {low} to {high})"
