"""Add the audit log, the seals and customers, and let a later decision supersede a referral.

No stored row changes, but that a verdict gains its application's id and an erased decision loses
its idempotency key.
"""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import extend_grants, function, run

revision = "0005"
down_revision = "0004"

# The referral that each new decision `{0}` follows. An earlier one was closed by that one.
_SUPERSEDED = (
    "(SELECT sequence FROM decisions earlier WHERE earlier.application_id = {0}.application_id"
    " AND earlier.sequence < {0}.sequence ORDER BY earlier.sequence DESC LIMIT 1)"
)
_PAGE_ROWS = 10_000
# What a role needs from now on, in order to go on doing what it may do to the decisions.
_LOGGING = "INSERT ON events", "USAGE ON events_sequence_seq"
_GRANTS = {
    "SELECT": ("SELECT ON open_referrals, events, seals, erased_keys",),
    "INSERT": (*_LOGGING, "INSERT ON seals"),
    "DELETE": (*_LOGGING, "UPDATE (salts) ON seals"),
    "UPDATE": (
        *_LOGGING,
        "UPDATE (salts) ON seals",
        "UPDATE (application_id) ON verdicts",
        "INSERT ON erased_keys, outcomes",
        "USAGE ON outcomes_sequence_seq",
    ),
}


def upgrade() -> None:
    op.add_column("decisions", sa.Column("customer_id", sa.Text))
    op.add_column(
        "outcomes", sa.Column("correction", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("verdicts", sa.Column("application_id", sa.Text))
    run(
        "UPDATE verdicts SET application_id = (SELECT application_id FROM decisions"
        " WHERE decisions.sequence = verdicts.decision_sequence)"
    )
    op.drop_index("decisions_by_application")
    _index_present("decisions_by_application", "decisions", "application_id", "sequence")
    _index_present("decisions_by_customer", "decisions", "customer_id")
    _index_present("verdicts_by_application", "verdicts", "application_id", "sequence")
    events, erased_keys = _create_tables()
    _log_verdicts(events)
    _log_erasures(events, erased_keys)
    _supersede_referrals()
    extend_grants(_GRANTS)


def _index_present(name: str, table: str, *columns: str, unique: bool = False) -> None:
    given = sa.text(f"{columns[0]} IS NOT NULL")
    op.create_index(name, table, columns, unique=unique, sqlite_where=given, postgresql_where=given)


def _create_tables() -> tuple[sa.Table, sa.Table]:
    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    events = op.create_table(
        "events",
        sa.Column("sequence", sequence, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("origin", sa.Text),
        sa.Column("verdict_sequence", sa.BigInteger),
        sa.Column("covers", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_kind", "events", ["kind", "sequence"])
    _index_present("events_by_origin", "events", "origin", unique=True)
    op.create_table(
        "seals",
        sa.Column("sequence", sequence, primary_key=True, autoincrement=False),
        sa.Column("sealed_at", sa.BigInteger, nullable=False),
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("last_row", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("salts", sa.LargeBinary, nullable=False),
        sa.Column("leaves", sa.LargeBinary, nullable=False),
    )
    op.create_index("seals_by_row", "seals", ["table_name", "last_row"], unique=True)
    digest = sa.Column("digest", sa.Text, primary_key=True)
    return events, op.create_table("erased_keys", digest, sqlite_with_rowid=False)


def _log_verdicts(events: sa.Table) -> None:
    query = sa.text(
        "SELECT v.sequence, recorded_at, reviewer, decision_id, verdict FROM verdicts v"
        " JOIN decisions d ON d.sequence = decision_sequence WHERE v.sequence > :after"
        f" ORDER BY v.sequence LIMIT {_PAGE_ROWS}"
    )
    after = 0
    while page := op.get_bind().execute(query, {"after": after}).all():
        rows = [
            {"at": at, "kind": "verdict", "actor": by, "verdict_sequence": sequence}
            | {"details": json.dumps({"decision_id": decision_id, "verdict": verdict})}
            for sequence, at, by, decision_id, verdict in page
        ]
        op.bulk_insert(events, rows)
        after = page[-1][0]


def _log_erasures(events: sa.Table, erased_keys: sa.Table) -> None:
    erased = "SELECT erased_at, erased_by, decision_id, request_key FROM decisions"
    found = op.get_bind().exec_driver_sql(f"{erased} WHERE erased_at IS NOT NULL").all()
    if not found:
        return
    rows = [
        {"at": at, "kind": "erasure", "actor": by or "unknown"}
        | {"details": json.dumps({"decision_ids": [decision_id]})}
        for at, by, decision_id, _ in sorted(found, key=lambda row: row[0])
    ]
    op.bulk_insert(events, rows)
    keys = {hashlib.sha256(key.encode()).hexdigest()[:20] for *_, key in found if key}
    op.bulk_insert(erased_keys, [{"digest": key} for key in sorted(keys)])
    run("UPDATE decisions SET request_key = NULL WHERE erased_at IS NOT NULL")


def _supersede_referrals() -> None:
    close = "DELETE FROM open_referrals WHERE decision_sequence"
    trigger = "CREATE TRIGGER decision_supersedes AFTER INSERT ON decisions"
    if op.get_bind().dialect.name == "sqlite":
        statement = f"{close} = {_SUPERSEDED.format('NEW')}"
        run(f"{trigger} FOR EACH ROW WHEN (NEW.application_id <> '') BEGIN {statement}; END")
    else:  # once a statement, which is cheaper, and skipping locks, so that two cannot deadlock
        earlier = f"SELECT {_SUPERSEDED.format('added')} FROM added WHERE application_id <> ''"
        statement = (
            f"{close} = ANY (ARRAY (SELECT decision_sequence FROM open_referrals WHERE"
            f" decision_sequence = ANY (ARRAY ({earlier})) FOR UPDATE SKIP LOCKED))"
        )
        action = function("decision_supersedes", statement)
        run(f"{trigger} REFERENCING NEW TABLE AS added FOR EACH STATEMENT {action}")
    run(
        "DELETE FROM open_referrals WHERE EXISTS (SELECT 1 FROM decisions referred JOIN decisions"
        " later ON later.application_id = referred.application_id AND later.sequence >"
        " referred.sequence WHERE referred.sequence = decision_sequence"
        " AND referred.application_id <> '')"
    )
