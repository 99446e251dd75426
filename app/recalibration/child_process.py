"""The process that `POST /recalibrate` starts: the body comes in, and a status and reply go out."""

import logging
import os
import sys
from functools import partial

from app.errors import BusyError
from app.monitoring.logs import process_log
from app.recalibration import job
from app.recalibration.evidence import uploaded
from app.recalibration.shapes import Recalibration
from app.service import strict_json
from app.service.replies import Reply, json_reply, problem_for
from app.settings import read_settings
from model_store import ModelStore
from model_store.files import locked


def answer(store: ModelStore, body: bytes, by: str) -> Reply:
    store.summary()  # without a champion there may be no folder to lock in
    busy = BusyError("Another recalibration is running on this store. Try again when it ends.")
    with locked(store.root / ".recalibration.lock", busy, wait_seconds=0):
        request = strict_json.parse_as(Recalibration, body.strip() or b"{}")
        read_rows = None if request.rows is None else partial(uploaded, given=request.rows)
        return json_reply(job.run(store, read_settings(), request, read_rows, by), 201)


def main() -> None:
    os.nice(10)  # decisions come first
    logging.getLogger("scarf").addHandler(process_log())
    body = sys.stdin.buffer.read()
    try:
        reply = answer(ModelStore(sys.argv[1]), body, sys.argv[2])
    except Exception as error:
        reply = problem_for(error)
    sys.stdout.buffer.write(b"%d %s\n%s" % (reply.status, reply.content_type, reply.body))


if __name__ == "__main__":
    main()
