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


def rows_of(tmp_path, *lines, **options):
    (tmp_path / "o.csv").write_text("\n".join(["application_id,outcome,loss", *lines]), "utf-8")
    return read_outcomes(tmp_path / "o.csv", None, None, **options)


def test_losses_are_read_as_money_and_ids_as_written(tmp_path):
    rows = rows_of(tmp_path, '007,1,"$1,250.50"', "1e3,1,$0", "8,1,", "9,,soon")
    assert [(row.application_id, row.loss) for row in rows[:3]] == [
        ("007", 1250.5),
        ("1e3", 0),
        ("8", None),
    ]
    assert rows_of(tmp_path, "1,1,1.250", decimal=",")[0].loss == 1250


@pytest.mark.parametrize("loss", ["-5", "(5)", "45%", "inf", "some"])
def test_a_loss_that_is_no_sum_of_money_is_refused(tmp_path, loss):
    with pytest.raises(DataError, match="line 3"):
        rows_of(tmp_path, "1,1,10", f"2,1,{loss}")


def test_long_ids_that_a_spreadsheet_rounded_are_refused(tmp_path):
    assert len(rows_of(tmp_path, *(f"123456789012345{n}0,1," for n in range(3)))) == 3
    with pytest.raises(DataError, match="rounded"):
        rows_of(tmp_path, *(f"12345678901234{n}00,1," for n in range(3)))
