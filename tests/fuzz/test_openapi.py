"""Schemathesis makes calls that fit the OpenAPI document, and calls that break it."""

import pytest
import requests
import schemathesis
from hypothesis import given
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.api.application import ROUTES
from tests.fuzz.effort import fuzzing
from tests.servers import ADMIN_TOKEN

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
CALLS = [
    pytest.param(route, mode, id=f"{route.path} {mode.value}")
    for route in ROUTES
    for mode in (GenerationMode if route.body_model else [GenerationMode.POSITIVE])
]


@pytest.fixture(scope="module")
def document(server):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    schema.config.generation.update(with_security_parameters=False)
    return schema


@pytest.mark.parametrize(("route", "mode"), CALLS)
def test_every_reply_is_as_documented_and_needs_its_token(server, http, document, route, mode):
    # Any other name is a 404 before the body is read.
    served = {"model": "scarf", "version": "v1"}
    named = {name: value for name, value in served.items() if f"{{{name}}}" in route.path}
    fixed = {"path_parameters": named} if route.body_model and named else {}
    starts_a_process = route.path == "/recalibrate"
    wrong = ["wrong"]  # once, since other fuzzers' guesses have made each wrong token wait

    @fuzzing(0.002 if starts_a_process else 0.2)
    @given(document[route.path.replace(":path", "")][route.method].as_strategy(mode, **fixed))
    def check(case):
        for token in (ADMIN_TOKEN, *wrong, None):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            reply = case.call(server.url, session, headers, allow_redirects=False, timeout=60)
            case.validate_response(reply, checks=CHECKS)
            if "no such route" in reply.text:  # as for an id with a line break
                continue
            is_refused = reply.status_code in ((401, 429) if token else (401,))
            assert is_refused == bool(route.requires.role and token != ADMIN_TOKEN)
        wrong.clear()

    with requests.Session() as session:
        session.trust_env = False
        check()
