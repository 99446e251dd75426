import json
import sys

import pytest
from hypothesis import settings

from app.cli.main import main
from model_store import ModelStore
from tests.models import simulated_applications, small_version
from tests.servers import open_ledger

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def version():
    return small_version()


@pytest.fixture
def store(tmp_path, version):
    store = ModelStore(tmp_path / "models")
    store.publish(version, by="test")
    return store


@pytest.fixture
def applications():
    return simulated_applications(200)


@pytest.fixture
def ledger(store):
    with open_ledger(store.root) as opened:
        yield opened


@pytest.fixture
def scarf(store, monkeypatch, capsys):
    """Runs a command on the store, expects an exit status, and gives what it printed."""
    monkeypatch.setenv("SCARF_STORE", str(store.root))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["scarf", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        out, err = capsys.readouterr()
        assert leaving.value.code == status, err
        return err if status else json.loads(out) if "--json" in arguments else out

    return run
