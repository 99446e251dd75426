"""The Python names that the manual teaches, used as release 1.1's manual used them."""

import inspect
import re
from pkgutil import resolve_name

import numpy as np
import pytest

from model_store import ModelStore
from model_store.errors import UnknownVersionError
from scarf_client import Application, AsyncClient, Client, Outcome, RefusedError, UnansweredError
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.errors import ScarfError
from tests.compatibility.releases import REPOSITORY
from tests.in_process import worker_on_a_thread
from tests.models import simulated_applications
from tests.servers import ADMIN_TOKEN, free_port
from training.data import code_frame
from training.estimator import ScarfClassifier
from training.linear.checker import Premises, check_loss
from training.simulation import TARGET, simulate_loans

ESTIMATOR_ARGUMENTS = """
    accepted_doubts amount applications as_of bad confidence config cost_bad_approval
    cost_good_decline cost_review date default_days_past_due drop family features good group
    horizon_days incumbent labels
    loss loss_given_default max_bad_rate max_error max_good_decline_rate max_loss_rate
    max_referral_rate population_bad_rate preset protected random_state required review_catches
    review_turns_away riskier_when_higher robust_budget robust_features rules safer_when_higher
    stress trees
"""


def test_every_listed_name_can_be_imported():
    page = (REPOSITORY / "docs" / "reference" / "compatibility.md").read_text()
    rows = re.findall(r"^\| `([\w.]+)` \| (.+?) \|", page, re.MULTILINE)
    assert {"scarf_client", "training.estimator", "training.linear.checker"} <= dict(rows).keys()
    for module, names in rows:
        for name in re.findall(r"`([\w.]+)`", names):
            resolve_name(f"{module}:{name}")


def test_the_estimator_and_the_version_that_it_saves(tmp_path):
    loans = simulate_loans(3000)
    frame, config = loans.drop(columns=TARGET), REPOSITORY / "tests" / "training" / "untuned.toml"
    model = ScarfClassifier(max_bad_rate=0.2, protected=["age"], config=config)
    assert set(ESTIMATOR_ARGUMENTS.split()) <= set(model.get_params())
    model.fit(frame, loans[TARGET])
    assert model.certificate_.statement.startswith("With 95% confidence, at most 20%")
    assert (model.predict(frame).shape, model.predict_proba(frame).shape) == ((3000,), (3000, 2))

    store = ModelStore(tmp_path)
    assert model.save(tmp_path) == "v1"
    version = store.load()
    assert version.summary.certificate.asked == Limits(max_bad_rate=0.2)
    schema = version.model.schema
    actions = decide(version.model, code_frame(frame, schema)).result.actions
    assert [schema.actions[action] for action in actions] == list(model.decide(frame)["decision"])
    with pytest.raises(ScarfError) as caught:
        store.promote("v2", by="test")
    assert caught.type is UnknownVersionError


def test_the_checker_of_losses():
    premises = Premises(c=0.4, rho=0.3, gamma=0.04, bias_limit=4, link=np.tanh)
    found = check_loss(lambda t: np.exp(-t), premises)
    assert not found.calibrated
    assert {failure.condition for failure in found.failures} <= {
        "negative classification",
        "rejection",
        "positive classification",
    }
    assert found.failures


def test_the_client(store):
    features = simulated_applications(1)[0]
    with (
        worker_on_a_thread(store.root) as http,
        Client(str(http.base_url), ADMIN_TOKEN, trust_env=False) as scarf,
    ):
        reply = scarf.decide(features, application_id="A-1", idempotency_key="mine")
        referred, _ = scarf.decide_batch([Application({}, "A-2"), Application({"amount": 900})])
        assert scarf.model()["version"] == reply.model_version == "v1"
        assert scarf.decision(reply.decision_id)["request"]["features"] == features

        cases = scarf.referrals(cause="too_many_missing", min_age_hours=0)
        assert referred.decision_id in [case.decision_id for case in cases]
        latest = scarf.decisions("A-2")[-1]
        assert scarf.give_verdict(latest["decision_id"], "approve", note="By phone").number == 1

        assert scarf.report_outcomes([Outcome(reply.decision_id, "not_booked")]).recorded == 1
        default = Outcome(application_id="A-2", outcome=1, loss=3150.75)
        assert scarf.report_outcomes([default]).recorded == 1
        with pytest.raises(RefusedError):
            scarf.decide({"amont": 1})


def test_the_client_gives_up_with_the_key_to_try_again():
    with (
        Client(f"http://127.0.0.1:{free_port()}", attempts=1, trust_env=False) as scarf,
        pytest.raises(UnansweredError) as caught,
    ):
        scarf.decide({}, idempotency_key="mine")
    assert caught.value.idempotency_key == "mine"


def test_the_asynchronous_client_has_the_same_methods():
    for name in vars(Client).keys() - {"close"}:
        if not name.startswith("_"):
            plain, awaited = (inspect.signature(getattr(c, name)) for c in (Client, AsyncClient))
            assert list(plain.parameters) == list(awaited.parameters), name
