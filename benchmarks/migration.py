"""Earlier releases write a large ledger on each database. Does today's code open all of it?"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.compatibility.releases import REPOSITORY
from tests.servers import database_url, environment, open_ledger

# Each release's commit, and its name for the module of timestamps.
RELEASES = {"1.0": ("667dfd9", "moments"), "1.1": ("23c3aec", "timestamps")}
# It runs in that release's source, and prints a hash of what it wrote.
WRITER = """
import hashlib, importlib, pathlib, sys
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.records import Entry
from app.settings import Settings
clock = importlib.import_module(f"app.ledger.{sys.argv[3]}")
ledger = Ledger(Database.configured(pathlib.Path(sys.argv[1]), Settings()))
digest = hashlib.sha256()
for start in range(0, int(sys.argv[2]), 5000):
    at, page = clock.now(), []
    for number, one in enumerate(clock.new_decision_ids(at, 5000), start):
        action, features = ("approve", "refer")[number % 2], f'{{"amount":{number}}}'
        causes = '"risk_limit"' * (action == "refer")
        reply = f'{{"decision":"{action}","referral_causes":[{causes}],"decision_id":"{one}"}}'
        page.append(Entry(one, at, "v1", action, None, None, 0, f"A-{number}", features, reply))
        digest.update(f"{one}{at}{features}{reply}".encode())
    ledger.append(page)
if sys.argv[3] == "timestamps":  # a fifth of the referrals get a verdict
    with ledger.database.connection() as connection:
        connection.exec_driver_sql(
            "INSERT INTO verdicts (decision_sequence, verdict, reviewer, recorded_at, reasons)"
            " SELECT sequence, 'approve', 'reviewer', decided_at, '[]' FROM decisions"
            " WHERE sequence / 10 * 10 = sequence"
        )
print(digest.hexdigest())
"""


def migrate(source: Path, clock: str, database: str, rows: int) -> str:
    with tempfile.TemporaryDirectory() as store, database_url(database) as url:
        settings = environment(database_url=url, ledger_timeout_seconds=600)
        command = [sys.executable, "-c", WRITER, store, str(rows), clock]
        written = subprocess.check_output(
            command, cwd=source, env=settings | {"PYTHONPATH": str(source)}, text=True
        )
        with open_ledger(Path(store), url) as ledger:
            started, digest, count = time.perf_counter(), hashlib.sha256(), 0
            ledger.database.prepare()
            seconds = time.perf_counter() - started
            for row in ledger.records():
                digest.update(
                    f"{row.decision_id}{row.decided_at}{row.features}{row.reply}".encode()
                )
                count += 1
    verdict = "unchanged" if digest.hexdigest() == written.strip() else "CHANGED"
    return f"{database}: {count:,} rows {verdict}, migrated in {seconds:.2f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    for release, (commit, module) in RELEASES.items():
        with tempfile.TemporaryDirectory() as folder:
            archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", commit])
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
            for kind in ("sqlite", "postgresql"):
                print(release, migrate(Path(folder), module, kind, given.rows), flush=True)
