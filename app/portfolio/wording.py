"""The page's opening sentences, and its notes on what the figures leave out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from app.portfolio import months
from app.portfolio.book import Book
from app.portfolio.months import AxisMonth
from app.portfolio.totals import DefaultRates, LoanTotals, total
from app.portfolio.vintages import Vintages, pooled
from scarf_core.formats import money_in_words, share
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.fairness import impact_reading


class Headline(NamedTuple):
    """`tone` is a class of the pages' style sheet. `aside` is what worse news has displaced."""

    tone: str
    title: str
    sentences: list[str]
    aside: str = ""


def headline(vintages: Vintages, periods: list[AxisMonth], binary: bool) -> Headline:
    whole, found = vintages.whole, vintages.aged.comparison
    if not binary:
        text = "These models have more than two classes, so there are no approvals or defaults."
        return Headline("unclear", "Decisions by class", [text])
    if found is None:
        text = "No automatic approval stands in this period."
        return Headline("unclear", "No automatic approvals to judge", [text])
    if not whole.known:
        text = f"None of the {whole.count:,} loans approved automatically has an outcome yet."
        return Headline("unclear", "No outcomes have been reported", [text])
    if found.known_prediction is None:
        text = f"Of the loans approved automatically, {against(found)}."
        return Headline("unclear", "Erasure has left no prediction to compare with", [text])
    if vintages.bad_runs:
        return Headline("below", "Defaults ran well above prediction", _bad_runs(vintages, periods))
    scope = "so far" if vintages.aged.young else "in the vintages old enough to judge"
    sentences = [f"Of the loans approved automatically {scope}, {against(found)}."]
    mature = [
        (month.defaults / month.known, period.label)
        for month, period in zip(vintages.by_month, periods, strict=True)
        if month.status == "mature" and month.known >= FEWEST_ROWS
    ]
    if len(mature) > 1:
        (low, best), (high, worst) = min(mature), max(mature)
        sentences.append(f"The rate ranged from {share(low)} ({best}) to {share(high)} ({worst}).")
    if found.observed.low > found.predicted:
        return Headline("unclear", "Defaults ran above prediction", sentences)
    if found.is_floor:
        why = "It is too early" if vintages.aged.young else "Too many outcomes are missing"
        return Headline("unclear", f"{why} to judge defaults", sentences)
    if found.observed.high < found.predicted:
        return Headline("above", "Defaults ran below prediction", sentences)
    if found.observed.high > 2 * found.predicted:
        return Headline("unclear", "There are too few loans to judge defaults", sentences)
    return Headline("above", "Defaults were in line with prediction", sentences)


def _bad_runs(vintages: Vintages, periods: list[AxisMonth]) -> list[str]:
    sentences, loans = [], vintages.by_month
    for run in vintages.bad_runs:
        found = pooled(loans[run.start : run.stop])
        assert found is not None
        when = months.label(periods[run[0]].month, periods[run[-1]].month)
        text = f"Of the loans approved automatically {'from' if len(run) > 1 else 'in'} {when}, "
        times = found.observed.events / max(found.expected, 1e-9)
        text += f"{against(found)}, which is {times:,.1f} times as many."
        rates = [
            (seen.observed.low, _observed(seen), periods[at].label)
            for at in run
            if (seen := loans[at].comparison)
        ]
        if len(rates) > 1:
            _, highest, worst = max(rates)
            text += f" The worst vintage was {worst}, with {highest}."
        sentences.append(text)
    others = [m for at, m in enumerate(loans) if not m.young and not vintages.is_in_bad_run(at)]
    if rest := pooled(others):
        sentences.append(f"In the other vintages old enough to judge, {against(rest)}.")
    return sentences


def _observed(found: DefaultRates) -> str:
    return "at least " * found.is_floor + share(found.observed.estimate)


def against(found: DefaultRates) -> str:
    if found.known_prediction is None:
        return f"{_observed(found)} defaulted"
    return f"{_observed(found)} defaulted, against {share(found.predicted)} predicted"


def how_they_did(name: str, aged: LoanTotals) -> Iterator[str]:
    if aged.known and (found := aged.comparison):
        scope = "so far" if aged.young else "in the vintages old enough to judge"
        is_above = found.known_prediction is not None and found.observed.low > found.predicted
        beyond = " That is more than chance explains." * is_above
        yield f"Of the {name} {scope}, {against(found)}.{beyond}"


def main_points(book: Book, vintages: Vintages, groupings: list[dict[str, Any]]) -> Iterator[str]:
    whole = vintages.whole
    if whole.losses:
        part = f", or {share(whole.loss_rate, 2)} of their amounts" if whole.lent else ""
        part += ", and the true figure may be higher" * whole.loss_is_floor
        yield f"Reported losses on automatic approvals come to {money_in_words(whole.lost)}{part}."
    if (booked := book.loans).lent_is_floor:
        yield (
            f"{booked.unpriced:,} of {booked.count:,} loans have no usable amount. The "
            "money lost includes them, but the money approved and the share of it lost do not."
        )
    if lost := total(book.overruled.values()).lost:
        yield f"Loans that were booked with no recorded approval lost {money_in_words(lost)}."
    if whole.defaults_without_loss:
        yield (
            f"No loss was reported for {whole.defaults_without_loss:,} of {whole.defaults:,} "
            "defaults, so the money lost is not known in full."
        )
    if young := sum(bool(month.young) for month in vintages.by_month):
        yield f"{young:,} vintage(s) are immature, so their defaults and losses can still rise."
    if whole.count and any(v.is_binary and v.horizon_days is None for v in book.versions):
        yield "It is not known how long an outcome takes, so some loans may be too young to judge."
    aged = total(month for month in vintages.by_month if not month.young)
    if aged.missing and whole.known:
        yield f"{aged.missing:,} of the {aged.count:,} loans in older vintages have no outcome."
    if whole.known and whole.known == whole.defaults:
        yield "Only defaults have been reported, and no repayments."
    if book.halted:
        yield f"The stop switch referred {book.halted:,} application(s)."
    for grouping in groupings:
        for group in grouping["groups"]:
            if group["impact"] and impact_reading(group["impact"]) == "below":
                yield (
                    f"By {grouping['column']}, the group “{group['label']}” was approved "
                    f"{group['impact']['estimate']:.2f} times as often as "
                    f"“{grouping['reference']}”, which is under four fifths."
                )
    if book.misdated:
        yield (
            f"{book.misdated:,} decision(s) are stamped before 2001 or in the future. A clock was "
            "wrong, so they are left out of every figure."
        )


def notes(book: Book) -> Iterator[str]:
    versions, erased = book.versions, book.erased_loans
    if book.superseded:
        yield (
            f"{book.superseded:,} approval(s) gave way to another decision on the same "
            "application, such as a retry. They count as decisions, but not as loans."
        )
    if book.not_booked:
        yield f"{book.not_booked:,} approval(s) were never booked, and do not count as loans."
    if book.withdrawn:
        yield (
            f"{book.withdrawn:,} automatic approval(s) were declined by a person and have no "
            "outcome. They count as approvals in the mix and in the groups, but not as loans."
        )
    if book.erased:
        yield (
            f"{book.erased:,} decision(s) were erased. They count in volumes and the mix, but have "
            "no cause, rule, score, amount or group."
        )
    if erased.count:
        yield (
            f"{erased.count:,} of those were loans, with {erased.defaults:,} default(s). They stay "
            "in their vintages' default rates, where the month's mean stands in for their "
            "prediction. They are in no score band or grade, and in no sum of money."
        )
    if gone := [version for version in versions if not version.stored]:
        how = "The champion's labels, columns and horizon stand in for theirs."
        yield (
            f"The store no longer holds {', '.join(lost.name for lost in gone)} as it decided. "
            + (how if gone[0].schema else "There is no champion whose labels could stand in.")
        )
    for version in versions:
        if version.borrowed_amount:
            yield (
                f"{version.name} names no amount, so its loans' amounts are read from "
                f"“{version.borrowed_amount}”, as another version's are."
            )
    if book.unread_outcomes:
        yield (
            f"{book.unread_outcomes:,} outcome(s) have a label that no stored version explains, "
            "and count as missing."
        )
    if len({version.is_binary for version in versions}) > 1:
        yield "Versions with more than two classes approve nobody, which lowers approval rates."
