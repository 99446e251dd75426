"""Every decline's notice has a specific reason, and none has routing text."""

import random
import re
import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson
import pytest

from app.ledger.records import Record
from app.loans.letter_reasons import VerdictWording, offered_reasons
from app.loans.standing import standing_on
from app.review.version_details import VersionDetails
from model_store import ModelStore
from scarf_client import Verdict
from scarf_core.costs import Cost, Costs
from scarf_core.errors import SettingsError
from scarf_core.grades import Grade
from scarf_core.model import ReasonGroup
from scarf_core.rules.rulebook import Rule
from scarf_core.scorer import Scorer
from scarf_pages.notice import DEFAULT_TEMPLATE, Facts, GivenReason, check_template, write_notice
from tests.models import simulated_applications, small_version
from tests.offered_book import RULES, offering_version
from tests.servers import open_ledger
from training.settings import CostSettings

# By its vocabulary, and not by the product's own list of texts.
ROUTING = re.compile(
    r"unusual|range|checked|worked out|automatic|paused|halt|underwriter|policy|past applications"
    r"|special code|refer|review|_|\b[A-Z]{3,}\b"
)
SUBJECTS = re.compile(
    r"(?i)income|amount|payment|burden|credit|debt|employed|purpose|housing|delinq|inquir|utili"
    r"|term|\bcar\b|late|account"
)
COSTS = CostSettings(Cost(300, 0.6), Cost(50, 0.1), Cost(250), None, 0.7, 0.1)
GROUPS = (ReasonGroup("R1", ("credit_score",), "Your credit record is too weak"),)
REASONS = "{% for reason in reasons %}<p>{{ reason.text }}</p>{% endfor %}"


@pytest.fixture
def version():
    return offering_version(costs=COSTS, reasons=GROUPS)


def awkward(count):
    """Applications of which half have a gap, an extreme value or an unknown category."""
    rng, applications = random.Random(0), simulated_applications(count)
    for one in applications[::2]:
        name = rng.choice(list(one))
        if isinstance(one[name], str):
            one[name] = rng.choice([None, "other kind"])
        else:
            one[name] = rng.choice([None, (one[name] or 1) * rng.choice([0.05, 4, 1000])])
    return applications


def assert_fit_for_a_letter(texts):
    assert any(SUBJECTS.search(text) for text in texts), texts
    assert not any(ROUTING.search(text) for text in texts), texts


def test_ten_thousand_declines_have_specific_reasons_and_no_routing_text(store, version):
    applications, seen = awkward(16_000), Counter()
    rows = np.array(list(map(version.model.schema.code_row, applications)))
    scorer, outline = Scorer(version.model), store.outline()
    answers = scorer.answer(rows[:14_000], offers=False) + scorer.answer(rows[14_000:], True)
    marks = {"model_version": "v1", "model_checksum": outline.summary.checksum}
    blank = dict.fromkeys(("erased_at", "erased_by", "customer_id", "outcome"))
    for sent, answer in zip(applications, answers, strict=True):
        if answer["decision"] == "approve":
            continue
        text, verdict = orjson.dumps(answer).decode(), None
        reply = orjson.loads(text)
        if answer["decision"] == "refer":
            # This reviewer tries every code in sight, and writes a reason only if all are refused.
            wording = VerdictWording(reply, outline)
            tried = [*(reason["code"] for reason in reply["reasons"]), *reply["referral_causes"]]
            given = [code for code in tried if wording.of(code)] or ["Income is not proved"]
            texts = [wording.of(code).text for code in given]
            verdict = Verdict(1, "decline", "ana", "", given, texts, None)
            assert_fit_for_a_letter([*texts, *(r.text for r in offered_reasons(reply))])
        record = Record(
            *(1, "id", 0),
            decision=answer["decision"],
            application_id="A",
            features=orjson.dumps(sent).decode(),
            reply=text,
            **marks | blank,
        )
        reasons = [
            GivenReason(r.code, r.text)
            for r in standing_on(record, verdict, store, outline).reasons
        ]
        letter = write_notice("", Facts("A", None, "today", "today", None, reasons, None))
        assert_fit_for_a_letter(re.findall(r"^- (.*)", letter.text, re.MULTILINE))
        has_routing = any(ROUTING.search(reason["text"]) for reason in reply["reasons"])
        seen.update(
            [answer["decision"], (answer["decision"], has_routing), *reply["referral_causes"]]
        )
    assert seen["decline"] + seen["refer"] >= 10_000
    causes = "halted", "unusual_input", "out_of_range", "policy_rule", "unfamiliar_gaps"
    assert all(seen[kind] > 20 for kind in (("decline", True), ("refer", True), *causes))


def test_a_decline_with_only_the_filler_is_told_what_would_lower_its_risk(serve, tmp_path):
    version = small_version()
    strict = version.model.with_layer(costs=Costs.binary(Cost(1000), Cost(1), Cost(900)))
    (store := ModelStore(tmp_path / "strict")).publish(replace(version, model=strict), "test")
    columns = VersionDetails.of(version.outline).columns
    typical = {name: column.typical for name, column in columns.items() if column.is_read}
    http = serve(store.root)
    reply = http.post("/decide", json={"application_id": "A", "features": typical}).json()
    assert (reply["decision"], reply["reasons"][0]["code"]) == ("decline", "policy")
    reasons = http.post("/applications/A/notice").json()["reasons"]
    assert reasons[0]["text"] == "Credit score is too low, given the rest of the application"
    assert http.get("/applications/A").json()["reasons"] == reasons


def test_a_rules_decline_gives_its_own_text_and_never_a_weak_point(serve, tmp_path):
    texts = "Our policy does not approve loans for a car", "Our policy does not approve this loan"
    rules = (
        Rule("CAR", "purpose == 'car'", "decline", texts[0]),
        Rule("VAGUE", "credit_score == 811", "decline", texts[1]),
    )
    (store := ModelStore(tmp_path / "ruled")).publish(small_version(rules=rules), "test")
    columns = VersionDetails.of(store.outline()).columns
    typical = {name: column.typical for name, column in columns.items() if column.is_read}
    http, other = serve(store.root), {"purpose": "education", "credit_score": 811}
    for name, changed in (("A", {"purpose": "car"}), ("B", other)):
        reply = http.post("/decide", json={"application_id": name, "features": typical | changed})
        assert len(reply.json()["rules"]) == 1
    assert [r["text"] for r in http.post("/applications/A/notice").json()["reasons"]] == [texts[0]]
    assert http.post("/applications/B/notice").status_code == 409


def test_a_configured_code_gives_its_text_and_a_raw_or_routing_one_is_refused(http, decided):
    http.post("/halt")
    approved = next(n for n, reply in enumerate(decided) if reply["decision"] == "approve")
    sent = {"features": simulated_applications(200)[approved]}
    reply = http.post("/decide", json=sent).json()
    path = f"/decisions/{reply['decision_id']}/verdict"
    for unfit in ("halted", "R99", "risk_limit", "Unusual input", "?", reply["reasons"][0]["text"]):
        refused = http.post(path, json={"verdict": "decline", "reasons": ["Fraud", unfit]}).json()
        assert (refused["field"], "Write your own" in refused["detail"]) == ("reasons[1]", True)
    given = ["R1", "credit_score", "BURDEN", "annual_income", "Fraud", "收入不足"]
    verdict = http.post(path, json={"verdict": "decline", "reasons": given}).json()
    unmet = "Annual income does not meet our requirements"
    assert verdict["reason_texts"] == [*[GROUPS[0].text] * 2, RULES[0].text, unmet, *given[4:]]


def test_a_decline_that_an_earlier_release_stored_gets_its_notice(serve, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-2/store.tar.gz") as archive:
        archive.extractall(folder := tmp_path / "old", filter="data")
    http, issued = serve(folder), 0
    assert http.get("/notices/due").json()["notices"] == []
    with open_ledger(folder) as ledger:
        records = [r for r in ledger.records() if r.application_id and r.latest == r.sequence]
    for record in (r for r in records if (r.verdict or r.decision) == "decline"):
        notice = (
            http.post(f"/applications/{record.application_id}/notice").raise_for_status().json()
        )
        assert notice["reasons"]
        assert not any(ROUTING.search(reason["text"]) for reason in notice["reasons"])
        issued += 1
    assert issued


@pytest.mark.parametrize(
    ("added", "problem"),
    [
        ("{{ date.__class__ }}", "outside the sandbox"),
        ("{{ date['__class__'] }}", "outside the sandbox"),
        ("{% include 'base.html' %}", "outside the sandbox"),
        ("{{ 9 ** 9 ** 9 }}", "outside the sandbox"),
        ("{% autoescape false %}{{ application_id }}{% endautoescape %}", "outside the sandbox"),
        ("{{ application_id | safe }}", "the filter safe"),
        ("{% if false %}{{ income }}{% endif %}", "it names income"),
        ("{{ date.today }}", "of another kind"),
        ("\n{% if %}", "line 2"),
        ("\n\n{% if offer %}{{ offer.terms.apr }}{% endif %}", "line 3 reads a value"),
        ("{% for a in reasons %}" * 9 + "{% endfor %}" * 9, "over 200 turns"),
        ("{% for a in reasons %}" + "x" * 20_000 + "{% endfor %}", "over 100,000 characters"),
        ("{{ " + "(" * 5000 + " }}", "nested too deeply"),
    ],
    ids=range(13),
)
def test_a_template_that_fails_or_reaches_outside_its_sandbox_is_refused(added, problem):
    grades = Grade("A", 0.5, {"apr": 7}), Grade("B")
    check_template(REASONS + "{{ '!' if offer }}", grades)
    check_template(DEFAULT_TEMPLATE, grades)
    with pytest.raises(SettingsError, match=problem):
        check_template(REASONS + added, grades)


def test_a_filter_prints_nothing_for_what_is_absent():
    facts = Facts("a-1", None, "today", "today", None, [], None)
    assert (
        write_notice("{{ application_id | upper }}{{ customer_id | upper }}", facts).html == "A-1"
    )


def test_a_template_must_show_every_reason():
    with pytest.raises(SettingsError, match="leaves out reasons"):
        check_template("<p>{{ reasons[0] }}</p>", ())
