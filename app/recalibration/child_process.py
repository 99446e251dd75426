"""Recalibrates in a process of its own, parsing included, so that decisions go on meanwhile."""

import asyncio
import logging
import os
import pickle
import sys
from asyncio.subprocess import PIPE
from functools import partial
from typing import Any

from app import bodies
from app.errors import BusyError, UnavailableError, log_fault
from app.monitoring.logs import process_log
from app.recalibration import job
from app.recalibration.evidence import uploaded
from app.recalibration.schemas import Recalibration
from app.settings import Settings, read_settings
from model_store import ModelStore
from model_store.files import locked
from scarf_core.errors import ScarfError

LONGEST_SECONDS = 1800


async def run(
    store: ModelStore, settings: Settings, champion: str, body: bytes, by: str
) -> dict[str, Any]:
    """What `answer` returns or raises in the child."""
    # -P keeps a folder named `app` in the working directory from being imported.
    command = (sys.executable, "-P", "-m", __name__, store.root, champion, by)
    url = settings.database_url  # which may be one product's own
    environment = os.environ | {"SCARF_DATABASE_URL": url.get_secret_value() if url else ""}
    environment["SCARF_SECOND_APPROVER"] = str(settings.second_approver)
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=environment)
    try:
        output, _ = await asyncio.wait_for(child.communicate(body), LONGEST_SECONDS)
    except TimeoutError:
        output = b""
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode != 0:
        raise UnavailableError("The recalibration did not finish. GET /models shows the store.")
    result: dict[str, Any] | Exception = pickle.loads(output)  # from our own child, over a pipe
    if isinstance(result, Exception):
        raise result
    return result


def answer(store: ModelStore, champion: str, body: bytes, by: str) -> dict[str, Any]:
    busy = BusyError("Another recalibration is running on this store. Try again when it ends.")
    with locked(store.root / ".recalibration.lock", busy, wait_seconds=0):
        request = bodies.parse_as(Recalibration, body.strip() or b"{}")
        read_rows = None if request.rows is None else partial(uploaded, given=request.rows)
        return job.run(store, read_settings(), request, read_rows, by, champion)


def main() -> None:
    os.nice(10)  # decisions come first
    logging.getLogger("scarf").addHandler(process_log())
    result: dict[str, Any] | Exception
    try:
        root, champion, by = sys.argv[1:]
        store = ModelStore(root, read_settings().second_approver)
        result = answer(store, champion, sys.stdin.buffer.read(), by)
    except ScarfError as error:
        result = error
    except Exception as error:
        log_fault("recalibrating", error)
        result = RuntimeError("the recalibration met a fault")
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
