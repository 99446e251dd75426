"""The memory that callers hold in one worker."""

from app import limits
from app.errors import UnavailableError


class Budget:
    """`held` counts the bytes of bodies that have come, and of replies not yet read."""

    def __init__(self) -> None:
        self.held = 0

    def require_room(self, more: int, body_size: int) -> None:
        """Bodies no larger than one application have a reserve, which large ones cannot take."""
        reserve = limits.RESERVED_BYTES if body_size <= limits.APPLICATION_BYTES else 0
        if self.held + more > limits.HELD_BYTES + reserve:
            raise UnavailableError("Too many large calls are under way. Try again shortly.")
