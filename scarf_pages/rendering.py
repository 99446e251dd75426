"""Renders templates, and writes the offline pages, whose templates extend `offline.html`."""

import json
from functools import partial
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from model_store.drafts import drafted_file
from scarf_core import formats
from scarf_core.errors import SettingsError
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.fairness import FOUR_FIFTHS, impact_reading
from scarf_pages import wording


def page_environment(package: str) -> Environment:
    """Finds templates in the package's `templates` folder, then here. All output is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("scarf_pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "zip": zip,
        "DOUBTS": wording.DOUBTS,
        "STATUSES": wording.STATUSES,
        "FEWEST_ROWS": FEWEST_ROWS,
        "FOUR_FIFTHS": FOUR_FIFTHS,
    }
    environment.filters |= {
        "count": "{:,}".format,
        "share": formats.share,
        "limit": formats.percent,
        "figure": formats.figure,
        "number": formats.number,
        "money": partial(formats.money, cents=False),
        "rough_money": formats.money_in_words,
        "as_json": partial(json.dumps, ensure_ascii=False),
        "cause": wording.cause,
        "done": wording.done,
        "impact_reading": impact_reading,
    }
    return environment


def require_page_name(path: Path, what: str) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(
            f"The {what} is a web page, so end the name {path.name!r} in .html. "
            "For a PDF, print the page from a browser."
        )


def write_page(page: str, path: Path) -> None:
    with drafted_file(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid UTF-8
