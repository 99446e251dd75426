import pytest
from fastapi import APIRouter

from app import limits
from app.api import application
from app.api.dependencies import AdminRole
from app.api.routing import GuardedRoute
from app.bodies import RequestModel

router = APIRouter(route_class=GuardedRoute)


class Note(RequestModel):
    text: str


@router.post("/notes")
async def add_note(caller: AdminRole, note: Note, copies: int = 1) -> Note:
    """Echo a note"""
    return Note(text=note.text * copies) if note.text else {"wrong": "shape"}


@pytest.fixture
def extended(serve, store, monkeypatch):
    monkeypatch.setattr(application, "ROUTERS", (*application.ROUTERS, router))
    monkeypatch.setattr(application, "ROUTES", [*application.ROUTES, *router.routes])
    return serve(store.root)


def test_one_function_is_a_guarded_counted_and_documented_route(extended):
    assert extended.post("/notes?copies=2", json={"text": "a"}).json() == {"text": "aa"}
    for status, call in (
        (401, {"content": b"{", "headers": {"Authorization": ""}}),
        (400, {"content": b'{"text": "a", "text": "b"}'}),
        (413, {"json": {"text": "a" * limits.APPLICATION_BYTES}}),
        (422, {"json": {"text": 5}}),
        (422, {"json": {"text": "a"}, "params": {"copies": "many"}}),
        (500, {"json": {"text": ""}}),
    ):
        reply = extended.post("/notes", **call)
        assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert 'requests_total{route="/notes",status="422"} 2' in extended.get("/metrics").text
    documented = extended.get("/openapi.json").json()["paths"]["/notes"]["post"]
    assert {"200", "400", "401", "413", "422"} <= documented["responses"].keys()


def test_a_body_that_could_not_be_guarded_is_refused_when_the_route_is_written():
    async def add_notes(notes: list[Note]) -> None: ...

    with pytest.raises(TypeError, match="pydantic model"):
        APIRouter(route_class=GuardedRoute).post("/notes")(add_notes)
