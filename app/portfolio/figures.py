"""The page's main figures, as plain data for `--json`."""

import math
from dataclasses import asdict
from typing import Any

from app.portfolio.ageing import Ageing
from app.portfolio.book import Book
from app.portfolio.curves import Curve
from app.portfolio.fair_lending import bias_warnings, final_decisions
from app.portfolio.months import iso_day, iso_month, periods
from app.portfolio.offers import gather_grades, gather_offers
from app.portfolio.outlook import with_outlook
from app.portfolio.rolls import OPEN, STATES, roll_rate
from app.portfolio.today import Today
from app.portfolio.vintages import gather_vintages
from app.portfolio.wording import headline

_TONES = {"above": "good", "unclear": "unclear", "below": "bad"}


def describe(book: Book, ageing: dict[str, Ageing], today: Today | None) -> dict[str, Any]:
    axis, binary = periods(book.months), any(version.is_binary for version in book.versions)
    found = with_outlook(headline(gather_vintages(book, axis), axis, binary), book, ageing, today)
    offers = gather_offers(book, list(book.months.values()))
    final = final_decisions(book.applications)
    return {
        "headline": {
            "tone": _TONES[found.tone],
            "title": found.title,
            "text": " ".join([*found.sentences, found.aside]).strip(),
        },
        "today": asdict(today) if today else None,
        "months": [
            {
                "month": iso_month(at),
                "decisions": dict(month.actions),
                "under_brake": [{"stress": g, "decisions": n} for g, n in month.braked.items()],
                "referred_by_brake": month.causes["brake"],
            }
            for at, month in sorted(book.months.items())
        ],
        "automatic": _kind(ageing.get("automatic")),
        "reviewed": _kind(ageing.get("reviewed")),
        "offered": _kind(ageing.get("offered")),
        "offers": offers and offers.describe(),
        "grades": [grade.describe() for grade in gather_grades(book)],
        "protected": final,
        "bias_warnings": list(bias_warnings(final)),
    }


def _kind(aged: Ageing | None) -> dict[str, Any] | None:
    if aged is None:
        return None
    excess = aged.excess and {
        "first": iso_month(aged.excess.first),
        "last": iso_month(aged.excess.last),
        "defaults": aged.excess.seen,
        "expected": aged.excess.expected,
    }
    return {
        "serviced_to": aged.as_of and iso_day(aged.as_of),
        "excess_defaults": excess,
        "vintages": [
            {
                "month": iso_month(at),
                "loans": loans.count,
                "under_brake": loans.braked,
                "young": at in aged.young,
                "predicted": loans.risk / loans.count,
                "defaults": loans.defaults,
                "default_curve": _curve(aged.defaults.by_vintage.get(at)),
                "arrears_curve": _curve(aged.arrears.by_vintage.get(at)),
                "standing": _by_state(aged.standing[at].tolist()) if at in aged.standing else None,
            }
            for at, loans in aged.loans.items()
        ],
        "rolls": [
            {"month": iso_month(at)}
            | {
                name: {"to": _by_state(moves[state].tolist())}
                | {"roll_rate": roll_rate(moves, state).estimate}
                for state, name in zip(OPEN, STATES, strict=False)
            }
            for at, moves in aged.rolls.moves.items()
        ],
    }


def _curve(curve: Curve | None) -> dict[str, Any] | None:
    if curve is None:
        return None
    shares = [None if math.isnan(share) else share for share in curve.shares.tolist()]
    return curve._asdict() | {"shares": shares}


def _by_state(counts: list[int]) -> dict[str, int]:
    return dict(zip(STATES, counts, strict=True))
