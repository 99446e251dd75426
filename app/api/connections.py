"""Bounds on the connections that callers hold, in number and in time. uvicorn has neither."""

import asyncio
import logging
import re
from collections import Counter, OrderedDict
from enum import Enum
from functools import partial
from typing import Any

from app import limits
from app.api.budget import Budget
from app.api.early_refusal import close_if_refused_early
from app.api.errors import closing_reply
from app.api.fast_path import FastPathProtocol
from app.api.service import Service

SWEEP_SECONDS = 1.0
REPORT_SECONDS = 10
READING_GRACE_SECONDS = 5  # for which a reply on its way is safe from a flood
# Java's client sends this by default, and the parser would then drop the call's body.
_OFFER_OF_HTTP_2 = re.compile(rb"(?i)\r\nupgrade: *h2c(?=\r|\Z)")
log = logging.getLogger("scarf")


class Awaited(Enum):
    """What the service waits for from a caller."""

    CALL = "a call"
    HEADERS = "the headers"
    BODY = "the body"
    READING = "a reply to be read"

    @property
    def seconds(self) -> float:
        return {
            Awaited.CALL: limits.IDLE_SECONDS,
            Awaited.HEADERS: limits.HEADER_SECONDS,
            Awaited.BODY: limits.BODY_SECONDS,
            Awaited.READING: limits.REPLY_SECONDS,
        }[self]


class Connections:
    """Those of one worker, with the one that has been silent longest first."""

    def __init__(self, most: int, budget: Budget) -> None:
        self.most, self.budget = most, budget
        self.open: OrderedDict[Connection, None] = OrderedDict()
        # Only sweeps advance this clock, so no call needs a timer and a stall expires no caller.
        self.now = 0.0
        self.closed_for: Counter[str] = Counter()

    def admit(self, newcomer: "Connection") -> None:
        """At the cap, one that waits on its caller makes way, or else one whose caller may have
        left, or else the newcomer is refused.
        """
        self.open[newcomer] = None
        if len(self.open) > self.most:
            idlest = next(connection for connection in self.open if connection.can_make_way)
            if idlest is newcomer:
                idlest = next((other for other in self.open if other.is_half_closed), newcomer)
            reason = f"The worker is at its limit of {self.most:,} connections."
            idlest.drop(reason, 503 if idlest is newcomer else None)

    async def keep_sweeping(self) -> None:
        reported = -float(REPORT_SECONDS)
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self.now += SWEEP_SECONDS
            for connection in list(self.open):
                connection.expire_if_late()
            if self.closed_for and self.now >= reported + REPORT_SECONDS:
                for reason, count in self.closed_for.items():
                    log.warning("%s Connections closed: %d.", reason, count)
                self.closed_for.clear()
                reported = self.now


class Connection(FastPathProtocol):
    """Follows the callbacks of asyncio and of the parser, to know whose turn it is."""

    def __init__(self, peers: Connections, service: Service, **for_uvicorn: Any) -> None:
        super().__init__(service, **for_uvicorn)
        self.app = partial(close_if_refused_early, self.app)
        self.is_half_closed = False
        self._peers = peers
        self._next, self._since = Awaited.CALL, peers.now
        self._unanswered = 0  # -1 while the body of a call that was refused early still comes
        self._header_bytes = 0  # received since the last headers or body, up to a read's end
        self._began_mid_call = False  # of the latest read
        self._unread_bytes = 0

    @property
    def awaited(self) -> Awaited | None:
        """None while the caller waits for the service."""
        if self.transport.get_write_buffer_size():
            return Awaited.READING
        return None if self._unanswered > 0 else self._next

    @property
    def can_make_way(self) -> bool:
        if self.awaited is Awaited.READING:
            return self._peers.now - self._since > READING_GRACE_SECONDS
        return self.awaited is not None

    def expire_if_late(self) -> None:
        awaited = self.awaited
        if awaited is None or self._peers.now - self._since <= awaited.seconds:
            return
        if awaited is Awaited.CALL:
            self.transport.close()
        else:
            self.drop(f"The service waited over {awaited.seconds:g} s for {awaited.value}.", 408)

    def drop(self, reason: str, status: int | None = None) -> None:
        """The `status` is sent only where it cannot be taken for the reply to another call."""
        self._peers.closed_for[reason] += 1
        if status and self._unanswered == 0 and self.awaited is not Awaited.READING:
            self.transport.write(closing_reply(status, reason))
            self.transport.close()
        else:
            self._peers.open.pop(self, None)
            self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._peers.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.open.pop(self, None)
        self._hold_unread(0)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        room = limits.HEADER_BYTES - self._header_bytes
        if len(data) > room:  # the parser has no limit, so it gets no more at once than may come
            self.data_received(data[:room])
            if not self.transport.is_closing():
                self.data_received(data[room:])
            return
        self._peers.open.move_to_end(self)
        self._header_bytes += len(data)
        self._began_mid_call = self._next is not Awaited.CALL
        if b"h2c" in data and self._next is not Awaited.BODY:
            head, end, rest = data.partition(b"\r\n\r\n")
            data = _OFFER_OF_HTTP_2.sub(b"", head) + end + rest
        super().data_received(data)
        if self._header_bytes >= limits.HEADER_BYTES and not self.transport.is_closing():
            self._refuse_headers()

    def eof_received(self) -> bool:  # type: ignore[override]
        """True keeps it open. Only a reply can tell a caller that waits from one that left."""
        self.is_half_closed = self._unanswered > 0
        return self.is_half_closed

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():  # as it is when a callback has stopped the parser
            super().send_400_response(msg)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._hold_unread(self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        super().resume_writing()
        self._hold_unread(0)

    def on_message_begin(self) -> None:
        if self._unanswered >= limits.PIPELINED_CALLS:
            self.drop(f"A caller sent over {limits.PIPELINED_CALLS} calls ahead of their replies.")
            raise ConnectionAbortedError  # which stops the parser
        self._await(Awaited.HEADERS)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # Headers that began in one read with an earlier call are not all in `_header_bytes`.
        if self._began_mid_call and self._parsed_header_bytes() > limits.HEADER_BYTES:
            self._refuse_headers()
            raise ConnectionAbortedError
        self._header_bytes = 0
        self._await(Awaited.BODY)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._await(Awaited.CALL)
        self._unanswered += 1
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self._since = self._peers.now
        if self in self._peers.open:
            self._peers.open.move_to_end(self)
        if self.is_half_closed and not self._unanswered:
            self.transport.close()
        # Otherwise uvicorn would only set a timer, whose work the sweep does.
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()

    def _parsed_header_bytes(self) -> int:
        return len(self.url) + sum(len(name + b":\r\n" + value) for name, value in self.headers)

    def _refuse_headers(self) -> None:
        self.drop(f"The headers are over {limits.in_words(limits.HEADER_BYTES)}.", 431)

    def _await(self, part: Awaited) -> None:
        self._next = part
        if not self._unread_bytes:  # sending more earns no more time to read
            self._since = self._peers.now

    def _hold_unread(self, size: int) -> None:
        self._peers.budget.hold(size - self._unread_bytes)
        self._unread_bytes = size
