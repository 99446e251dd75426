"""Holds the headline, which is about loans old enough to judge, against what has happened since."""

from collections.abc import Iterator

from app.ledger.timestamps import DAY
from app.portfolio import months
from app.portfolio.ageing import KINDS, Ageing
from app.portfolio.book import Book
from app.portfolio.rolls import CHARGED_OFF, UNKNOWN
from app.portfolio.today import Today
from app.portfolio.wording import Headline

MOST_ABSENT = 0.05  # of open loans, past which the opening says that the latest files lack them
STALE_DAYS = 62  # by which a monthly file is a whole month late


def with_outlook(
    past: Headline, book: Book, ageing: dict[str, Ageing], today: Today | None
) -> Headline:
    """Bad news of young loans takes the lead. Any other doubt only takes the reassurance away."""
    alarms = list(_alarms(ageing, today))
    if alarms:
        (title, lead), others = alarms[0], [text for _, text in alarms[1:]]
        others += [f"{past.title}."] * (past.tone == "below") + past.sentences
        return Headline("below", title, [lead], " ".join(others))
    if past.tone != "above":
        return past
    if today and today.certificate == "breached":
        doubt = f"a limit of {today.version} is breached"
    elif today and today.brake is not None:
        doubt = "the brake is on"
    elif book.loans.braked:
        doubt = "some loans were made under the brake"
    else:
        return past
    return Headline("unclear", f"{past.title}, but {doubt}", past.sentences)


def is_warned(ageing: dict[str, Ageing], today: Today | None) -> bool:
    """The warning is about today's young loans, of which a page on an earlier period has none."""
    has_young = any(aged.young for aged in ageing.values())
    return has_young and today is not None and today.early_warning.state == "warning"


def _alarms(ageing: dict[str, Ageing], today: Today | None) -> Iterator[tuple[str, str]]:
    if today and is_warned(ageing, today):
        yield "Loans are falling into arrears far above their curve", today.early_warning.text
    for kind, aged in ageing.items():
        if found := aged.excess:
            whose = "vintages" if kind == "automatic" else KINDS[kind]
            when = "in" if found.first == found.last else "from"
            yield (
                f"Young {whose} are defaulting far above their curve",
                f"The {KINDS[kind]} {when} {months.label(found.first, found.last)} have "
                f"{found.seen:,} defaults already. At the same age and predicted risk, older "
                f"vintages had about {found.expected:,.0f}.",
            )


def outlook_points(book: Book, ageing: dict[str, Ageing]) -> Iterator[str]:
    if braked := sum(sum(t.braked for t in m.bands.values()) for m in book.months.values()):
        yield (
            f"{braked:,} loan(s) were approved automatically under the brake. However well they "
            "do, they confirm no looser policy."
        )
    as_of = max((aged.as_of or 0 for aged in ageing.values() if aged.young), default=0)
    if 0 < as_of < book.now // DAY - STALE_DAYS:
        yield f"The servicing data ends on {months.iso_day(as_of)}, so later arrears are unknown."
    for kind, aged in ageing.items():
        standing = aged.whole_standing
        absent, reported = standing[UNKNOWN], standing[:CHARGED_OFF].sum()
        if aged.as_of and absent > MOST_ABSENT * (absent + reported):
            yield (
                f"The servicing files of {months.label(months.month_of(aged.as_of))} lack "
                f"{absent:,} of the {absent + reported:,} {KINDS[kind]} that may still be open. "
                "They count as unknown, and not as current."
            )
