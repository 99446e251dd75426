"""What counter-offers cost a lone call, and how often their live test stops them."""

import http.client
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from model_store import ModelStore
from scarf_core.drift.breach import PredictionTest
from scarf_core.policy.grid import OfferGrid
from scarf_core.scorer import Scorer
from tests.models import simulated_applications
from tests.offered_book import offering_version
from tests.servers import Server

CALLS, RUNS, LOANS = 3000, 1000, 2000


def speed() -> bool:
    """Two services take the same calls in turn, over a plain socket so the client costs little."""
    version = offering_version(20_000, is_small=False)
    plain = replace(version, model=replace(version.model, offers=OfferGrid()))
    seconds: dict[tuple[str, int], list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        connections = []
        for number, served in enumerate((plain, version)):
            ModelStore(root := Path(folder, str(number))).publish(served, by="benchmark")
            server = stack.enter_context(Server(root))
            connections.append(http.client.HTTPConnection(server.url.removeprefix("http://")))
            headers = {**stack.enter_context(server.client()).headers}
        for number, features in enumerate(simulated_applications(CALLS)):
            # Every second applicant asks for more than the grid holds, so all 50 amounts are tried.
            features |= {"amount": 26_000} if number % 2 else {}
            body = json.dumps({"application_id": f"A{number}", "features": features})
            for side in np.random.default_rng(number).permutation(2).tolist():
                started = time.perf_counter()
                connections[side].request("POST", "/decide", body, headers)
                reply = connections[side].getresponse().read()
                taken = time.perf_counter() - started
                kind = json.loads(reply)["decision"]
                kind += ", whole grid" * (kind == "decline" and number % 2)
                seconds.setdefault((kind, side), []).append(taken)
    ratios = {}
    for kind in sorted({kind for kind, _ in seconds}):
        without, offering = (np.median(seconds[kind, side]) * 1e3 for side in (0, 1))
        ratios[kind] = offering / without
        print(f"{kind}: {offering:.2f} ms with offers, {without:.2f} without, {ratios[kind]:.2f}x")
    return ratios["decline, whole grid"] <= 3


def stops(factor: float, runs: int = RUNS) -> list[int]:
    """After how many loans each run stopped, if those who take offers default so much more."""
    model = offering_version().model
    rows = np.array([model.schema.code_row(f) for f in simulated_applications(3000)])
    offers = filter(None, (answer["offer"] for answer in Scorer(model).answer(rows)))
    risks, rng, found = [o["probability_of_default"] for o in offers], np.random.default_rng(0), []
    for _ in range(runs):
        predicted, test = rng.choice(risks, LOANS), PredictionTest()
        test.observe(rng.random(LOANS) < factor * predicted, predicted)
        found += [test.breached_at] if test.breached_at else []
    return found


def live_test() -> bool:
    true, doubled = stops(1), stops(2)
    print(f"As predicted, {len(true)} of {RUNS:,} runs stop within {LOANS:,} loans.")
    print(f"At twice that, {len(doubled):,} do, after {np.median(doubled):.0f} at the median.")
    return len(true) <= 0.05 * RUNS and len(doubled) == RUNS


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, live_test)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"Missed the target for: {', '.join(missed)}." if missed else 0)
