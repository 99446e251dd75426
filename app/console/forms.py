"""Posted forms: where they came from, their fields, and a verdict as it was typed."""

from typing import NamedTuple, Self
from urllib.parse import parse_qsl

from starlette.datastructures import Headers, ImmutableMultiDict
from starlette.requests import ClientDisconnect, Request

from app import bodies, limits
from app.api.middleware import call_of
from app.errors import MalformedBodyError, TooLargeError
from app.review.schemas import GivenVerdict

Form = ImmutableMultiDict[str, str]
_MOST_FIELDS = 50


def is_from_another_site(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site over TLS and to loopback, and elsewhere only Origin."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    hosts = headers.get("host"), headers.get("x-forwarded-host")
    return "origin" in headers and headers["origin"].partition("://")[2] not in filter(None, hosts)


async def read_form(request: Request) -> Form:
    too_large = TooLargeError(f"The form is over {limits.in_words(limits.FORM_BYTES)}.")
    if call_of(request.scope).declared_bytes > limits.FORM_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.FORM_BYTES:
                raise too_large
        fields = parse_qsl(body.decode(), max_num_fields=_MOST_FIELDS)
    except (ClientDisconnect, ValueError):
        raise MalformedBodyError("The form could not be read.") from None
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields])


class Draft(NamedTuple):
    """The fields of the verdict form. `ticked` are codes, and `words` has a reason a line."""

    verdict: str = ""
    ticked: tuple[str, ...] = ()
    words: str = ""
    note: str = ""
    replaces: str = ""

    @classmethod
    def of(cls, form: Form) -> Self | None:
        texts = {name: form.get(name, "") for name in cls._fields if name != "ticked"}
        draft = cls(ticked=tuple(form.getlist("ticked")), **texts)
        return draft if any(draft) else None

    def given(self) -> GivenVerdict:
        """Reasons that were ticked on the way to another verdict than a decline are dropped."""
        reasons = [*self.ticked, *filter(None, map(str.strip, self.words.splitlines()))]
        is_number = self.replaces.isdecimal() and len(self.replaces) < 10
        fields = {
            "verdict": self.verdict,
            "reasons": list(dict.fromkeys(reasons)) if self.verdict == "decline" else [],
            "note": self.note.strip() or None,
            "correction": bool(self.replaces),
            "replaces": int(self.replaces) if is_number else self.replaces or None,
        }
        return bodies.validate(GivenVerdict, fields)
