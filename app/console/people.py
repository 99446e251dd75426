"""Who is signed in, and ending their sessions."""

import logging

from starlette.responses import Response

from app.console.signing_in import release_holds
from app.console.visit import Visit, redirect
from app.ledger import timestamps
from app.ledger.events import NewEvent


async def show_people(visit: Visit) -> Response:
    def moment(seconds: float) -> str | None:
        return timestamps.to_text(round(seconds * timestamps.HOUR / 3600))

    people = {
        name: (len(found), moment(min(session.began for session in found)), moment(found[0].used))
        for name, found in (await visit.service.sessions.by_person()).items()
    }
    return await visit.show("people", people=people)


async def end_sessions(visit: Visit) -> Response:
    name = visit.form.get("name", "")
    if await visit.service.sessions.end_all_of(name):
        logging.getLogger("scarf").info("%s ended the sessions of %.200s.", visit.name, name)
        await release_holds(visit, name, NewEvent("end_sessions", visit.name, None, {"of": name}))
    return redirect(f"{visit.home}/people")
