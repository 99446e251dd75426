import pytest

from tests.console import signed_in


@pytest.fixture
def http(serve, store):
    return serve(store.root, review_token="ana:ana-token, ben:ben-token", decide_token="los-token")


@pytest.fixture
def ana(http):
    return signed_in(http, "ana-token")


@pytest.fixture
def cases(decided):
    """The addresses of the decisions, by action."""
    found = {}
    for own in decided:
        found.setdefault(own["decision"], []).append(f"/console/cases/{own['decision_id']}")
    return found
