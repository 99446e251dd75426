import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from model_store import ModelStore, folder
from model_store.errors import (
    DamagedVersionError,
    RefusedChangeError,
    StoreError,
    UnknownVersionError,
)
from scarf_core.certification.limits import Limits
from scarf_core.scorer import Scorer
from tests.models import small_version


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def republish(root):
    store = ModelStore(root)
    return [store.publish(store.load("v1"), by="test").name for _ in range(5)]


def rewrite_manifest(path, change):
    manifest = json.loads((path / "manifest.json").read_text())
    change(manifest)
    text = json.dumps(manifest).encode()
    (path / "manifest.json").write_bytes(text)
    (path / "manifest.sha256").write_text(hashlib.sha256(text).hexdigest())


def test_a_stored_version_answers_exactly_as_it_did(store, version, applications):
    rows = np.array([version.model.schema.code_row(features) for features in applications])
    assert Scorer(store.load().model).answer(rows) == Scorer(version.model).answer(rows)


def test_the_first_version_is_champion_and_later_ones_wait(store, version):
    assert store.publish(version, by="test").name == "v2"
    assert store.state().champion == "v1"


def test_rollback_walks_back_through_champions_and_every_change_is_recorded(store, version):
    for _ in range(2):
        store.promote(store.publish(version, by="ci").name, by="risk")
    assert [store.rollback(by="ops").champion for _ in range(2)] == ["v2", "v1"]
    with pytest.raises(RefusedChangeError, match="no previous champion"):
        store.rollback(by="ops")
    assert [c.by for c in store.state().history] == ["test", "risk", "risk", "ops", "ops"]


def test_an_infeasible_version_needs_force_even_when_first(tmp_path):
    store = ModelStore(tmp_path)
    store.publish(small_version(limits=Limits(max_bad_rate=0.0001)), by="test")
    with pytest.raises(UnknownVersionError, match="no champion"):
        store.load()
    with pytest.raises(RefusedChangeError, match="infeasible"):
        store.promote("v1", by="test")
    assert store.promote("v1", by="test", force=True).champion == "v1"


def test_a_certificate_counts_earlier_tests_on_its_rows(tmp_path):
    store, limits = ModelStore(tmp_path), Limits(max_error=0.1)
    versions = [small_version(limits=limits)] * 2 + [small_version(seed=5, limits=limits)]
    certificates = [store.publish(version, by="test").summary.certificate for version in versions]
    assert [certificate.earlier_uses for certificate in certificates] == [0, 1, 0]
    assert "weakens" in certificates[1].assumptions[-1]


def test_simultaneous_writers_never_clash(store):
    with ThreadPoolExecutor(2) as pool:
        names = [name for own in pool.map(republish, [store.root] * 2) for name in own]
    assert sorted(names) == sorted(f"v{number}" for number in range(2, 12))
    assert [store.load(name).name for name in names] == names


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_an_interrupted_write_leaves_the_store_as_it_was(store, version, monkeypatch, fault):
    def fail(_):
        raise fault

    before = contents(store.root)
    monkeypatch.setattr(folder, "sync_folder", fail)
    with pytest.raises((KeyboardInterrupt, StoreError)):
        store.publish(version, by="test")
    assert contents(store.root) == before


def test_any_file_that_is_cut_altered_or_absent_is_refused(store):
    for path, content in contents(store.root / "v1").items():
        for damaged in (content[:20], content[:20] + b"?" + content[21:], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(DamagedVersionError, match="v1"):
                store.load()
        path.write_bytes(content)


def test_parts_that_do_not_fit_are_refused_despite_good_checksums(store):
    rewrite_manifest(store.root / "v1", lambda m: m["model"]["family"]["forest"].update(width=3))
    with pytest.raises(DamagedVersionError):
        store.load()


def test_a_newer_format_is_refused_by_both_numbers(store):
    rewrite_manifest(store.root / "v1", lambda manifest: manifest.update(format=7))
    with pytest.raises(DamagedVersionError, match=r"format 7.*up to 2"):
        store.load()


@pytest.mark.parametrize("name", ["v2", "../models/v1", "", "V1", "v1\n"])
def test_only_version_names_are_looked_up(store, name):
    with pytest.raises(UnknownVersionError):
        store.load(name)


def tables_of(document):
    """Every object of a manifest whose keys are fixed by the format."""
    free = ("checksums", "validation", "settings", "libraries", "parts", "shares", "cost_if_all")
    if isinstance(document, dict):
        yield document
        document = [value for key, value in document.items() if key not in free]
    for item in document if isinstance(document, list) else ():
        yield from tables_of(item)


def test_an_unknown_key_anywhere_in_a_manifest_is_refused(tmp_path):
    store = ModelStore(tmp_path)
    store.publish(small_version(robust_budget=0.1, limits=Limits(max_bad_rate=0.1)), by="test")
    intact = contents(tmp_path / "v1")
    places = len(list(tables_of(json.loads(intact[tmp_path / "v1" / "manifest.json"]))))
    assert places > 50
    for place in range(places):
        rewrite_manifest(tmp_path / "v1", lambda m, at=place: list(tables_of(m))[at].update(new=1))
        with pytest.raises(DamagedVersionError):
            store.load()
        for path, content in intact.items():
            path.write_bytes(content)
    rewrite_manifest(tmp_path / "v1", lambda manifest: manifest["model"].update(knock_outs=[]))
    with pytest.raises(DamagedVersionError, match=r"'knock_outs'.*Upgrade"):
        store.load()


def test_an_unknown_key_in_the_state_is_refused(store):
    path = store.root / "state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"frozen": True}))
    with pytest.raises(StoreError, match="too new"):
        store.state()


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m["model"]["family"].update(kind="later"),
        lambda m: m["summary"]["certificate"]["limits"].update(
            later={"limit": 0.1, "status": "certified"}
        ),
    ],
)
def test_a_later_family_or_limit_asks_for_an_upgrade(store, change):
    rewrite_manifest(store.root / "v1", change)
    with pytest.raises(DamagedVersionError, match=r"'later'.*Upgrade"):
        store.load()
