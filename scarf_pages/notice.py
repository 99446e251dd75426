"""The notice of a decline, as a web page and as plain text, from one template."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from importlib.resources import files
from typing import Any, NamedTuple

from scarf_core.grades import Grade
from scarf_pages.sandbox import TemplateError, render

DEFAULT_TEMPLATE = (files("scarf_pages") / "templates" / "notice.html").read_text("utf-8")
_UNSEEN = ("title", "style", "script")
_BLOCKS = re.compile(r"p|div|h[1-6]|[uod]l|table|section|header|footer|address|blockquote|hr")
_LINE_STARTS = {"br": "\n", "tr": "\n", "dt": "\n", "li": "\n- ", "td": " ", "th": " ", "dd": " "}


@dataclass(frozen=True)
class GivenReason:
    code: str
    text: str

    def __str__(self) -> str:
        return self.text


class Facts(NamedTuple):
    """All that a template is given. `offer` has an `amount`, a `grade` and `terms`."""

    application_id: str
    customer_id: str | None
    date: datetime.date
    decided_on: datetime.date
    amount: float | None
    reasons: Sequence[GivenReason]
    offer: Mapping[str, Any] | None


class Letter(NamedTuple):
    text: str
    html: str


def write_notice(template: str, facts: Facts) -> Letter:
    """An empty `template` stands for the default."""
    html = render(template or DEFAULT_TEMPLATE, facts._asdict())
    text = _PlainText.of(html)
    shown = " ".join(text.casefold().split())
    if not all(" ".join(reason.text.casefold().split()) in shown for reason in facts.reasons):
        raise TemplateError(
            "it leaves out reasons. Show them with "
            "{% for reason in reasons %}<p>{{ reason.text }}</p>{% endfor %}"
        )
    return Letter(text, html)


def check_template(template: str, grades: Sequence[Grade]) -> None:
    """Tries it on made-up declines: with no offer, and with one at each grade."""
    reasons = [GivenReason(f"R{number}", f"Reason <{number}>.") for number in range(10)]
    bare = Facts("A-1", None, datetime.date.min, datetime.date.min, None, reasons, None)
    graded = [(grade.name, grade.terms) for grade in grades] or [("", {})]
    if template:
        write_notice(template, bare)
        for grade, terms in graded:
            offer = {"amount": 500.0, "grade": grade, "terms": terms}
            write_notice(template, bare._replace(customer_id="C-1", amount=900.0, offer=offer))


class _PlainText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._text, self._is_seen = "", True

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        try:
            parser.feed(html)
            parser.close()
        except AssertionError:  # which is how the parser refuses
            raise TemplateError("it has a <![ that is not valid HTML") from None
        lines = (" ".join(line.split()) for line in parser._text.split("\n"))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_seen = tag not in _UNSEEN
        self._text += "\n\n" if _BLOCKS.fullmatch(tag) else _LINE_STARTS.get(tag, "")

    def handle_endtag(self, tag: str) -> None:
        self._is_seen = True
        self._text += "\n\n" if _BLOCKS.fullmatch(tag) else ""

    def handle_data(self, data: str) -> None:
        self._text += data.replace("\n", " ") if self._is_seen else ""
