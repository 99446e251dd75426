"""Small random changes to good input, which reach further into a reader than noise does."""

import copy
import json
import math
import re
from urllib.parse import quote_from_bytes, urlencode

import numpy as np
from hypothesis import note

NUMBERS = (
    *(0, 1, -1, 2, 255, 2**31, 2**32, 2**63 - 1, -(2**63), 2**64, 10**30, 10**400),
    *(0.0, -0.0, 0.5, 1.5, 1 - 1e-16, 1e-9, 1e-300, 5e-324, 1e15, 1e39, 1e200, 1.7e308, -1.7e308),
    *(math.inf, math.nan),
)
TEXTS = (
    *("", " ", "\0", "a\nb", "\ud800", "\ufeff", "\U0001f4b8", "İß", "٣", "²", "{0}", "%s", "=1+1"),
    *("nan", "inf", "1e999", "-", "1,5", "1.000,5", "(5)", "5%", "$5", "9" * 5000, "x" * 1001),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2024-02-30", "31/12/0000"),
    *("refer", "not_booked", "v1", "v0", "../v1"),
)
VALUES = (None, True, False, [], {}, [[]], [None], {"": {}}, *NUMBERS, *TEXTS)
MARKS = (
    *(bytes([byte]) for byte in b"\0\xff\x80\r\n\t\"',;:\\[]{}<>&=-."),
    *(b"\xff\xfe", b"\xef\xbb\xbf", b"\\ud800", b"\\u0000", b"\xff" * 4, b"\xff\xff\xff\x7f"),
    b"[" * 2000,
)
_WORD = re.compile(rb"[A-Za-z_]+|[0-9.]+")


def damaged_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 4))):
        # Headers and footers say how to read the rest.
        edge = min(int(rng.expovariate(0.02)), len(content))
        anywhere = rng.randint(0, len(content))
        start = rng.choice((edge, len(content) - edge, anywhere, anywhere))
        end = start + rng.choice((1, 1, 4, 40))
        match rng.randrange(7):
            case 0:
                new = rng.randbytes(end - start)
            case 1:
                new = bytes(byte ^ 1 << rng.randrange(8) for byte in content[start:end])
            case 2:
                new, end = b"", rng.choice((end, end, len(content)))
            case 3:
                new = content[start:end] * rng.choice((2, 50))
            case 4:
                new, end = rng.choice(MARKS), rng.choice((start, start + 1))
            case _:
                if word := _WORD.search(content, start):
                    start, end = word.span()
                new = str(rng.choice(NUMBERS + TEXTS)).encode(errors="surrogatepass")
        note(f"bytes {start}:{end} become {bytes(new[:60])!r}")
        content[start:end] = new
    return bytes(content)


def damaged_document(rng, document):
    """A copy of a JSON document, with values replaced, dropped, repeated or renamed."""
    holder = [copy.deepcopy(document)]
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        parent, key, path = holder, 0, []
        while isinstance(inner := parent[key], dict | list) and inner and rng.random() < 0.92:
            parent, key = inner, rng.choice(_keys(inner))
            path.append(key)
        change = rng.random() if path else 1
        if change < 0.1:
            note(f"{path} is dropped")
            del parent[key]
        elif change < 0.2 and isinstance(parent, list):
            note(f"{path} is repeated")
            parent.append(copy.deepcopy(inner))
        elif change < 0.2:
            name = rng.choice(TEXTS)
            note(f"{path} is renamed {name[:60]!r}")
            parent[name] = parent.pop(key)
        else:
            alike = {int: NUMBERS, float: NUMBERS, str: TEXTS}.get(type(inner), VALUES)
            sibling = parent[rng.choice(_keys(parent))]
            parent[key] = copy.deepcopy(rng.choice(rng.choice((alike, alike, VALUES, [sibling]))))
            note(f"{path} becomes {parent[key]!r:.60}")
    return holder[0]


def damaged_json(rng, document):
    if rng.random() < 0.3:
        return damaged_bytes(rng, json.dumps(document).encode())
    return json.dumps(damaged_document(rng, document)).encode()


def damaged_query(rng, fields):
    """For an address or a form, with one field replaced, dropped or repeated, or other damage."""
    if rng.random() < 0.3:
        return quote_from_bytes(damaged_bytes(rng, urlencode(fields).encode()), "&=%+")
    pairs = list(fields.items())
    at = rng.randrange(len(pairs))
    new = pairs[at][0], rng.choice(NUMBERS + TEXTS)
    pairs[at : at + 1] = rng.choice(([new], [new], [new], [], [pairs[at], new]))
    note(f"the fields become {pairs!r:.300}")
    return urlencode(pairs, errors="surrogatepass")


def damaged_array(rng, array):
    change = rng.randrange(10)
    if change == 0 or not array.size:
        forms = (array[:0], array[1:], array[..., 1:], array.T, array[None], array[::-1])
        array = rng.choice((*forms, np.concatenate([array, array]), array != 0, array.sum()))
        note(f"the array becomes {array.dtype} {array.shape}")
        return np.asarray(array)
    cells = array.flatten()
    place = rng.choice((0, -1, slice(None), *[rng.randrange(len(cells))] * 3))
    if array.dtype.kind == "f":
        values = [number for number in NUMBERS if isinstance(number, float)]
    else:
        near = int(rng.choice(cells))
        values = [near, near + 1, near - 1, near ^ 1 << rng.randrange(32), 0, -1, 2**63 - 1]
        values = np.array([value % 2**64 for value in values], np.uint64).astype(array.dtype)
    value = rng.choice(values)
    scaled = change < 4 and array.dtype.kind == "f"
    note(f"cells {place} {'are multiplied by' if scaled else 'become'} {value}")
    with np.errstate(all="ignore"):
        cells[place] = cells[place] * value if scaled else value
    return cells.reshape(array.shape)


def _keys(container):
    return list(container) if isinstance(container, dict) else range(len(container))
