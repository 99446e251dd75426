"""An outcome's time of day decides which of two reports on one day stands."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from scarf_core.errors import DataError
from tests.servers import Server, run_scarf
from tests.training.test_outcome_file import observed
from training.data.outcomes import read_outcomes

AFTERNOON, MORNING = datetime(2025, 3, 17, 15, 30), datetime(2025, 3, 17, 8, 45)


def in_zone(frame, zone):
    return frame.assign(observed_at=frame.observed_at.dt.tz_localize(UTC).dt.tz_convert(zone))


def in_seconds(frame):
    return frame.astype({"observed_at": "datetime64[s]"})


WRITERS = {
    "dotted.csv": lambda frame, path: frame.to_csv(path, date_format="%d.%m.%Y %H:%M", index=False),
    "us.csv": lambda frame, path: frame.to_csv(path, date_format="%m/%d/%Y %I:%M %p", index=False),
    "naive.parquet": lambda frame, path: frame.to_parquet(path),
    "seconds.parquet": lambda frame, path: in_seconds(frame).to_parquet(path),
    "zoned.parquet": lambda frame, path: in_zone(frame, "Pacific/Auckland").to_parquet(path),
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "stata.dta": lambda frame, path: frame.to_stata(path, convert_dates={"observed_at": "tc"}),
}


def default_then_older_repayment(folder, name, decision_id="d1"):
    columns = {"decision_id": decision_id, "outcome": [1, 0], "observed_at": [AFTERNOON, MORNING]}
    WRITERS[name](pd.DataFrame(columns), folder / name)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_keeps_the_time(tmp_path, name):
    rows = read_outcomes(default_then_older_repayment(tmp_path, name), None, None)
    assert [row.observed_at for row in rows] == [
        moment.replace(tzinfo=UTC) for moment in (AFTERNOON, MORNING)
    ]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("17.03.2025 15:30", "17T15:30"),
        ("17. 3. 2025, 15.30 Uhr", "17T15:30"),
        ("17. 03.25", "17T00:00"),
        ("17/03/2025 15h30", "17T15:30"),
        ("17/03/2025 8:45:07,25", "17T08:45:07.25"),
        ("17/03/2025 24:00", "18T00:00"),
        ("3/17/2025 3:30 PM", "17T15:30"),
        ("3/17/2025 12:05 a.m.", "17T00:05"),
        ("3/17/25 12:05pm", "17T12:05"),
        ("March 17, 2025 at 3\u202fPM", "17T15:00"),
        ("3/17/2025 9:30 PM EDT", "18T01:30"),
        ("17.03.2025 00:30 CET", "16T23:30"),
        ("17.03.2025 15:30 GMT+1", "17T14:30"),
        ("17.03.2025 15:30 +05:30 IST", "17T10:00"),
        ("Mon, 17 Mar 2025 15:30:00 -0330", "17T19:00"),
        ("17MAR2025:15:30:00", "17T15:30"),
        ("17-MAR-25 03.30.00.000000 PM", "17T15:30"),
        ("2025-03-17-15.30.00.000000", "17T15:30"),
        ("2025-03-17 15.30", "17T15:30"),
        ("2025-03-17 8:45", "17T08:45"),
        ("2025-03-17 15:30:00 UTC", "17T15:30"),
        ("2025-03-17 03:30:00.000000 PM +01:00", "17T14:30"),
        ("20250317T153000Z", "17T15:30"),
        ("2025年3月17日 15:30", "17T15:30"),
        ("45733.6458333333", "17T15:30"),
    ],
)
def test_times_are_read_as_people_and_programs_write_them(tmp_path, text, utc):
    assert observed(tmp_path, f'"{text}"') == [datetime.fromisoformat(f"2025-03-{utc}Z")]


@pytest.mark.parametrize(
    "time", ["25:00", "24:30", "15:61", "15:30 AM", "15:30 IST", "15:30 +25:00", "15:30 16:30"]
)
def test_a_time_that_is_not_certain_is_refused_and_never_dropped(tmp_path, time):
    with pytest.raises(DataError, match="Line 3, observed_at"):
        observed(tmp_path, "17.03.2025 08:45", f"17.03.2025 {time}")


def test_an_imported_default_stands_against_that_mornings_repayment(tmp_path, store, applications):
    with Server(store.root) as server:
        for name in ("dotted.csv", "zoned.parquet"):
            decided = server.http.post("/decide", json={"features": applications[0]}).json()
            path = default_then_older_repayment(tmp_path, name, decided["decision_id"])
            done = run_scarf("outcomes", "import", path, "--store", store.root, "--json")
            assert done.returncode == 0, done.stderr
            receipt = json.loads(done.stdout)
            assert (receipt["recorded"], receipt["outdated"], receipt["corrected"]) == (1, 1, 0)
