"""Renders a book as HTML. Each section is a template, which `portfolio.html` includes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from app.ledger import timestamps
from app.loans.status import MOST_UNKNOWN
from app.portfolio import months, plots, rolls, wording
from app.portfolio.ageing import KINDS as LOAN_KINDS
from app.portfolio.ageing import Ageing, late_share
from app.portfolio.book import Book, Month
from app.portfolio.fair_lending import REVIEWED, bias_warnings, final_decisions
from app.portfolio.offers import gather_grades, gather_offers, offer_points
from app.portfolio.outlook import is_warned, outlook_points, with_outlook
from app.portfolio.review import KINDS, gather_review, review_points
from app.portfolio.today import Today
from app.portfolio.vintages import gather_vintages
from scarf_core.metrics.performance import rate
from scarf_pages.plots import BLUE
from scarf_pages.rendering import page_environment
from scarf_pages.wording import ACTIONS, ALARMS, cause

_ACTION_COLOURS = {"approve": BLUE, "refer": plots.AMBER, "decline": plots.PALE}


class Frequency(NamedTuple):
    """How often a cause or a rule came up. `shares` are of each month's decisions."""

    code: str
    counts: list[int]
    shares: list[float]


def render(
    book: Book, ageing: dict[str, Ageing], today: Today | None, since: int | None, until: int | None
) -> str:
    periods = months.periods(book.months)
    by_month = [book.months.get(at, Month()) for at, _ in periods]
    sizes = [month.actions.total() for month in by_month]
    versions, vintages = book.versions, gather_vintages(book, periods)
    binary = any(version.is_binary for version in versions)
    groupings = [counts.compare(name, periods, binary) for name, counts in book.groups.items()]
    policies = [version.stored.layer.credit_policy for version in versions if version.stored]
    review = gather_review(book, by_month)
    offers, final = gather_offers(book, by_month), final_decisions(book.applications)
    environment = page_environment("app.portfolio")
    environment.filters |= {
        "month": months.label,
        "day": months.iso_day,
        "duration": timestamps.duration_text,
        "moment": lambda moment: str(timestamps.to_text(moment))[:16].replace("T", " "),
    }
    return environment.get_template("portfolio.html").render(
        book=book,
        since=since,
        until=until,
        span=months.label(periods[0].month, periods[-1].month),
        periods=periods,
        by_month=by_month,
        sizes=sizes,
        decided=sum(sizes),
        binary=binary,
        versions=versions,
        vintages=vintages,
        ageing=ageing,
        today=today,
        is_warned=is_warned(ageing, today),
        review=review,
        groupings=groupings,
        final=final,
        biases=list(bias_warnings(final)),
        grades=gather_grades(book),
        offers=offers,
        mix=_mix(book, by_month),
        causes=_frequencies([month.causes for month in by_month], sizes),
        rules=_frequencies([month.rules for month in by_month], sizes),
        rule_texts={rule.code: rule.text for policy in policies for rule in policy.rules},
        headline=with_outlook(wording.headline(vintages, periods, binary), book, ageing, today),
        points=[
            *outlook_points(book, ageing),
            *wording.main_points(book, vintages, groupings),
            *review_points(review),
            *offer_points(offers),
        ],
        notes=list(wording.notes(book)),
        plots=plots,
        rolls=rolls,
        rate=rate,
        late_share=late_share,
        ALARMS=ALARMS,
        LOAN_KINDS=LOAN_KINDS,
        ACTIONS=ACTIONS,
        cause_titles={code: cause(code).title for month in by_month for code in month.causes},
        KINDS=KINDS,
        REVIEWED=REVIEWED,
        MOST_UNKNOWN=MOST_UNKNOWN,
    )


def _mix(book: Book, by_month: list[Month]) -> list[plots.PlotSeries]:
    actions = book.actions

    def counts(action: str) -> Sequence[float]:
        apart = [(month.halted + month.causes["brake"]) * (action == "refer") for month in by_month]
        return [month.actions[action] - n for month, n in zip(by_month, apart, strict=True)]

    classes = sorted(actions.keys() - _ACTION_COLOURS.keys())
    # The first colour is for approvals.
    mix = plots.coloured(((name, counts(name)) for name in classes), first=1)
    mix += [
        plots.PlotSeries(ACTIONS[action], colour, counts(action))
        for action, colour in _ACTION_COLOURS.items()
        if action in actions
    ]
    if any(braked := [month.causes["brake"] for month in by_month]):
        mix.append(plots.PlotSeries("Referred by the brake", plots.PURPLE, braked))
    if book.halted:
        halted = [month.halted for month in by_month]
        mix.append(plots.PlotSeries("Referred by the stop switch", plots.RED, halted))
    return mix


def _frequencies(by_month: list[Counter[str]], sizes: list[int]) -> list[Frequency]:
    return [
        Frequency(
            code,
            [counts[code] for counts in by_month],
            [counts[code] / max(size, 1) for counts, size in zip(by_month, sizes, strict=True)],
        )
        for code, _ in sum(by_month, Counter[str]()).most_common()
    ]
