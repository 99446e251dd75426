"""Add the rows of servicing files, and their sums by month and by month on book."""

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import extend_grants

revision = "0007"
down_revision = "0006"

# What a role may do to the new tables, by what it may do to the decisions.
_GRANTS = {
    "SELECT": ("SELECT ON servicing, arrears_counts",),
    "INSERT": (
        "SELECT, INSERT ON servicing",
        "USAGE ON servicing_sequence_seq",
        "SELECT, INSERT, UPDATE ON arrears_counts",
    ),
    "UPDATE": ("UPDATE (loss) ON servicing",),
}


def upgrade() -> None:
    of_decision = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "servicing",
        sa.Column("sequence", sequence, primary_key=True),
        sa.Column("decision_sequence", sa.BigInteger, of_decision, nullable=False),
        sa.Column("as_of", sa.Integer, nullable=False),
        sa.Column("days_past_due", sa.Integer, nullable=False),
        sa.Column("closed", sa.Boolean, nullable=False),
        sa.Column("charged_off", sa.Boolean, nullable=False),
        sa.Column("loss", sa.Double),
        sa.Column("recorded_at", sa.BigInteger, nullable=False),
        sa.Column("recorded_by", sa.Text, nullable=False),
        sa.Column("correction", sa.Boolean, nullable=False, server_default=sa.false()),
        sqlite_autoincrement=True,
    )
    op.create_index("servicing_by_decision", "servicing", ["decision_sequence", "as_of"])
    sums = "loans", "risk", "arrears", "staying", "staying_risk"
    op.create_table(
        "arrears_counts",
        sa.Column("month", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("age", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in sums),
        sqlite_with_rowid=False,
    )
    extend_grants(_GRANTS)
