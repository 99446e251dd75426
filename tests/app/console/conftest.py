import pytest

from tests.console import named, signed_in, token_of
from tests.servers import ADMIN_TOKEN


@pytest.fixture
def http(serve, store):
    return serve(
        store.root,
        review_token=named("ana", "ben"),
        senior_token=named("sam"),
        admin_token=f"{ADMIN_TOKEN},{named('ida', 'joe')}",
        decide_token=token_of("los"),
    )


@pytest.fixture
def ana(http):
    return signed_in(http, token_of("ana"))


@pytest.fixture
def ben(http):
    return signed_in(http, token_of("ben"))


@pytest.fixture
def ida(http):
    return signed_in(http, token_of("ida"))


@pytest.fixture
def cases(decided):
    """The addresses of the decisions, by action."""
    found = {}
    for own in decided:
        found.setdefault(own["decision"], []).append(f"/console/cases/{own['decision_id']}")
    return found
