"""Add reviewers' holds on cases, and the webhook's place in the audit log."""

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import extend_grants

revision = "0006"
down_revision = "0005"

# What a role may do to the new tables, by what it may do to the decisions.
_TABLES = "holds, webhook_cursor, webhook_retries"
_GRANTS = {
    "SELECT": (f"SELECT ON {_TABLES}",),
    "INSERT": (f"SELECT, INSERT, UPDATE, DELETE ON {_TABLES}",),
}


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
    extend_grants(_GRANTS)
