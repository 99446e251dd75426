"""Every reader of the ledger counts the same loans, however tangled their histories are."""

import json
import random
import shutil
import threading
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.ledger import timestamps
from app.ledger.records import Entry
from app.ledger.timestamps import DAY
from app.loans.reports import Report, record_outcomes
from app.loans.versions import DecidingVersions
from app.monitoring.monitor import Monitor
from app.monitoring.offers import TakenOffers
from app.portfolio.book import read_book
from app.portfolio.totals import total
from app.recalibration import evidence
from app.settings import Settings
from model_store import ModelStore
from tests.ledger_traffic import erase
from tests.models import small_version
from tests.servers import database_url, open_ledger
from tests.simulated_book import give_verdicts, report, with_horizon

NOW = timestamps.from_text("2026-06-15T12:00:00Z")
# Each version's labels for repaid and defaulted, and its horizon. v1 is the champion, and v4 is
# deleted, so v1 stands in for it. To v3, the champion's label for a default means repaid.
STORED = {"v1": (("0", "1"), 90), "v2": (("paid", "lost"), 30), "v3": (("1", "2"), 200.5)}
READ_AS = STORED | {"v4": STORED["v1"]}
UNDECIDED = "current"
LOANS = ("repaid", "defaulted", "unknown")


@dataclass
class Story:
    """One decision's history. `reports` are (observed at, label), and `verdicts` (at, verdict)."""

    version: str
    action: str
    decided_at: int
    horizon: int
    application_id: str | None = None
    reports: list = field(default_factory=list)
    stray_label: str | None = None  # recorded last, as while its version's folder was away
    verdicts: list = field(default_factory=list)
    is_erased: bool = False
    is_retried: bool = False
    takes_offer: bool = False

    @property
    def kind(self):
        return "offered" if self.takes_offer and self.action == "approve" else self.action

    @property
    def outcome(self):
        kept = [(at, label) for at, label in self.reports if label != UNDECIDED]
        defaults = [report for report in kept if report[1] == READ_AS[self.version][0][1]]
        return self.stray_label or (max(defaults or kept)[1] if kept else None)

    @property
    def label_means(self):
        repaid, defaulted = READ_AS[self.version][0]
        meanings = {repaid: "repaid", defaulted: "defaulted", "not_booked": "not_booked"}
        return meanings.get(self.outcome, "unknown")

    @property
    def status(self):
        given = [verdict for _, verdict in self.verdicts]
        if self.action == "approve":
            is_withdrawn = given[-1:] == ["decline"] and self.outcome is None
            return "withdrawn" if is_withdrawn else self.label_means
        was_lent = "approve" in given and self.outcome not in (None, "not_booked")
        return self.label_means if was_lent or given[-1:] == ["approve"] else "not_approved"

    @property
    def matured(self):
        by_person = self.action != "approve" and self.verdicts
        return NOW - (self.verdicts[0][0] if by_person else self.decided_at) >= self.horizon


def random_stories(rng, chosen_days):
    for number in range(400):
        version = rng.choice(list(READ_AS))
        labels, days = READ_AS[version]
        horizon = round((chosen_days or days) * DAY)
        edge = NOW - horizon + rng.choice((-1, 0, 1))
        at = rng.choice((edge, edge - DAY, NOW - rng.randrange(400 * DAY), NOW - 300 * DAY))
        action = rng.choice(("approve", "approve", "refer", "decline"))
        story = Story(version, action, NOW + 9 * DAY if rng.random() < 0.03 else at, horizon)
        if action == "approve" and story.decided_at == at and rng.random() < 0.1:
            story.application_id = f"A-{number}"
            yield replace(story, reports=[], verdicts=[], is_retried=True)
        elif rng.random() < (0.3 if action == "approve" else 0.8):
            first = max(story.decided_at, rng.choice((edge, at + rng.randrange(40 * DAY))))
            given = rng.choices(("approve", "decline"), (3, 2), k=rng.randint(1, 3))
            story.verdicts = [(first + n * DAY, verdict) for n, verdict in enumerate(given)]
        # They arrive in any order, so some are corrections and some are outdated.
        for day in rng.sample(range(9), rng.choice((0, 1, 1, 2, 3))):
            label = rng.choice((*labels, *labels, UNDECIDED, "not_booked"))
            if not (story.application_id and label == "not_booked"):
                story.reports.append((NOW - day * DAY, label))
        if not story.application_id:
            story.takes_offer = number % 6 == 0
            story.is_erased = rng.random() < 0.1
            if rng.random() < 0.15:
                story.stray_label = rng.choice(("0", "1", "lost", UNDECIDED))
        yield story


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    store, version = ModelStore(tmp_path_factory.mktemp("versions")), small_version()
    for labels, days in (*STORED.values(), (("a", "b"), 5)):
        schema = replace(version.model.schema, classes=labels, synonyms=(), undecided=(UNDECIDED,))
        relabelled = replace(version, model=replace(version.model, schema=schema))
        store.publish(with_horizon(relabelled, days), by="test")
    return store


def decide(ledger, published, stories, features):
    ids, entries = timestamps.new_decision_ids(NOW, len(stories)), []
    for decision_id, story in zip(ids, stories, strict=True):
        reply = {"takes_offer": {"amount": 1000}} if story.takes_offer else {}
        reply |= {"decision": story.action, "abstained": False, "decision_id": decision_id}
        reply |= {"model_version": story.version, "probability_of_default": 0.1}
        head = decision_id, story.decided_at, story.version, story.action, None, None, 0
        sent, checksum = json.dumps(features), published.checksum(story.version)
        entries.append(Entry(*head, story.application_id, sent, json.dumps(reply), checksum))
    ledger.append(entries)
    return ids


def follow_up(ledger, stories, ids):
    rows = [({"sequence": n}, story) for n, story in enumerate(stories, 1)]
    by_id = list(zip(ids, stories, strict=True))
    reports = [Report(one, label, at) for one, story in by_id for at, label in story.reports]
    receipt = record_outcomes(ledger.database, ledger.store, reports, "test")
    assert min(receipt.corrected, receipt.outdated, receipt.pending) > 0
    report(ledger, [(row, story.stray_label, None) for row, story in rows if story.stray_label])
    give_verdicts(ledger, [(row, given, at) for row, story in rows for at, given in story.verdicts])
    erase(ledger.database, decision_ids=[one for one, story in by_id if story.is_erased])


def statuses(stories):
    return Counter(story.status for story in stories)


def check_monitor(snapshot, approvals):
    found, counts = snapshot.matured, statuses(approvals)
    assert (found.repaid, found.defaulted, found.unknown) == tuple(counts[name] for name in LOANS)
    assert found.not_booked == counts["not_booked"] + counts["withdrawn"]


def check_recalibration(found, approvals):
    counts, whole = statuses(approvals), statuses(s for s in approvals if not s.is_erased)
    assert Counter(found.labels.tolist()) == Counter({0: whole["repaid"], 1: whole["defaulted"]})
    left_out = Counter(found.left_out)
    assert left_out["no_outcome"] == counts["unknown"]
    loans = len(found.labels) + left_out["no_outcome"] + left_out["erased"]
    assert loans == sum(counts[name] for name in LOANS)


def check_review(found, cases):
    whole, erased = (statuses(s for s in cases if s.is_erased is flag) for flag in (False, True))
    assert (found.repaid, found.defaulted, found.unknown) == tuple(whole[name] for name in LOANS)
    assert found.erased == sum(erased[name] for name in LOANS)
    assert found.erased_defaults == erased["defaulted"]


def check_portfolio(book, stories):
    """It counts young loans too. A retry, which is unknown to the others, it counts apart."""
    dated = [story for story in stories if story.decided_at <= NOW]
    assert book.superseded == sum(story.is_retried for story in dated)
    loans = [s for s in dated if s.status in LOANS and not s.is_retried]
    for kind in ("approve", "offered", "refer", "decline"):
        found = total(
            (m.by_people | {"approve": total(m.bands.values()), "offered": m.offered})[kind]
            for m in book.months.values()
        )
        wanted = [story for story in loans if story.kind == kind]
        counts = statuses(wanted)
        assert found.count - found.young == sum(story.matured for story in wanted)
        assert (found.defaults, found.missing) == (counts["defaulted"], counts["unknown"])
    # With them are the loans that were booked although nobody approved.
    erased = Counter(
        story.label_means
        for story in dated
        if story.is_erased and (story.status in LOANS or story.outcome)
    )
    found = book.erased_loans
    assert (found.defaults, found.missing) == (erased["defaulted"], erased["unknown"])


def check_offers(ledger, stories):
    """The live test counts young loans too, and the erased ones apart."""
    taken = TakenOffers(ledger.database, ledger.store)
    taken.catch_up(len(stories), threading.Event())
    loans = [story for story in stories if story.kind == "offered" and story.status in LOANS]
    assert taken.count.loans + taken.count.erased == len(loans) > 0
    assert taken.count.defaulted == statuses(s for s in loans if not s.is_erased)["defaulted"]


def check_export(out, stories):
    command = ["ledger", "export", "--store", str(out.parent), "--out", str(out)]
    assert CliRunner().invoke(build_cli(), command, catch_exceptions=False).exit_code == 0
    if out.suffix == ".parquet":
        rows = pq.read_table(out).to_pylist()
    else:
        rows = map(json.loads, out.read_text().splitlines())
    assert [(row["loan_status"], row["matured"]) for row in rows] == [
        (story.status, story.matured if story.status in LOANS else None) for story in stories
    ]


@pytest.mark.parametrize(
    ("seed", "database"), [*((seed, "sqlite") for seed in range(4)), (4, "postgresql")]
)
def test_every_reader_counts_the_loans_that_the_histories_imply(
    seed, database, published, applications, tmp_path, monkeypatch
):
    chosen_days = 60 if seed % 4 == 3 else None
    stories = list(random_stories(random.Random(seed), chosen_days))
    matured = [story for story in stories if story.matured]
    shutil.copytree(published.root, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "v4")
    monkeypatch.setattr(timestamps, "now", lambda: NOW)
    monkeypatch.setattr(evidence, "MOST_UNKNOWN", 1)
    settings = Settings(outcome_horizon_days=chosen_days, window=1)

    with database_url(database) as url, open_ledger(tmp_path, url) as ledger:
        for name, value in (("DATABASE_URL", url), ("OUTCOME_HORIZON_DAYS", chosen_days)):
            if value:
                monkeypatch.setenv(f"SCARF_{name}", str(value))
        store, ids = ledger.store, decide(ledger, published, stories, applications[0])
        versions = [store.load(name) for name in STORED]
        with (
            closing(Monitor(ledger.database, store, settings)) as running,
            closing(Monitor(ledger.database, store, settings)) as fresh,
        ):
            for version in versions:
                running.snapshot(version)
            follow_up(ledger, stories, ids)
            for version in versions:
                approvals = [s for s in matured if (s.version, s.kind) == (version.name, "approve")]
                for monitor in (running, fresh):
                    check_monitor(snapshot := monitor.snapshot(version), approvals)
                    reviews = snapshot.review.matured
                    check_review(reviews.referrals, [s for s in matured if s.action == "refer"])
                    check_review(reviews.declines, [s for s in matured if s.action == "decline"])
                days = snapshot.outcome_horizon_days
                check_recalibration(evidence.recorded(store, ledger, version, days), approvals)
        book = read_book(ledger.database, DecidingVersions(store, NOW, chosen_days), None, None)
        check_portfolio(book, stories)
        check_offers(ledger, stories)
        check_export(tmp_path / ("out.parquet" if seed % 2 else "out.jsonl"), stories)
