"""Release 1.0 writes a large ledger on each database. Does today's code open all of it?"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.compatibility.test_release_1_0 import COMMIT, REPOSITORY
from tests.servers import database_url, environment, open_ledger

# It runs in 1.0's source, and prints a hash of what it wrote.
WRITER = """
import hashlib, pathlib, sys
from app.ledger import moments
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.records import Entry
from app.settings import Settings
ledger = Ledger(Database.configured(pathlib.Path(sys.argv[1]), Settings()))
digest = hashlib.sha256()
for start in range(0, int(sys.argv[2]), 5000):
    at, page = moments.now(), []
    for number, one in enumerate(moments.new_decision_ids(at, 5000), start):
        action, features = ("approve", "refer")[number % 2], f'{{"amount":{number}}}'
        causes = '"risk_limit"' * (action == "refer")
        reply = f'{{"decision":"{action}","referral_causes":[{causes}],"decision_id":"{one}"}}'
        page.append(Entry(one, at, "v1", action, None, None, 0, f"A-{number}", features, reply))
        digest.update(f"{one}{at}{features}{reply}".encode())
    ledger.append(page)
print(digest.hexdigest())
"""


def migrate(release: Path, database: str, rows: int) -> str:
    with tempfile.TemporaryDirectory() as store, database_url(database) as url:
        settings = environment(database_url=url) | {"PYTHONPATH": str(release)}
        command = [sys.executable, "-c", WRITER, store, str(rows)]
        written = subprocess.check_output(command, cwd=release, env=settings, text=True).strip()
        with open_ledger(Path(store), url) as ledger:
            started, digest, count = time.perf_counter(), hashlib.sha256(), 0
            ledger.database.prepare()
            seconds = time.perf_counter() - started
            for own in ledger.records():
                digest.update(
                    f"{own.decision_id}{own.decided_at}{own.features}{own.reply}".encode()
                )
                count += 1
    verdict = "unchanged" if digest.hexdigest() == written else "CHANGED"
    return f"{database}: {count:,} rows {verdict}, migrated in {seconds:.2f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "-C", REPOSITORY, "archive", COMMIT])
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        for kind in ("sqlite", "postgresql"):
            print(migrate(Path(folder), kind, given.rows), flush=True)
