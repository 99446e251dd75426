"""The spellings of an idempotency key, which the IETF draft writes as a quoted string."""

import re

_QUOTED = re.compile(rb'"((?:[^"\\]|\\["\\])*)"')  # a String of RFC 8941


def unquoted(header: bytes) -> bytes:
    quoted = _QUOTED.fullmatch(header)
    return re.sub(rb"\\(.)", rb"\1", quoted[1]) if quoted else header


def spellings(header: bytes) -> tuple[bytes, ...]:
    """The headers that name this key. It is stored as the first, and 1.0 stored it as it came."""
    bare = unquoted(header)
    if _QUOTED.fullmatch(bare):  # sent bare, that would be another key
        return (header,)
    return bare, b'"%s"' % bare.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
