"""Posted forms: their fields, and a verdict as it was typed."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import ClientDisconnect, Request

from app import bodies, limits
from app.api.middleware import call_of
from app.errors import MalformedBodyError, RequestError, TooLargeError, UnavailableError
from app.review.schemas import GivenVerdict

Form = ImmutableMultiDict[str, str]
_MOST_FIELDS = 50
_AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,2})?")  # 8,500 and 8.500 each have two readings


async def read_form(request: Request, is_known: bool) -> Form:
    """It counts towards the worker's memory while it comes, like any other body."""
    call, body = call_of(request.scope), bytearray()

    def require_room(size: int) -> None:
        if size > limits.FORM_BYTES:
            raise TooLargeError(f"The form is over {limits.in_words(limits.FORM_BYTES)}.")
        if size > limits.STRANGER_FORM_BYTES:
            if not is_known and call.service.budget.held > limits.STRANGER_HELD_BYTES:
                raise UnavailableError("The service is busy. Try again shortly.")
            call.budget.require_room(size - len(body), size)

    try:
        require_room(call.declared_bytes)
        async for chunk in request.stream():
            require_room(len(body) + len(chunk))
            call.budget.hold(len(chunk))
            body += chunk
        return parse_form(bytes(body))
    except (ClientDisconnect, ValueError):
        raise MalformedBodyError("The form could not be read.") from None
    finally:
        call.budget.hold(-len(body))


def parse_form(body: bytes) -> Form:
    fields = parse_qsl(body.decode(), max_num_fields=_MOST_FIELDS)
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields])


class Draft(NamedTuple):
    """The fields of the verdict form. `ticked` are codes, and `words` has a reason a line.

    `replaces` and `outcome` say which verdict and whether an outcome stood on the reviewer's page.
    """

    verdict: str = ""
    ticked: tuple[str, ...] = ()
    words: str = ""
    note: str = ""
    replaces: str = ""
    outcome: str = ""
    amount: str = ""

    @classmethod
    def of(cls, form: Form) -> Self | None:
        texts = {name: form.get(name, "") for name in cls._fields if name != "ticked"}
        draft = cls(ticked=tuple(form.getlist("ticked")), **texts)
        return draft if any(draft) else None

    @classmethod
    def from_verdict(cls, verdict: Mapping[str, Any], offered: Collection[str]) -> Self:
        ticked = tuple(reason for reason in verdict["reasons"] if reason in offered)
        words = "\n".join(reason for reason in verdict["reasons"] if reason not in offered)
        amount = f"{verdict['amount']:.2f}".removesuffix(".00") if verdict["amount"] else ""
        return cls(verdict["verdict"], ticked, words, verdict["note"] or "", amount=amount)

    def given(self) -> GivenVerdict:
        """Reasons or an amount that were entered on the way to another verdict are dropped."""
        amount = self.amount.strip() if self.verdict == "approve" else ""
        if amount and not _AMOUNT.fullmatch(amount):
            raise RequestError(
                "Write the amount in plain digits, such as 8500 or 8500.50.", "amount"
            )
        reasons = [*self.ticked, *filter(None, map(str.strip, self.words.splitlines()))]
        is_number = self.replaces.isdecimal() and len(self.replaces) < 10
        fields = {
            "verdict": self.verdict,
            "reasons": list(dict.fromkeys(reasons)) if self.verdict == "decline" else [],
            "note": self.note.strip() or None,
            "amount": float(amount) if amount else None,
            "correction": bool(self.replaces),
            "replaces": int(self.replaces) if is_number else self.replaces or None,
        }
        return bodies.validate(GivenVerdict, fields)


def whole_number(text: str) -> int:
    """Zero for anything else, and for a number too large for the ledger."""
    return int(text) if text.isdecimal() and len(text) < 18 else 0
