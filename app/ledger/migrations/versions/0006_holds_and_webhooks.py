"""Add reviewers' holds on cases, and the webhook's place in the audit log."""

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import run

revision = "0006"
down_revision = "0005"

# What a role may do to the new tables, by what it may do to the decisions.
_GRANTS = {"SELECT": "SELECT", "INSERT": "SELECT, INSERT, UPDATE, DELETE"}


def upgrade() -> None:
    of_decision = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
    op.create_table(
        "holds",
        sa.Column("decision_sequence", sa.BigInteger, of_decision, primary_key=True),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "webhook_cursor",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("event_sequence", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("refusals", sa.Integer, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "webhook_retries",
        sa.Column("event_sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        _extend_grants()


def _extend_grants() -> None:
    held = sa.text(
        "SELECT grantee::regrole::text, privilege_type FROM pg_class, aclexplode(relacl)"
        " WHERE oid = 'decisions'::regclass AND grantee NOT IN (0, relowner)"
    )
    for role, privilege in op.get_bind().execute(held).all():
        if granted := _GRANTS.get(privilege):
            grant = f"GRANT {granted} ON holds, webhook_cursor, webhook_retries TO {role}"
            run(grant.replace("%", "%%"))
