"""A new model against the old score or decision, on the test rows. See docs/how-to/compare.md."""

from dataclasses import asdict
from typing import Any

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.certification.binomial import interval
from scarf_core.decision import Decisions
from scarf_core.metrics.diagnostics import FEWEST_ROWS, score_quality
from scarf_core.metrics.performance import Rate
from scarf_core.schema import BAD, GOOD
from training.data import LoanTable
from training.evaluation.incumbent_text import notes, statements

RESAMPLES = 400


def against_incumbent(test: LoanTable, served: Decisions, seed: int) -> dict[str, Any] | None:
    """One side keeps its decisions, and the other's cut-off moves to match them.

    An old score has no decisions, so it is the one to move. Against old decisions, ours does.
    The lender's rules stop the same applicants on both sides, so neither gets credit for them.
    """
    if (old := test.incumbent) is None:
        return None
    known = ~np.isnan(old.values)
    risks, labels = old.risks[known], test.labels[known]
    ours, bad = served.assessment.expected.probabilities[known], labels == BAD
    approved, is_score = served.result.actions[known] == GOOD, old.kind == "score"
    amounts = served.assessment.amounts[known] if test.schema.amount else None
    allowed = served.assessment.gate[known] & causes.OF_RULES == 0
    fixed, moving = (approved, risks) if is_score else ((risks == 0) & allowed, ours[:, BAD])
    found: dict[str, Any] = {
        "column": old.column,
        "kind": old.kind,
        "higher_is": "riskier" if old.sign > 0 else "safer",
        "told_by": old.told_by,
        "rows": len(labels),
        "missing": int(np.sum(~known)),
        "stopped_by_rules": int(np.sum(~allowed)),
        **dict.fromkeys(("auc", "as_served", "same_approval_rate", "same_bad_rate")),
    }
    if len(labels) >= FEWEST_ROWS and not is_score:
        found["as_served"] = _swaps((risks == 0) * 1.0, approved * 1.0, bad, amounts)
    if allowed.sum() >= FEWEST_ROWS and is_score:
        ranks = np.unique(risks, return_inverse=True)[1] / len(risks)
        found["auc"] = {
            "incumbent": _auc(np.column_stack([1 - ranks, ranks])[allowed], labels[allowed]),
            "new": _auc(ours[allowed], labels[allowed]),
        }
    if FEWEST_ROWS <= fixed.sum() < allowed.sum() and bad[allowed].any():
        levels = np.unique(moving, return_inverse=True)[1]
        shares, gaps = _matched(levels, fixed, allowed, bad, np.ones(len(bad)))
        rng, rows = np.random.default_rng([seed, 16]), len(bad)
        draws = (
            np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES)
        )
        resampled = np.array(
            [_matched(levels, fixed, allowed, bad, times.astype(float))[1] for times in draws]
        )
        sign = -1 if is_score else 1  # so that a difference is the new model's less the old one's
        lows, highs = np.nanquantile(sign * resampled, [0.025, 0.975], axis=0).tolist()
        for at, name in enumerate(("same_approval_rate", "same_bad_rate")):
            moved = shares[at][levels] * allowed
            a, b = (moved, fixed * 1.0) if is_score else (fixed * 1.0, moved)
            difference = {"estimate": sign * gaps[at], "low": lows[at], "high": highs[at]}
            found[name] = _swaps(a, b, bad, amounts) | {"difference": difference}
    return found | {"statements": list(statements(found)), "notes": list(notes(found))}


def _matched(
    levels: Ints, fixed: Bools, allowed: Bools, bad: Bools, weights: Floats
) -> tuple[tuple[Floats, Floats], tuple[float, float]]:
    """The share of each level, safest first, that matches `fixed` in approvals, and in bad rate.

    Then by how much the first's bad rate, and the second's approval rate, exceed those of `fixed`.
    Rows that tie at a cut-off are all approved in the same part, so their order plays no role.
    Only `allowed` rows are approved, and the others count only as applicants.
    """
    applicants, weights = weights.sum(), weights * allowed
    sizes, defaults = np.bincount(levels, weights), np.bincount(levels, weights * bad)
    passed = np.append(0, sizes.cumsum())

    def up_to(count: float) -> Floats:
        return np.asarray(np.clip((count - passed[:-1]) / np.maximum(sizes, 1), 0, 1))

    approvals, their_defaults = weights[fixed].sum(), weights[fixed & bad].sum()
    if not approvals:
        return (up_to(0), up_to(0)), (np.nan, np.nan)
    # In whole numbers, so that an equal bad rate is exactly equal.
    excess = np.append(0, defaults.cumsum()) * approvals - passed * their_defaults
    last = np.flatnonzero(excess <= 0)[-1]
    most = np.interp(0, excess[last : last + 2], passed[last : last + 2])
    as_many = up_to(approvals)
    gaps = (as_many @ defaults - their_defaults) / approvals, (most - approvals) / applicants
    return (as_many, up_to(float(most))), (float(gaps[0]), float(gaps[1]))


def _swaps(a: Floats, b: Floats, bad: Bools, amounts: Floats | None) -> dict[str, Any]:
    """`a` and `b` are the parts of each row that the incumbent and the new model approve."""

    def group(parts: Floats) -> dict[str, Any]:
        rows, events = float(parts.sum()), float(parts[bad].sum())
        is_shown, seen = round(rows) >= FEWEST_ROWS, None
        if is_shown:
            seen = Rate(round(events), round(rows), events / rows, *interval(events, rows))
        return {
            "count": round(rows),
            "share": rows / len(parts),
            "bad_rate": seen and asdict(seen),
            "amount": float(parts @ amounts) if is_shown and amounts is not None else None,
        }

    return {
        "approved_by_a": group(a),
        "approved_by_b": group(b),
        "gain_approval": group((1 - a) * b),
        "lose_approval": group(a * (1 - b)),
        "approved_by_both": group(a * b),
        "approved_by_neither": group((1 - a) * (1 - b)),
    }


def _auc(probabilities: Floats, labels: Ints) -> dict[str, float | None]:
    scores = score_quality(probabilities, labels)
    return {"estimate": scores["auc"], "low": scores["auc_low"], "high": scores["auc_high"]}
