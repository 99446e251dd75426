"""Warns when more loans fall into arrears than the book's own curve by month on book expects."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from scarf_core.certification.binomial import scale_odds
from scarf_core.drift.arrears import ArrearsCounts
from scarf_core.drift.arrears_curve import Curve, Excess, Month, months_of
from scarf_core.formats import share
from scarf_core.policy.ladder import STRESSES, stress_for

MONTHS = 60  # of the ledger that are looked at, so that a look costs the same however old it is
SPANS = (1, 2, 3, 4, 6, 9, 12)  # the latest months, each tested against all calm ones before them
THRESHOLD = 3.05  # standard errors
LEAST_RATIO, CALM_RATIO, CALM_MONTHS = 1.25, 1.15, 3
RECENT_MONTHS = 6
HEADROOM = 1.1  # since loans were approved before the warning, and the ratio is an estimate

State = Literal["too_little", "quiet", "warning"]
STATES: tuple[State, ...] = ("too_little", "quiet", "warning")


@dataclass(frozen=True)
class EarlyWarning:
    """`odds_ratio` is first arrears over those expected, in the months from `since` to `month`.

    `lowest_odds_ratio` is a standard error under it. `projected_bad_rate` is what the model
    predicted for the open automatic approvals, at those odds.
    """

    state: State
    text: str
    odds_ratio: float | None = None
    lowest_odds_ratio: float | None = None
    projected_bad_rate: float | None = None
    since: str | None = None
    month: str | None = None
    arrears: int | None = None
    expected_arrears: float | None = None
    incomplete_months: list[str] = field(default_factory=list)

    @property
    def stress(self) -> float | None:
        """That of the rung which it calls for. Headroom alone does not go past the last."""
        if self.state != "warning" or (ratio := self.odds_ratio) is None:
            return None
        return stress_for(min(HEADROOM * ratio, max(ratio, STRESSES[-1])))


def judge_arrears(counts: ArrearsCounts, history: ArrearsCounts | None = None) -> EarlyWarning:
    """The curve is fitted on the `history`, and on the months that were under no warning."""
    months = list(months_of(counts))
    if not months:
        return EarlyWarning("too_little", "No servicing data has come for automatic approvals.")
    older = months_of(history) if history else ()
    calm = [month for month in older if month.is_whole and month.number < months[0].number]
    curves: list[Curve | None] = []  # of the calm months before each
    turn: int | None = None
    for now, month in enumerate(months):
        if turn is None:
            curves.append(Curve.fit(calm))
            turn = _turn(curves, months[: now + 1])
            calm = [m for m in (*calm, month) if m.is_whole]
            if turn is not None:
                calm = [m for m in calm if m.number < months[turn].number]
                curves[turn:] = [curves[turn]] * (now + 1 - turn)
        elif _has_calmed(curves[turn], months[turn + 1 : now + 1]):
            # No later test may reach back into the months of this warning.
            curves[turn:], turn = [*[None] * (now - turn), curves[turn]], None
        else:
            curves.append(curves[turn])
    return _described(months, curves, turn)


def _excesses(
    curves: Sequence[Curve | None], months: Sequence[Month], starts: Iterable[int]
) -> dict[int, Excess]:
    """From each start to the last month."""
    found = {at: curve.excess(months[at:]) for at in starts if at >= 0 and (curve := curves[at])}
    return {at: excess for at, excess in found.items() if excess}


def _turn(curves: Sequence[Curve | None], months: Sequence[Month]) -> int | None:
    found = _excesses(curves, months, (len(months) - span for span in SPANS))
    high = [at for at in found if found[at].score > THRESHOLD and found[at].ratio >= LEAST_RATIO]
    return max(high, key=lambda at: found[at].score, default=None)


def _has_calmed(curve: Curve | None, months: Sequence[Month]) -> bool:
    """More files may come for the last month, so like an incomplete one it is no good news."""
    settled = months[-CALM_MONTHS - 1 : -1]
    if curve is None or len(settled) < CALM_MONTHS or not all(m.is_whole for m in settled):
        return False
    found = curve.excess(settled), curve.excess(months[-CALM_MONTHS:])
    return all(excess and excess.ratio < CALM_RATIO and not excess.is_too_good for excess in found)


def _described(months: list[Month], curves: list[Curve | None], turn: int | None) -> EarlyWarning:
    incomplete = [str(month) for month in months[-RECENT_MONTHS:] if not month.is_whole]
    lacking = f" Most open loans are missing from {', '.join(incomplete)}." * bool(incomplete)
    if turn is None:
        found = _excesses(curves, months, range(len(months) - CALM_MONTHS, len(months)))
        shown = next(iter(found.values()), None) if months[-1].is_whole else None
    else:
        found = _excesses(
            curves, months, range(max(turn, len(months) - RECENT_MONTHS), len(months))
        )
        shown = max(found.values(), key=attrgetter("score"), default=None)
    if shown is None:
        text = "There are too few earlier months or loans to judge the latest arrears by."
        state: State = "too_little" if turn is None else "warning"
        return EarlyWarning(state, lacking.strip() or text, incomplete_months=incomplete)
    ratio, projected = shown.ratio, scale_odds(months[-1].mean_risk, shown.ratio)
    span = f"From {shown.months[0]} to" if len(shown.months) > 1 else "In"
    text = (
        f"{span} {months[-1]}, {shown.observed:,.0f} automatic approvals fell 30 days behind, "
        f"where the book's own curve expects {shown.expected:,.0f}. "
    )
    if shown.is_too_good:
        text += "That is too few to believe. Check that the files include the loans that are late."
        return EarlyWarning("too_little" if turn is None else "warning", text + lacking)
    if turn is None:
        text += "Chance and the seasons can explain that."
    else:
        text += f"That is {ratio:.1f} times as many, and projects a bad rate of {share(projected)}."
    return EarlyWarning(
        "quiet" if turn is None else "warning",
        text + lacking,
        ratio,
        ratio * math.exp(-shown.error),
        projected,
        str(shown.months[0]),
        str(months[-1]),
        round(shown.observed),
        shown.expected,
        incomplete,
    )
