"""The templates, and the filters that they may use. Whatever they print is escaped."""

from app import limits
from app.ledger.timestamps import duration_text
from app.ledger.verdicts import has_words
from scarf_core.certification.limits import LIMITS
from scarf_core.formats import share_in_words
from scarf_pages import wording
from scarf_pages.rendering import page_environment

TEMPLATES = page_environment("app.console")
TEMPLATES.globals |= {
    "limits": limits,
    "wording": wording,
    "LIMITS": LIMITS,
    "has_words": has_words,
}
TEMPLATES.filters |= {"share": share_in_words, "duration": duration_text, "moment": wording.moment}
