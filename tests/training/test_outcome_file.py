from datetime import UTC, datetime

import pytest

from scarf_core.errors import DataError
from training.data.outcomes import read_outcomes


def observed(tmp_path, *dates, day_first=None):
    rows = "".join(f"d{number},0,{date}\n" for number, date in enumerate(dates))
    (tmp_path / "o.csv").write_text(f"decision_id,outcome,observed_at\n{rows}")
    return [row.observed_at for row in read_outcomes(tmp_path / "o.csv", None, day_first)]


@pytest.mark.parametrize(
    "date",
    ["2026-03-31", "31/03/2026", "3/31/2026", "31 Mar 2026", "46112", "2026-03-31T02:00+02:00"],
)
def test_dates_are_read_as_people_write_them(tmp_path, date):
    assert observed(tmp_path, date, "") == [datetime(2026, 3, 31, tzinfo=UTC), None]


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    with pytest.raises(DataError, match="--day-first"):
        observed(tmp_path, "03/04/2026")
    assert observed(tmp_path, "03/04/2026", day_first=True)[0].month == 4
