"""The queue, the search, and the step from one case to the next."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from starlette.responses import Response

from app import bodies
from app.console.visit import Visit, redirect
from app.errors import NotFoundError, RequestError
from app.ledger import timestamps
from app.ledger.referrals import Place
from app.review.cases import Case
from app.review.schemas import ApplicationQuery, QueueQuery
from scarf_core.causes import CAUSES

PAGE_ROWS = 50
MOST_COUNTED = 1000
AGES: dict[str, tuple[str, dict[str, int]]] = {
    "under-4h": ("Under 4 hours", {"max_age_hours": 4}),
    "under-1d": ("Under a day", {"max_age_hours": 24}),
    "over-4h": ("Over 4 hours", {"min_age_hours": 4}),
    "over-1d": ("Over a day", {"min_age_hours": 24}),
    "over-3d": ("Over 3 days", {"min_age_hours": 72}),
    "over-7d": ("Over a week", {"min_age_hours": 168}),
}


class Filters(NamedTuple):
    """They go along from the queue to a case, and on to the next. `after` is the queue's page."""

    cause: str = ""
    age: str = ""
    after: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        cause, age = query.get("cause", ""), query.get("age", "")
        if (cause and cause not in CAUSES) or (age and age not in AGES):
            raise RequestError("The queue has no such filter.")
        return cls(cause, age, query.get("after", ""))

    def query(self, limit: int) -> QueueQuery:
        ages = AGES[self.age][1] if self.age else {}
        asked = {"limit": limit, "cause": self.cause or None, "after": self.after or None}
        return bodies.validate(QueueQuery, asked | ages)


async def show_queue(visit: Visit) -> Response:
    review, filters = visit.product.review, Filters.of(visit.request.query_params)
    asked = filters.query(PAGE_ROWS)

    def gather() -> dict[str, Any]:
        referrals, last = review.queue(asked, visit.is_admin)
        return {
            "referrals": referrals,
            "following": asked.following(last).after if last else None,
            "waiting": review.count(asked, MOST_COUNTED + 1),
            "held": visit.product.holding.of_others(visit.name),
            "decided": just_decided(visit),
        }

    found = await visit.product.on_ledger_thread(gather)
    return await visit.show("queue", filters=filters, ages=AGES, most=MOST_COUNTED, **found)


async def search(visit: Visit) -> Response:
    """By application id, or else by decision id. A lone match opens at once."""
    review, typed = visit.product.review, visit.asked("application_id")
    if not typed.strip():
        return redirect(visit.home)

    def find() -> tuple[list[Case], bool]:
        for spelling in dict.fromkeys((typed, typed.strip())):  # a pasted id may bring a space
            page = {"limit": PAGE_ROWS, "after": visit.asked("after") or 0}
            asked = bodies.validate(ApplicationQuery, {"application_id": spelling, **page})
            if (found := review.cases_of(asked, visit.is_admin))[0]:
                return found
        with suppress(NotFoundError):
            return [review.case(typed.strip(), visit.is_admin)], False
        return [], False

    typed, alike = typed.strip("\t\r\n"), []
    cases, has_more = await visit.product.on_ledger_thread(find)
    if not cases and not visit.asked("after"):
        alike = await visit.product.on_ledger_thread(lambda: review.spelt_like(typed.strip()))
        if len(alike) == 1:
            return redirect(f"{visit.home}/search", application_id=alike[0])
    if len(cases) == 1 and not visit.asked("after"):
        return redirect(f"{visit.home}/cases/{cases[0]['decision_id']}", look=1)
    return await visit.show("search", typed=typed, cases=cases, has_more=has_more, alike=alike)


async def next_case(visit: Visit) -> Response:
    """The first open case after this one that no colleague holds, or the oldest, or the queue."""
    product, filters = visit.product, Filters.of(visit.request.query_params)

    def find() -> str | None:
        case = product.review.case(visit.request.path_params["decision_id"], visit.is_admin)
        place = Place(timestamps.from_text(case["decided_at"]), case["sequence"])
        everything = filters._replace(after="").query(PAGE_ROWS)
        return product.holding.take_next(everything, visit.name, case["decision_id"], place)

    found = await product.on_ledger_thread(find)
    onward = f"{visit.home}/cases/{found}" if found else visit.home
    told = {name: visit.asked(name) for name in ("decided", "passed")}
    return redirect(onward, **filters._asdict(), **told)


def just_decided(visit: Visit) -> Case | None:
    """The case to confirm. It is read from the ledger, so no link can make a confirmation up."""
    with suppress(NotFoundError):
        case = visit.product.review.case(visit.asked("decided"), visit.is_admin)
        return case if case["verdicts"] else None
    return None
