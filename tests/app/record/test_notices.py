"""Notices and lower amounts in a running service, on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from app.ledger import timestamps
from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict
from app.loans.reading import all_loans
from app.loans.versions import DecidingVersions
from scarf_client import Client, RefusedError
from scarf_core.model import NoticeSettings
from tests.console import Page, bearer, send, signed_in, token_of
from tests.models import SMALL, loan_table
from tests.offered_book import offering_version
from tests.servers import ADMIN_TOKEN, wait_until
from training.pipeline import train
from training.settings import Settings

ON_SQLITE = pytest.mark.parametrize("url", [None])
DECLINE = {"verdict": "decline", "reasons": ["<b>Thin</b> file"], "note": "Seen"}
REASONS = "{% for reason in reasons %}<p>{{ reason }}</p>{% endfor %}"


@pytest.fixture
def version():
    return offering_version()


@pytest.fixture
def made(http, applications):
    """For each decision, the replies that have it. Those with an offer come first."""
    batch = [{"application_id": f"A/{n}", "features": one} for n, one in enumerate(applications)]
    replies = http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    for reply, sent in zip(replies, applications, strict=True):
        reply["features"] = sent
    replies.sort(key=lambda reply: not reply["offer"])
    return {k: [r for r in replies if r["decision"] == k] for k in ("approve", "decline", "refer")}


@pytest.fixture
def client(http):
    with Client(str(http.base_url), "los-token-for-tests") as los:
        yield los


def issue(http, reply, **options):
    return http.post(f"/applications/{reply['application_id']}/notice", **options)


def rule(http, reply, who=None, **verdict):
    headers = bearer(who) if who else {}
    return http.post(f"/decisions/{reply['decision_id']}/verdict", json=verdict, headers=headers)


def due(client):
    return [notice.application_id for notice in client.due_notices()]


def pass_days(monkeypatch, days, now=timestamps.now):
    monkeypatch.setattr(timestamps, "now", lambda: now() + days * timestamps.DAY)


def promote(http, store, version):
    name = store.publish(version, "test").name
    accepted = {"accept": ["doubted", "drops_limit", "breaks_callers", "drops_rule"], "reason": "A"}
    http.post(f"/models/{name}/promote", json=accepted).raise_for_status()


def test_a_notice_is_issued_once_and_a_later_answer_needs_another(http, client, made):
    first, second, *_ = made["decline"]
    name, referral = first["application_id"], made["refer"][0]
    assert set(due(client)) == {reply["application_id"] for reply in made["decline"]}
    page = http.get("/notices/due?limit=2").json()
    assert http.get(page["next"]).json()["notices"][0]["application_id"] == due(client)[2]
    assert http.get(f"/applications/{name}/notice").status_code == 404
    for reply, word in ((made["approve"][0], "approved"), (referral, "referred")):
        refused = issue(http, reply)
        assert (refused.status_code, word in refused.json()["detail"]) == (409, True)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: issue(http, first), range(4)))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    assert len({reply.text for reply in replies}) == 1
    notice = client.notice(name)
    assert notice == client.issue_notice(name)
    assert vars(notice.offer) == first["offer"]
    assert f"{notice.offer.amount:,.0f}" in notice.text
    assert all(reason.text in notice.text for reason in notice.reasons)
    assert name not in due(client)

    rule(http, first, **DECLINE).raise_for_status()
    assert client.notice(name) == replace(notice, superseded=True)
    assert name in due(client)
    later = client.issue_notice(name)
    assert (later.offer, later.superseded) == (None, False)
    assert "- <b>Thin</b> file\n" in later.text
    assert "&lt;b&gt;Thin" in later.html
    logged = [e for e in http.get("/events").json()["events"] if e["kind"] == "notice"]
    assert [event["decision_id"] for event in logged] == [first["decision_id"]] * 2
    assert not any(text in json.dumps(logged) for text in (name, "Thin"))

    rule(http, referral, **DECLINE).raise_for_status()
    assert referral["application_id"] in due(client)
    rule(http, referral, verdict="approve", correction=True).raise_for_status()
    client.decide(
        second["features"] | {"amount": second["offer"]["amount"]}, second["application_id"]
    )
    assert not {referral["application_id"], second["application_id"]} & set(due(client))


def test_notices_and_amounts_are_sealed_exported_erased_and_purged(
    http, made, scarf, sql, tmp_path, monkeypatch
):
    declined, referral, kept = made["decline"][0], made["refer"][0], made["decline"][1]
    text = issue(http, declined).json()["text"]
    issue(http, kept).raise_for_status()
    rule(http, referral, verdict="approve", amount=777).raise_for_status()
    rule(http, made["refer"][1], verdict="approve").raise_for_status()
    scarf("ledger", "seal", "--out", tmp_path / "checkpoint.json")
    for table, column, change, undo in (
        ("notices", "content", "content || ' '", "rtrim(content)"),
        ("verdicts", "amount", "amount + 1", "amount - 1"),
        ("verdicts", "amount", "coalesce(amount, 5)", "nullif(amount, 5)"),
    ):
        sql(f"UPDATE {table} SET {column} = {change}")
        scarf("ledger", "verify", status=1)
        sql(f"UPDATE {table} SET {column} = {undo}")
    scarf("ledger", "export", "--out", out := tmp_path / "all.jsonl")
    rows = {row["decision_id"]: row for row in map(json.loads, out.read_text().splitlines())}
    assert rows[declined["decision_id"]]["notices"][0]["text"] == text
    assert rows[referral["decision_id"]]["verdicts"][0]["amount"] == 777

    waiting = len(sql("SELECT 1 FROM due_notices"))
    for reply in (declined, referral, made["decline"][2]):
        scarf("ledger", "erase", "--application-id", reply["application_id"])
    assert sql("SELECT count(content), count(*) FROM notices") == [(1, 2)]
    assert sql("SELECT count(amount) FROM verdicts") == [(0,)]
    assert len(sql("SELECT 1 FROM due_notices")) == waiting - 1
    assert issue(http, declined).status_code == 404
    scarf("ledger", "verify")
    pass_days(monkeypatch, 400)
    scarf("ledger", "purge", "--older-than-days", 100, "--yes")
    assert sql("SELECT 1 FROM notices UNION SELECT 1 FROM due_notices") == []
    scarf("ledger", "verify")


@ON_SQLITE
def test_an_offer_is_told_only_while_it_would_be_approved(http, made):
    halted, stopped, resumed, *_ = made["decline"]
    http.post("/halt").raise_for_status()
    assert issue(http, halted).json()["offer"] is None
    http.post("/resume").raise_for_status()
    assert issue(http, resumed).json()["offer"] == resumed["offer"] is not None
    http.post("/offers/stop", json={"reason": "Pricing"}).raise_for_status()
    assert issue(http, stopped).json()["offer"] is None


@ON_SQLITE
def test_only_declines_since_the_first_notice_raise_the_alarm(http, client, made, monkeypatch):
    def gauges():
        lines = http.get("/metrics").text.splitlines()
        return [float(line.split()[1]) for line in lines if line.startswith("scarf_notices_")]

    count = len(made["decline"])
    pass_days(monkeypatch, 31)
    assert (gauges(), {notice.late for notice in client.due_notices()}) == ([count, 0], {True})
    issue(http, made["decline"][0]).raise_for_status()
    client.decide(made["decline"][0]["features"], "a/notice")
    pass_days(monkeypatch, 60)
    assert gauges() == [count, 0]
    pass_days(monkeypatch, 62)
    assert gauges() == [count, 1]
    assert client.standing("a/notice").decision == "decline"
    assert client.issue_notice("a/notice") == client.notice("a/notice")
    assert gauges() == [count - 1, 0]


@ON_SQLITE
def test_the_champions_template_applies_and_one_that_fails_stores_nothing(
    http, client, made, store, scarf, tmp_path, version
):
    (tmp_path / "letter.html").write_text(f"<h1>Bank é</h1>{REASONS}", "utf-8-sig")
    (config := tmp_path / "new.toml").write_text('[notice]\nfile = "letter.html"')
    scarf("revise", "--config", config, "--promote")
    assert store.summary("v2").certificate == store.summary("v1").certificate
    wait_until(lambda: client.model()["version"] == "v2")
    notice = client.issue_notice(made["decline"][0]["application_id"])
    assert (notice.template, notice.text[:8]) == ("v2", "Bank é\n\n")
    promote(http, store, version)
    assert client.issue_notice(made["decline"][2]["application_id"]).template == "v2"

    config.write_text(f"[notice]\ntemplate = '{REASONS}{{{{ offer.amount }}}}'")
    assert "{% if offer %}" in scarf("revise", "--config", config, status=1)
    failing = NoticeSettings(REASONS + "{{ offer.terms.fee }}")
    promote(http, store, replace(version, model=replace(version.model, notice=failing)))
    with pytest.raises(RefusedError, match="No notice was issued"):
        client.issue_notice(name := made["decline"][1]["application_id"])
    assert name in due(client)


@ON_SQLITE
def test_a_reviewer_gets_no_notice_that_names_a_protected_column(http, client, made, store):
    named = next(
        r for r in made["decline"] if "credit_score" in [one["feature"] for one in r["reasons"]]
    )
    promote(
        http, store, train(loan_table(2000, protected=("age", "credit_score")), Settings(**SMALL))
    )
    assert issue(http, named, headers=bearer("ana")).status_code == 403
    assert "Credit score" in client.issue_notice(named["application_id"]).text
    ana, page = signed_in(http, token_of("ana")), f"/console/cases/{named['decision_id']}/notice"
    for path in (page, f"{page}/1", f"/applications/{named['application_id']}/notice"):
        shown = http.get(path, headers=ana if "console" in path else bearer("ana"))
        assert "Credit score" not in shown.text
        assert shown.status_code == 403 or "protected column" in shown.text


@ON_SQLITE
def test_a_verdict_of_an_earlier_release_loses_its_routing_text(http, client, made, ledger):
    texts = {"R_7": "Amount is unusual beside the rest of the application"}
    for reply, reasons in zip(
        made["refer"], (["halted", "R_7"], ["R_7", "No payslip"]), strict=False
    ):
        new = NewVerdict("decline", reasons, texts=texts)
        record_verdict(ledger.database, reply["decision_id"], new, Reviewer("ana"))
    assert "correct the verdict" in issue(http, made["refer"][0]).json()["detail"]
    notice = client.issue_notice(made["refer"][1]["application_id"])
    assert [reason.text for reason in notice.reasons] == ["No payslip"]


def test_a_reviewer_may_approve_a_lower_amount(serve, store, url, ledger, made, client):
    http = serve(
        store.root,
        database_url=url,
        review_token=f"ana:{token_of('ana')}",
        review_amount_limit=2000,
    )
    case = next(reply for reply in made["refer"] if reply["features"]["amount"] > 3000)
    asked = case["features"]["amount"]
    for verdict in (
        {"amount": asked + 1},
        {"amount": 0},
        {"amount": True},
        DECLINE | {"amount": 5},
    ):
        refused = rule(http, case, **{"verdict": "approve"} | verdict)
        assert (refused.status_code, refused.json()["field"]) == (422, "amount")
    statuses = [
        rule(http, case, "ana", verdict="approve", **verdict).status_code
        for verdict in (
            *({}, {"amount": 2001}, {"amount": 2000}, {"amount": 2000}),
            *({"amount": 1500}, {}, {"amount": 1500, "correction": True}),
        )
    ]
    assert statuses == [403, 403, 201, 200, 409, 409, 201]
    assert client.standing(case["application_id"]).amount == 1500
    assert next(client.events())["lower_amount"] is True

    def lent():
        loans = all_loans(
            ledger.database, DecidingVersions(store, timestamps.now(), None), None, None
        )
        return [loan.amount for loan in loans if loan.verdict]

    assert lent() == [1500]
    with Client(str(http.base_url), ADMIN_TOKEN) as admin:
        whole = admin.give_verdict(case["decision_id"], "approve", correction=True, amount=asked)
    assert (whole.amount, lent()) == (None, [asked])


@ON_SQLITE
def test_the_console_takes_an_amount_and_issues_and_prints_a_notice(http, client, made):
    ana, case = signed_in(http, token_of("ana")), made["refer"][0]
    page = f"/console/cases/{case['decision_id']}"
    assert f"would approve {case['offer']['amount']:,.0f}" in Page(http.get(page, headers=ana)).text
    assert "plain digits" in send(http, page, ana, verdict="approve", amount="1.500").text
    assert "only a code" in send(http, page, ana, verdict="decline", words="risk_limit").text
    send(http, page, ana, verdict="approve", amount="900")
    assert "Approved for 900 by ana" in Page(http.get(page, headers=ana)).text

    page = Page(http.get("/console/notices", headers=ana)).links("data-row")[0]
    name = due(client)[0]
    assert "Not issued" in http.get(page, headers=ana).text
    assert send(http, page, ana, verdicts="1").status_code == 409
    assert send(http, page, ana).status_code == 303
    letter = http.get(f"{page}/1", headers=ana)
    assert (letter.text, client.notice(name).issued_by) == (client.notice(name).html, "ana")
    assert letter.headers["content-security-policy"].startswith("default-src 'none'")
    assert http.get(f"{page}/2", headers=ana).status_code == 404
