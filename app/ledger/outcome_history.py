"""Which of the reports on one decision stands. No report undoes a default by accident."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from app.ledger.timestamps import FURTHEST_AHEAD

Effect = Literal["recorded", "corrected", "repeated", "outdated", "needs_correction"]


class Claim(NamedTuple):
    outcome: str
    observed_at: int | None
    loss: float | None = None
    is_correction: bool = False

    def agrees_with(self, known: "Claim") -> bool:
        return self.outcome == known.outcome and self.loss in (None, known.loss)

    def repeats(self, known: "Claim") -> bool:
        return self.agrees_with(known) and self.observed_at == known.observed_at


class Report(NamedTuple):
    claim: Claim
    outdated: bool


class History:
    """`added` has the reports to store, and `corrections` each one's outcome before and after.

    `default` is the label of a default, if the version has two classes.
    """

    def __init__(self, stored: Sequence[Report], default: str | None, now: int) -> None:
        self.added: list[Report] = []
        self.corrections: list[tuple[str, str]] = []
        self._stored, self._default, self._latest = stored, default, now + FURTHEST_AHEAD
        self._standing: Claim | None = None
        self._newest: int | None = None
        # What would say nothing new. Each holds its claims with their loss, and without.
        self._heard: set[tuple[str, int | None, float | None]] = set()
        self._corrected: set[tuple[str, int | None, float | None]] = set()
        for report in stored:
            self._note(report)

    def take(self, claims: Sequence[Claim]) -> list[Effect]:
        last = self._stored[-len(claims) :]
        # The same call again, corrections and all.
        if len(last) == len(claims) and all(
            claim.repeats(known) and (known.is_correction or not claim.is_correction)
            for claim, (known, _) in zip(claims, last, strict=True)
        ):
            return ["repeated"] * len(claims)
        return list(map(self._take, claims))

    def _take(self, claim: Claim) -> Effect:
        when, standing, newest = claim.observed_at, self._standing, self._newest
        agrees = standing is not None and claim.agrees_with(standing)
        if claim.is_correction:
            # Each acts once, so even one that changes nothing is kept: its file may come again.
            if claim[:3] in self._corrected:
                return "repeated" if agrees else "needs_correction"
        elif agrees if when is None else claim[:3] in self._heard:
            return "repeated"
        is_earlier = when is not None and newest is not None and when < newest
        # In their true order, a later report would not have undone this default either.
        is_new_default = claim.outcome == self._default != (standing and standing.outcome)
        if is_earlier and (agrees or not (claim.is_correction or is_new_default)):
            self._add(Report(claim, True))
            return "outdated"
        if standing is None or agrees:  # a loss stands until another is given
            self._add(Report(claim._replace(loss=standing.loss) if standing else claim, False))
            return "recorded"
        if not claim.is_correction and self._undoes(claim, standing):
            return "needs_correction"
        if claim.is_correction:
            self.corrections.append((standing.outcome, claim.outcome))
        self._add(Report(claim, False))
        return "corrected"

    def _undoes(self, claim: Claim, standing: Claim) -> bool:
        """Whether it takes back a default, or is an undated report that another has replaced."""
        if (standing.outcome == self._default) != (claim.outcome == self._default):
            return standing.outcome == self._default
        return claim.observed_at is None and claim[:3] in self._heard

    def _add(self, report: Report) -> None:
        self.added.append(report)
        self._note(report)

    def _note(self, report: Report) -> None:
        claim, when = report.claim, report.claim.observed_at
        forms = {claim[:3], (claim.outcome, when, None)}
        self._heard |= forms
        if claim.is_correction:
            self._corrected |= forms
        if report.outdated:
            return
        self._standing = claim
        # Release 1.1 took dates in the future, which must not outrank every true report.
        if when is not None and when <= self._latest:
            self._newest = max(when, self._newest or when)
