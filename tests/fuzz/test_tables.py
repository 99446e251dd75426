"""A damaged table or configuration is read or refused, and is never a fault."""

import gzip
import io
import json
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, note

from scarf_core.errors import ScarfError
from tests.fuzz.damage import NUMBERS, TEXTS, damaged_bytes, damaged_document
from tests.fuzz.effort import fuzzing, randoms
from tests.training.data.loan_files import as_text, book, learn, load, saved
from training.config import load_config
from training.data import ColumnRules, load_table, read_applications
from training.data.files.source import Layout
from training.data.outcomes import read_outcomes
from training.data.servicing_file import read_servicing_file

BOOK = book(opened=["2021-03-04", "2022-11-30", "2023-01-15"], rate=["5%", "7.5%", ""])[:120]
SAS = Path(__file__).parents[1] / "fixtures" / "sas"
OUTCOMES = pd.DataFrame(
    {
        "decision_id": ["", "019b", ""] * 20,
        "application_id": ["A-1", "", "17"] * 20,
        "outcome": ["1", "0", "not_booked"] * 20,
        "observed_at": ["2024-05-06", "2024-05-06T07:08:09Z", ""] * 20,
        "loss": ["1,250.50", "0", ""] * 20,
    }
)
SERVICING = pd.DataFrame(
    {
        "application_id": ["A-1", "A-2", "17"] * 20,
        "as_of": ["2024-05-31", "2024-06-30", "2024-06-30"] * 20,
        "days_past_due": ["0", "35", ""] * 20,
        "charged_off": ["no", "", "yes"] * 20,
        "loss": ["", "0", "1,250.50"] * 20,
    }
)
CONFIG = {
    "target": "defaulted",
    "bad": 1,
    "drop": ["id"],
    "trees": 20,
    "seed": 1,
    "robust_budget": 0.1,
    "kinds": {"region": "category"},
    "special_codes": {"balance": [-1, 9999]},
    "costs": {"bad_approval": {"share": 0.4}, "good_decline": 9, "review": 5, "amount": "amount"},
    "limits": {"max_bad_rate": 0.05, "confidence": 0.9},
    "forest": {"leaf_size": 10, "nudge": 0.1, "split_share": 0.3},
    "reasons": {"R1": {"features": ["balance"], "text": "Balance is high"}},
    "rules": [{"code": "R", "when": "balance < 0", "action": "refer", "text": "Overdrawn"}],
    "required": ["region"],
    "labels": {"balance": "Account balance"},
    "safer_when_higher": ["balance"],
    "boosted": {"leaves": 4},
    "horizon_days": 365,
    "as_of": "2024-05-06",
    "population_bad_rate": 0.05,
    "loss_given_default": 0.5,
    "encoding": "cp1252",
    "derived": {"room": "limit - balance"},
    "sources": {"balance": "account.balance"},
    "cutoffs": {"approve_up_to": 0.04, "decline_from": 0.07},
    "grades": [{"name": "A", "up_to": 0.02, "terms": {"apr": 7.9}}, {"name": "B", "up_to": 1}],
    "offers": {"lowest": 1000, "step": 500, "highest": 9000},
    "notice": {"template": "{% for reason in reasons %}{{ reason.text }}{% endfor %}"},
}


def written(write, **options):
    file = io.BytesIO()
    write(file, **options or {"index": False})
    return file.getvalue()


def with_damaged_cells(rng, _, table=BOOK):
    frame, name = table.astype(object), rng.choice(list(table))
    rows = rng.sample(range(len(frame)), rng.choice((1, 3, 60, len(frame))))
    values = rng.sample(NUMBERS + TEXTS, rng.choice((1, 2, 5)))
    note(f"{len(rows)} cells of {name} become {values!r:.200}")
    frame.loc[rows, name] = np.array([rng.choice(values) for _ in rows], object)
    return as_text(frame, rng.choice(",;\t")).encode(errors="surrogatepass")


def with_damaged_member(rng, content):
    """Damage inside an archive whose checksums hold."""
    file = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(file, "w") as new:
        chosen = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 6])
        note(chosen)
        for name in old.namelist():
            member = old.read(name)
            new.writestr(ZipInfo(name), damaged_bytes(rng, member) if name == chosen else member)
    return file.getvalue()


AS_STATA = {"write_index": False, "time_stamp": pd.Timestamp("2024-05-06")}
FORMS = {
    "csv": (lambda: as_text(BOOK).encode(), damaged_bytes),
    "csv cells": (lambda: as_text(BOOK).encode(), with_damaged_cells),
    "utf-16": (lambda: as_text(BOOK, "\t").encode("utf-16"), damaged_bytes),
    "gzip": (lambda: gzip.compress(as_text(BOOK).encode(), mtime=0), damaged_bytes),
    "parquet": (lambda: written(BOOK.to_parquet, index=False, compression=None), damaged_bytes),
    "xlsx": (lambda: written(BOOK.to_excel), damaged_bytes),
    "xlsx members": (lambda: written(BOOK.to_excel), with_damaged_member),
    "stata": (lambda: written(BOOK.to_stata, version=118, **AS_STATA), damaged_bytes),
    "old stata": (lambda: written(BOOK.to_stata, **AS_STATA), damaged_bytes),
}


@pytest.mark.parametrize("form", FORMS)
def test_damaged_tables(tmp_path, form):
    write, damage = FORMS[form]
    content, schema = write(), learn(BOOK).schema
    assert len(load(tmp_path, content).rows) == len(BOOK)

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        damaged = damage(rng, content)
        with suppress(ScarfError):
            assert not np.isinf(load(tmp_path, damaged).rows).any()
        with suppress(ScarfError):
            for chunk in read_applications(saved(tmp_path, damaged), schema):
                assert chunk.rows.shape == (len(chunk.lines), len(schema.inputs))
                assert not np.isinf(chunk.rows).any()

    check()


@pytest.mark.parametrize("name", ["loans.sas7bdat", "loans.xpt"])
def test_damaged_sas_files(tmp_path, name):
    content, rules = (SAS / name).read_bytes(), ColumnRules("bad")

    @fuzzing(0.4)
    @given(randoms)
    def check(rng):
        path = saved(tmp_path, damaged_bytes(rng, content))
        with suppress(ScarfError):
            assert not np.isinf(load_table(path, rules).rows).any()

    check()


def test_damaged_files_of_outcomes(tmp_path):
    def read(content):
        return read_outcomes(saved(tmp_path, content), None, None)

    content = as_text(OUTCOMES).encode()
    assert read(content)[0].loss == 1250.5

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        for damaged in (damaged_bytes(rng, content), with_damaged_cells(rng, None, OUTCOMES)):
            with suppress(ScarfError):
                assert all(own.loss is None or 0 <= own.loss < np.inf for own in read(damaged))

    check()


def test_damaged_servicing_files(tmp_path):
    def read(content):
        return read_servicing_file(saved(tmp_path, content), Layout())

    content = as_text(SERVICING).encode()
    assert read(content).loss[2] == 1250.5

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        for damaged in (damaged_bytes(rng, content), with_damaged_cells(rng, None, SERVICING)):
            with suppress(ScarfError):
                found = read(damaged)
                assert not (np.isinf(found.loss) | (found.loss < 0)).any()
                assert len(found.loan) == len(found.day) == len(found.days_past_due)

    check()


@pytest.mark.parametrize("place", ['r="ce999999"', "r='CE999999'", 's="0" r="CE999999"'])
def test_a_far_off_cell_is_refused_however_its_place_is_spelt(tmp_path, place):
    with ZipFile(io.BytesIO(written(BOOK.to_excel))) as old, ZipFile(tmp_path / "far", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'r="A121"', place.encode()))
    with pytest.raises(ScarfError, match="far-off cells"):
        load(tmp_path, (tmp_path / "far").read_bytes())


def as_toml(value, top=False):
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()]
        return "\n".join(pairs) if top else f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def test_damaged_configurations(tmp_path):
    def read(content):
        config = load_config(saved(tmp_path, content, "scarf.toml"), {"costs.review": None})
        config.settings().costs_for(2)
        return config.rules().spelt_as(list(BOOK))

    text = as_toml(CONFIG, top=True)
    assert read(text).amount == "amount"

    @fuzzing(2)
    @given(randoms)
    def check(rng):
        with suppress(ScarfError):
            read(damaged_bytes(rng, text.encode()))
        with suppress(ScarfError):
            read(as_toml(damaged_document(rng, CONFIG), top=True))

    check()
