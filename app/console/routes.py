"""Every address of the console, with the role that it needs."""

from functools import partial
from importlib.resources import files

from starlette.responses import Response

from app.console import case, models, notices, overview, people, queue, signing_in, single_sign_on
from app.console.guard import Page
from app.console.visit import HOME, SIGN_IN, Visit, home_of, redirect
from app.errors import NotFoundError

_ASSETS = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}


def _asset(name: str, media_type: str) -> Page:
    content = (files("app.console") / "assets" / name).read_bytes()

    async def send(_: Visit) -> Response:
        return Response(content, media_type=media_type)

    return Page("GET", f"{HOME}/assets/{name}", None, send)


async def _go_home(visit: Visit) -> Response:
    return redirect(visit.home)


async def _go_to_a_product(visit: Visit) -> Response:
    return redirect(home_of(next(iter(visit.service.products.values()))))


async def _no_such_page(_: Visit) -> Response:
    raise NotFoundError("The console has no page at this address.")


# One sign-in serves every product.
ENTRANCE = (
    *(_asset(name, media_type) for name, media_type in _ASSETS.items()),
    Page("GET", SIGN_IN, None, signing_in.show_sign_in),
    Page("POST", SIGN_IN, None, signing_in.sign_in),
    Page("GET", single_sign_on.START, None, single_sign_on.start),
    Page("GET", single_sign_on.CALLBACK, None, single_sign_on.come_back),
    Page("POST", f"{HOME}/sign-out", None, signing_in.sign_out),
)
_WAYS_HOME = Page("GET", "/", None, _go_home), Page("GET", f"{HOME}/", None, _go_home)
_ANY_OTHER = Page("GET", f"{HOME}/{{rest:path}}", "review", _no_such_page)
# With several products, for an address that names none.
LOBBY = (*_WAYS_HOME, Page("GET", HOME, "review", _go_to_a_product), _ANY_OTHER)
PAGES = (
    *_WAYS_HOME,
    Page("GET", HOME, "review", queue.show_queue),
    Page("GET", f"{HOME}/search", "review", queue.search),
    Page("GET", f"{HOME}/cases/{{decision_id}}", "review", case.show_case),
    Page("POST", f"{HOME}/cases/{{decision_id}}", "review", case.give_verdict),
    Page("GET", f"{HOME}/cases/{{decision_id}}/next", "review", queue.next_case),
    Page("GET", f"{HOME}/cases/{{decision_id}}/notice", "review", notices.show_notice),
    Page("POST", f"{HOME}/cases/{{decision_id}}/notice", "review", notices.issue_notice),
    Page("GET", f"{HOME}/cases/{{decision_id}}/notice/{{number}}", "review", notices.show_letter),
    Page("GET", f"{HOME}/notices", "review", notices.show_due),
    Page("GET", f"{HOME}/overview", "admin", overview.show_overview),
    Page("GET", f"{HOME}/models", "admin", models.show_models),
    Page("GET", f"{HOME}/models/{{version}}", "admin", models.show_version),
    Page("POST", f"{HOME}/models/{{version}}", "admin", models.change_version),
    Page("POST", f"{HOME}/proposals/{{proposal_id}}", "admin", models.settle_proposal),
    Page("GET", f"{HOME}/people", "admin", people.show_people),
    Page("POST", f"{HOME}/people", "admin", people.end_sessions),
    Page("GET", f"{HOME}/brake", "admin", overview.show_brake),
    Page("POST", f"{HOME}/brake", "admin", overview.set_brake),
    Page("GET", f"{HOME}/halt", "admin", partial(overview.confirm_switch, "halt")),
    Page("POST", f"{HOME}/halt", "admin", partial(overview.throw_switch, "halt")),
    Page("GET", f"{HOME}/resume", "admin", partial(overview.confirm_switch, "resume")),
    Page("POST", f"{HOME}/resume", "admin", partial(overview.throw_switch, "resume")),
    _ANY_OTHER,
)
