"""`POST /recalibrate`. The work, parsing included, is done outside the serving process."""

import asyncio
import sys
from asyncio.subprocess import PIPE

from app import limits
from app.errors import BusyError, UnavailableError
from app.recalibration.shapes import Recalibrated, Recalibration
from app.service.endpoint import Call, Endpoint
from app.service.replies import Reply, status_headers

LONGEST_SECONDS = 1800


async def recalibrate(call: Call) -> Reply:
    """Refit the champion's calibration and policy on outcomes, as a new version

    The forest stays as it is. Nothing live changes unless `promote` is true, and an infeasible
    version is never promoted.
    """
    parts = call.parts
    if parts.recalibrating.locked():
        raise BusyError("Another recalibration is running. Try again when it ends.")
    async with parts.recalibrating:
        # -P keeps a folder named `app` in the working directory from being imported.
        command = ("-P", "-m", "app.recalibration.child_process", parts.store.root, call.caller)
        child = await asyncio.create_subprocess_exec(
            sys.executable, *command, stdin=PIPE, stdout=PIPE
        )
        try:
            output, _ = await asyncio.wait_for(child.communicate(call.body), LONGEST_SECONDS)
        except TimeoutError:
            output = b""
        finally:
            if child.returncode is None:
                child.kill()
    if child.returncode != 0:
        raise UnavailableError("The recalibration did not finish. GET /models shows the store.")
    await parts.watch.read_state()
    await parts.watch.load_champion()
    head, body = output.split(b"\n", 1)
    status, content_type = head.split()
    return Reply(body, int(status), content_type, status_headers(int(status)))


ENDPOINTS = (
    Endpoint(
        "POST",
        "/recalibrate",
        recalibrate,
        role="admin",
        request=Recalibration,
        reply=Recalibrated,
        max_body=limits.UPLOAD_BYTES,
        status=201,
        problems={
            404: "The store has no champion.",
            409: "Another recalibration is running, or the champion is damaged.",
            503: "The ledger or the store cannot be used.",
        },
    ),
)
