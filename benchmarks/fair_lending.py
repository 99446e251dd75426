"""How often a bias in verdicts and a proxy are flagged, in books with them and without.

    python -m benchmarks.fair_lending [BOOKS [FIRST_SEED]]

Every book has three protected columns, with 13 groups. The thresholds were chosen on seeds under
2,000. The last lines give the proxy study's share of a default training's time.
"""

import sys
import time

from tests.fair_book import proxies_of, proxy_table, warnings_of
from training.evaluation.proxies import find_proxies, is_proxy
from training.pipeline import train
from training.settings import Settings

VERDICTS = {
    "no difference": {},
    "riskier, as the model sees": {"known": 0.7, "skill": 2},
    "riskier, as only reviewers see": {"hidden": 0.5},
    "the same, with keen reviewers": {"hidden": 0.5, "skill": 2},
    "the same, with no outcomes": {"hidden": 0.5, "reported": False},
    "BIAS of 0.5 in log odds": {"bias": 0.5},
    "BIAS of 1 in log odds": {"bias": 1.0},
    "BIAS of 1 in log odds, and riskier": {"bias": 1.0, "known": 0.7},
}
PROXIES = {
    "no difference": {},
    "scores lower by half a deviation": {"riskier": 0.5},
    "PROXY that tells the region of 70%": {"told": 0.7},
    "PROXY that correlates 0.7 with age": {"aged": 0.7},
}


def has_proxy(seed: int, size: int, **planted: float) -> bool:
    return any(map(is_proxy, proxies_of(seed, size, **planted)))


if __name__ == "__main__":
    books, first = (*map(int, sys.argv[1:]), *(200, 3000)[len(sys.argv) - 1 :])
    for flags, cases, sizes in (
        (warnings_of, VERDICTS, (2000, 10_000)),
        (has_proxy, PROXIES, (1000, 5000)),
    ):
        for name, planted in cases.items():
            for size in sizes:
                flagged = sum(bool(flags(first + n, size, **planted)) for n in range(books))
                print(f"{name}, {size:,} rows: {flagged} of {books} flagged", flush=True)
    for size in (2000, 20_000):
        table, start = proxy_table(first, size, told=0.7, aged=0.7), time.process_time()
        model, trained = train(table, Settings()).model, time.process_time()
        find_proxies(model, table, 0)
        study, whole = time.process_time() - trained, trained - start
        print(f"{size:,} rows: {study:.3f} s of {whole:.1f} s of CPU, or {study / whole:.1%}")
