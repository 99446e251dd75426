"""Create the tables of decisions and outcomes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "decisions",
        sa.Column("sequence", sequence, primary_key=True),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("decided_at", sa.BigInteger, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("request_key", sa.Text),
        sa.Column("request_digest", sa.Text),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("application_id", sa.Text),
        sa.Column("erased_at", sa.BigInteger),
        sa.Column("erased_by", sa.Text),
        sa.Column("features", sa.Text),
        sa.Column("reply", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("decisions_by_id", "decisions", ["decision_id"], unique=True)
    for name, columns, unique, where in (
        ("decisions_by_key", ["request_key", "position"], True, "request_key IS NOT NULL"),
        (
            "approvals_by_version",
            ["model_version", "sequence", "decided_at"],
            False,
            "decision = 'approve'",
        ),
    ):
        only = sa.text(where)
        op.create_index(
            name, "decisions", columns, unique=unique, sqlite_where=only, postgresql_where=only
        )
    decision = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
    op.create_table(
        "outcomes",
        sa.Column("sequence", sequence, primary_key=True),
        sa.Column("decision_sequence", sa.BigInteger, decision, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("observed_at", sa.BigInteger),
        sa.Column("recorded_at", sa.BigInteger, nullable=False),
        sa.Column("recorded_by", sa.Text, nullable=False),
        sa.Column("outdated", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "outcomes_by_decision", "outcomes", ["decision_sequence", "sequence", "outdated", "outcome"]
    )
