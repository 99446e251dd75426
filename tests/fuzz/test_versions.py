"""A damaged version whose checksums were repaired is refused, or else it works in full."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import orjson
import pytest
from hypothesis import given, note

from app.api.version_schemas import example_features
from app.monitoring.guarantee import judge_guarantee
from model_store import ModelStore
from model_store.errors import DamagedVersionError, StoreError
from model_store.findings import Finding, TrackRecord
from model_store.folder import CHECKSUM, MANIFEST
from model_store.proposals import ProposedError, all_proposals
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.drift.detection import detect_drift
from scarf_core.errors import ScarfError
from scarf_core.rules.rulebook import Rule
from scarf_core.scorer import Scorer
from tests.fuzz.damage import damaged_array, damaged_bytes, damaged_document
from tests.fuzz.effort import fuzzing, randoms
from tests.lenders_models import imported_version
from tests.models import loan_table, small_version
from tests.offered_book import offering_version
from training.settings import CostSettings
from training.whatif.sample import stored_sample
from training.whatif.strategy import strategy

ROWS = loan_table(30, seed=7, min_rows=1, min_class_rows=1).rows
ROWS[0], ROWS[1], ROWS[2] = np.nan, 1e308, -1.0
MODELS = {
    "guarded forest": {
        "family": "forest",
        "robust_budget": 0.1,
        "limits": Limits(max_bad_rate=0.1),
    },
    "guarded blend": {"robust_budget": 0.1},
    "boosted with directions": {
        "family": "boosted",
        "safer_when_higher": ("credit_score",),
    },
    "robust-linear": {"family": "robust-linear", "robust_budget": 0.1},
    "scorecard": {"family": "scorecard"},
    "paper": {"preset": "paper"},
    "per-loan costs": {
        "amount": "amount",
        "costs": CostSettings(Cost(0, 0.5), Cost(0, 0.1), Cost(50), None, 1.0, 0.0),
        "rules": (Rule("R", "purpose == 'boat' or amount / annual_income > 1", "decline", "No"),),
        "required": ("credit_score",),
    },
}
READY = {"imported": imported_version, "offering": offering_version}


def use(version):
    model = version.model
    rows = np.resize(ROWS.T, (len(model.schema.inputs), len(ROWS))).T
    decisions = decide(model, rows)
    answers = Scorer(model).describe(decisions)
    drift = detect_drift(model, version.reference, decisions)
    json.dumps([answers, drift], default=asdict, allow_nan=False)
    orjson.dumps([answers, version.describe(), example_features(model)])
    judge_guarantee(TrackRecord(version.summary.certificate), [], None, False)
    assert all(len(answer["expected_costs"]) == len(model.schema.actions) for answer in answers)
    assert all(answer["decision"] == "approve" or answer["reasons"] for answer in answers)


def restore(files):
    for path, content in files.items():
        if path.read_bytes() != content:
            path.write_bytes(content)


def repair_checksums(folder, array=None):
    if array:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        manifest["checksums"][array.stem] = hashlib.sha256(array.read_bytes()).hexdigest()
        (folder / MANIFEST).write_text(json.dumps(manifest))
    (folder / CHECKSUM).write_text(hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest())


def damage_manifest(rng, folder, parts=(*["model"] * 6, "summary", "summary", "reference", None)):
    manifest = json.loads((folder / MANIFEST).read_bytes())
    part = rng.choice(parts)
    note(part)
    if part:
        manifest[part] = damaged_document(rng, manifest[part])
    else:
        manifest = damaged_document(rng, manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))
    repair_checksums(folder)


def damage_array(rng, folder, pattern="*.npy"):
    path = rng.choice(sorted(folder.glob(pattern)))
    note(path.name)
    if rng.random() < 0.2:
        path.write_bytes(damaged_bytes(rng, path.read_bytes()))
    else:
        np.save(path, damaged_array(rng, np.load(path)))
    repair_checksums(folder, path)


@pytest.mark.parametrize("damage", [damage_manifest, damage_array])
@pytest.mark.parametrize("model", [*MODELS, *READY])
def test_damaged_versions(tmp_path, model, damage):
    store, folder = ModelStore(tmp_path), tmp_path / "v1"
    store.publish(small_version(**MODELS[model]) if model in MODELS else READY[model](), "test")
    intact = {path: path.read_bytes() for path in folder.iterdir()}
    use(store.load("v1"))

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        restore(intact)
        damage(rng, folder)
        orjson.dumps(store.describe())
        with suppress(DamagedVersionError):
            use(store.load("v1"))

    check()


def test_damaged_pooled_scores(tmp_path):
    store, folder = ModelStore(tmp_path), tmp_path / "v1"
    store.publish(small_version(**MODELS["per-loan costs"]), by="test")
    intact = {path: path.read_bytes() for path in folder.iterdir()}

    def try_choices():
        version = store.load("v1")
        costs, limits = version.model.layer.costs, Limits(max_bad_rate=0.1)
        terms = {"population_bad_rate": version.summary.certificate.population_bad_rate}
        found = strategy(version, stored_sample(version, 0.5), costs, limits, terms, {})
        json.dumps(found, allow_nan=False)

    try_choices()

    @fuzzing(0.2)
    @given(randoms)
    def check(rng):
        restore(intact)
        if rng.random() < 0.2:
            damage_manifest(rng, folder, ["held_out"])
        else:
            damage_array(rng, folder, "version.held_out.*.npy")
        with suppress(ScarfError):
            try_choices()

    check()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.family.forest.transform", lambda array: array[1:]),
        ("model.family.forest.transform", lambda array: array * 1e200),
        ("model.encoder.knots", lambda array: array + 100),
        ("model.severity.ellipsoid.centre", lambda array: array + 1e200),
        ("model.severity.ellipsoid.precision", np.tril),
        ("reference.counts", np.negative),
    ],
)
def test_arrays_that_no_fit_could_give_are_refused(store, name, change):
    folder = store.root / "v1"
    path = folder / f"version.{name}.npy"
    np.save(path, change(np.load(path)))
    repair_checksums(folder, path)
    with pytest.raises(DamagedVersionError, match=r"range|symmetric|other features"):
        store.load("v1")


@pytest.mark.parametrize("key", ["after", "first_approval"])
def test_a_count_or_a_time_past_64_bits_is_damage(store, version, key):
    store.challenge(store.publish(version, by="test").name, "test")
    store.record_finding(store.summary("v1"), Finding("breached", "Too many", "2024-05-06", 1))
    for path in store.root.glob("*.json"):
        path.write_text(path.read_text().replace(f'"{key}": 1', f'"{key}": {2**64}'))
    with pytest.raises(StoreError, match="damaged"):
        store.describe()


@pytest.mark.parametrize("file", ["state.json", "findings.json"])
def test_damaged_state(tmp_path, version, file):
    store, path = ModelStore(tmp_path), tmp_path / file
    for _ in range(2):
        store.promote(store.publish(version, by="test").name, by="test")
    for share in (0, 0.2):
        store.challenge("v1", "test", share)
    store.record_finding(store.summary("v2"), Finding("breached", "Too many", "2024-05-06", 1))
    store.set_brake(2, "test", "Arrears")
    store.stop_offers("test", "Pricing")
    with suppress(ProposedError):
        ModelStore(tmp_path, second_approver=True).set_brake(None, "test", "Calm")
    intact = {own: own.read_bytes() for own in tmp_path.glob("*.json")}
    content = intact[path]

    @fuzzing(0.5 if file == "state.json" else 0.2)
    @given(randoms)
    def check(rng):
        restore(intact)
        document = json.dumps(damaged_document(rng, json.loads(content))).encode()
        path.write_bytes(document if rng.random() < 0.8 else damaged_bytes(rng, content))
        for step in (
            lambda: orjson.dumps(store.describe()),
            store.load,
            lambda: store.state().widest_share,
            lambda: store.challenge("v1", "test", 0.5),
            lambda: store.approve(next(iter(all_proposals(store.state())), ""), "another"),
            lambda: store.set_brake(3, "test", "Worse"),
            lambda: store.resume_offers("test", "Priced"),
            lambda: store.end_challenge("test"),
            lambda: store.rollback("test"),
            lambda: store.set_halted(True, "test"),
            lambda: store.publish(version, "test"),
        ):
            with suppress(StoreError):
                step()
        for name in store.names()[2:]:
            shutil.rmtree(tmp_path / name)

    check()
