"""Logs a fault without the data that caused it."""

import logging
import traceback


def log_fault(doing: str, error: BaseException, request_id: str | None = None) -> None:
    """Gives the kind of error and where it arose. Its message may quote an applicant's values."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("scarf").error(
        "%s while %s:\n%s", type(error).__name__, doing, frames, extra={"request_id": request_id}
    )
