"""No outcome is undone by accident, and a breach follows the outcomes that stand."""

import tracemalloc

import pytest

from tests.ledger_traffic import monitoring, record
from tests.models import simulated_applications


@pytest.fixture
def send(scarf, tmp_path):
    def write_and_import(rows, *flags, header="decision_id,outcome", status=0):
        (tmp_path / "outcomes.csv").write_text("\n".join([header, *map(",".join, rows)]))
        return scarf(
            "outcomes", "import", tmp_path / "outcomes.csv", "--json", *flags, status=status
        )

    return write_and_import


def state(scarf):
    return scarf("monitor", "--json")["certificate"]["state"]


def test_an_old_file_undoes_no_default(ledger, scarf, send):
    ids = record(ledger, simulated_applications(400), days_ago=40)
    old, defaults = [(one, "0") for one in ids], [(one, "1") for one in ids[::3]]
    send(old), send(defaults)
    receipt = send(old)
    assert state(scarf) == "breached"
    assert (receipt["needs_correction"], receipt["corrected"]) == (ids[::3], 0)
    assert send([(ids[0], "not_booked")])["needs_correction"] == ids[:1]
    cured = send([(ids[0], "0", "2021-01-01")], header="decision_id,outcome,observed_at")
    assert cured["needs_correction"] == ids[:1]

    assert send(old, "--correction")["corrected"] == len(defaults)
    assert send(old, "--correction")["corrected"] == 0
    assert state(scarf) != "breached"
    kinds = [event["kind"] for event in scarf("audit", "--json")["events"]]
    assert [kinds.count(k) for k in ("breach", "correction", "breach_undone")] == [1, 134, 1]


def test_an_old_file_lowers_no_loss(ledger, send):
    (one,) = record(ledger, [{}])
    for loss in ("100", "5000", "100"):
        send([(one, "1", loss)], header="decision_id,outcome,loss")
    assert ledger.find(one).loss == 5000


def test_a_date_in_the_future_is_refused(http, ledger, send, sql):
    (one,) = record(ledger, [{}], days_ago=400)
    header = "decision_id,outcome,observed_at"
    assert "future" in send([(one, "0", "2162-03-01")], header=header, status=1)
    late = {"decision_id": one, "outcome": 0, "observed_at": "2162-03-01"}
    assert http.post("/outcomes", json={"outcomes": [late]}).status_code == 422
    assert ledger.find(one).outcome is None

    send([(one, "0", "2021-01-01")], header=header)
    sql("UPDATE outcomes SET observed_at = ?", 6 * 10**15)  # as release 1.1 stored it
    send([(one, "1", "2021-06-01")], header=header)
    assert ledger.find(one).outcome == "1"


def test_a_correction_outranks_a_later_report_once(http, ledger):
    (one,) = record(ledger, [{}])

    def report(outcome, day, **more):
        sent = {"decision_id": one, "outcome": outcome, "observed_at": f"2021-{day}-01", **more}
        http.post("/outcomes", json={"outcomes": [sent]}).raise_for_status()
        return ledger.find(one).outcome

    assert [report(1, "06"), report(0, "03"), report(0, "03", correction=True)] == ["1", "1", "0"]
    assert [report(1, "06"), report(1, "09"), report(0, "03", correction=True)] == ["0", "1", "1"]


@pytest.mark.parametrize(("purged_defaults", "is_breached"), [(0, False), (150, True)])
def test_corrections_undo_a_breach_after_a_purge_unless_it_took_the_evidence(
    ledger, scarf, send, purged_defaults, is_breached
):
    old = record(ledger, simulated_applications(1 + purged_defaults), days_ago=900)
    ids = record(ledger, simulated_applications(400), days_ago=40)
    wrong = ids[::50] if purged_defaults else ids[::3]
    send([(one, str(int(one in {*wrong, *old[1:]}))) for one in (*old, *ids)])
    assert state(scarf) == "breached"
    assert scarf("ledger", "purge", "--older-than-days", 800, "--yes", "--json")["purged"] == len(
        old
    )
    assert state(scarf) == "breached"
    send([(one, "0") for one in wrong], "--correction")
    assert (state(scarf) == "breached") == is_breached


@pytest.mark.parametrize("decisions", [50, 60])
def test_many_outcomes_for_one_application_get_a_small_reply(http, applications, decisions):
    batch = [{"application_id": "x", "features": sent} for sent in applications[:decisions]]
    http.post("/decide/batch", json={"applications": batch}).raise_for_status()
    reply = http.post(
        "/outcomes", json={"outcomes": [{"application_id": "x", "outcome": 1}] * 5000}
    )
    assert len(reply.content) < 3000
    assert [unclear["application_id"] for unclear in reply.json()["ambiguous"]] == ["x"]


def test_large_applications_are_read_a_few_at_a_time(ledger, store, scarf, tmp_path, applications):
    for sent in applications:
        record(ledger, [sent | {"loan_id": "x" * 250_000}])
    with monitoring(ledger, store) as look:
        for read in (look, lambda: scarf("ledger", "export", "--out", tmp_path / "all.jsonl")):
            tracemalloc.start()
            try:
                read()
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
            assert peak < 0.6 * 250_000 * len(applications)
        assert look().drift.rows == len(applications)
    assert len((tmp_path / "all.jsonl").read_bytes().splitlines()) == len(applications)


def test_an_old_file_of_corrections_undoes_no_later_default(ledger, send):
    ids = record(ledger, [{}] * 3)
    fixes, defaults = ([(one, label) for one in ids] for label in "01")
    send(fixes[1:]), send(defaults[:1]), send(fixes, "--correction"), send(defaults)
    assert send(fixes, "--correction")["needs_correction"] == ids
    assert [ledger.find(one).outcome for one in ids] == ["1"] * 3


@pytest.mark.parametrize(
    ("reports", "stands"),
    [
        ([(0, 6, None, False), (1, 7, None, False), (0, 6, None, True)], ("0", None)),
        ([(1, 6, None, False), (0, 6, None, True), (1, 6, None, True)], ("1", None)),
        ([(1, 6, 5000, False), (1, 6, 50, True), (1, 6, 5000, True)], ("1", 5000)),
        ([(1, 2, 5, False), (0, 2, None, True), (0, 9, None, False), (1, 8, 7, False)], ("1", 7)),
    ],
)
def test_a_correction_may_return_to_an_earlier_report(http, ledger, reports, stands):
    (one,) = record(ledger, [{}])
    for outcome, month, loss, correction in reports:
        sent = {"outcome": outcome, "observed_at": f"2021-0{month}-01", "correction": correction}
        body = {"outcomes": [sent | {"decision_id": one, "loss": loss}]}
        http.post("/outcomes", json=body).raise_for_status()
    assert (ledger.find(one).outcome, ledger.find(one).loss) == stands
