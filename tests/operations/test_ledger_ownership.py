"""A store knows its ledger, so no command and no service acts on another."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from app.errors import WrongLedgerError
from app.ledger.ownership import LEDGER_FILE, LINK_FILE
from app.product.lineup import ALONE, prepare_ledgers
from app.settings import Settings
from model_store import ModelStore
from scarf_core.errors import SettingsError
from tests.in_process import worker_on_a_thread
from tests.ledger_traffic import record
from tests.models import small_version
from tests.servers import Postgres, open_ledger


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(autouse=True)
def serve_leaves_logging_alone(monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def other(tmp_path):
    other = ModelStore(tmp_path / "other")
    other.publish(small_version(seed=1), "test")
    return other


def start(stores, url):
    prepare_ledgers(
        {name: store.root for name, store in stores.items()}, Settings(database_url=url)
    )


def worker_for(stores, url):
    start(stores, url)
    return worker_on_a_thread({n: store.root for n, store in stores.items()}, database_url=url)


def decide(store, url, count=1):
    with open_ledger(store.root, url) as ledger:
        return record(ledger, [{"amount": 1}] * count)


def decisions(store, url):
    with open_ledger(store.root, url) as ledger:
        return len(list(ledger.records()))


def test_without_the_url_no_command_takes_an_old_file_for_the_ledger(store, url, scarf, tmp_path):
    (old,) = decide(store, None)
    start({ALONE: store}, url)
    for command in (["ledger", "erase", "--decision-id", old], ["monitor"], ["serve", "--port=0"]):
        assert "keeps its ledger in PostgreSQL" in scarf(*command, status=1)
    assert scarf("backup", "--out", tmp_path / "copy", "--json")["decisions"] is None
    assert not (tmp_path / "copy" / LEDGER_FILE).exists()
    assert decisions(ModelStore(tmp_path / "copy"), url) == 0
    scarf("ledger", "attach", "--sqlite")
    assert decisions(store, url) == 1


def test_a_store_and_a_ledger_that_are_not_each_others_are_refused(
    store, other, postgres, url, scarf, monkeypatch
):
    start({ALONE: store}, url)
    (mine,) = decide(store, url)
    elsewhere, empty = postgres.new_database(), postgres.new_database()
    start({ALONE: other}, elsewhere)
    stranger = ModelStore(other.root.with_name("stranger"))
    for wrong_store, wrong_url in (
        (other, url),
        (stranger, url),
        (store, elsewhere),
        (store, empty),
    ):
        monkeypatch.setenv("SCARF_DATABASE_URL", wrong_url)
        command = "ledger", "erase", "--decision-id", mine, "--store", wrong_store.root
        assert "scarf ledger attach" in scarf(*command, status=1)
        with pytest.raises(WrongLedgerError):
            start({ALONE: wrong_store}, wrong_url)
    with psycopg.connect(empty) as connection:
        assert connection.execute("SELECT to_regclass('decisions')").fetchone() == (None,)

    monkeypatch.setenv("SCARF_DATABASE_URL", url)
    link = (store.root / LINK_FILE).read_text()
    scarf("ledger", "attach")
    assert (store.root / LINK_FILE).read_text() == link
    assert "another store's" in scarf("ledger", "attach", "--store", other.root, status=1)
    scarf("ledger", "attach", "--force", "--store", other.root)
    assert decisions(other, url) == 1
    with pytest.raises(WrongLedgerError):
        decisions(store, url)


def test_a_store_is_known_by_its_versions_when_either_side_forgets(store, url):
    start({ALONE: store}, url)
    decide(store, url)
    link = (store.root / LINK_FILE).read_text()
    with psycopg.connect(url) as connection:
        connection.execute("COMMENT ON TABLE decisions IS NULL")
    start({ALONE: store}, url)
    (store.root / LINK_FILE).unlink()
    start({ALONE: store}, url)
    assert (store.root / LINK_FILE).read_text() == link


def test_stores_of_today_become_products_with_their_ledgers(store, other, url, tmp_path):
    decide(store, url, 3)  # as release 1.1 left it, with nothing that ties the two
    decide(other, None, 2)
    new = ModelStore(tmp_path / "new")
    stores = {"new": new, "auto": other, "cards": store}
    for _ in range(2):
        start(stores, url)
        assert [decisions(one, url) for one in stores.values()] == [0, 2, 3]
    start({"renamed": new}, url)
    assert '"scarf_new"' in (new.root / LINK_FILE).read_text()


def test_a_copied_store_is_no_second_product_until_it_has_a_ledger(store, url, scarf, monkeypatch):
    decide(store, url)
    for name in ("before", "after"):  # the store and its ledger are tied
        copy = ModelStore(shutil.copytree(store.root, store.root.with_name(name)))
        with pytest.raises(SettingsError, match="one ledger"):
            start({"cards": store, "auto": copy}, url)
        start({"cards": store}, url)
    monkeypatch.setenv("SCARF_DATABASE_URL", url)
    scarf("ledger", "attach", "--schema", "Auto-loans", "--store", copy.root)
    start({"cards": store, "auto": copy}, url)
    assert (decisions(store, url), decisions(copy, url)) == (1, 0)


def test_replicas_that_claim_a_new_ledger_together_all_start(store, postgres):
    for url in (postgres.new_database() for _ in range(3)):
        (store.root / LINK_FILE).unlink(missing_ok=True)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(start, [{ALONE: store}] * 4, [url] * 4))
        assert decisions(store, url) == 0


def test_a_mistyped_folder_does_not_lock_the_real_store_out(store, other, url, scarf, monkeypatch):
    monkeypatch.setenv("SCARF_DATABASE_URL", url)
    scarf("ledger", "migrate", "--store", typo := store.root.with_name("modles"))
    assert not typo.exists()
    start({ALONE: store}, url)
    start({"cards": store, "auto": ModelStore(typo)}, url)
    start({"cards": store, "auto": other}, url)
    decide(other, url)
    assert (decisions(store, url), decisions(other, url)) == (0, 1)


def test_a_product_keeps_the_database_that_it_had(store, other, postgres, url, monkeypatch):
    decide(other, theirs := postgres.new_database(), 2)
    monkeypatch.setenv("SCARF_DATABASE_URL_CAR_LOANS", theirs)
    with worker_for({"cards": store, "car-loans": other}, url) as http:
        http.post("/products/car-loans/decide", json={"features": {}}).raise_for_status()
    assert (decisions(store, url), decisions(other, theirs)) == (0, 3)


def test_a_product_that_has_lost_its_ledger_fails_alone(store, other, url):
    start(stores := {"cards": store, "auto": other}, url)
    (other.root / LINK_FILE).write_text("")
    with worker_for(stores, url) as http:
        for path in ("health/ready", "v2/health/ready"):
            assert [http.get(f"/products/{n}/{path}").status_code for n in stores] == [200, 503]
        assert http.post("/products/auto/decide", json={"features": {}}).status_code == 503
    with pytest.raises(WrongLedgerError):
        start(stores, None)
