"""Cells read as days since 1970. Times of day and time zones are left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scarf_core.arrays import Bools, Floats

PLACEHOLDER = -62_091.0  # 1800-01-01, which stands for 9999-12-31 and its like
_SPREADSHEET_EPOCH, _SAS_EPOCH = 25_569, 3_653
_SERIAL_1980 = 29_221
_TWENTY_YEARS = 7_305
_NUMBER_PLACEHOLDERS = (0, 999_912, 99_991_231, 99_999_999, 2_958_465, 2_936_549)
_MONTHS = (
    "january|januar|janvier|janv|janeiro|enero|ene|gennaio|gen|januari|jan",
    "february|februar|février|févr|fevereiro|fev|febrero|febbraio|februari|feb",
    "march|märz|mär|mrz|mars|março|marzo|maart|mrt|mar",
    "april|avril|avr|abril|abr|aprile|apr",
    "may|mai|maio|mayo|maggio|mag|mei",
    "june|juni|juin|junho|junio|giugno|giu|jun",
    "july|juli|juillet|juil|julho|julio|luglio|lug|jul",
    "august|août|agosto|ago|augustus|aug",
    "september|septembre|setembro|septiembre|settembre|sept|set|sep",
    "october|oktober|okt|octobre|outubro|out|octubre|ottobre|ott|oct",
    "november|novembre|novembro|noviembre|nov",
    "december|dezember|dez|décembre|déc|dezembro|diciembre|dicembre|dic|dec",
)
_TIME = (
    r"([t ,:]+\d{1,2}:\d\d(:\d\d)?|[ -]\d\d\.\d\d\.\d\d)([.,]\d+)? ?([ap]\.?m\.?)?"
    r" ?([+-]\d\d(:?\d\d)?)? ?(z|utc|[a-z]{2,3}t)?$"
)
# Rewrites that leave one spelling for each order of the parts. March becomes m3.
_REWRITES = (
    (r"^(9999|0001|0000)[-/.]\d+[-/.]\d+$|^\d+[-/.]\w+[-/.](9999|0001)$", "1800-01-01"),
    (r"^(mon|tues?|wed|wednes|thu|thurs|fri|sat|satur|sun)(day)?,? |'", ""),
    (r"(\d)(st|nd|rd|th)\b| de ", r"\1 "),
    *(
        (rf"^(\d*)[-/. ]*(?:{names})[-/., ]*(\d)", rf"\1 m{n} \2")
        for n, names in enumerate(_MONTHS, 1)
    ),
    *(
        (rf"^(\d{{4}})[- ]?q{n + 1}$|^q{n + 1}[-/ ]?(\d{{4}})$", rf"\1\2-{3 * n + 1}")
        for n in range(4)
    ),
    (r"^(\d{4}) ?[m年년] ?(\d\d?)[月월]?$", r"\1-\2"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?)[日일]$", r"\1-\2-\3"),
    (r"^(\d+)\. ?(\d+)\. ?(\d+)\.?$", r"\1-\2-\3"),
    (r"/", "-"),
    (r"^ |,", ""),
    (r"(m\d+ \d+)(?:-| +)", r"\1 "),
)
_PLAIN = ("%Y-%m-%d", "%Y-%m", "%m-%Y", "%d m%m %Y", "m%m %d %Y", "m%m %Y", "%Y m%m %d")
_SHORT = ("%d m%m %y", "m%m %d %y", "m%m %y")


@dataclass(frozen=True)
class DateCells:
    """Each cell's day under either order of day and month: NaN if it is no date."""

    day_first: Floats
    month_first: Floats
    is_dotted: bool = False

    @property
    def either(self) -> Floats:
        return np.asarray(np.fmax(self.day_first, self.month_first))

    @property
    def two_ways(self) -> Bools:
        """The cells for which the order matters."""
        return np.asarray(~np.isnan(self.either) & (self.day_first != self.month_first))

    @property
    def shown_order(self) -> bool | None:
        """Whether the day comes first, if some cells fit only one order and none only the other."""
        only_day = (np.isnan(self.month_first) & ~np.isnan(self.day_first)).any()
        only_month = (np.isnan(self.day_first) & ~np.isnan(self.month_first)).any()
        return None if only_day == only_month else bool(only_day)

    def order(self, given: bool | None, usual: bool | None = None) -> bool | None:
        """Whether the day is first: by the setting, the cells or training. Dots mean it is."""
        custom = True if self.is_dotted or not self.two_ways.any() else None
        return next((o for o in (given, self.shown_order, usual, custom) if o is not None), None)

    def days(self, day_first: bool) -> Floats:
        return self.day_first if day_first else self.month_first


def read_dates(texts: Sequence[str]) -> DateCells:
    cells = pd.Series([text[:60].casefold() for text in texts], dtype=object)
    cells = cells.where(cells.str.contains(r"\d\d\D|\D\d\d"), "").str.replace(_TIME, "", regex=True)
    places, distinct = pd.factorize(cells)
    plain = pd.Series(distinct, dtype=object)
    if not plain.any():
        return DateCells(*np.full((2, len(texts)), np.nan))
    is_dotted = (
        plain.str.match(r"\d\d?\. ?\d\d?\.").any() and not plain.str.match(r"\d\d?[-/]").any()
    )
    for pattern, rewritten in _REWRITES:
        plain = plain.str.replace(pattern, rewritten, regex=True)
    certain = _parsed(plain, *_PLAIN, *_SHORT)
    day_first, month_first = (
        np.fmax(certain, _parsed(plain, f"{order}-%Y", f"{order}-%y"))[places]
        for order in ("%d-%m", "%m-%d")
    )
    return DateCells(day_first, month_first, bool(is_dotted))


def counts_from_1960(numbers: Floats) -> bool:
    """As SAS and Stata do. Read as a spreadsheet's day numbers, these would all be before 1980."""
    serials = numbers[(numbers >= 10_000) & (numbers < 60_000)]
    return bool(len(serials) and serials.max() < _SERIAL_1980)


def numbers_as_days(numbers: Floats, *, years: bool) -> Floats:
    """Reads 20180501, 201805, a count of days, Unix seconds and, if asked, 2018."""
    days = np.where(np.isin(numbers, _NUMBER_PLACEHOLDERS), PLACEHOLDER, np.nan)
    serial = (numbers >= 10_000) & (numbers < 60_000)
    epoch = _SAS_EPOCH if counts_from_1960(numbers) else _SPREADSHEET_EPOCH
    days[serial] = np.floor(numbers[serial]) - epoch
    seconds = (numbers >= 5e8) & (numbers < 4e9)
    days[seconds] = numbers[seconds] // 86_400
    for scale, form in ((10_000, "%Y%m%d"), (100, "%Y%m"), (1, "%Y"))[: 2 + years]:
        if (compact := (numbers >= 1900 * scale) & (numbers < 2100 * scale)).any():
            days[compact] = _parsed(pd.Series(numbers[compact].astype(int).astype(str)), form)
    return days


def compact_dates(numbers: Floats) -> tuple[DateCells, str] | None:
    """Reads a column such as 210304 or 04032021, and gives its form.

    None if `numbers_as_days` is the better reading.
    """
    is_whole = (numbers > 100) & (numbers < 1e8) & (numbers == np.floor(numbers))
    if (digits := np.where(is_whole, numbers, 0)).max(initial=0) < 10_000:
        return None
    texts = pd.Series(digits.astype(int).astype(str))
    six, eight = texts.str.zfill(6).where(digits < 1e6, ""), texts.str.zfill(8)
    year_first = _parsed(six, "%y%m%d")
    readings = [
        (DateCells(year_first, year_first), "YYMMDD"),
        (DateCells(_parsed(six, "%d%m%y"), _parsed(six, "%m%d%y")), "DDMMYY or MMDDYY"),
        (DateCells(_parsed(eight, "%d%m%Y"), _parsed(eight, "%m%d%Y")), "DDMMYYYY or MMDDYYYY"),
    ]
    cells, form = max(readings, key=lambda reading: _merit(reading[0]))
    read, usual = _merit(cells)[0], numbers_as_days(numbers, years=True)
    rivals = np.sum(usual > PLACEHOLDER)
    # Counts of days pass for MMDDYY over years, but for YYMMDD only a month at a time.
    is_early = form == "YYMMDD" and read >= rivals and np.sum(digits[year_first > 0] < 6e4) > 31
    if rivals >= 0.9 * read and not is_early:
        return None
    days = np.where(np.isin(numbers, (*_NUMBER_PLACEHOLDERS, 999_999)), PLACEHOLDER, np.nan)
    return DateCells(np.fmax(cells.day_first, days), np.fmax(cells.month_first, days)), form


def _merit(cells: DateCells) -> tuple[int, bool, float]:
    """Days that are taken for years spread the loans over decades, or move them into the past."""
    days = max((side[~np.isnan(side)] for side in (cells.day_first, cells.month_first)), key=len)
    if not len(days):
        return 0, False, 0.0
    is_likely = (
        np.ptp(days) < _TWENTY_YEARS and days.max() <= np.datetime64("today").astype(int) + 1
    )
    return len(days), bool(is_likely), float(np.median(days))


def _parsed(cells: "pd.Series[str]", *formats: str) -> Floats:
    days = np.full(len(cells), np.nan)
    for form in formats:
        unread = np.isnan(days)
        found = pd.to_datetime(cells[unread], format=form, errors="coerce")
        whole = found.to_numpy().astype("datetime64[D]").astype(np.int64)
        days[unread] = np.where(whole >= PLACEHOLDER, whole, np.nan)  # NaT is the least number
    return days
