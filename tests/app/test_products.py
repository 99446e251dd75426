"""Several products in one service: their routes, pages and metrics, and what is refused."""

import os

import pytest

from app import limits
from app.api.budget import Budget
from app.errors import UnavailableError
from app.ledger.ownership import LEDGER_FILE
from model_store import ModelStore
from scarf_client import Client
from tests.console import NOBODY, Page, fields_of, signed_in
from tests.models import small_version
from tests.prometheus import promtool
from tests.servers import ADMIN_TOKEN, open_ledger


@pytest.fixture
def stores(store, tmp_path):
    ModelStore(tmp_path / "auto").publish(small_version(seed=1, drop=("housing",)), "test")
    return {"cards": store.root, "auto": tmp_path / "auto", "new": tmp_path / "new"}


@pytest.fixture
def http(serve, stores):
    return serve(stores, review_token="Ana:review-token-for-tests")


def refer(http, product, application_id="A-1"):
    call = {"application_id": application_id, "features": {}}
    return http.post(f"/products/{product}/decide", json=call).raise_for_status().json()


def test_each_product_has_its_own_switch_ledger_queue_and_metrics(http, applications):
    http.post("/products/auto/halt").raise_for_status()
    call, key = {"features": applications[0]}, {"Idempotency-Key": "same"}
    cards, auto = (
        http.post(f"/products/{name}/decide", json=call, headers=key).json()
        for name in ("cards", "auto")
    )
    assert ("halted" in cards["referral_causes"], "halted" in auto["referral_causes"]) == (0, 1)
    assert http.get(f"/products/auto/decisions/{auto['decision_id']}").status_code == 200
    assert http.get(f"/products/cards/decisions/{auto['decision_id']}").status_code == 404
    assert [tuple(entry.values()) for entry in http.get("/products").json()["products"]] == [
        ("cards", "/products/cards", "v1", False, True),
        ("auto", "/products/auto", "v1", True, True),
        ("new", "/products/new", None, False, False),
    ]
    paths = "/health/ready", "/v2/health/ready", "/products/new/health/ready"
    assert [http.get(path).status_code for path in paths] == [200, 200, 503]
    scrape = http.get("/metrics").text
    promtool("check", "metrics", text=scrape)
    for line in (
        'scarf_halted{product="auto"} 1.0',
        'scarf_halted{product="cards"} 0.0',
        'scarf_champion_loaded{product="new"} 0.0',
        'scarf_referrals_total{cause="halted",product="auto"} 1.0',
        'scarf_requests_total{product="cards",route="/decide",status="200"} 1.0',
    ):
        assert line in scrape


def test_no_product_means_not_ready(serve, tmp_path):
    assert serve({"new": tmp_path / "new"}).get("/health/ready").status_code == 503


def test_a_stranger_is_told_of_no_product(http):
    for path in ("/products/boats/decide", "/decide", "/v2/models/boats/infer", "/products//halt"):
        reply = http.post(path, json={"features": {}}, headers=NOBODY)
        assert reply.status_code == 404
        assert "cards" not in reply.text
    assert http.get("/products/cards/metrics", headers=NOBODY).status_code == 404
    assert http.get("/products", headers=NOBODY).status_code == 401
    assert http.post("/products/cards/halt", headers=NOBODY).status_code == 401
    for path in ("/", "/console", "/console/sign-in", "/products/boats/console"):
        page = http.get(path, headers=NOBODY, follow_redirects=True)
        assert "cards" not in page.text + str(page.url)


def test_the_client_the_protocol_and_the_api_page_address_one_product(http):
    ids = [refer(http, "auto", f"A-{number}")["decision_id"] for number in range(101)]
    with Client(str(http.base_url), ADMIN_TOKEN, product="auto", trust_env=False) as client:
        assert [case.decision_id for case in client.referrals()] == ids
        assert "housing" in client.model()["ignored"]
    following = http.get("/products/auto/referrals?limit=100").json()["next"]
    assert len(http.get(following).json()["referrals"]) == 1

    tensor = {"name": "amount", "shape": [1], "datatype": "FP64", "data": [1000]}
    for path in ("/v2/models/cards/infer", "/products/cards/v2/models/cards/infer"):
        assert http.post(path, json={"inputs": [tensor]}).json()["model_name"] == "cards"
    assert len(http.get("/products/cards/referrals").json()["referrals"]) == 2
    assert http.get("/products/cards/v2/models/auto").status_code == 404

    assert "/products/auto/openapi.json" in http.get("/products/auto/docs").text
    assert http.get("/products/auto/docs/assets/swagger-ui.css").status_code == 200
    document = http.get("/products/auto/openapi.json").json()
    assert document["servers"] == [{"url": "/products/auto"}]
    assert (
        "housing" not in document["components"]["schemas"]["Application"]["examples"][0]["features"]
    )


def test_one_sign_in_works_every_queue_and_no_link_strays_into_another(http):
    case, admin = refer(http, "auto")["decision_id"], signed_in(http, ADMIN_TOKEN)
    assert http.get("/console", headers=admin).headers["location"] == "/products/cards/console"
    home, others = "/products/auto/console", ("/products/cards/", "/products/new/")
    for path in (
        "",
        "/overview",
        "/models",
        "/models/v1",
        "/people",
        "/halt",
        f"/cases/{case}",
        "/search?application_id=x",
        "/none",
    ):
        page = Page(http.get(home + path, headers=admin))
        addresses = [tag.get("href") or tag.get("action") or "#" for _, tag in page.tags]
        shared = "#", "/console/assets/", "/console/sign-out"
        away = [address for address in addresses if not address.startswith((home, *shared))]
        assert [address.startswith(others) for address in away] == [True, True]
    assert "Halt automatic decisions for auto?" in http.get(f"{home}/halt", headers=admin).text

    form = fields_of(http.get(f"{home}/cases/{case}", headers=admin)) | {"verdict": "approve"}
    ended = http.post(f"{home}/cases/{case}", data=form, headers=NOBODY)
    again = http.post(
        "/console/sign-in",
        data=fields_of(ended) | {"token": "review-token-for-tests"},
        headers=NOBODY,
    )
    assert again.headers["location"].startswith(f"{home}/cases/{case}")
    assert "Path=/;" in again.headers["set-cookie"]
    done = http.post(f"{home}/cases/{case}", data=form, headers=admin)
    assert done.headers["location"].startswith(f"{home}/cases/{case}")
    assert http.get(f"/products/auto/decisions/{case}").json()["verdict"] == "approve"


def test_a_flood_of_large_bodies_leaves_another_product_room_for_a_batch():
    whole = Budget()
    flooded, other = Budget(whole), Budget(whole)
    flooded.hold(limits.HELD_BYTES)
    other.require_room(limits.BATCH_BYTES, limits.BATCH_BYTES)
    for budget, size in ((flooded, limits.MIB), (other, limits.BATCH_BYTES + 1)):
        with pytest.raises(UnavailableError):
            budget.require_room(size, size)


def test_products_that_share_a_name_a_store_or_a_ledger_are_refused(scarf, stores, monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)
    cards, auto = stores["cards"], stores["auto"]
    with open_ledger(cards) as ledger:
        ledger.database.prepare()
    os.link(cards / LEDGER_FILE, auto / LEDGER_FILE)
    (link := cards.with_name("link")).symlink_to(cards)
    for entries, cause in (
        ([f"cards={cards}", f"Cards={auto}"], "Two products have the name"),
        ([f"cards={cards}", f"auto={link}"], "cards and auto have one store"),
        ([f"cards={cards}", f"auto={auto}"], "cards and auto have one ledger"),
        ([f"a/b={cards}"], "NAME=FOLDER"),
        (["cards"], "NAME=FOLDER"),
    ):
        assert cause in scarf("serve", "--port=0", *(f"--product={e}" for e in entries), status=1)
        monkeypatch.setenv("SCARF_PRODUCTS", ", ".join(entries))
        assert cause in scarf("serve", "--port=0", status=1)
    assert "not both" in scarf("serve", "--store", cards, "--product", f"a={auto}", status=1)
