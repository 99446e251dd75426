"""The largest input that is read. Anything past these is refused."""

from scarf_core.errors import DataError

MAX_COLUMNS = 5_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_LINES_IN_A_ROW = 200
MAX_TRAINING_CELLS = 200_000_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_CLASSES = 50
MAX_LEVELS = 10_000
MAX_EXPANSION = 250


class Allowance:
    """What a file may unpack to. A small one may expand freely, since tables pack very well."""

    def __init__(self, packed_bytes: int) -> None:
        self.left = max(64 << 20, MAX_EXPANSION * packed_bytes)

    def spend(self, unpacked_bytes: int) -> None:
        self.left -= unpacked_bytes
        if self.left < 0:
            raise DataError(
                f"The file unpacks to over 64 MiB and {MAX_EXPANSION} times its size, which is the "
                "limit. If it is a real table, save it as plain CSV."
            )
