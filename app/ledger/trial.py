"""Finds out whether a decision could be recorded now, by writing one that nobody ever sees."""

import time

import sqlalchemy as sa

from app.errors import LedgerUnavailableError
from app.ledger.database import Database
from app.ledger.tables import decisions

PROOF_SECONDS = 2.0  # no trial is made so soon after a write, which keeps polling cheap
_SEQUENCE = -1  # uses up no number
_INSERT = decisions.insert().values(
    sequence=_SEQUENCE,
    decision_id="trial",
    decided_at=0,
    model_version="trial",
    decision="approve",  # with a key and an id, so that every index is written
    request_key="trial",
    position=0,
    application_id="trial",
    customer_id="trial",
    reply=" " * 1800,  # about the most that PostgreSQL stores in a row uncompressed
)
_MAY_NUMBER = sa.text(
    "SELECT has_sequence_privilege("
    "pg_get_serial_sequence('decisions', 'sequence'), 'USAGE, UPDATE')"
)


def check_writable(database: Database) -> None:
    database.require_room()
    if time.monotonic() - database.written_at < PROOF_SECONDS:
        with database.connection():  # it must still be there
            return
    # The commit is real, since only that finds a full disk or a missing standby.
    with database.transaction() as connection:
        if database.is_sqlite:
            connection.execute(_INSERT)
            connection.execute(decisions.delete().where(decisions.c.sequence == _SEQUENCE))
        else:  # where a serving role may not delete
            connection.exec_driver_sql("SAVEPOINT trial")
            connection.execute(_INSERT)
            connection.exec_driver_sql("ROLLBACK TO trial")
            if not connection.scalar(_MAY_NUMBER):
                raise LedgerUnavailableError("its role lacks USAGE on the sequence of decisions")
    database.note_write()
