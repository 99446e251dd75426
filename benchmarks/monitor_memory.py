"""A worker's memory as its ledger grows to five million matured approvals, with scrapes."""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from app.ledger import timestamps
from app.ledger.ownership import LEDGER_FILE
from model_store import ModelStore
from scarf_core.certification.limits import Limits
from tests.models import small_version
from tests.servers import Server, wait_until

MILLIONS, STEP = 5, 50_000
ADD = f"""
WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :first + {STEP - 1})
INSERT INTO decisions (sequence, decision_id, decided_at, model_version, model_checksum, decision,
    position, features, reply)
SELECT i, printf('%032x', i), :at + i, 'v1', :checksum, 'approve', 0, '{{"amount":9000}}',
    '{{"decision":"approve","referral_causes":[]}}' FROM n
"""
REPORT = """
INSERT INTO outcomes (decision_sequence, outcome, recorded_at, recorded_by, outdated)
SELECT sequence, iif(abs(random()) % 50, '0', '1'), :at, 'benchmark', 0 FROM decisions
WHERE sequence >= :first
"""


def main(folder: Path) -> float:
    limits = Limits(max_bad_rate=0.1, max_loss_rate=0.08)
    version = small_version(amount="amount", limits=limits, loss_given_default=0.5)
    checksum = ModelStore(folder).publish(version, by="benchmark").summary.checksum
    terms, sizes = {"at": timestamps.now() - 400 * timestamps.DAY, "checksum": checksum}, []
    with Server(folder, outcome_horizon_days=365) as server:
        wait_until(lambda: server.http.get("/health/ready").is_success)

        def counted() -> int:
            time.sleep(0.5)
            server.http.get("/metrics")
            matured = server.http.get("/monitor").json().get("matured") or {}
            return matured.get("repaid", 0) + matured.get("defaulted", 0)

        with closing(sqlite3.connect(folder / LEDGER_FILE, timeout=60)) as ledger:
            for total in range(STEP, MILLIONS * 10**6 + 1, STEP):
                with ledger:
                    for statement in (ADD, REPORT):
                        ledger.execute(statement, terms | {"first": total - STEP + 1})
                if total % 10**6 == 0:
                    wait_until(lambda total=total: counted() == total, seconds=900)
                    family = psutil.Process(server.process.pid)
                    workers = [family, *family.children(recursive=True)]
                    sizes.append(max(one.memory_info().rss for one in workers) / 2**20)
                    print(f"{total:9,} matured approvals: {sizes[-1]:.0f} MiB", flush=True)
    return sizes[-1] / sizes[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        growth = main(Path(scratch))
    sys.exit(f"It grew {growth:.2f} times." if growth > 1.05 else 0)
