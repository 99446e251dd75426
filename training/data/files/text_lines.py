"""The lines of a text file, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

from scarf_core.errors import DataError
from training.data.limits import MAX_EXPANSION, MAX_LINE_CHARACTERS, max_unpacked_bytes

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_UTF8 = (
    "The file is not UTF-8, so it was read as Windows-1252. "
    "If its text is not Western European, save it as UTF-8."
)


def text_lines(file: BinaryIO, opened: ExitStack, warnings: list[str]) -> Iterator[tuple[int, str]]:
    allowed = max_unpacked_bytes(file.seek(0, io.SEEK_END))
    stream = _unpacked(file, allowed, opened)
    encoding = _encoding(stream.read(4096))
    stream.seek(0)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
    text = opened.enter_context(io.TextIOWrapper(stream, encoding, errors))
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
        allowed -= len(line)
        if allowed < 0:
            raise _too_compressed()
        if len(line) > MAX_LINE_CHARACTERS:
            raise DataError(
                f"Line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Check that the file is a table with one row on each line."
            )
        if not line.isascii():
            line = _decoded(line, warnings)
        yield number, line.replace("\0", "")


def _unpacked(file: BinaryIO, allowed: int, opened: ExitStack) -> BinaryIO | gzip.GzipFile:
    file.seek(0)
    is_gzip = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if not is_gzip:
        return file
    stream = opened.enter_context(gzip.GzipFile(fileobj=file))
    # A bomb shows itself in its first bytes, long before its lines could be counted.
    while stream.tell() <= allowed and file.tell() < 1 << 20:
        if not stream.read(1 << 20):
            break
    if stream.tell() > max_unpacked_bytes(file.tell()):
        raise _too_compressed()
    stream.seek(0)
    return stream


def _too_compressed() -> DataError:
    return DataError(
        f"The file unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
        "If it is a real table, unpack it first."
    )


def _encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 10 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    controls = sum(byte < 32 and byte not in b"\0\t\n\r\x1a\x1b" for byte in start)
    markup = start.lstrip(codecs.BOM_UTF8 + b" \r\n").lower()
    if controls > len(start) / 50 or markup.startswith(
        (b"<?xml", b"<html", b"<!doctype", b"<table", b'{"', b"[{", b"[\n", b"{\n", b"%pdf")
    ):
        raise DataError(
            "The file is not a table in a known format. Save it as CSV (plain or gzip), "
            "TSV, Parquet, xls or xlsx."
        )
    return "utf-8-sig"


def _decoded(line: str, warnings: list[str]) -> str:
    """Decided line by line, because the first byte that is not UTF-8 may come anywhere."""
    try:
        line.encode()
    except UnicodeEncodeError:
        if _NOT_UTF8 not in warnings:
            warnings.append(_NOT_UTF8)
        return line.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return line.removeprefix("\ufeff")
