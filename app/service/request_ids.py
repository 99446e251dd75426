"""The id that ties a reply to its lines in the log."""

import random
import re

HEADER = b"x-request-id"
_SAFE = re.compile(rb"[A-Za-z0-9._:=/+-]{1,128}")


def request_id_for(offered: bytes | None) -> str:
    """The caller's own id if it is plain and short, and otherwise a new one."""
    if offered and _SAFE.fullmatch(offered):
        return offered.decode()
    return random.randbytes(12).hex()  # no secret, and `os.urandom` would give up the GIL
