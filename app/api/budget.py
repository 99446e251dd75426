"""The memory that callers hold in one worker."""

from app import limits
from app.errors import UnavailableError


class Budget:
    """`held` counts the bytes of bodies that have come, and of replies not yet read.

    A product's budget is part of the `whole`. It always has room for one batch, so that another
    product's flood cannot shut it out.
    """

    def __init__(self, whole: "Budget | None" = None) -> None:
        self.held, self._whole = 0, whole

    def hold(self, change: int) -> None:
        self.held += change
        if self._whole:
            self._whole.hold(change)

    def require_room(self, more: int, body_size: int) -> None:
        """Bodies no larger than one application have a reserve, which large ones cannot take."""
        if self._whole:
            if self.held + more > limits.BATCH_BYTES:
                self._whole.require_room(more, body_size)
            return
        reserve = limits.RESERVED_BYTES if body_size <= limits.APPLICATION_BYTES else 0
        if self.held + more > limits.HELD_BYTES + reserve:
            raise UnavailableError("Too many large calls are under way. Try again shortly.")
