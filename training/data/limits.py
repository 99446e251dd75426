"""The largest input that is read. Anything past these is refused."""

MAX_COLUMNS = 5_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_LINES_IN_A_ROW = 200
MAX_TRAINING_CELLS = 200_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_CLASSES = 50
MAX_LEVELS = 10_000
MAX_EXPANSION = 250


def max_unpacked_bytes(packed_bytes: int) -> int:
    """Small files may expand freely, because repetitive tables pack very well."""
    return max(64 << 20, MAX_EXPANSION * packed_bytes)
