"""How much one call may carry."""

KIB, MIB = 1 << 10, 1 << 20

APPLICATION_BYTES = 256 * KIB
BATCH_APPLICATIONS = 10_000
BATCH_BYTES = 32 * MIB
UPLOAD_ROWS = 200_000
UPLOAD_BYTES = 128 * MIB
ID_CHARACTERS = 200
KEY_CHARACTERS = 255
HORIZON_DAYS = 36_500
# Parsed, a body of nothing but empty lists takes some 25 times its size.
JSON_BRACKETS = 1_000_000
# Of all the bodies that one worker holds at once, beyond the size of one application.
HELD_BYTES = 256 * MIB


def in_words(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"
