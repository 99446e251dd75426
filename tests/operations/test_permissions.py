"""Who can read a store, and the files that commands write."""

import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from model_store import ModelStore
from model_store.errors import DamagedVersionError
from model_store.findings import Finding
from tests.servers import open_ledger
from training.simulation import simulate_loans

SERVICE, ANALYST, STRANGER, TEAM = 61001, 61002, 61003, 61000
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other accounts")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def folder(tmp_path, monkeypatch, version):
    """By a relative path, since other accounts may not pass through pytest's own folders."""
    use(tmp_path / "first", version)  # imports all that they could not
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    Path("store").mkdir()
    return Path("store")


@contextmanager
def account(user, *groups):
    before = os.getgroups()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(before)


def use(root, version):
    store = ModelStore(root)
    stored = store.publish(version, by="test")
    store.record_finding(stored.summary, Finding("confirmed", "It held.", "2026-01-01", None))
    assert all(store.load(name) for name in store.names())


def prepare_ledger(root):
    with open_ledger(root) as ledger:
        ledger.database.prepare()


def open_to_others(*paths):
    return [path.name for path in paths if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("ledger_first", [False, True])
def test_a_new_store_is_private(tmp_path, version, ledger_first):
    root = tmp_path / "stores" / "new"
    if ledger_first:
        prepare_ledger(root)
    use(root, version)
    prepare_ledger(root)
    assert not open_to_others(root, *root.rglob("*"))


def test_an_existing_folder_keeps_its_mode_and_what_is_put_there_is_private(folder, version):
    use(folder, version)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755
    assert not open_to_others(*folder.rglob("*"))


def test_scores_settings_and_pages_are_private(scarf, tmp_path):
    table, out = tmp_path / "loans.csv", tmp_path / "out"
    simulate_loans(400, 5).to_csv(table, index=False)
    out.mkdir()
    scarf("score", table, "--out", out / "scored.parquet")
    scarf("compare", "v1", "v1", table, "--out", out / "swaps.csv")
    scarf("inspect", table, "--target", "defaulted", "--out", out / "settings.toml")
    scarf("whatif", "--out", out / "page.html")
    assert len(written := list(out.iterdir())) == 4
    assert not open_to_others(*written)


@as_root
def test_what_root_writes_belongs_to_the_stores_owner(folder, version):
    os.chown(folder, SERVICE, SERVICE)
    use(folder, version)
    prepare_ledger(folder.absolute())
    assert {path.stat().st_uid for path in folder.rglob("*")} == {SERVICE}
    with account(SERVICE):
        use(folder, version)
    with account(STRANGER), pytest.raises(DamagedVersionError, match="may not read"):
        ModelStore(folder).load("v1")


@as_root
@pytest.mark.parametrize("mode", [0o2770, 0o770, 0o2775])
def test_a_group_can_share_a_store(folder, version, mode):
    os.chown(folder, SERVICE, TEAM)
    folder.chmod(mode)
    for user in (ANALYST, SERVICE, ANALYST):
        with account(user, TEAM):
            use(folder, version)
    prepare_ledger(folder.absolute())
    assert stat.S_IMODE(folder.stat().st_mode) == mode
    found = {(path.stat().st_gid, path.stat().st_mode & 0o067) for path in folder.rglob("*")}
    assert found == {(TEAM, 0o060)}
