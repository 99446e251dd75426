"""Callers that keep a real server busy."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import httpx

from tests.servers import wait_until


@dataclass
class Traffic:
    """`decisions` holds (features, decision) pairs, and `calls` each call's decisions."""

    decisions: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    failures: list = field(default_factory=list)

    def wait_for(self, more_calls):
        wanted = len(self.calls) + more_calls
        wait_until(lambda: len(self.calls) >= wanted)


@contextmanager
def traffic(clients, applications):
    """Each client calls without pause, every fifth time with a batch. The clients are closed."""
    seen, finished = Traffic(), threading.Event()

    def keep_calling(client, offset):
        features = itertools.islice(itertools.cycle(applications), offset, None)
        with closing(client):
            for turn in itertools.count():
                if finished.is_set():
                    return
                sent = [{"features": next(features)} for _ in range(1 if turn % 5 else 7)]
                try:
                    decided = _call(client, sent)
                except httpx.HTTPError as error:
                    seen.failures.append(error)
                    finished.wait(0.05)
                    continue
                seen.decisions.extend(
                    list(zip((one["features"] for one in sent), decided, strict=True))
                )
                seen.calls.append(decided)

    with ThreadPoolExecutor(len(clients)) as pool:
        callers = [pool.submit(keep_calling, c, 17 * place) for place, c in enumerate(clients)]
        try:
            yield seen
        finally:
            finished.set()
        for caller in callers:
            caller.result()


def _call(client, sent):
    if len(sent) == 1:
        return [client.post("/decide", json=sent[0]).raise_for_status().json()]
    reply = client.post("/decide/batch", json={"applications": sent})
    return reply.raise_for_status().json()["decisions"]
