"""What SCARF's offline pages share. A page's template extends `offline.html`."""

from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from model_store.drafts import drafted_file
from scarf_core.certification.certificate import percent
from scarf_core.errors import SettingsError
from training.report import wording


def page_environment(*packages: str) -> Environment:
    """Finds templates in each package's `templates` folder, and then in the report's."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "training.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "share": wording.share,
        "figure": wording.figure,
        "count": "{:,}".format,
        "limit": percent,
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
