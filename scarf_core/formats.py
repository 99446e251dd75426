"""How shares, sums and other numbers are written, in messages, the terminal and pages alike."""

ABSENT = "n/a"


def share(value: float | None, places: int = 1) -> str:
    """A measured share, as a percentage."""
    return ABSENT if value is None else f"{value:.{places}%}"


def share_in_words(value: float | None) -> str:
    """For a reader who would take 0.0% to mean none, and 100.0% to mean all."""
    if value is not None and 0 < value < 0.001:
        return "under 0.1%"
    return "over 99.9%" if value is not None and 0.999 < value < 1 else share(value)


def share_and_interval(estimate: float | None, low: float, high: float, places: int = 1) -> str:
    """With no estimate, the interval stands alone."""
    interval = f"{share(low, places)} to {share(high, places)}"
    return interval if estimate is None else f"{share(estimate, places)} ({interval})"


def percent(value: float) -> str:
    """A share that somebody chose, such as a limit, with the digits that they gave."""
    return f"{value * 100:.6g}%"


def money(value: float, cents: bool = True) -> str:
    """Large sums never show cents."""
    return f"{value:,.2f}" if cents and abs(value) < 10_000 else f"{value:,.0f}"


def money_in_words(value: float) -> str:
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if value >= size:
            return f"{value / size:,.1f} {word}"
    return money(value, cents=False)


def figure(value: float | None) -> str:
    """Three decimals for a score or a cost in small units, and two for sums of money."""
    if value is None:
        return ABSENT
    if 0 < abs(value) < 0.001:
        return f"{value:.5f}"
    return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.2f}"


def number(value: float) -> str:
    """An applicant's or a lender's own figure, unrounded."""
    return f"{value:,.12g}"
