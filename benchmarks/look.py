"""A look at the monitor, with one and with ten times the history: `python -m benchmarks.look`."""

import tempfile
import time
from contextlib import closing
from statistics import median

import numpy as np

from app.monitoring.monitor import Monitor
from app.settings import Settings
from model_store import ModelStore
from tests.app.test_brake import lend_and_service
from tests.downturns import trained
from tests.in_process import worker_on_a_thread
from tests.servers import open_ledger
from training.serviced_book import Economy


def seconds_a_look(version, months):
    """Between files, and at the first look after one."""
    with tempfile.TemporaryDirectory() as folder:
        store = ModelStore(folder)
        store.publish(version, "benchmark")
        with (
            worker_on_a_thread(store.root, outcome_horizon_days=365) as http,
            open_ledger(store.root) as ledger,
        ):
            ledger.database.prepare()
            list(lend_and_service(http, ledger, store, Economy(), months, 0, monthly=500))
        settings, version = Settings(outcome_horizon_days=365), store.load()
        with (
            open_ledger(store.root) as ledger,
            closing(Monitor(ledger.database, store, settings)) as monitor,
        ):
            times = []
            for turn in range(41):
                if turn % 2:
                    monitor.downturn = type(monitor.downturn)(ledger.database, store)
                started = time.process_time()
                monitor.snapshot(version)
                times.append(time.process_time() - started)
    return np.array([median(times[2::2]), median(times[1::2])])


if __name__ == "__main__":
    model = trained(0)
    short, long = (seconds_a_look(model, months) for months in (6, 60))
    for name, few, many in zip(("Between files", "After a file"), short, long, strict=True):
        print(f"{name}: {1000 * few:.1f} ms and {1000 * many:.1f} ms, or {many / few:.1f} times")
