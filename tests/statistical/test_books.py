"""A quick form of `benchmarks.certificates` and `benchmarks.loss_limit`."""

from dataclasses import asdict

import pytest

from benchmarks.certificates import CASES
from benchmarks.loss_limit import certified_runs
from tests.models import UNTUNED

QUICK = {"trees": 40} | {f"forest.{name}": value for name, value in asdict(UNTUNED).items()}


def runs_of(case, count=3):
    function, *arguments = CASES[case]
    return [function(*arguments, seed, **QUICK) for seed in range(count)]


@pytest.mark.parametrize("book", ["immature", "repeated", "undersampled", "doubling", "leaking"])
def test_with_its_flag_a_book_gets_a_true_and_useful_certificate(book):
    runs = runs_of(f"{book}, flagged")
    assert sum(run.live and not run.is_false and run.approved > 1 / 3 for run in runs) >= 2
    assert sum(bool(run.doubts) for run in runs) <= 1


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("immature", "immature"),
        ("repeated", "repeated_borrowers"),
        ("leaking", "leak"),
        ("refreshed, flagged", "leak"),
        ("tripling", "drift"),
    ],
)
def test_without_a_flag_that_settles_it_a_book_raises_its_doubt(case, kind):
    (run,) = runs_of(case, 1)
    assert kind in run.doubts
    assert not run.live
    assert case != "leaking" or run.approved <= 0.02


def test_independent_rows_raise_no_doubt():
    assert not any(run.doubts for run in runs_of("independent"))


def test_a_shock_late_in_the_ledger_gives_no_false_child():
    assert not any(run.is_false for run in runs_of("shock"))


@pytest.mark.parametrize("varied", [False, True])
def test_the_limit_on_money_is_valid_and_within_reach(varied):
    assert certified_runs(300, 2000, 1.001, varied) <= 25
    assert certified_runs(20, 10_000, 0.7, varied) >= 14
