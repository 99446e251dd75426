"""Offers twice the calls that the service can carry, without waiting for its answers."""

import asyncio
import itertools
import resource
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import httptools
import numpy as np
import orjson
import uvloop

from app.ledger.ownership import LEDGER_FILE
from benchmarks.service import servers
from benchmarks.service.load import TOKEN, drive

SECONDS, CONNECTIONS = 10, 3000


class Caller(asyncio.Protocol):
    """One kept-alive connection. Latency counts from when a call was due, not when it was sent."""

    def __init__(self, idle: list["Caller"], answers: dict[int, list[tuple[float, bytes]]]) -> None:
        self._idle, self._answers = idle, answers
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self._idle.append(self)

    def call(self, request: bytes, due: float) -> None:
        self._due, self._body = due, b""
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        waited = time.perf_counter() - self._due
        self._answers[self._parser.get_status_code()].append((waited, self._body))
        self._idle.append(self)


async def offer(port: int, bodies: list[bytes], rate: float) -> tuple[int, dict, float]:
    """The calls offered, the answers by status, and the seconds until the last answer."""
    head = b"POST /decide HTTP/1.1\r\nHost: x\r\n"
    head += b"Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
    requests = itertools.cycle([head % (TOKEN.encode(), len(body)) + body for body in bodies])
    idle, answers, loop = [], defaultdict(list), asyncio.get_running_loop()
    for _ in range(CONNECTIONS):
        await loop.create_connection(lambda: Caller(idle, answers), "127.0.0.1", port)
    started, sent, total = time.perf_counter(), 0, round(rate * SECONDS)
    while sum(map(len, answers.values())) < total and time.perf_counter() < started + 6 * SECONDS:
        while idle and sent < total and (due := started + sent / rate) <= time.perf_counter():
            idle.pop(0).call(next(requests), due)
            sent += 1
        await asyncio.sleep(0.001)
    seconds = time.perf_counter() - started
    for caller in idle:
        caller.transport.close()
    return total, answers, seconds


def run(workshop: Path) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * CONNECTIONS), most_files))
    bodies = workshop / "single.jsonl"
    with servers.scarf(workshop) as server:
        capacity = drive(f"{server.url}/decide", bodies, 32, 5).per_second
        port = int(server.url.rpartition(":")[2])
        offering = offer(port, bodies.read_bytes().splitlines(), 2 * capacity)
        total, answers, seconds = uvloop.run(offering)
        with closing(sqlite3.connect(server.folder / LEDGER_FILE)) as ledger:
            recorded = {row[0] for row in ledger.execute("SELECT decision_id FROM decisions")}
    print(f"Capacity {capacity:,.0f}/s. Offered {total:,} calls in {SECONDS} s.")
    print(f"Decided at {len(answers[200]) / seconds / capacity:.0%} of capacity.")
    for status, own in sorted(answers.items()):
        p50, p99 = np.quantile([waited for waited, _ in own], [0.5, 0.99]) * 1000
        print(f"  {status}: {len(own):,} calls, p50 {p50:.0f} ms, p99 {p99:.0f} ms")
    lost = sum(orjson.loads(body)["decision_id"] not in recorded for _, body in answers[200])
    print(f"  Unanswered: {total - sum(map(len, answers.values()))}. Not in the ledger: {lost}.")
