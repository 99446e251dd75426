"""Puts a report in a file that appears only once it is complete."""

from pathlib import Path
from uuid import uuid4

from model_store import Version
from model_store.files import write_synced
from scarf_core.errors import SettingsError
from training.report.page import render


def write_report(version: Version, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(
            f"The report is a web page, so end the name {path.name!r} in .html. "
            "For a PDF, print the page from a browser."
        )
    page = render(version).encode(errors="replace")  # a file's name need not be valid UTF-8
    try:
        if path.exists() and not path.is_file():
            raise SettingsError(f"{path} is a folder or a device. Give the name of a file.")
        target = path.resolve()
        draft = target.with_name(f".{uuid4().hex}.part")
        try:
            write_synced(draft, page)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror}. "
            "Check that its folder exists, is writable and has room."
        ) from None
