"""The templates, and the filters that they may use. Whatever they print is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from app import limits
from app.console import wording
from app.ledger.timestamps import duration_text
from scarf_core.certification.certificate import percent
from scarf_core.certification.limits import LIMITS

TEMPLATES = Environment(
    loader=PackageLoader("app.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"limits": limits, "wording": wording, "LIMITS": LIMITS}
TEMPLATES.filters |= {
    "count": "{:,}".format,
    "limit": percent,
    "share": wording.share,
    "number": wording.number,
    "duration": duration_text,
    "moment": wording.moment,
    "done": wording.done,
    "cause": wording.cause,
}
