"""A choice that the cells do not settle."""

from typing import Any

from scarf_core.errors import DataError


class OpenQuestionError(DataError):
    """It stops training. `scarf inspect` shows it, and goes on with the settings in `guess`."""

    def __init__(self, message: str, column: str = "", **guess: Any) -> None:
        super().__init__(message)
        self.column, self.guess = column, guess
