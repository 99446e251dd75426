"""Trains on the loans that an earlier policy booked, and judges the result on all applicants."""

import argparse

import numpy as np
import pandas as pd
from joblib import parallel_config
from scipy.special import expit

from benchmarks import books
from benchmarks.certificates import LIMIT, TREES, Run, describe, judged
from scarf_core.certification.applicants import UNAPPROVED, Applicant
from scarf_core.labels import UNBOOKED
from training.config import load_config
from training.data import table_from_frame
from training.pipeline import train

APPLICANTS = 16_000
FIRST_DAY, DAYS = 19_000, 730
BOOKS = ("cut_off", "knock_out", "loose", "underwriters", "braked")


def population(name: str, rows: int, rng: np.random.Generator):
    """Applicants in order of time, their true risks, whether each defaults, and who was approved.

    The earlier policy approves by a score that is not quite right. In `cut_off`, odds are three
    times as high past its cut-off. In `knock_out`, it also declines a debt ratio over 0.5, past
    which odds are six times as high. In `underwriters`, it refers the self-employed, whose odds are
    four times as high, to people who catch 90% of the defaults. `braked` is `knock_out`, with a
    stricter cut-off for the last sixth of the time, and with 30% of approvals not taken up. `loose`
    is `knock_out` with a cut-off so high that its own loans break the limit.
    """
    frame, log_odds = books.applicants(rows, rng)
    frame["debt_ratio"] = rng.beta(3, 5, rows).round(3)
    frame["self_employed"] = (rng.random(rows) < 0.2).astype(int)
    old_score = log_odds + 0.07 * (frame["years_employed"].to_numpy() - 6)
    approved = old_score < (-1.0 if name == "loose" else -2.2)
    if name == "cut_off":
        log_odds = log_odds + np.log(3) * ~approved
    elif name == "underwriters":
        log_odds = log_odds + np.log(4) * frame["self_employed"].to_numpy()
    else:
        is_indebted = frame["debt_ratio"].to_numpy() > 0.5
        log_odds, approved = log_odds + np.log(6) * is_indebted, approved & ~is_indebted
    risks = expit(log_odds)
    bad = rng.random(rows) < risks
    if name == "underwriters":
        passes = rng.random(rows) < np.where(bad, 0.1, 0.8)
        approved = np.where(frame["self_employed"] | ~approved, passes, approved)
    if name == "braked":
        approved &= (np.arange(rows) < rows * 5 / 6) | (old_score < -3.0)
    return frame, risks, bad, approved


def run(name: str, with_ledger: bool, seed: int, rows: int = APPLICANTS, **settings) -> Run:
    rng = np.random.default_rng([seed, 22])
    frame, _, bad, approved = population(name, rows, rng)
    labels = np.where(approved, bad, UNAPPROVED)
    if name == "braked":
        labels[approved & (rng.random(rows) < 0.3)] = UNBOOKED
    days = FIRST_DAY + np.linspace(0, DAYS, rows)
    loans = frame.assign(issued=pd.to_datetime(days // 1, unit="D"), bad=labels)[labels >= 0]
    flags = {"target": "bad", "max_bad_rate": LIMIT, "trees": TREES, "horizon_days": 0}
    config = load_config(None, flags | {"seed": seed} | settings)
    applicants = list(map(Applicant, frame.to_dict("records"), days, labels.tolist()))
    table = table_from_frame(loans, config.rules())
    version = train(table, config.settings(), applicants=applicants if with_ledger else None)
    future, risks, *_ = population(name, books.FUTURE, rng)
    return judged(version.model, version.summary.certificate, books.Book(loans, future, risks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books", nargs="*", default=BOOKS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=APPLICANTS)
    parser.add_argument("--family", default="robust-linear")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    with parallel_config("sequential"):
        for book in given.books:
            for flagged in (False, True):
                runs = [run(book, flagged, s, given.rows, family=given.family) for s in seeds]
                print(f"{book}{', --with-ledger' * flagged}: {describe(runs)}", flush=True)
