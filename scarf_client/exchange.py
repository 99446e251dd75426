"""Each call's request, its reading and its retries, shared by the sync and async clients."""

import json
import random
import uuid
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx

from scarf_client.errors import DataError, RefusedError, UnansweredError
from scarf_client.messages import (
    Application,
    Decision,
    DueNotice,
    Notice,
    Outcome,
    Receipt,
    Referral,
    ServicingReceipt,
    ServicingRow,
    Standing,
    Verdict,
)

Result = TypeVar("Result")
Page = tuple[list[Result], str | None]  # with the address of the next
_PASSING_STATUSES = frozenset((408, 429, 500, 502, 503, 504))
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0


class Exchange(Generic[Result]):
    """Every attempt sends the same bytes and the same key, so at most one is recorded."""

    def __init__(
        self, path: str, read: Callable[[Any], Result], body: object = None, key: str | None = None
    ) -> None:
        self._read, self._key, self._failures = read, key, 0
        self.request: dict[str, Any] = {"method": "GET", "url": path}
        if body is not None:
            headers = {"Content-Type": "application/json"} | (
                {"Idempotency-Key": key} if key else {}
            )
            self.request |= {"method": "POST", "content": _encode(body), "headers": headers}

    def result(self, response: httpx.Response) -> Result:
        """Raises `httpx.HTTPError` if another attempt may succeed."""
        # With a key, a gateway's 409 says that the first attempt is still in flight.
        if response.status_code in _PASSING_STATUSES or (self._key and response.status_code == 409):
            response.raise_for_status()
        if not response.is_success:
            raise _refusal(response)
        try:
            return self._read(response.json())
        except (ValueError, KeyError, TypeError):
            raise httpx.DecodingError("the reply is not SCARF's") from None

    def pause_after(self, error: httpx.HTTPError, attempts: int) -> float:
        """Seconds to wait before the next attempt. Raises if there is to be none."""
        self._failures += 1
        why, asked = type(error).__name__, ""
        if isinstance(error, httpx.HTTPStatusError):
            why, asked = (
                str(_refusal(error.response)),
                error.response.headers.get("retry-after", ""),
            )
        if self._failures >= attempts:
            message = f"No answer after {self._failures} attempt(s). The last: {why}"
            raise UnansweredError(message, self._key) from error
        backoff = _FIRST_PAUSE * 2.0 ** min(self._failures - 1, 10)
        pause = max(backoff, int(asked) if asked.isdecimal() else 0)
        return min(pause, _LONGEST_PAUSE) * random.uniform(1, 1.5)


def decide(application: Application, key: str | None) -> Exchange[Decision]:
    return Exchange("/decide", Decision.read, application, key or str(uuid.uuid4()))


def decide_batch(applications: Iterable[Application], key: str | None) -> Exchange[list[Decision]]:
    return Exchange(
        "/decide/batch",
        lambda reply: list(map(Decision.read, reply["decisions"])),
        {"applications": list(applications)},
        key or str(uuid.uuid4()),
    )


def report_outcomes(outcomes: Iterable[Outcome]) -> Exchange[Receipt]:
    return Exchange("/outcomes", Receipt.read, {"outcomes": list(outcomes)})


def report_servicing(rows: Iterable[ServicingRow]) -> Exchange[ServicingReceipt]:
    return Exchange("/servicing", ServicingReceipt.read, {"rows": list(rows)})


def model() -> Exchange[dict[str, Any]]:
    return Exchange("/model", dict)


def address(path: str, **query: object) -> str:
    return (
        f"{path}?{urlencode({name: value for name, value in query.items() if value is not None})}"
    )


def referrals(page: str) -> Exchange[Page[Referral]]:
    return Exchange(
        page, lambda got: (list(map(Referral.read, got["referrals"])), _following(page, got))
    )


def stored_decisions(page: str) -> Exchange[Page[dict[str, Any]]]:
    return Exchange(page, lambda got: (list(got["decisions"]), _following(page, got)))


def stored_decision(decision_id: str) -> Exchange[dict[str, Any]]:
    return Exchange(f"/decisions/{quote(decision_id, safe='')}", dict)


def standing(application_id: str) -> Exchange[Standing]:
    return Exchange(f"/applications/{quote(application_id, safe='')}", Standing.read)


def notice(application_id: str, issue: bool = False) -> Exchange[Notice]:
    path = f"/applications/{quote(application_id, safe='')}/notice"
    return Exchange(path, Notice.read, {} if issue else None)


def due_notices(page: str) -> Exchange[Page[DueNotice]]:
    return Exchange(
        page, lambda got: (list(map(DueNotice.read, got["notices"])), _following(page, got))
    )


def events(page: str) -> Exchange[Page[dict[str, Any]]]:
    return Exchange(page, lambda got: (list(got["events"]), _following(page, got)))


def give_verdict(decision_id: str, **given: object) -> Exchange[Verdict]:
    given = {name: value for name, value in given.items() if value is not None}
    return Exchange(f"/decisions/{quote(decision_id, safe='')}/verdict", Verdict.read, given)


def _encode(body: object) -> bytes:
    try:
        return json.dumps(body, allow_nan=False, default=_plain).encode()
    except ValueError:
        raise DataError("A number is NaN or infinite. Send None for a missing value.") from None


def _plain(value: Any) -> object:
    if isinstance(value, Outcome | ServicingRow):  # an older service would refuse the newer fields
        return {name: given for name, given in vars(value).items() if given is not None}
    if isinstance(value, Application):
        return {n: v for n, v in vars(value).items() if v is not None or n != "customer_id"}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        # A float32 0.4 prints as 0.4, while its item is 0.4000000059604645.
        return float(str(value)) if getattr(value.dtype, "kind", "") == "f" else value.item()
    raise DataError(f"Cannot send a {type(value).__name__}. Use a number, text or None.")


def _refusal(response: httpx.Response) -> RefusedError:
    status = response.status_code
    try:
        found = response.json()
        return RefusedError(found["detail"], status, found.get("field"), found.get("index"))
    except (ValueError, KeyError, TypeError):  # from a proxy, perhaps
        return RefusedError(f"HTTP {status} {response.reason_phrase}", status)


def _following(page: str, got: dict[str, Any]) -> str | None:
    """Only the query of `next` is taken, since the client's URL may already hold its product."""
    return f"{page.partition('?')[0]}?{got['next'].partition('?')[2]}" if got["next"] else None
