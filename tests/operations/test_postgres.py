"""PostgreSQL as lenders run it: behind a pooler, with narrow roles, and with a standby."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psycopg
import pytest

from app.errors import LedgerUnavailableError
from app.ledger import timestamps, trial
from app.ledger.outbox import Outbox
from app.ledger.postgres import postgres_engine
from app.ledger.referrals import Selection, count_open
from app.ledger.seals.sealing import Sealer
from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict
from app.loans.reports import Report, record_outcomes
from tests.app.record.test_servicing import row, send
from tests.app.test_ledger import entries
from tests.disks import filled, small_disk
from tests.ledger_traffic import erase, purge, record
from tests.servers import PgBouncer, Postgres, Server, free_port, open_ledger, run_scarf, wait_until
from tests.traffic import traffic

MANUAL = Path(__file__).parents[2] / "docs/reference/ledger.md"
SETTINGS = (
    "SELECT current_setting('synchronous_commit'), current_setting('statement_timeout'),"
    " current_setting('idle_in_transaction_session_timeout')"
)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def every_check_writes(monkeypatch):
    monkeypatch.setattr(trial, "PROOF_SECONDS", 0)


def run_sql(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statements)


def set_default(postgres, url, setting):
    """As an administrator would, ending the sessions that still have the old one."""
    name = url.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} SET {setting}")
    postgres.sql(
        f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = '{name}'"
    )


def test_the_service_behind_pgbouncer_then_on_a_read_only_database(
    postgres, url, store, applications
):
    with PgBouncer(url) as pooler, Server(store.root, database_url=pooler.url) as server:
        with traffic([server.client() for _ in range(4)], applications) as seen:
            wait_until(lambda: seen.failures or len(seen.calls) > 80)
        assert not seen.failures
        assert "scarf_ledger_up 1" in server.http.get("/metrics").text

        for read_only, status, up in (("on", 503, 0), ("off", 200, 1)):
            set_default(postgres, url, f"default_transaction_read_only = {read_only}")
            wait_until(lambda up=up: f"scarf_ledger_up {up}" in server.http.get("/metrics").text)
            assert server.http.get("/health/ready").status_code == status
            reply = server.http.post("/decide", json={"features": applications[0]})
            assert reply.status_code == status
    with open_ledger(store.root, url) as ledger:
        stored = {one.decision_id for one in ledger.records()}
    assert stored == {one["decision_id"] for _, one in seen.decisions} | {
        reply.json()["decision_id"]
    }


def test_settings_hold_in_each_pooled_session_and_stay_in_none(postgres, url, tmp_path):
    set_default(postgres, url, "synchronous_commit = off")
    with PgBouncer(url) as pooler, open_ledger(tmp_path, pooler.url) as ledger:
        ledger.database.prepare()
        with psycopg.connect(pooler.url) as neighbour:  # holds the session that SCARF first had
            assert neighbour.execute(SETTINGS).fetchone() == ("off", "0", "0")
            with ledger.database.connection() as connection:
                assert connection.exec_driver_sql(SETTINGS).one() == ("on", "5s", "1min")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: record(ledger, [{}]), range(60)))
        assert ledger.recent_counts(100) == {"approve": 60}


def test_a_stricter_commit_is_left_alone(postgres, url, tmp_path):
    set_default(postgres, url, "synchronous_commit = remote_apply")
    with open_ledger(tmp_path, url) as ledger, ledger.database.connection() as connection:
        assert connection.exec_driver_sql(SETTINGS).scalar() == "remote_apply"


def test_a_connection_that_died_while_idle_fails_no_call(postgres, url, tmp_path):
    with open_ledger(tmp_path, url) as ledger:
        record(ledger, [{}])
        set_default(postgres, url, "work_mem = 4096")
        record(ledger, [{}])
        assert ledger.recent_counts(9) == {"approve": 2}


@pytest.mark.usefixtures("every_check_writes")
def test_the_documented_grants_are_enough_and_all_needed(url, store):
    roles = ("scarf_owner", "scarf_service", "scarf_retention")
    owner, service, keeper = (str(httpx.URL(url).copy_with(username=role)) for role in roles)
    run_sql(url, "".join(f"CREATE ROLE {role} LOGIN;" for role in roles))
    first, *grants = re.findall(r"^GRANT [^;]+;", MANUAL.read_text(), re.MULTILINE)
    run_sql(url, first)
    with open_ledger(store.root, service) as ledger:
        with pytest.raises(LedgerUnavailableError, match="grants"):
            ledger.check_writable()
        assert run_scarf("ledger", "migrate", database_url=owner).returncode == 0

    today = timestamps.to_text(timestamps.now())

    def serve():
        with open_ledger(store.root, service) as ledger:
            ledger.check_writable()
            (entry,) = entries(1, key=str(timestamps.now()))
            reply = '{"probability_of_default": 0.1}'
            ledger.append([entry._replace(model_checksum=store.checksum("v1"), reply=reply)])
            made = entry.decision_id
            assert send(ledger, row(None, 0, decision_id=made, as_of=today)).recorded
            record_outcomes(ledger.database, store, [Report(made, 1, loss=9)], by="test")
            record_verdict(
                ledger.database, made, NewVerdict("approve", note="Seen"), Reviewer("test")
            )
            record(ledger, [{}], decision="refer", causes=["halted"])
            assert ledger.find(made).outcome == "1"
            assert count_open(ledger.database, Selection(), 1)
            assert Sealer(ledger.database).seal()
            with ledger.database.connection() as connection:
                hold = "INSERT INTO holds SELECT max(sequence), 'ana', 0 FROM decisions"
                connection.exec_driver_sql(hold)
            outbox = Outbox(ledger.database, ["verdict"])
            outbox.start(0)
            outbox.defer(outbox.take(0), 0, 0)
        return made

    def retire(made):
        with open_ledger(store.root, keeper) as ledger:
            assert erase(ledger.database, decision_ids=[made]) == 1
            assert ledger.find(made).features is None
            assert purge(ledger.database, timestamps.now())

    run_sql(owner, "".join(grants))
    retire(serve())
    for grant in grants:
        run_sql(owner, grant.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
        with pytest.raises(LedgerUnavailableError, match=r"permission denied|USAGE"):
            retire(serve())
        run_sql(owner, grant)
    for needed in ("INSERT ON decisions", "USAGE ON decisions_sequence_seq"):
        run_sql(owner, f"REVOKE {needed} FROM scarf_service")
        with open_ledger(store.root, service) as ledger, pytest.raises(LedgerUnavailableError):
            ledger.check_writable()
        run_sql(owner, f"GRANT {needed} TO scarf_service")


def test_a_url_with_two_hosts_follows_the_one_that_can_be_written(postgres, tmp_path):
    def make_read_only(cluster, read_only):
        with psycopg.connect(cluster.url, autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {read_only}")
            connection.execute("SELECT pg_reload_conf()")
        wait_until(lambda: cluster.sql("SHOW transaction_read_only") == [(read_only,)])

    with Postgres() as other:
        ports = free_port(), httpx.URL(other.url).port, httpx.URL(postgres.url).port
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        with open_ledger(tmp_path, postgres.url) as ledger:
            ledger.database.prepare()
        with open_ledger(tmp_path, f"postgresql://scarf@{hosts}/postgres") as ledger:
            record(ledger, [{}])
            make_read_only(other, "on")
            with pytest.raises(LedgerUnavailableError, match="read-only"):
                wait_until(lambda: not record(ledger, [{}]))
            record(ledger, [{}, {}])
    assert postgres.sql("SELECT count(*) FROM decisions") == [(2,)]


@pytest.mark.parametrize(
    ("address", "host", "port", "password"),
    [
        ("postgres://me:p%40ss@a:1,b:2/loans?sslmode=require", "a,b", "1,2", "p@ss"),
        ("postgresql://me:x@[::1]:1,[::2]:2/loans", "::1,::2", "1,2", "x"),
        ("postgresql+psycopg://me:a/b@/loans?host=a:1&host=b:2", "a,b", "1,2", "a/b"),
    ],
)
def test_each_spelling_of_a_list_of_hosts(address, host, port, password):
    engine = postgres_engine(address, 1)  # which connects to nothing yet
    _, given = engine.dialect.create_connect_args(engine.url)
    wanted = {"host": host, "port": port, "password": password, "user": "me", "dbname": "loans"}
    assert given.items() >= wanted.items()


@pytest.mark.usefixtures("every_check_writes")
def test_a_missing_synchronous_standby_is_not_ready_and_costs_no_session(postgres, url, tmp_path):
    def require_standby(name):
        postgres.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        postgres.sql("SELECT pg_reload_conf()")

    with open_ledger(tmp_path, url) as ledger:
        ledger.check_writable()
    try:
        require_standby("absent")
        with (
            open_ledger(tmp_path, url, ledger_timeout_seconds=0.3) as ledger,
            pytest.raises(LedgerUnavailableError),
        ):
            wait_until(lambda: not ledger.check_writable(), 20)
        waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: not postgres.sql(waiting), 20)
    finally:
        require_standby("")


def test_a_full_tablespace_is_not_ready(postgres, tmp_path, applications):
    with (
        small_disk(megabytes=16) as disk,
        open_ledger(tmp_path, postgres.new_database(disk)) as ledger,
    ):
        try:
            ledger.check_writable()
            with filled(disk):
                with pytest.raises(LedgerUnavailableError, match="No space"):
                    wait_until(lambda: not record(ledger, applications[:1]))
                with pytest.raises(LedgerUnavailableError, match="No space"):
                    ledger.check_writable()
            ledger.check_writable()
        finally:
            with ledger.database.connection() as connection:
                name = connection.exec_driver_sql("SELECT current_database()").scalar()
            postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")
            postgres.sql(f"DROP TABLESPACE {name}")
