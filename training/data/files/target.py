"""Shows a table's columns to someone who has not named its column of outcomes."""

from pathlib import Path

from scarf_core.errors import DataError, SettingsError
from scarf_core.spelling import listed, suggestion
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.names import NameIndex

_MOST_NAMES = 200


def require_target(source: Source, wanted: str) -> str:
    if (name := NameIndex(source.names).find(wanted)) is None:
        nearest = suggestion(wanted, source.names) if source.has_header else ""
        garbled = " If they come out garbled, give --encoding." * (not wanted.isascii())
        raise DataError(
            f"The table has no column {wanted!r}, named by --target.{nearest} "
            f"{_columns(source)}{garbled}"
        )
    return name


def no_target(table: Path | None, layout: Layout) -> SettingsError:
    message = "Name the column that holds the outcome with --target COLUMN."
    if table is None:
        return SettingsError(message)
    try:
        with open_table(table, (), layout) as source:
            return SettingsError(f"{message} {_columns(source)}")
    except DataError as error:
        return SettingsError(f"{message} {error}")


def _columns(source: Source) -> str:
    if source.has_header:
        return f"The columns are {listed(source.names, _MOST_NAMES)}."
    return (
        "Use a name from the file's header. Only if the file has none, give --no-header and call "
        "the columns column_1, column_2 and so on."
    )
