"""Flags that say how to read a table."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Table")


Data = Annotated[Path, typer.Argument(help="A CSV, TSV, gzip, Parquet, xls or xlsx file.")]
Target = Annotated[str | None, _flag("--target", "COLUMN", "The column that holds the outcome.")]
Bad = Annotated[str | None, _flag("--bad", "LABEL", "The outcome that means a default.")]
Drop = Annotated[list[str] | None, _flag("--drop", "COLUMN", "Leave a column out. Repeatable.")]
Protected = Annotated[
    list[str] | None,
    _flag("--protected", "COLUMN", "Keep a column for audit, unseen by the model. Repeatable."),
]
Date = Annotated[
    str | None, _flag("--date", "COLUMN", "The loans' date. The latest become the test rows.")
]
Decimal = Annotated[
    str | None, _flag("--decimal", "MARK", "'.' or ',', where the numbers leave it in doubt.")
]
Sheet = Annotated[str | None, _flag("--sheet", "NAME", "Which sheet of a workbook to read.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE.toml", help="Settings. Flags win over it.")
]
