import pytest
from hypothesis import settings

from model_store import ModelStore
from tests.models import simulated_applications, small_version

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
