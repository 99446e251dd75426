"""How much a caller may send and hold, and for how long."""

KIB, MIB = 1 << 10, 1 << 20

APPLICATION_BYTES = 256 * KIB
FAST_PATH_BYTES = 32 * KIB  # a connection may hold so much of a body outside `HELD_BYTES`
BATCH_APPLICATIONS = 10_000
BATCH_BYTES = 32 * MIB
UPLOAD_ROWS = 200_000
UPLOAD_BYTES = 128 * MIB
FORM_BYTES = 96 * KIB  # the longest note and reasons, percent-encoded
# Whoever is not signed in may send a larger form only while a worker holds little.
STRANGER_FORM_BYTES, STRANGER_HELD_BYTES = 2 * KIB, 16 * MIB
SHORTEST_TOKEN = 16
ID_CHARACTERS = 200
KEY_CHARACTERS = 255
NOTE_CHARACTERS = 4000
REASON_CHARACTERS = 500
REASONS = 10
PAGE_CASES = 1000
HORIZON_DAYS = 36_500
# Parsed, a body of nothing but empty lists takes some 25 times its size.
JSON_BRACKETS = 1_000_000
# Of all the bodies and unread replies in one worker, and beyond that for small bodies alone.
HELD_BYTES = 256 * MIB
RESERVED_BYTES = 64 * MIB
HEADER_BYTES = 64 * KIB
PIPELINED_CALLS = 64
BACKLOG = 2048

IDLE_SECONDS = 75  # longer than a load balancer's, so that it closes first
HEADER_SECONDS = 15
BODY_SECONDS = 120
REPLY_SECONDS = 120
WARMING_SECONDS = 60  # that a call waits for a worker's first champion
DRAIN_SECONDS = 25
SESSION_SECONDS = 12 * 3600
HOLD_SECONDS = 15 * 60


def in_words(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"
